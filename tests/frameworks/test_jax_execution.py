"""Real training steps on eight devices, against their plans."""

from functools import cache

import jax
import numpy as np
import shardwright.jax
from jax_cases import JaxCase, quick_jit, solve
from jax_measures import bytes_held, bytes_sent, compile_adam_step
from jax_models import filled, mlp
from jax_plans import CONFIGURATIONS, LARGE, bytes_not_replayed, compiled_plan, planned_bytes

# These plans take less memory than predicted, since XLA frees gradients early (see docs/jax.md).
WITH_LARGE_GRADIENTS = {"MLP, whole weights", "Transformer, Megatron's weights"}


def products(plan):
    return [one for one in plan.document["operators"] if one["type"] == "Einsum"]


def projections(plan):
    """How each product with a weight reads its activation and its weight."""
    pairs = (one["inputs"] for one in products(plan))
    return [(x["layout"], w["layout"]) for x, w in pairs if w["tensor"] in plan.parameters]


def gathers_weights(plan):
    edges = (edge for edge in plan.document["edges"] if edge["tensor"] in plan.parameters)
    return any(step["step"] == "all-gather" for edge in edges for step in edge["steps"])


@cache
def unsharded_step(loss):
    """One jitted function for each loss, so that plans of the same model share its compilation."""
    return quick_jit(jax.value_and_grad(loss))


class ExecutionTest(JaxCase):
    def test_loss_and_gradients_are_the_unsharded_ones(self):
        for name in CONFIGURATIONS.keys() - {LARGE}:
            with self.subTest(name):
                (loss, *shapes), _, _, step = compiled_plan(name)
                weights, batch = filled(shapes, integer_limit=256)
                zeros = jax.tree.map(np.zeros_like, weights)
                expected = unsharded_step(loss)(weights, batch)
                _, means, _, value = step(weights, zeros, zeros, batch)
                self.assert_close(
                    (value, jax.tree.map(lambda m: 10 * np.array(m), means)), expected
                )

    def test_the_collectives_are_the_plans(self):
        for name in CONFIGURATIONS:
            with self.subTest(name):
                _, plan, _, step = compiled_plan(name)
                planned, skipped = planned_bytes(plan), bytes_not_replayed(plan)
                expected = {kind: size - skipped[kind] for kind, size in planned.items()}
                self.assertEqual(bytes_sent(step), expected)

    def test_the_cpu_backend_sends_bfloat16_as_float32(self):
        loss, *shapes = mlp(depth=1)
        shapes = jax.tree.map(lambda leaf: leaf.update(dtype="bfloat16"), shapes)
        plan = solve(loss, *shapes)
        sent = bytes_sent(compile_adam_step(shardwright.jax.apply(loss, plan, *shapes), *shapes))
        self.assertAlmostEqual(sum(sent.values()) / sum(planned_bytes(plan).values()), 2, places=3)

    def test_memory_is_within_15_percent(self):
        for name in CONFIGURATIONS.keys() - WITH_LARGE_GRADIENTS:
            with self.subTest(name):
                _, plan, _, step = compiled_plan(name)
                self.assertAlmostEqual(bytes_held(step) / plan.peak_memory_bytes, 1, delta=0.15)

    def test_gradients_are_freed_as_the_optimizer_takes_them(self):
        for name in WITH_LARGE_GRADIENTS:
            with self.subTest(name):
                _, plan, _, step = compiled_plan(name)
                rest = plan.peak_memory_bytes - plan.document["breakdown"]["memory"]["gradients"]
                self.assertAlmostEqual(bytes_held(step) / rest, 1, delta=0.15)

    def test_a_tight_limit_gives_another_plan_that_really_needs_less(self):
        for model in ("MLP", "Transformer"):
            with self.subTest(model):
                loose, tight = compiled_plan(f"{model}, loose"), compiled_plan(f"{model}, tight")
                self.assertEqual(loose.plan.document["pace"]["layers_recomputed"], 0)
                self.assertGreater(tight.plan.document["pace"]["layers_recomputed"], 0)
                self.assertLess(bytes_held(tight.step), 0.8 * bytes_held(loose.step))

    def test_the_plans_cover_every_kind_of_split_and_collective(self):
        plans = [compiled_plan(name).plan for name in CONFIGURATIONS]
        reads = [pair for plan in plans for pair in projections(plan)]
        self.assertTrue(any(x[0] for x, _ in reads), "data")
        self.assertTrue(any(len(x) == 3 and x[1] for x, _ in reads), "sequence")
        self.assertTrue(any(w[0] for _, w in reads), "tensor, by rows")
        self.assertTrue(any(w[1] for _, w in reads), "tensor, by columns")
        self.assertTrue(any(gathers_weights(plan) for plan in plans))
        kinds = {kind for plan in plans for kind in planned_bytes(plan)}
        self.assertEqual(kinds, {"all-gather", "all-reduce", "all-to-all", "reduce-scatter"})
