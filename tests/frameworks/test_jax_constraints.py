"""Functions that name shardings themselves, on automatic and on explicit axes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import with_sharding_constraint
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jax_cases import SLOW, JaxCase, quick_jit, solve
from jax_functions import total
from jax_models import filled, integer, real
from shardwright import InputError
from shardwright.jax import apply

SHAPES = real(2, 16, 16), real(8, 16)


def mesh_with(axis_type):
    """Its devices are not in JAX's order, as those of `jax.make_mesh` need not be."""
    return Mesh(np.array(jax.devices()[::-1]).reshape(2, 4), ("data", "model"), (axis_type,) * 2)


def constrained_to(sharding):
    def block(x, matrix):
        y = jnp.tanh(x @ matrix)
        return y if sharding is None else with_sharding_constraint(y, sharding), None

    return lambda w, x: total(jax.lax.scan(block, x, w)[0])


def layouts(plan, stem):
    """How the tensors of that name are held, or else made."""
    made = {one["name"]: one["outputs"][0] for one in plan.document["operators"]}
    entries = made | {one["name"]: one for one in plan.document["tensors"]}
    return [entry["layout"] for name, entry in entries.items() if name.endswith(stem)]


class ConstraintTest(JaxCase):
    def test_a_constraint_pins_its_tensor_in_every_layer(self):
        specs = {
            P("model", "data"): [["model"], ["data"]],
            P(("data", "model")): [["data", "model"], []],
        }
        for spec, layout in specs.items():
            with self.subTest(spec):
                plan = solve(constrained_to(spec), *SHAPES, rounds=4)
                self.assertEqual(layouts(plan, "sharding_constraint"), [layout] * 2)
        sharded = apply(constrained_to(spec), plan, *SHAPES)
        steps = (quick_jit(jax.value_and_grad(one)) for one in (sharded, constrained_to(None)))
        self.assert_close(*(step(*filled(SHAPES)) for step in steps))

    def test_a_named_sharding_under_the_callers_mesh(self):
        mesh = mesh_with(AxisType.Auto)
        loss = constrained_to(NamedSharding(mesh, P(None, "model")))
        with jax.set_mesh(mesh):
            plan = solve(loss, *SHAPES, rounds=4)
            self.assertEqual(layouts(plan, "sharding_constraint"), [[[], ["model"]]] * 2)
            self.assert_same_step(loss, plan, *SHAPES)

    def test_a_constraint_on_stacked_weights_pins_each_layers(self):
        def loss(spec):
            return lambda w, x: constrained_to(None)(with_sharding_constraint(w, spec), x)

        plan = solve(loss(P(None, "model", "data")), *SHAPES, rounds=4)
        self.assertEqual(layouts(plan, "sharding_constraint"), [[["model"], ["data"]]] * 2)
        with self.assertRaisesRegex(InputError, "splits the axis that is scanned"):
            solve(loss(P("data")), *SHAPES)

    def test_a_branch_under_a_mesh_is_refused(self):
        def loss(w, x):
            return jax.lax.cond(x.sum() > 0, jnp.sin, jnp.cos, constrained_to(P("data"))(w, x))

        with self.assertRaisesRegex(InputError, "loss .* 'cond' .* jnp.where"):
            solve(loss, *SHAPES)

    def test_a_bare_spec_needs_a_mesh(self):
        with self.assertRaisesRegex(InputError, "give `mesh`"):
            solve(constrained_to(P("data")), *SHAPES, mesh=None, devices=8)

    def test_specs_that_no_pin_can_express_are_refused(self):
        with self.assertRaisesRegex(InputError, "lambda.* in place of UNCONSTRAINED"):
            solve(constrained_to(P("data", P.UNCONSTRAINED)), *SHAPES)
        with self.assertRaisesRegex(InputError, "lambda.* in the mesh's order"):
            solve(constrained_to(P(("model", "data"))), *SHAPES)


class ExplicitAxesTest(JaxCase):
    def test_a_function_with_shardings_in_its_types(self):
        def block(x, layer):
            y = jax.nn.gelu(jax.reshard(x, P("data")) @ layer["up"])
            return x + jnp.dot(y, layer["down"], out_sharding=P("data")), None

        def loss(w, tokens):
            x = w["table"].at[tokens].get(out_sharding=P("data"))
            x, _ = jax.lax.scan(block, x, w["layers"])
            return jnp.mean(jax.nn.softmax(x) * jax.nn.softplus(x) * jnp.arange(16))

        layers = {"up": real(2, 16, 32), "down": real(2, 32, 16)}
        shapes = {"table": real(8, 16), "layers": layers}, integer(8)
        specs = {"up": P(None, None, "model"), "down": P(None, "model")}
        with jax.set_mesh(mesh_with(AxisType.Explicit)):
            arguments = jax.device_put(filled(shapes), ({"table": P(), "layers": specs}, P("data")))
            plan = solve(loss, *arguments, cluster=SLOW, rounds=4)
            self.assertEqual(layouts(plan, "/reshard"), [[["data"], []]] * 2)
            sharded = apply(loss, plan, *arguments)
            steps = (quick_jit(jax.value_and_grad(one)) for one in (sharded, loss))
            self.assert_close(*(step(*arguments) for step in steps))

    def test_arguments_on_explicit_axes_outside_set_mesh(self):
        loss, mesh = constrained_to(None), mesh_with(AxisType.Explicit)
        arguments = jax.device_put(filled(SHAPES), NamedSharding(mesh, P("data")))
        arguments = jax.device_put(arguments[0], NamedSharding(mesh, P())), arguments[1]
        sharded = apply(loss, solve(loss, *arguments, rounds=4), *arguments)
        self.assertEqual(sharded.mesh, mesh)
        expected = quick_jit(jax.value_and_grad(loss))(*filled(SHAPES))
        self.assert_close(quick_jit(jax.value_and_grad(sharded))(*arguments), expected)

    def test_a_plan_for_another_mesh_is_refused(self):
        loss = constrained_to(None)
        plan = solve(loss, *SHAPES, mesh="data=8", rounds=1)
        with jax.set_mesh(mesh_with(AxisType.Explicit)):
            self.assertRaisesRegex(InputError, "that one as `mesh`", apply, loss, plan, *SHAPES)
