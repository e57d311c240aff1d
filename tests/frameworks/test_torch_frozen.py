"""Frozen weights and adapters: against one process, PyTorch's own counts, and the plan's."""

import json
import unittest
from functools import partial
from pathlib import Path

import shardwright.torch
import test_torch_pipelines as pipelines
import torch
from shardwright import InputError
from shardwright.torch import TrainingStep
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torch_measure import CLUSTER, backward, compare, compare_and_measure, expected_bytes, shard
from torch_models import llama, make, mlp, plan_for
from torch_ranks import RANK_COUNT, on_all_ranks
from transformers import AutoConfig, AutoModelForCausalLM

LLAMA_3_8B = Path(__file__).parents[2] / "examples/llama-3-8b.json"

check = unittest.TestCase()


class Adapted(nn.Module):
    def __init__(self, base, rank):
        super().__init__()
        self.base_layer, dtype = base, base.weight.dtype
        self.lora_A = nn.Linear(base.in_features, rank, bias=False, dtype=dtype)
        self.lora_B = nn.Linear(rank, base.out_features, bias=False, dtype=dtype)

    def forward(self, rows):
        return self.base_layer(rows) + self.lora_B(self.lora_A(rows))


def add_adapters(module, layers, rank):
    module.requires_grad_(False)
    for owner in list(layers.modules()):
        for name, child in list(owner.named_children()):
            if isinstance(child, nn.Linear):
                setattr(owner, name, Adapted(child, rank))


def lora_llama(batch=8):
    case = llama(batch=batch, layers=2)
    add_adapters(case.module, case.module.model.layers, rank=8)
    return case


def lora_mlp():
    case = mlp(batch=64)
    add_adapters(case.module, case.module.blocks, rank=4)
    return case


def mlp_with_frozen_blocks(count=3):
    case = mlp()
    case.module.blocks[:count].requires_grad_(False)
    return case


def llama_with_a_trained_end():
    case = llama(batch=16, layers=4)
    model = case.module.model
    nn.ModuleList([model.embed_tokens, *model.layers[:3]]).requires_grad_(False)
    return case


def clip(factory, plan):
    step, _ = pipelines.checked_step(factory, plan)
    one = make(factory)
    backward(one)
    expected = nn.utils.clip_grad_norm_(one.module.parameters(), 0.1)
    torch.testing.assert_close(step.clip_grad_norm_(0.1), expected)


def thaw_after_apply(plan):
    case = shard(make(mlp_with_frozen_blocks), plan)
    case.module.blocks[1].up.bias.requires_grad_()
    with check.assertRaisesRegex(InputError, "'blocks.1.up.bias' requires a gradient"):
        case.loss()


class PlanTest(unittest.TestCase):
    def test_flops_are_those_that_pytorch_counts(self):
        for factory in (lora_mlp, mlp_with_frozen_blocks):
            with self.subTest(factory.__name__), FlopCounterMode(display=False) as counter:
                backward(make(factory))
            planned = plan_for(factory, mesh="data=1").document["breakdown"]["model_flops"]
            self.assertEqual(planned, counter.get_total_flops())

    def test_lora_on_llama_3_8b_fits_one_h100(self):
        config = AutoConfig.for_model(**json.loads(LLAMA_3_8B.read_text()) | {"use_cache": False})
        with torch.device("meta"):
            module = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
            add_adapters(module, module.model.layers, rank=16)
            tokens = torch.empty(1, 4096, dtype=torch.long)
        options = {"mesh": "data=1", "rounds": 3, "threads": 1}
        plan = shardwright.torch.solve(module, tokens, **options)
        memory = plan.document["breakdown"]["memory"]
        trained = sum(one.numel() for one in module.parameters() if one.requires_grad)
        self.assertEqual(trained, 41_943_040)
        self.assertEqual(memory["weights"], sum(one.nbytes for one in module.parameters()))
        self.assertEqual(memory["gradients"], 2 * trained)
        self.assertLess(plan.peak_memory_bytes, 48 * 2**30)

    def test_the_options_are_refused(self):
        for options in ({"frozen": "blocks.0.*"}, {"lora": 4}):
            with self.assertRaisesRegex(InputError, r"requires_grad_\(False\)"):
                plan_for(mlp, **options)

    def test_a_weight_that_the_plan_freezes_cannot_be_trained(self):
        plan, case = plan_for(mlp_with_frozen_blocks), mlp_with_frozen_blocks(2)
        for run in (shardwright.torch.apply, TrainingStep):
            with self.assertRaisesRegex(InputError, "'blocks.2.down.bias' requires a gradient"):
                run(case.module, case.inputs, plan)
        on_all_ranks(thaw_after_apply, plan)


class ExecutionTest(unittest.TestCase):
    def test_apply_sends_and_holds_what_the_plan_says(self):
        for factory, options in (
            (lora_llama, {}),
            (lora_llama, {"pins": {"*.base_layer.weight": "data+model,_"}, "recompute": "always"}),
            (mlp_with_frozen_blocks, {}),
        ):
            plan = plan_for(factory, cluster=CLUSTER, **options)
            found = on_all_ranks(compare_and_measure, factory, plan)[0]
            with self.subTest(factory.__name__, **options):
                self.assertEqual(found.bytes_sent, expected_bytes(plan, plan.document["breakdown"]))
                self.assertAlmostEqual(found.peak_bytes / plan.peak_memory_bytes, 1, delta=0.1)

    def test_a_module_may_freeze_more_than_its_plan(self):
        on_all_ranks(compare, mlp_with_frozen_blocks, plan_for(partial(mlp_with_frozen_blocks, 1)))

    def test_stages_send_what_the_plan_says(self):
        for factory, options in (
            (partial(lora_llama, 16), {"schedule": "zb-h1"}),
            (llama_with_a_trained_end, {"schedule": "1f1b"}),
            (llama_with_a_trained_end, {"schedule": "interleaved", "chunks": 2}),
        ):
            options |= {"mesh": "data=2", "stages": 2, "micro_batches": 4, "cluster": CLUSTER}
            plan = plan_for(factory, **options)
            for rank, sent in enumerate(on_all_ranks(pipelines.compare_and_count, factory, plan)):
                planned = pipelines.planned_bytes(plan, 2 * rank // RANK_COUNT)
                # Where no gradient comes back, a stage does not receive as much as it sends.
                del sent["receive"], planned["receive"]
                with self.subTest(options["schedule"], rank=rank):
                    self.assertEqual(+sent, planned)

    def test_stages_with_nothing_to_train(self):
        options = {"mesh": "data=1", "stages": 4, "micro_batches": 8, "cluster": CLUSTER}
        plan = plan_for(mlp_with_frozen_blocks, schedule="1f1b", **options)
        first_weights = pipelines.weights_of(plan, 0)
        self.assertLessEqual(first_weights, set(plan.document["options"]["frozen"]))
        on_all_ranks(clip, mlp_with_frozen_blocks, plan)
