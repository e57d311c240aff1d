"""Models from transformers at their real size, against the plans of their `config.json`.

Each model is on the meta device, and is given `labels`. docs/pytorch.md explains each difference.
"""

import json
import math
import os
import unittest
from pathlib import Path

import shardwright
import shardwright.torch
import torch
from transformers import AutoConfig, AutoModelForCausalLM

EXAMPLES = Path(__file__).parents[2] / "examples"
MESH = {"data": 32, "model": 8}
DEVICE_COUNT = BATCH = math.prod(MESH.values())
# With nothing hidden the step time is a plain sum, whose optimum three rounds prove. At one
# efficiency, the time of further arithmetic is easy to tell.
FLAT_RATES = json.loads((EXAMPLES.parent / "tests/data/flat-h100.cluster.json").read_text())
CLUSTER = json.dumps(FLAT_RATES | {"exposed_share": 1})
OPTIONS = {"mesh": MESH, "cluster": CLUSTER, "portable": True, "rounds": 3, "threads": 1}
OPTIONS |= {"stack": "plain"}

# Each example in `examples/`, with the length of its sequences.
MODELS = {"llama-3-8b": 8192, "gpt2": 1024}
if os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1":
    MODELS |= {"mistral-7b": 8192, "qwen2.5-7b": 8192, "qwen3-8b": 8192, "gemma-7b": 8192}
    MODELS |= {"gemma-2-9b": 2048, "gemma-3-1b": 4096}

# The graph of a `config.json` has no dropout. Only GPT-2 has these keys.
NO_DROPOUT = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}


def config_of(path):
    settings = json.loads(path.read_text()) | NO_DROPOUT
    return AutoConfig.for_model(**settings | {"use_cache": False})


def plan_of_module(config, length):
    with torch.device("meta"):
        module = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        tokens = torch.empty(BATCH, length, dtype=torch.long)
    return shardwright.torch.solve(module, {"input_ids": tokens, "labels": tokens}, **OPTIONS)


def windows_under_a_mask(config, length):
    """The window of each layer whose attention runs under a mask, and so skips no work."""
    if config.model_type == "mistral":
        return [config.sliding_window] * config.num_hidden_layers
    kinds = getattr(config, "layer_types", [])
    windows = [min(config.sliding_window, length) for kind in kinds if kind == "sliding_attention"]
    if config.model_type == "gemma2":
        windows += [length] * kinds.count("full_attention")
    return windows


def masked_flops(config, length):
    """The FLOPs spent on masked scores, in the two products of a forward and a backward pass."""
    windows = windows_under_a_mask(config, length)
    if not windows:
        return 0
    score_count = sum(length**2 - (length * one - one * (one - 1) / 2) for one in windows)
    return 12 * BATCH * config.num_attention_heads * config.head_dim * score_count


def weight_shapes(plan):
    return {entry["name"]: entry["shape"] for entry in plan.document["parameters"]}


def flops(plan):
    return plan.document["breakdown"]["model_flops"]


class RealSizeTest(unittest.TestCase):
    rows = []

    @classmethod
    def tearDownClass(cls):
        """Prints the table in docs/pytorch.md."""
        print("", *cls.rows, sep="\n")

    def compare_with_config(self, path, length):
        config = config_of(path)
        # Gemma 2 caps its scores, which takes eager attention.
        attention = "eager" if config.model_type == "gemma2" else "flash"
        dims = {"batch": BATCH, "sequence": length}
        expected = shardwright.solve(path, dims=dims, attention=attention, **OPTIONS)
        found = plan_of_module(config, length)
        self.rows.append(
            f"| {path.stem} | {length:,} | {expected.cost * 1e3:.1f} | {found.cost * 1e3:.1f} "
            f"| {expected.peak_memory_bytes / 2**30:.2f} | {found.peak_memory_bytes / 2**30:.2f} |"
        )
        self.assertEqual([expected.status, found.status], ["optimal", "optimal"])
        self.assertEqual(weight_shapes(found), weight_shapes(expected))
        operators = found.document["operators"]
        (loss,) = (one for one in operators if one["type"] == "SoftmaxCrossEntropyLoss")
        self.assertEqual(math.prod(loss["strategy"][0]), DEVICE_COUNT)

        growth = 1 + masked_flops(config, length) / flops(expected)
        self.assertAlmostEqual(flops(found) / flops(expected), growth, delta=1e-6)
        # Eager attention takes the time of the masked scores in both plans.
        more_work = 0 if attention == "eager" else growth - 1
        more_seconds = more_work * expected.document["breakdown"]["compute_seconds"]
        # The module returns its logits beside the loss, and the plan counts that copy. Adding its
        # gradient to the loss's reads two tensors of that size and writes one.
        logits_bytes = BATCH * length * config.vocab_size * torch.bfloat16.itemsize / DEVICE_COUNT
        memory_rate = FLAT_RATES["memory_bytes_per_second"] * FLAT_RATES["efficiency"]
        more_seconds += 3 * logits_bytes / memory_rate
        self.assertAlmostEqual(found.cost / (expected.cost + more_seconds), 1, delta=0.03)
        # The peak grows by less than the copy if it moves from the head's backward pass to the
        # loss's.
        self.assertGreater(found.peak_memory_bytes, expected.peak_memory_bytes)
        self.assertLess(found.peak_memory_bytes, 1.015 * expected.peak_memory_bytes + logits_bytes)

    def test_a_module_is_planned_like_its_config_on_256_devices(self):
        for name, length in MODELS.items():
            with self.subTest(name):
                self.compare_with_config(EXAMPLES / f"{name}.json", length)
