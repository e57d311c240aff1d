"""What a user sees: names, shardings, refusals and the example."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import shardwright
from jax.sharding import PartitionSpec
from jax_cases import JaxCase, quick_jit, solve
from jax_functions import CASES, merged_heads
from jax_measures import QUICK
from jax_models import filled, integer, mlp, real, transformer
from shardwright import InputError, Plan
from shardwright._program import run
from shardwright.jax import apply, capture

RELEASED_PLAN = Path(__file__).with_name("released-0.1.0") / "jax.plan.json"
SQUARES = real(16, 16), real(16, 16)


def small_loss(w, x):
    return jnp.sum(jnp.tanh(x @ w))


def scopes(graph, type_name):
    return [one["scope"] for one in graph["operators"] if one["type"] == type_name]


def causal_masks(graph):
    return [tensor["shape"] for tensor in graph["tensors"] if tensor.get("causal_mask")]


class CaptureTest(JaxCase):
    def test_arguments_are_named_by_their_paths(self):
        tensors = [one for one in capture(*mlp(depth=1))["tensors"] if not one.get("constant")]
        self.assertEqual(
            {one["name"]: "parameter" in one for one in tensors},
            {"layers.0.bias": True, "layers.0.down": True, "layers.0.up": True}
            | {"batch.x": False, "batch.y": False},
        )

    def test_layers_come_from_the_weights_names(self):
        def loss(w, x):
            for name in ("Block_0", "Block_1"):
                x = x + x @ w[name]["kernel"].T
            return (x @ w["fc2"]).sum()

        block = {"kernel": real(8, 8)}
        graph = capture(loss, {"Block_0": block, "Block_1": block, "fc2": real(8, 8)}, real(8, 8))
        self.assertEqual(scopes(graph, "Einsum"), ["Block.0/", "Block.1/", "function"])
        self.assertEqual(scopes(graph, "Add"), ["Block.0/", "Block.1/"])

    def test_written_out_attention_is_one_causal_kernel(self):
        model = transformer(depth=1)
        self.assertEqual(causal_masks(capture(*model)), [[64, 64]])
        self.assertEqual(causal_masks(capture(merged_heads, *CASES[merged_heads])), [[32, 32]])
        operators = solve(*model, rounds=1).document["operators"]
        kernel = next(one["fused_into"] for one in operators if one["type"] == "Softmax")
        members = [one["type"] for one in operators if one.get("fused_into") == kernel]
        self.assertEqual(members.count("Einsum"), 2)

    def test_attention_is_priced_by_its_window(self):
        def attend(w, x):
            q, k, v = ((x @ one).reshape(8, 8192, 8, 128) for one in w)
            window = {"is_causal": True, "local_window_size": (1023, 0)}
            return jax.nn.dot_product_attention(q, k, v, **window).sum()

        w, x = (jax.ShapeDtypeStruct(one, jnp.bfloat16) for one in [(1024, 1024), (8, 8192, 1024)])
        plan = shardwright.jax.solve(attend, [w] * 3, x, mesh="data=8", rounds=1)
        projections = 2 * 3 * 2 * 8 * 8192 * 1024**2  # The input needs no gradient.
        pairs = sum(min(query + 1, 1024) for query in range(8192))
        flops = plan.document["breakdown"]["model_flops"]
        self.assertAlmostEqual(flops / (projections + 3 * 4 * 8 * 1024 * pairs), 1)

    def test_another_square_constant_is_no_causal_mask(self):
        for constant in (np.tri(16).T, np.tri(16, k=1) > 0, np.full((16, 16), -1e9)):
            graph = capture(lambda w, x, c=constant: x @ w + c, *SQUARES)
            self.assertEqual(causal_masks(graph), [])

    def test_a_model_too_large_for_this_machine_needs_only_shapes(self):
        model = transformer(batch=64, length=4096, width=8192, depth=1, words=2**17)
        plan = shardwright.jax.solve(*model, mesh={"data": 8, "model": 8}, rounds=1)
        self.assertGreater(plan.peak_memory_bytes, 2**30)

    def test_an_output_named_logits_gets_no_loss(self):
        plan = solve(lambda w, x: {"logits": x @ w}, *SQUARES)
        self.assertEqual(plan.document["losses"], [])

    def test_a_saved_plan_passes_the_check_and_can_be_applied(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "graph.json").write_text(json.dumps(capture(small_loss, *SQUARES)))
        solve(small_loss, *SQUARES).save(folder / "plan.json")
        run(["check", str(folder / "graph.json"), str(folder / "plan.json")])
        self.assert_same_step(small_loss, Plan.load(folder / "plan.json"), *SQUARES)


class ShardedFunctionTest(JaxCase):
    def test_shardings_follow_the_plan(self):
        plan = solve(small_loss, *SQUARES, pins={"w": "_,data+model", "x": "model,_"})
        sharded = apply(small_loss, plan, *SQUARES)
        specs = [sharding.spec for sharding in sharded.in_shardings]
        expected = [PartitionSpec(None, ("data", "model")), PartitionSpec("model", None)]
        self.assertEqual(specs, expected)
        gradient = jax.grad(sharded)(*jax.device_put(filled(SQUARES), sharded.in_shardings))
        self.assertTrue(gradient.sharding.is_equivalent_to(sharded.in_shardings[0], 2))

    def test_extra_results_and_weights_without_a_gradient(self):
        def loss(w, x):
            y = x @ w["used"] + w["count"]
            return y.sum(), {"best": y.argmax(1), "y": y, "x": x, "one": jnp.ones(8)}

        shapes = {"used": real(16, 16), "unused": real(8), "count": integer()}, real(16, 16)
        sharded = apply(loss, solve(loss, *shapes), *shapes, overlap=True)
        arguments = filled(shapes)
        actual, expected = (
            quick_jit(jax.value_and_grad(one, has_aux=True, allow_int=True))(*arguments)
            for one in (sharded, loss)
        )
        del actual[1]["count"], expected[1]["count"]
        self.assert_close(actual, expected)

    def test_inference_on_a_mesh_that_the_solver_chose(self):
        def forward(w, x):
            return jax.nn.relu(x @ w) @ w.T

        plan = solve(forward, *SQUARES, phase="inference", mesh=None, devices=4)
        sharded = apply(forward, plan, *SQUARES, devices=jax.devices()[4:])
        arguments = filled(SQUARES)
        self.assert_close(sharded(*arguments), forward(*arguments))
        with self.assertRaisesRegex(InputError, "no gradient for 'w'; plan for training"):
            jax.vjp(sharded, *arguments)

    def test_a_plan_that_release_0_1_0_saved_still_runs(self):
        loss, *shapes = transformer(batch=8, length=16, width=64, depth=1, words=32)
        self.assert_same_step(loss, Plan.load(RELEASED_PLAN), *shapes, integer_limit=32)

    def test_the_code_in_the_manual_runs(self):
        manual = (Path(__file__).parents[2] / "docs/jax.md").read_text()
        usage, model = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        weights, batch = filled(({"blocks": real(2, 16, 16)}, real(8, 16)))
        names = {"jax": jax, "jnp": jnp, "weights": weights, "batch": batch}
        names["block"] = lambda x, matrix: (jnp.tanh(x @ matrix), None)
        exec(model + usage, names)
        expected = quick_jit(jax.value_and_grad(names["loss"]))(weights, batch)
        self.assert_close(names["step"](weights, batch), expected)

    def test_the_example_runs(self):
        script = Path(__file__).parents[2] / "examples/jax_transformer.py"
        flags = " ".join(f"--{name}={value}" for name, value in QUICK.items())
        output = subprocess.check_output(
            [sys.executable, script], env=os.environ | {"XLA_FLAGS": flags}, text=True, timeout=300
        )
        losses = [float(line.split()[-1]) for line in output.splitlines() if "step " in line[:5]]
        self.assertLess(losses[-1], losses[0])


class RefusalTest(JaxCase):
    def test_options_that_cannot_be_run(self):
        graph = capture(small_loss, *SQUARES)
        for name, value in {"micro_batches": 2, "precision": "bf16", "portable": False}.items():
            with self.subTest(name):
                with self.assertRaisesRegex(InputError, name):
                    solve(small_loss, *SQUARES, **{name: value})
                plan = shardwright.solve(graph, mesh="data=8", **{"portable": True, name: value})
                with self.assertRaisesRegex(InputError, name):
                    apply(small_loss, plan, *SQUARES)
        for options in ({"frozen": "*"}, {"lora": 4}):
            with self.assertRaisesRegex(InputError, "leave out frozen and lora"):
                solve(small_loss, *SQUARES, **options)
        with self.assertRaisesRegex(InputError, "MindSpore"):
            solve(small_loss, *SQUARES, cost_model="mindspore")

    def test_a_pipeline_is_refused(self):
        def loss(weights, x):
            return small_loss(weights[1], x @ weights[0])

        arguments, remedy = (SQUARES, real(16, 16)), "solve without `stages`"
        with self.assertRaisesRegex(InputError, remedy):
            solve(loss, *arguments, stages="auto")
        plan = shardwright.solve(capture(loss, *arguments), mesh="data=4", stages=2, portable=True)
        with self.assertRaisesRegex(InputError, remedy):
            apply(loss, plan, *arguments)

    def test_a_plan_for_another_function(self):
        plan = solve(small_loss, *SQUARES)
        others = {
            "'tanh' .* in place of 'sin'": lambda w, x: jnp.sum(jnp.sin(x @ w)),
            "attributes": lambda w, x: jnp.sum(jnp.tanh(jnp.einsum("ab,cb->ac", x, w))),
            "another function": lambda w, x: 2 * small_loss(w, x),
        }
        for message, other in others.items():
            with self.subTest(message), self.assertRaisesRegex(InputError, message):
                apply(other, plan, *SQUARES)
        with self.assertRaisesRegex(InputError, r"'x' \[16, 16\] in place of 'x' \[8, 16\]"):
            apply(small_loss, plan, real(16, 16), real(8, 16))

    def test_other_arguments_devices_or_gradients(self):
        plan = solve(small_loss, *SQUARES)
        sharded = apply(small_loss, plan, *SQUARES)
        w, x = filled(SQUARES)
        with self.assertRaisesRegex(InputError, r"'x' of float32\[16, 16\], not float32\[8, 16\]"):
            sharded(w, x[:8])
        with self.assertRaisesRegex(InputError, "is for arguments"):
            sharded([w], x)
        with self.assertRaisesRegex(InputError, "no gradient for 'x'"):
            jax.grad(sharded, argnums=1)(w, x)
        with self.assertRaisesRegex(InputError, "for 8 devices, and there are 2"):
            apply(small_loss, plan, *SQUARES, devices=jax.devices()[:2])

    def test_functions_that_cannot_be_planned(self):
        def scanned(w, x):
            return jax.lax.scan(lambda y, _: (y @ w, None), x, length=1000)[0]

        def printing(w, x):
            jax.debug.print("{}", x)
            return x @ w

        refused = {
            "scanned .* 'scan' .* Python loop": scanned,
            "side effect": printing,
            "'device_put'": lambda w, x: jax.device_put(x, jax.devices()[0]) @ w,
            "returns no array": lambda w, x: None,
        }
        for message, function in refused.items():
            with self.subTest(message), self.assertRaisesRegex(InputError, message):
                capture(function, *SQUARES)
        with self.assertRaisesRegex(InputError, "'relu', which is no array"):
            capture(small_loss, real(16, 16), "relu")
