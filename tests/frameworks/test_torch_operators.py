"""The local form of each operator, under layouts that no sensible plan would have."""

import os
import unittest
import warnings

import shardwright
import torch_zoo
from torch_measure import compare
from torch_ranks import on_all_ranks

SEED_COUNT = 4 if os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1" else 2


class OperatorTest(unittest.TestCase):
    def compare_under_random_pins(self, factory):
        for seed in range(SEED_COUNT):
            with self.subTest(seed=seed), warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                warnings.simplefilter("error", shardwright.SolverWarning)
                on_all_ranks(compare, factory, torch_zoo.pinned_at_random(factory, seed))

    def test_convolutions_pools_and_norms(self):
        self.compare_under_random_pins(torch_zoo.images)

    def test_views_reductions_and_arithmetic(self):
        self.compare_under_random_pins(torch_zoo.shapes)

    def test_attention_that_is_spelt_out_and_a_tied_table(self):
        self.compare_under_random_pins(torch_zoo.spelt_out_attention)

    def test_a_mask_from_an_input_and_a_loss_of_its_own(self):
        self.compare_under_random_pins(torch_zoo.own_loss)

    def test_unknown_operators_run_whole_with_a_warning(self):
        with self.assertWarnsRegex(shardwright.SolverWarning, "aten.roll.*aten.sort"):
            plan = torch_zoo.pinned_at_random(torch_zoo.unknown, 0)
        on_all_ranks(compare, torch_zoo.unknown, plan)
