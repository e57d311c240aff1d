"""Each translation gives the unsharded loss and gradients, however it is split."""

import jax
import jax.numpy as jnp
import shardwright
from jax_cases import SLOW, JaxCase, solve
from jax_functions import CASES, lookups, tied_layers, total
from jax_models import integer, real


@jax.custom_vjp
def with_unit_gradient(x):
    return x


with_unit_gradient.defvjp(lambda x: (x, None), lambda _, g: (g / jnp.linalg.norm(g),))


class OperatorTest(JaxCase):
    def test_every_translation(self):
        for function, shapes in CASES.items():
            with self.subTest(function.__name__):
                plan = solve(function, *shapes, cluster=SLOW, rounds=4)
                self.assert_same_step(function, plan, *shapes)

    def test_lookups_in_split_rows_treat_indices_out_of_bounds_as_jax_does(self):
        def loss(table, x):
            clipped = jnp.take(table, x * 300 - 500, axis=0, mode="clip")
            return total(clipped, jnp.take(table, x * 500 - 1500, axis=0, fill_value=5))

        shapes = real(1024, 1), integer(15)
        plan = solve(loss, *shapes, pins={"table": "data+model,_"})
        gathers = [one for one in plan.document["operators"] if one["type"] == "Gather"]
        self.assertEqual([one["strategy"][0] for one in gathers], [[8, 1], [8, 1]])
        self.assert_same_step(loss, plan, *shapes)

    def test_reductions_combine_the_results_of_split_dimensions(self):
        shapes = real(3, 4), real(4, 4096)
        for reduce in jnp.max, jnp.min, jnp.prod, jnp.argmax, jnp.argmin:

            def loss(w, x, reduce=reduce):
                y = 1 + (w @ x) / 1024
                return total(reduce(y.T, axis=0) * w[:, 0] / 4096)

            with self.subTest(reduce.__name__):
                plan = solve(loss, *shapes, cluster=SLOW, pins={"x": "_,data+model"})
                kinds = ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "ReduceProd")
                (entry,) = (one for one in plan.document["operators"] if one["type"] in kinds)
                self.assertEqual(entry["strategy"], [[8, 1]])
                self.assert_same_step(loss, plan, *shapes)

    def test_query_heads_that_share_a_key_head_are_split_along_one_axis(self):
        def loss(w, x):
            q, k, v = (jnp.einsum("sd,dhe->hse", x, w[name]) for name in "qkv")
            k, v = jnp.repeat(k, 4, 0), jnp.repeat(v, 4, 0)
            scores = jax.nn.softmax(jnp.einsum("hse,hte->hst", q, k))
            return total(jnp.einsum("hst,hte->hse", scores, v))

        shapes = {"q": real(5, 8, 3), "k": real(5, 2, 3), "v": real(5, 2, 3)}, real(7, 5)
        plan = solve(loss, *shapes, mesh="model=8", cluster=SLOW)
        (softmax,) = (one for one in plan.document["operators"] if one["type"] == "Softmax")
        self.assertEqual(softmax["strategy"], [[8, 1, 1]])
        self.assert_same_step(loss, plan, *shapes)

    def test_recomputed_layers_that_share_a_weight(self):
        plan = solve(tied_layers, *CASES[tied_layers], recompute="always", cluster=SLOW)
        self.assertEqual(plan.document["pace"]["layers_recomputed"], 2)
        self.assert_same_step(tied_layers, plan, *CASES[tied_layers])

    def test_pins_that_work_against_each_other(self):
        pins = {
            "table": "model,data",
            "x": "data,model",
            "gather_1": "model,_,data",
            "lt": "model,_",
        }
        plan = solve(lookups, *CASES[lookups], pins=pins, rounds=4)
        self.assert_same_step(lookups, plan, *CASES[lookups])

    def test_mixed_precision(self):
        def loss(w, x):
            narrow = w.astype(jnp.bfloat16)
            return total(jnp.dot(x, narrow, preferred_element_type=jnp.float32))

        shapes = real(8, 16), jax.ShapeDtypeStruct((16, 8), jnp.bfloat16)
        self.assert_same_step(loss, solve(loss, *shapes, cluster=SLOW), *shapes, tolerance=0.02)

    def test_a_primitive_without_a_rule_runs_whole_with_a_warning(self):
        def loss(w, x):
            y = x @ w
            kept = jax.random.bernoulli(jax.random.key(x.argmax()), 0.5, y.shape)
            branch = jax.lax.cond(x.sum() > 0, jnp.sin, jnp.cos, y)
            pair = jax.lax.sort_key_val(y, y**2)
            return total(*pair, branch, y.at[1].set(2), y * kept, with_unit_gradient(y))

        shapes = real(8, 16), real(16, 8)
        with self.assertWarnsRegex(shardwright.SolverWarning, r"jax\.sort.*jax\.with_unit_grad"):
            plan = solve(loss, *shapes, cluster=SLOW, rounds=4)
        self.assert_same_step(loss, plan, *shapes)
