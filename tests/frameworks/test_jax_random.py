"""Random bits are made split, and have the unsharded function's values."""

import jax
import jax.numpy as jnp
import numpy as np
import shardwright.jax
from jax_cases import SLOW, JaxCase, quick_jit, solve
from jax_functions import total
from jax_models import filled, real
from shardwright.jax import apply
from shardwright.jax._capture import ONCE_WHOLE, capture_graph
from shardwright.jax._graph_json import graph_json
from shardwright.jax._random import flat_index


def dropout(x, key):
    return jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


def mlp(weights, x, key=None):
    for index, weight in enumerate(weights):
        x = jnp.tanh(x @ weight)
        if key is not None:
            x = dropout(x, jax.random.fold_in(key, index))
    return x.sum()


class RandomTest(JaxCase):
    def assert_same_step_with_key(self, loss, plan, shapes, key):
        sharded, arguments = apply(loss, plan, *shapes, key), (*filled(shapes), key)
        steps = (quick_jit(jax.value_and_grad(one)) for one in (sharded, loss))
        self.assert_close(*(step(*arguments) for step in steps))

    def test_dropout_on_64_devices_adds_little_time_and_memory(self):
        w, x = (jax.ShapeDtypeStruct(one, "bfloat16") for one in [(1024, 1024), (256, 2048, 1024)])
        plain, *others = (
            shardwright.jax.solve(mlp, [w] * 4, x, *key, mesh="data=64", threads=1, rounds=10)
            for key in ([], [jax.random.key(0)], [jax.random.PRNGKey(0)])
        )
        for plan in others:
            self.assertLess(plan.cost - plain.cost, 0.35e-3)
            # Each of four layers keeps at most its shard of a mask and of a 16-bit result.
            added_bytes = plan.peak_memory_bytes - plain.peak_memory_bytes
            self.assertLess(added_bytes, 4 * (1 + 2) * x.size / 64)

    def test_each_shard_has_the_unsharded_bits(self):
        def draw(w, key):
            keys = jax.random.split(key, 8)
            rows = jax.vmap(lambda key: jax.random.bits(key, (4,), "uint16"))(keys)
            return jax.random.bits(keys[3], (4, 3, 8)), rows, jax.random.bits(key, (), "uint8"), w

        arguments = np.ones(8, "float32"), jax.random.key(7)
        pins = {"random_bits_?": "data,_,model", "random_split": "data+model"}
        with self.assertWarnsRegex(shardwright.SolverWarning, "number of dimensions"):
            plan = solve(draw, *arguments, phase="inference", cluster=SLOW, pins=pins, rounds=4)
        actual = quick_jit(apply(draw, plan, *arguments))(*arguments)
        self.assert_close(actual, quick_jit(draw)(*arguments), tolerance=0)

    def test_dropout_in_scanned_layers(self):
        def loss(w, x, key):
            def block(x, inputs):
                return dropout(jnp.tanh(x @ inputs[0]), inputs[1]), None

            return total(jax.lax.scan(jax.checkpoint(block), x, (w, jax.random.split(key, 2)))[0])

        shapes, key = (real(2, 16, 16), real(8, 4, 16)), jax.random.PRNGKey(1)
        plan = solve(loss, *shapes, key, cluster=SLOW, recompute="always", rounds=4)
        self.assert_same_step_with_key(loss, plan, shapes, key)

    def test_dropout_of_attention_weights(self):
        def loss(w, x, key):
            q, k, v = (x @ one for one in w)
            return total(dropout(jax.nn.softmax(q @ k.mT), key) @ v)

        shapes, key = ([real(8, 8)] * 3, real(8, 32, 8)), jax.random.key(1)
        plan = solve(loss, *shapes, key, cluster=SLOW, rounds=4)
        sharded = apply(loss, plan, *shapes, key)
        step = quick_jit(jax.grad(sharded)).lower(*shapes, key).compile().as_text()
        self.assertIn("u32[1,32,32]", step)
        self.assertNotIn("[8,32,32]", step)
        self.assert_same_step_with_key(loss, plan, shapes, key)

    def test_another_generator_runs_whole_with_a_warning(self):
        shapes, key = ([real(16, 16)], real(8, 16)), jax.random.key(1, impl="rbg")
        with self.assertWarnsRegex(shardwright.SolverWarning, r"jax\.random_bits"):
            plan = solve(mlp, *shapes, key, cluster=SLOW, rounds=4)
        self.assert_same_step_with_key(mlp, plan, shapes, key)

    def test_a_plan_from_when_scans_and_bits_ran_whole_still_runs(self):
        def loss(w, x, key):
            y, _ = jax.lax.scan(lambda y, _: (jnp.sin(y), None), x @ w, length=2)
            return jnp.sum(y * jax.random.bernoulli(jax.random.fold_in(key, 1), 0.5, y.shape))

        shapes, key = (real(16, 16), real(8, 16)), jax.random.PRNGKey(0)
        graph = graph_json(capture_graph(loss, (*shapes, key), {}, ONCE_WHOLE))
        # The digest that the earlier translation gave this function.
        self.assertEqual(graph["operators"][-1]["name"], "output#1ede9e277da6")
        with self.assertWarnsRegex(shardwright.SolverWarning, r"jax\.scan"):
            plan = shardwright.solve(graph, mesh="data=8", portable=True, rounds=1)
        self.assert_same_step_with_key(loss, plan, shapes, key)

    def test_indices_beyond_32_bits(self):
        shape = (70_001, 100_003, 4_099)
        positions = [np.random.default_rng(size).integers(0, size, 1000) for size in shape]
        words = quick_jit(lambda own: flat_index(own, shape))(
            [x.astype("uint32") for x in positions]
        )
        np.testing.assert_array_equal(words, divmod(np.ravel_multi_index(positions, shape), 2**32))
