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
from torch_zoo import SLOW_ARITHMETIC, own_loss, spelt_out_attention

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


class UsageTest(unittest.TestCase):
    def test_a_module_on_the_meta_device_is_loaded_afterwards(self):
        on_all_ranks(load_into_a_module_without_data, plan_for(spelt_out_attention, **SHARDED))

    def test_optimizers_and_state_dicts_work(self):
        on_all_ranks(train_from_the_first_ranks_weights, plan_for(small_mlp, **SHARDED))

    def test_copies_and_recomputation_drop_the_same_elements(self):
        plan = plan_for(with_dropout, recompute="always", pins={"dropout": "data,_"})
        first, *others = on_all_ranks(drop_out, plan)
        self.assertEqual(others, [first] * 3)

    def test_a_plan_for_inference_has_no_gradients(self):
        on_all_ranks(infer, plan_for(small_mlp, phase="inference", **SHARDED))

    def test_misuse_is_refused_on_every_rank(self):
        on_all_ranks(misuse, plan_for(small_mlp, **SHARDED), plan_for(small_mlp))

    def test_a_plan_that_release_0_1_0_saved_still_runs(self):
        on_all_ranks(compare, own_loss, shardwright.Plan.load(RELEASED_PLAN))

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
        for name, value in [("portable", False), ("precision", "bf16")]:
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

    def test_inputs_that_do_not_suit(self):
        with self.assertRaisesRegex(InputError, "do not suit the module"):
            shardwright.torch.solve(nn.Linear(8, 8), {"rows": torch.ones(8, 8)}, mesh="data=4")
