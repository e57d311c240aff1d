"""The arithmetic that a plan counts for `scaled_dot_product_attention`."""

import re
import unittest
from functools import partial

import shardwright
import shardwright.torch
import torch
from torch import nn
from torch.nn import functional
from torch_models import given_labels, plan_for

LENGTH, HEADS, WIDTH = 2048, 8, 1024
PROJECTION_FLOPS = 2 * LENGTH * WIDTH**2


class OneTensorAttention(nn.Module):
    """One projection serves as the queries, the keys and the values."""

    def __init__(self, window):
        super().__init__()
        self.window = window
        self.projection = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x):
        heads = self.projection(x).view(1, LENGTH, HEADS, -1).transpose(1, 2)
        positions = torch.arange(LENGTH, device=x.device)
        distance = positions[:, None] - positions
        mask = (distance >= 0) & (distance < self.window) if self.window else None
        return functional.scaled_dot_product_attention(heads, heads, heads, mask)


def planned_flops(window, phase):
    with torch.device("meta"):
        module, x = OneTensorAttention(window), torch.empty(1, LENGTH, WIDTH)
    plan = shardwright.torch.solve(module, (x,), mesh="data=1", phase=phase, rounds=1, threads=1)
    return plan.document["breakdown"]["model_flops"]


def attention_flops(window):
    return 4 * WIDTH * sum(min(query + 1, window) for query in range(LENGTH))


class AttentionFlopsTest(unittest.TestCase):
    def test_a_shared_tensor_counts_every_pair(self):
        self.assertEqual(planned_flops(None, "inference"), PROJECTION_FLOPS + 4 * WIDTH * LENGTH**2)

    def test_the_kernel_that_is_priced_is_the_modules_own(self):
        for implementation in ("eager", "sdpa"):
            factory = partial(
                given_labels, "llama", num_hidden_layers=1, attn_implementation=implementation
            )
            for stack in ("pytorch", "megatron-2021"):
                priced = plan_for(factory, stack=stack, mesh="data=1").document["options"]["stack"]
                self.assertEqual(priced["eager_attention"], implementation == "eager")
        with self.assertWarnsRegex(shardwright.SolverWarning, "priced as attention='eager'"):
            plan_for(factory, attention="eager", mesh="data=1")

    def test_a_causal_mask_counts_its_triangle(self):
        expected = PROJECTION_FLOPS + attention_flops(LENGTH)
        self.assertEqual(planned_flops(LENGTH, "inference"), expected)

    def test_a_window_is_priced_as_it_runs_and_warned_of(self):
        windowed = 2 * PROJECTION_FLOPS + 3 * attention_flops(128)
        with self.assertWarnsRegex(
            shardwright.SolverWarning, re.escape(f"need {windowed:.4g} ")
        ) as seen:
            flops = planned_flops(128, "training")
        self.assertEqual(seen.filename, __file__)
        self.assertEqual(flops, 2 * PROJECTION_FLOPS + 3 * 4 * WIDTH * LENGTH**2)
