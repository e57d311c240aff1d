"""Sharded steps on four gloo processes, against the unsharded step and the plan's predictions."""

import math
import unittest
from functools import partial

from torch_measure import CLUSTER, FLOAT_BYTES, compare, compare_and_measure, expected_bytes
from torch_models import given_labels, gpt2, llama, mlp, plan_for
from torch_ranks import on_all_ranks


def operators_of(plan, type):
    return [entry for entry in plan.document["operators"] if entry["type"] == type]


def splits_batch(plan):
    return all(entry["inputs"][0]["layout"][0] for entry in operators_of(plan, "Gemm"))


def splits_products(plan):
    return any(entry["outputs"][0]["partial"] for entry in operators_of(plan, "Gemm"))


def splits_attention(plan, dimension):
    return all(entry["inputs"][0]["layout"][dimension] for entry in operators_of(plan, "Attention"))


def loss_shard_count(plan):
    (loss,) = operators_of(plan, "SoftmaxCrossEntropyLoss")
    return math.prod(loss["strategy"][0])


def gathered_weights(plan):
    edges = [edge for edge in plan.document["edges"] if edge["tensor"] in plan.parameters]
    return sum(any(step["step"] == "all-gather" for step in edge["steps"]) for edge in edges)


def recomputes(plan):
    return any(entry.get("recomputed") for entry in plan.document["operators"])


class ExecutionTest(unittest.TestCase):
    rows = []

    @classmethod
    def tearDownClass(cls):
        """Prints the table in docs/pytorch.md."""
        print("", *sorted(cls.rows), sep="\n")

    def run_as_planned(self, name, factory, **options):
        plan = plan_for(factory, cluster=CLUSTER, **options)
        measurements = on_all_ranks(compare_and_measure, factory, plan)
        self.add_row(name, plan, measurements)
        for found in measurements:
            self.assertEqual(found.kinds, found.bytes_sent.keys())
            self.assertEqual(found.bytes_sent, expected_bytes(plan, plan.document["breakdown"]))
            self.assertAlmostEqual(plan.peak_memory_bytes / found.peak_bytes, 1, delta=0.15)
            self.assertAlmostEqual(found.peak_bytes / plan.peak_memory_bytes, 1, delta=0.15)
        return plan

    def add_row(self, name, plan, measurements):
        planned = sum(plan.document["breakdown"]["bytes_sent"].values())
        sent = max(sum(found.bytes_sent.values()) for found in measurements)
        peak = max(found.peak_bytes for found in measurements)
        sizes = (f"{size:,.0f}" for size in (planned, sent, plan.peak_memory_bytes, peak))
        error = f"{peak / plan.peak_memory_bytes - 1:+.1%}"
        self.rows.append(f"| {' | '.join([name, *sizes, error])} |")

    def run_loose_and_tight(self, name, factory, share):
        loose = self.run_as_planned(f"{name}, loose", factory)
        limit = int(share * loose.peak_memory_bytes)
        tight = self.run_as_planned(f"{name}, tight", factory, memory=limit)
        self.assertTrue(splits_batch(loose))
        self.assertLessEqual(tight.peak_memory_bytes, limit)
        self.assertGreater(gathered_weights(tight), gathered_weights(loose))
        self.assertEqual([recomputes(loose), recomputes(tight)], [False, True])

    def test_mlp_under_a_loose_and_a_tight_limit(self):
        self.run_loose_and_tight("MLP", mlp, 0.4)

    def test_gpt2_under_a_loose_and_a_tight_limit(self):
        self.run_loose_and_tight("GPT-2", partial(gpt2, batch=16), 0.4)

    def test_llama_under_a_loose_and_a_tight_limit(self):
        self.run_loose_and_tight("Llama", partial(llama, batch=16), 0.4)

    def test_mlp_with_few_rows_splits_its_products(self):
        plan = self.run_as_planned("MLP, tensor parallel", partial(mlp, batch=32, width=256))
        self.assertTrue(splits_products(plan))

    def test_llama_with_split_heads_and_vocabulary(self):
        pins = {"*_proj.weight": "model,_", "*.o_proj.weight": "_,model", "logits": "data,_,model"}
        pins |= {"*.down_proj.weight": "_,model", "scaled_dot_product*": "data,model,_,_"}
        factory = partial(llama, batch=2, length=32, layers=2)
        plan = self.run_as_planned("Llama, tensor parallel", factory, pins=pins)
        self.assertTrue(splits_products(plan) and splits_attention(plan, 1))
        self.assertEqual(plan.document["losses"][0]["outputs"][0]["partial"], ["model"])

    def test_one_axis_splits_query_heads_that_share_a_key_head(self):
        # Two of the four devices have queries of two key heads.
        sizes = {"num_hidden_layers": 1, "num_attention_heads": 12, "num_key_value_heads": 3}
        sizes |= {"hidden_size": 48, "intermediate_size": 16, "vocab_size": 16}
        for kind, name in (("sdpa", "scaled_dot_product*"), ("eager", "softmax")):
            factory = partial(given_labels, "llama", 1, 8, attn_implementation=kind, **sizes)
            plan = plan_for(factory, mesh="model=4", pins={name: "_,model,_,_"})
            on_all_ranks(compare, factory, plan)

    def test_llama_with_a_split_sequence(self):
        factory = partial(llama, batch=1, length=512, layers=2)
        pins = {"scaled_dot_product*": "_,_,data+model,_"}
        plan = self.run_as_planned("Llama, split sequence", factory, pins=pins)
        self.assertTrue(splits_attention(plan, 2))

    def test_gpt2_with_a_split_sequence_that_turns_to_heads(self):
        factory = partial(gpt2, batch=1, length=1024, layers=2)
        plan = self.run_as_planned("GPT-2, split sequence", factory, mesh="context=4")
        self.assertTrue(splits_attention(plan, 1))
        self.assertGreater(plan.document["breakdown"]["bytes_sent"]["all-to-all"], 0)

    def test_llama_given_labels_splits_its_loss(self):
        plan = self.run_as_planned("Llama, given labels", partial(given_labels, "llama"))
        self.assertEqual(loss_shard_count(plan), 4)

    def test_a_loss_given_labels_follows_a_split_sequence(self):
        factory = partial(given_labels, "llama", batch=2, num_hidden_layers=1)
        plan = plan_for(factory, cluster=CLUSTER, pins={"scores": "data,model,_"})
        self.assertEqual(loss_shard_count(plan), 4)
        on_all_ranks(compare, factory, plan)

    def test_eager_attention_is_priced_with_its_scores(self):
        sizes = {"hidden_size": 32, "intermediate_size": 64, "head_dim": 8, "vocab_size": 64}
        factory = partial(given_labels, "gemma2", 4, 256, **sizes)
        plan = plan_for(factory, cluster=CLUSTER, mesh="data=4")
        for found in on_all_ranks(compare_and_measure, factory, plan):
            # The plan counts a mask for dropout too, which is recomputed.
            self.assertAlmostEqual(found.peak_bytes / plan.peak_memory_bytes, 0.85, delta=0.15)

    def test_a_sliding_window_takes_no_memory_for_each_layer_or_for_other_devices(self):
        sizes = {
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_hidden_layers": 3,
            "vocab_size": 16,
        }
        factory = partial(given_labels, "mistral", 16, 256, sliding_window=32, **sizes)
        plan = plan_for(factory, cluster=CLUSTER, mesh="data=4", pins={"scaled_dot*": "data,_,_,_"})
        one_mask_bytes = 16 // 4 * 256 * 256 * FLOAT_BYTES
        for found in on_all_ranks(compare_and_measure, factory, plan):
            self.assertLess(found.peak_bytes, plan.peak_memory_bytes + 1.5 * one_mask_bytes)
