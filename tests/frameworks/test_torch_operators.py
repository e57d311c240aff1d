"""The local form of each operator, under layouts that no sensible plan would have."""

import math
import os
import unittest
import warnings
from functools import partial

import shardwright
import torch
import torch_functions
import torch_products
import torch_zoo
from torch_measure import compare, shard
from torch_models import make, plan_for, whole
from torch_ranks import on_all_ranks

IS_LONG = os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1"
SEED_COUNT = 4 if IS_LONG else 2


def compare_roughly(factory, plan):
    """A dequantized product rounds its result to 16 bits."""
    expected, found = make(factory), make(factory)
    shard(found, plan)
    pairs = zip(*(case.module(**case.inputs)["results"] for case in (expected, found)), strict=True)
    for one, other in pairs:
        torch.testing.assert_close(whole(other), one, rtol=0, atol=one.abs().max().item() / 100)


class OperatorTest(unittest.TestCase):
    def compare_under_random_pins(self, factory, seed_count=SEED_COUNT):
        for seed in range(seed_count):
            with self.subTest(seed=seed), warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                warnings.simplefilter("error", shardwright.SolverWarning)
                on_all_ranks(compare, factory, torch_zoo.pinned_at_random(factory, seed))

    def compare_decomposed(self, factory):
        """These graphs are large, so the short run has one seed."""
        self.compare_under_random_pins(factory, SEED_COUNT - 1)

    def test_convolutions_pools_and_norms(self):
        self.compare_under_random_pins(torch_zoo.images)

    def test_views_reductions_and_arithmetic(self):
        self.compare_under_random_pins(torch_zoo.shapes)

    def test_attention_that_is_spelt_out_and_a_tied_table(self):
        self.compare_under_random_pins(torch_zoo.spelt_out_attention)

    def test_a_mask_from_an_input_and_a_loss_of_its_own(self):
        self.compare_under_random_pins(torch_zoo.own_loss)

    def test_decomposed_losses_and_statistics(self):
        self.compare_decomposed(torch_functions.losses)
        self.compare_decomposed(torch_functions.statistics)

    def test_decomposed_views_and_lookups(self):
        self.compare_decomposed(torch_functions.shapes)

    def test_tensors_without_elements(self):
        self.compare_decomposed(torch_functions.empty)

    def test_complex_numbers(self):
        self.compare_decomposed(torch_functions.complex_numbers)

    def test_products_and_recurrent_layers(self):
        kind = torch_products.trainable if IS_LONG else torch_products.with_own_local_forms
        self.compare_decomposed(partial(torch_products.together, kind))

    def test_quantized_and_grouped_products(self):
        factory = partial(torch_products.together, torch_products.narrow)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            plan = plan_for(factory, phase="inference", cluster=torch_zoo.SLOW_ARITHMETIC, rounds=1)
        on_all_ranks(compare_roughly, factory, plan)

    def test_reductions_that_combine_the_devices_results(self):
        for layout in ("_,data+model", "data,model"):
            pins = {"mul": layout} | {f"mul_{index}": layout for index in range(1, 8)}
            plan = plan_for(torch_zoo.extremes, pins=pins, cluster=torch_zoo.SLOW_ARITHMETIC)
            split = {
                one["type"]
                for one in plan.document["operators"]
                if math.prod(one["strategy"][0]) == 4 and not one["outputs"][0]["partial"]
            }
            kinds = {"Max", "Min", "LogSumExp", "Prod", "L2"}
            self.assertLessEqual({"ArgMax", "ArgMin", *(f"Reduce{one}" for one in kinds)}, split)
            on_all_ranks(compare, torch_zoo.extremes, plan)

    def test_unknown_operators_run_whole_with_a_warning(self):
        with self.assertWarnsRegex(shardwright.SolverWarning, "aten.cummax.*aten.logcumsumexp"):
            plan = torch_zoo.pinned_at_random(torch_zoo.unknown, 0)
        on_all_ranks(compare, torch_zoo.unknown, plan)
