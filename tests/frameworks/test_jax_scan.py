"""Layers that are stacked for `scan`, against the unsharded function and against a Python loop."""

import jax
import jax.numpy as jnp
import shardwright
from jax import lax
from jax_cases import SLOW, JaxCase, solve
from jax_functions import total
from jax_measures import bytes_held, bytes_sent, compile_adam_step
from jax_models import attention, integer, mlp, normalised, real
from jax_plans import planned_bytes
from shardwright import InputError
from shardwright.jax import apply, capture


def stacked(layer, depth):
    return jax.tree.map(lambda leaf: real(depth, *leaf.shape), layer)


def scanned_mlp(depth, **sizes):
    def block(x, layer):
        return x + jax.nn.relu(x @ layer["up"] + layer["bias"]) @ layer["down"], None

    def loss(weights, batch):
        x, _ = lax.scan(jax.checkpoint(block), batch["x"], weights["layers"])
        return jnp.mean((x - batch["y"]) ** 2)

    _, weights, batch = mlp(**sizes)
    return loss, {"layers": stacked(weights["layers"][0], depth)}, batch


def layers_of_products(graph):
    return [one["scope"] for one in graph["operators"] if one["type"] == "Einsum"]


class ScanTest(JaxCase):
    def test_a_scan_is_planned_like_the_python_loop(self):
        scanned, looped = solve(*scanned_mlp(4)), solve(*mlp(depth=4))
        self.assertEqual(scanned.parameters.keys(), looped.parameters.keys())
        self.assertAlmostEqual(scanned.cost / looped.cost, 1, delta=0.01)

    def test_a_step_sends_and_holds_what_is_planned(self):
        loss, *shapes = scanned_mlp(4)
        plan = solve(loss, *shapes)
        step = compile_adam_step(apply(loss, plan, *shapes), *shapes)
        self.assertEqual(bytes_sent(step), planned_bytes(plan))
        self.assertAlmostEqual(bytes_held(step) / plan.peak_memory_bytes, 1, delta=0.15)

    def test_a_transformer_with_recomputed_layers(self):
        @jax.checkpoint
        def block(x, layer):
            x = x + attention(layer["attention"], normalised(x, layer["norm"]))
            return x, jnp.mean(x**2)

        def loss(w, tokens):
            x, sizes = lax.scan(block, w["table"][tokens], w["blocks"])
            return total(x @ w["table"].T, sizes)

        layer = {"attention": dict.fromkeys(("q", "k", "v", "out"), real(64, 64)), "norm": real(64)}
        shapes = {"table": real(8, 64), "blocks": stacked(layer, 2)}, integer(8, 16)
        plan = solve(loss, *shapes, recompute="always", rounds=4)
        self.assertIn("blocks.1.attention.q", plan.parameters)
        self.assertEqual(plan.document["pace"]["layers_recomputed"], 2)
        self.assert_same_step(loss, plan, *shapes)

    def test_weights_that_are_scaled_transposed_and_also_read_whole(self):
        def loss(w, x):
            def block(x, inputs):
                matrix, index, row = inputs
                y = jnp.tanh(x @ matrix + row) / (index + 1)
                return y, y

            inputs = jnp.moveaxis(w * 0.5, 1, 0), jnp.arange(3), x[:3]
            return total(*lax.scan(block, x, inputs, reverse=True), w)

        shapes = real(16, 3, 16), real(8, 16)
        plan = solve(loss, *shapes, cluster=SLOW, rounds=4, pins={"layers.?.w": "model,data"})
        self.assertEqual(
            apply(loss, plan, *shapes).in_shardings[0].spec, jax.P("model", None, "data")
        )
        self.assert_same_step(loss, plan, *shapes)

    def test_nested_scans_and_a_loop_over_one_weight(self):
        def block(x, matrix):
            return jnp.tanh(x @ matrix), None

        def loss(w, x):
            x, _ = lax.scan(lambda x, group: lax.scan(block, x, group), x, w["groups"]["up"])
            return total(lax.fori_loop(0, 2, lambda _, x: block(x, w["tied"])[0], x))

        shapes = {"groups": {"up": real(2, 2, 16, 16)}, "tied": real(16, 16)}, real(8, 16)
        expected = [f"groups.{i}/" for i in range(4)] + ["steps.0/", "steps.1/"]
        self.assertEqual(sorted(set(layers_of_products(capture(loss, *shapes)))), expected)
        self.assert_same_step(loss, solve(loss, *shapes, cluster=SLOW, rounds=4), *shapes)

    def test_the_layers_of_one_array_get_one_layout(self):
        loss, *shapes = scanned_mlp(2, batch=16, width=16, hidden=16)
        pins = {"layers.0.up": "_,_", "layers.1.up": "data,model"}
        mixed = shardwright.solve(
            capture(loss, *shapes), mesh="data=2,model=4", portable=True, pins=pins, rounds=1
        )
        with self.assertRaisesRegex(InputError, "different layouts, but they are one array"):
            apply(loss, mixed, *shapes)
        with self.assertRaisesRegex(InputError, "pin them all alike"):
            solve(loss, *shapes, pins=pins, rounds=1)
        plan = solve(loss, *shapes, pins={"layers.0.up": "model,data"}, rounds=4)
        self.assertEqual(plan.parameters["layers.1.up"], (("model",), ("data",)))
        self.assert_same_step(loss, plan, *shapes)
