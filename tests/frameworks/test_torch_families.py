"""Tiny models of each family of config.json, and mixtures of experts, against one process."""

import json
import os
import unittest
import warnings
from functools import partial
from pathlib import Path

import shardwright
import shardwright.torch
import torch
from torch_families import FAMILIES, tiny_model
from torch_measure import CLUSTER, compare, compare_and_measure, expected_bytes
from torch_models import plan_for
from torch_ranks import on_all_ranks
from torch_zoo import SLOW_PRODUCTS

IS_LONG = os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1"
SHORT_RUN = ["bloom", "deepseek_v2", "gemma2", "llama4_text", "phi3"]
ONE_LAYER = {"num_hidden_layers": 1, "first_k_dense_replace": 0}
MIXTRAL = Path(__file__).parents[2] / "examples/mixtral-8x7b.json"

# Here tokens are worth sending to their experts, however few they are.
FAST_LINKS = {"flops_per_second": 1e8, "levels": [{"bytes_per_second": 1e8, "latency_seconds": 0}]}
EXPERT_CLUSTER = json.dumps(json.loads(CLUSTER) | FAST_LINKS)


def with_idle_experts():
    """All scores are equal, so every token takes the same two of the four experts."""
    case = tiny_model("mixtral", **ONE_LAYER)
    for layer in case.module.model.layers:
        torch.nn.init.zeros_(layer.mlp.gate.weight)
    return case


def products_of_experts(plan):
    return [one for one in plan.document["operators"] if one["type"] == "shardwright.ExpertMatMul"]


class FamilyTest(unittest.TestCase):
    def test_a_step_equals_that_of_one_process_and_no_operator_runs_whole(self):
        for family in FAMILIES if IS_LONG else SHORT_RUN:
            with self.subTest(family), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.filterwarnings("error", "no rule applies")
                factory = partial(tiny_model, family, **{} if IS_LONG else ONE_LAYER)
                on_all_ranks(compare, factory, plan_for(factory, cluster=SLOW_PRODUCTS, rounds=2))


class ExpertTest(unittest.TestCase):
    def plan(self, factory, pins, **options):
        return plan_for(factory, cluster=EXPERT_CLUSTER, rounds=2, pins=pins, **options)

    def test_tokens_travel_to_their_experts_as_planned(self):
        factory = partial(tiny_model, "mixtral", **ONE_LAYER)
        plan = self.plan(factory, {"*.experts.*_proj": "data+model,_,_"})
        self.assertEqual(plan.document["parallelism"]["expert"], 4)
        found = on_all_ranks(compare_and_measure, factory, plan)
        # The plan takes the routing for even, so it holds for the mean over the devices.
        for kind, planned in expected_bytes(plan, plan.document["breakdown"]).items():
            mean = sum(one.bytes_sent[kind] for one in found) / len(found)
            self.assertAlmostEqual(mean / planned, 1, delta=0.01)
        peak = max(one.peak_bytes for one in found)
        self.assertAlmostEqual(peak / plan.peak_memory_bytes, 1, delta=0.15)

    def test_devices_that_get_no_tokens(self):
        plan = self.plan(with_idle_experts, {"*.experts.*": "data+model,_,_"}, recompute="always")
        self.assertEqual(plan.document["parallelism"]["expert"], 4)
        on_all_ranks(compare, with_idle_experts, plan)

    def test_experts_with_split_hidden_units(self):
        factory = partial(tiny_model, "nemotron_h", hybrid_override_pattern="E", **ONE_LAYER)
        plan = self.plan(factory, {"expert_matmul": "data,_,model"})
        self.assertEqual(products_of_experts(plan)[1]["outputs"][0]["partial"], ["model"])
        on_all_ranks(compare, factory, plan)

    def test_mixtral_is_planned_like_its_config_on_256_devices(self):
        settings = json.loads(MIXTRAL.read_text()) | ({} if IS_LONG else {"num_hidden_layers": 2})
        settings |= {"architectures": ["MixtralForCausalLM"], "dtype": "bfloat16"}
        options = {"mesh": "data=32,expert=8", "rounds": 3, "threads": 1, "stack": "pytorch"}
        options["dims"] = {"batch": 256, "sequence": 4096}
        expected = shardwright.solve(settings, portable=True, **options)
        found = shardwright.torch.solve_config(settings, **options)
        self.assertEqual(found.document["parallelism"]["expert"], 8)
        flops = (plan.document["breakdown"]["model_flops"] for plan in (found, expected))
        self.assertEqual(*flops)
        self.assertAlmostEqual(found.cost / expected.cost, 1, delta=0.01)
        self.assertAlmostEqual(found.peak_memory_bytes / expected.peak_memory_bytes, 1, delta=0.02)
