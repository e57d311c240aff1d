"""What a user does around a sharded module, and what is refused."""

import copy
import os
import subprocess
import sys
import unittest
from functools import partial
from pathlib import Path

import shardwright
import shardwright.torch
import torch
import torch.distributed as dist
from shardwright import InputError
from torch import nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
from torch.distributed.tensor import DTensor, Shard, distribute_tensor
from torch_measure import compare, device_mesh, expect_same_step, shard
from torch_models import Case, make, mlp, plan_for, whole
from torch_ranks import on_all_ranks
from torch_zoo import SLOW_ARITHMETIC, own_loss, reordered, spelt_out_attention

EXAMPLES = Path(__file__).parents[2] / "examples"
RELEASED_PLAN = Path(__file__).with_name("released-0.1.0") / "torch.plan.json"
SHARDED = {"cluster": SLOW_ARITHMETIC, "pins": {"*.weight": "data,model"}}

small_mlp = partial(mlp, batch=8, width=8)
check = unittest.TestCase()


def load_into_a_module_without_data(plan):
    expected = make(spelt_out_attention)
    with torch.device("meta"):
        module = spelt_out_attention().module
    case = shard(Case(module, expected.inputs, expected.labels), plan)
    with check.assertRaisesRegex(InputError, "'table.weight' is on the meta device"):
        case.loss()
    module.to_empty(device="cpu")
    options = StateDictOptions(full_state_dict=True)
    set_model_state_dict(module, expected.module.state_dict(), options=options)
    check.assertIs(module.head.weight, module.table.weight)
    expect_same_step(spelt_out_attention, case)


def train(case):
    optimizer = torch.optim.SGD(case.module.parameters(), lr=0.1, momentum=0.9)
    for _ in range(3):
        case.loss().backward()
        nn.utils.clip_grad_norm_(case.module.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad()
    return {name: whole(tensor) for name, tensor in case.module.state_dict().items()}


def train_from_the_first_ranks_weights(plan):
    case = make(small_mlp)
    if dist.get_rank() != 0:
        case.module = small_mlp().module
    shard(case, plan)
    check.assertEqual(case.module.head.weight.placements, (Shard(0), Shard(1)))
    mesh = case.module.head.weight.device_mesh
    case.inputs["rows"] = distribute_tensor(case.inputs["rows"], mesh, [Shard(0)] * 2)
    torch.testing.assert_close(train(case), train(make(small_mlp)))


def with_dropout():
    layer = nn.Sequential(nn.Linear(64, 64, bias=False), nn.Dropout(0.5))
    return Case(nn.Sequential(layer), {"input": torch.eye(64)})


def drop_out(plan):
    case = shard(make(with_dropout), plan)
    torch.manual_seed(dist.get_rank())
    result, other = case.module(torch.eye(64)), case.module(torch.eye(64))
    result.sum().backward()
    is_kept = whole(result) != 0
    torch.testing.assert_close(whole(case.module[0][0].weight.grad).T, 2.0 * is_kept)
    check.assertFalse(torch.equal(is_kept, whole(other) != 0))
    check.assertFalse(torch.equal(*is_kept.chunk(2)))
    return is_kept.tolist()


class EagerDropout(nn.Linear):
    """With an identity as the values, the result shows which scores were dropped."""

    def forward(self, rows):
        values = super().forward(rows)
        chances = (0 * (values @ values.mT)).softmax(-1)
        return nn.functional.dropout(chances, 0.5) @ values


def eager_dropout():
    module = EagerDropout(32, 32, bias=False)
    nn.init.eye_(module.weight)
    return Case(module, {"rows": torch.eye(32).repeat(4, 1, 1)})


def drop_scores(plan):
    case = shard(make(eager_dropout), plan)
    result = whole(case.module(**case.inputs))
    result.sum().backward()
    torch.testing.assert_close(whole(case.module.weight.grad)[0], result.detach().sum((0, 1)))
    check.assertEqual(len(result.flatten(0, 1).unique(dim=0)), 4 * 32)


def infer(plan):
    case, expected = shard(make(small_mlp), plan), make(small_mlp)
    logits = case.module(**case.inputs)["logits"]
    check.assertIsInstance(logits, DTensor)
    check.assertFalse(logits.requires_grad)
    torch.testing.assert_close(whole(logits), expected.module(**expected.inputs)["logits"])


def misuse(plan, other_plan):
    case = make(small_mlp)
    module, rows = case.module, case.inputs["rows"]
    with check.assertRaisesRegex(InputError, "the plan is for the mesh"):
        shardwright.torch.apply(module, rows, plan, device_mesh(("model", 2), ("data", 2)))
    with check.assertRaisesRegex(InputError, "the ranks have different plans"):
        shard(case, other_plan if dist.get_rank() == 2 else plan)
    shardwright.torch.apply(module, rows, plan)
    with check.assertRaisesRegex(InputError, "sharded already"):
        shard(case, plan)
    with check.assertRaisesRegex(InputError, r"float32\[8, 8\].*not.*float32\[4, 8\]"):
        module(rows[:4])
    with check.assertRaisesRegex(InputError, "no gradient back to the inputs"):
        module(rows.clone().requires_grad_())
    with check.assertRaisesRegex(InputError, "one of 16 classes"):
        shardwright.torch.cross_entropy(module(rows)["logits"], case.labels + 16)
    with check.assertRaisesRegex(InputError, "planned in train mode"):
        module.eval()(rows)


def train_in_16_bits(plan, runs_whole_steps):
    case, expected = make(small_mlp), make(small_mlp)
    if runs_whole_steps:
        shardwright.torch.TrainingStep(case.module, case.inputs, plan)(case.inputs, case.labels)
    else:
        shard(case, plan).loss().backward()
    expected.module.bfloat16()
    expected.inputs["rows"] = expected.inputs["rows"].bfloat16()
    expected.loss().backward()
    for weight, other in zip(case.module.parameters(), expected.module.parameters(), strict=True):
        slack = other.grad.abs().max().item() / 20
        torch.testing.assert_close(whole(weight.grad), other.grad, rtol=0, atol=slack)


class Rotated(nn.Linear):
    def __init__(self):
        super().__init__(8, 8)
        self.register_buffer("turns", torch.randn(4, dtype=torch.complex64))

    def forward(self, rows, more_turns):
        pairs = torch.view_as_complex(super().forward(rows).float().view(8, 4, 2))
        return torch.view_as_real(pairs * self.turns * more_turns)[..., 1]


def rotated():
    inputs = {"rows": torch.randn(8, 8), "more_turns": torch.randn(8, 4, dtype=torch.complex64)}
    return Case(Rotated(), inputs)


def rotate_in_16_bits(plan):
    case, expected = shard(make(rotated), plan), make(rotated)
    found = whole(case.module(**case.inputs))
    torch.testing.assert_close(found, expected.module(**expected.inputs), rtol=0, atol=0.03)


class Hollow(nn.Linear):
    def __init__(self):
        super().__init__(8, 8)
        self.prefix = nn.Parameter(torch.ones(0, 8))

    def forward(self, rows, past):
        rows = super().forward(torch.cat([self.prefix, past, rows]))
        return {"loss": rows.square().mean(), "rest": rows[8:]}


def hollow():
    return Case(Hollow(), {"rows": torch.randn(8, 8), "past": torch.ones(0, 8)})


def run_without_elements(plan):
    case, expected = shard(make(hollow), plan), make(hollow)
    check.assertEqual(case.module(**case.inputs)["rest"].shape, (0, 8))
    check.assertEqual(case.module.state_dict().keys(), expected.module.state_dict().keys())
    torch.testing.assert_close(case.loss(), expected.loss())


class UsageTest(unittest.TestCase):
    def test_a_module_on_the_meta_device_is_loaded_afterwards(self):
        on_all_ranks(load_into_a_module_without_data, plan_for(spelt_out_attention, **SHARDED))

    def test_optimizers_and_state_dicts_work(self):
        on_all_ranks(train_from_the_first_ranks_weights, plan_for(small_mlp, **SHARDED))

    def test_copies_and_recomputation_drop_the_same_elements(self):
        plan = plan_for(with_dropout, recompute="always", pins={"dropout": "data,_"})
        first, *others = on_all_ranks(drop_out, plan)
        self.assertEqual(others, [first] * 3)

    def test_eager_attention_drops_other_scores_in_each_row_and_the_same_when_redone(self):
        on_all_ranks(drop_scores, plan_for(eager_dropout, pins={"softmax": "data+model,_,_"}))

    def test_a_plan_for_inference_has_no_gradients(self):
        on_all_ranks(infer, plan_for(small_mlp, phase="inference", **SHARDED))

    def test_misuse_is_refused_on_every_rank(self):
        on_all_ranks(misuse, plan_for(small_mlp, **SHARDED), plan_for(small_mlp))

    def test_a_plan_that_release_0_1_0_saved_still_runs(self):
        on_all_ranks(compare, own_loss, shardwright.Plan.load(RELEASED_PLAN))

    def test_a_plan_from_before_the_decompositions_still_runs_its_operators_whole(self):
        plan = shardwright.Plan.load(Path(__file__).with_name("undecomposed.plan.json"))
        on_all_ranks(compare, reordered, plan)

    def test_the_plans_precision_is_what_runs(self):
        case = make(small_mlp)
        before = copy.deepcopy(case.module.state_dict())
        options = {"mesh": "data=2,model=2", "rounds": 2, **SHARDED}
        plan = shardwright.torch.solve(case.module, case.inputs, precision="bf16", **options)
        torch.testing.assert_close(case.module.state_dict(), before, rtol=0, atol=0)
        wide = shardwright.torch.solve(case.module, case.inputs, **options)
        sizes = [one.document["breakdown"]["memory"]["weights"] for one in (wide, plan)]
        self.assertAlmostEqual(sizes[0] / sizes[1], 2, delta=0.1)
        for runs_whole_steps in (False, True):
            on_all_ranks(train_in_16_bits, plan, runs_whole_steps)

    def test_complex_buffers_and_inputs_stay_complex_under_a_precision(self):
        plan = plan_for(rotated, precision="bf16", pins={"more_turns": "data,model,_"})
        on_all_ranks(rotate_in_16_bits, plan)

    def test_weights_inputs_and_outputs_without_elements(self):
        on_all_ranks(run_without_elements, plan_for(hollow, pins={"weight": "data,model"}))

    def test_each_rank_of_a_launched_script_solves_alone(self):
        model = EXAMPLES / "mlp.graph.json"
        script = (
            f"import shardwright, sys; plan = shardwright.solve({str(model)!a}, mesh='x=2', "
            "dims={'batch': 8});"
            "sys.exit(plan.document['run']['ranks'] != 1)"
        )
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        subprocess.run(
            [*torchrun, "--no-python", sys.executable, "-c", script], check=True, timeout=120
        )
        # What srun sets for the second of two tasks, under its PMI-2 and its PMIx plugin.
        slurm = {
            "SLURM_JOB_ID": "7",
            "SLURM_STEP_ID": "0",
            "SLURM_NTASKS": "2",
            "SLURM_STEP_NUM_TASKS": "2",
            "SLURM_PROCID": "1",
        }
        for plugin in (
            {"PMI_RANK": "1", "PMI_SIZE": "2"},
            {"PMIX_RANK": "1", "PMIX_NAMESPACE": "s"},
        ):
            environment = os.environ | slurm | plugin
            subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)

    def expect_training(self, example):
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        output = subprocess.check_output(
            [sys.executable, EXAMPLES / example], env=environment, text=True, timeout=300
        )
        losses = [float(line.split()[-1]) for line in output.splitlines() if "step " in line[:5]]
        self.assertLess(losses[-1], losses[0])

    def test_the_example_trains(self):
        self.expect_training("pytorch_llama.py")

    def test_the_pipeline_example_trains(self):
        self.expect_training("pytorch_pipeline.py")


class Counter(nn.Linear):
    def __init__(self):
        super().__init__(8, 8)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, rows):
        self.calls += 1
        return super().forward(rows)


class Selective(nn.Linear):
    def forward(self, rows):
        return super().forward(rows)[rows > 0]


class PartlyFrozen(nn.Linear):
    def forward(self, rows):
        with torch.no_grad():
            rows = super().forward(rows)
        return super().forward(rows)


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(context, rows):
        return rows.round()

    @staticmethod
    def backward(context, gradient):
        return gradient


class Rounded(nn.Linear):
    def forward(self, rows):
        return StraightThrough.apply(super().forward(rows))


class Branching(nn.Linear):
    def forward(self, rows):
        return super().forward(rows) if rows.sum() > 0 else rows


class Spectrum(nn.Linear):
    def forward(self, rows):
        return torch.fft.fft(super().forward(rows)).abs()


class RefusalTest(unittest.TestCase):
    def expect_refused(self, text, plan, factory=small_mlp):
        case = factory()
        with self.assertRaisesRegex(InputError, text):
            shardwright.torch.apply(case.module, case.inputs, plan)
        self.assertNotIsInstance(next(case.module.parameters()), DTensor)

    def test_a_plan_for_another_model(self):
        plan = plan_for(small_mlp)
        self.expect_refused("weight 'blocks.0.up.weight'", plan, partial(mlp, batch=8, width=16))
        self.expect_refused("operator 'linear'", plan, partial(mlp, batch=16, width=8))
        self.expect_refused("absent in the plan", plan, spelt_out_attention)

    def test_options_that_cannot_be_run(self):
        plan = plan_for(small_mlp)
        for name, value in [
            ("portable", False),
            ("precision", "fp8"),
            ("gradient_precision", "fp32"),
        ]:
            with self.assertRaisesRegex(InputError, f"{name}="):
                plan_for(small_mlp, **{name: value})
            document = copy.deepcopy(plan.document)
            document["options"][name] = value
            self.expect_refused(f"{name}=", shardwright.Plan(document))

    def test_the_choice_of_a_mesh_leaves_out_micro_batches(self):
        limit = plan_for(mlp, cluster=SLOW_ARITHMETIC).peak_memory_bytes * 3 // 4
        plan = plan_for(mlp, mesh=None, devices=4, memory=limit, rounds=2)
        self.assertEqual({mesh["micro_batches"] for mesh in plan.document["meshes"]}, {1})

    def test_modules_that_cannot_be_run(self):
        hooked = nn.Linear(8, 8)
        hooked.register_forward_hook(lambda module, inputs, result: 2 * result)
        for text, module in [
            ("forward hooks", hooked),
            ("running statistics", nn.BatchNorm1d(8)),
            ("changes 'calls'", Counter()),
            ("not a tensor of a fixed shape", Selective(8, 8)),
            ("autograd.Function", Rounded(8, 8)),
            ("no_grad", PartlyFrozen(8, 8)),
        ]:
            with self.subTest(text), self.assertRaisesRegex(InputError, text):
                shardwright.torch.solve(module, torch.ones(8, 8), mesh="data=4")

    def test_an_error_names_the_module_and_the_submodule(self):
        for layer, options, text in [
            (Branching(8, 8), {}, r"control flow depend on the data in '1' \(Branching\)"),
            (Spectrum(8, 8), {}, r"aten._?fft.* in '1' \(Spectrum\) has no form for complex"),
            (nn.Linear(4, 4), {}, r"fails in '1' \(Linear\) with RuntimeError"),
            (nn.Linear(8, 8), {"pins": {"0.weight": "rows,_"}}, "rows"),
        ]:
            module = nn.Sequential(nn.Linear(8, 8), layer)
            with (
                self.subTest(text),
                self.assertRaisesRegex(InputError, f"^Sequential: [^/]*{text}"),
            ):
                shardwright.torch.solve(module, torch.ones(8, 8), mesh="data=4", **options)

    def test_inputs_that_do_not_suit(self):
        with self.assertRaisesRegex(InputError, "do not suit the module"):
            shardwright.torch.solve(nn.Linear(8, 8), {"rows": torch.ones(8, 8)}, mesh="data=4")
