"""Traces a function, and translates its jaxpr equation by equation."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from shardwright import InputError, Plan
from shardwright.jax import _lookups, _products, _random, _reductions, _shapes
from shardwright.jax._builder import Builder, Value, bind, results_of, tensor_like, value_of
from shardwright.jax._checks import expect_plan_of
from shardwright.jax._constraints import constrained
from shardwright.jax._custom_derivatives import custom_call, has_plain_derivative, softmax_as_call
from shardwright.jax._graph import Graph, Operator, Run, Tensor
from shardwright.jax._jaxprs import (
    CONSTRAINTS,
    CUSTOM_CALLS,
    PLAIN_CALLS,
    body_of,
    consts_of,
    name_of,
)
from shardwright.jax._meshes import trace
from shardwright.jax._names import argument_names, assign_layers, assign_names
from shardwright.jax._pointwise import broadcast, is_pointwise, pointwise
from shardwright.jax._scan import MOST_STEPS, can_unroll, comes_from_weights, unroll
from shardwright.jax._stacks import with_restacking

TRANSLATIONS = (
    _lookups.TRANSLATIONS
    | _products.TRANSLATIONS
    | _random.TRANSLATIONS
    | _reductions.TRANSLATIONS
    | _shapes.TRANSLATIONS
)

# Release 0.1.0 ran these primitives whole, and so do the plans that it saved.
ONCE_WHOLE = ("scan", *_random.TRANSLATIONS)


def constant(value: object, aval: object) -> Value:
    tensor = tensor_like(aval)
    tensor.is_constant, tensor.value = True, value
    return value_of(tensor)


def expect_plannable(equation: JaxprEqn, inputs: list[Value]) -> None:
    name = equation.primitive.name
    is_loop = name in ("scan", "while") and not can_unroll(equation, inputs)
    if is_loop and any(comes_from_weights(value.tensor) for value in inputs):
        raise InputError(
            f"this '{name}' reads weights, and cannot be unrolled; write it as a scan of 1 to "
            f"{MOST_STEPS} steps, or as a Python loop"
        )
    if name in ("device_put", "shard_map"):
        raise InputError(f"it shards itself with '{name}'; use with_sharding_constraint or pins")
    if equation.effects and body_of(equation) is None:
        raise InputError(f"'{name}' has a side effect, which cannot be planned; remove it")


def expect_no_mesh_inside(equation: JaxprEqn, inputs: list[Tensor]) -> None:
    """A body that was traced under a mesh keeps it in its types, and cannot run on one device."""
    has_body = equation.primitive.name in ("cond", "scan", "while", *CUSTOM_CALLS)
    avals: list[Any] = [variable.aval for variable in equation.outvars]
    has_mesh = any(not aval.sharding.mesh.empty for aval in avals)
    if has_body and has_mesh and not all(tensor.is_constant for tensor in inputs):
        raise InputError(
            f"'{name_of(equation)}' runs whole, which it cannot under a mesh; write it with "
            "jnp.where or other plain operations, or drop the mesh and use pins"
        )


def add_replicated(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    """Adds a primitive without a sharding rule, which every device runs in full.

    Graph JSON gives such an operator one result, so it is added once for each. XLA merges them.
    """
    expect_no_mesh_inside(equation, inputs)

    def run_for(index: int) -> Run:
        if equation.primitive.multiple_results:
            return lambda _, *arrays: bind(equation, *arrays)[index]
        return lambda _, *arrays: bind(equation, *arrays)

    return [
        builder.add(f"jax.{name_of(equation)}", inputs, result, run_for(index))
        for index, result in enumerate(results_of(equation))
    ]


def translate_equation(builder: Builder, equation: JaxprEqn, inputs: list[Value]) -> list[Value]:
    expect_plannable(equation, inputs)
    name = equation.primitive.name
    if name in builder.whole:
        tensors = [builder.expanded(value) for value in inputs]
        return [value_of(tensor) for tensor in add_replicated(builder, equation, tensors)]
    if name in CONSTRAINTS:
        return inputs
    if can_unroll(equation, inputs):
        return unroll(builder, equation, inputs, translate)
    if name == "broadcast_in_dim":
        return [broadcast(builder, equation, inputs[0])]
    if is_pointwise(equation):
        return [pointwise(builder, equation, inputs)]
    if (result := custom_call(builder, equation, inputs)) is not None:
        return [result]
    body = body_of(equation)
    if body is not None and (name in PLAIN_CALLS or has_plain_derivative(equation)):
        return translate(builder, body, inputs)
    tensors = [builder.expanded(value) for value in inputs]
    results = TRANSLATIONS[name](builder, equation, tensors) if name in TRANSLATIONS else None
    return [value_of(tensor) for tensor in results or add_replicated(builder, equation, tensors)]


def translate(builder: Builder, jaxpr: Jaxpr, inputs: list[Value]) -> list[Value]:
    known = dict(zip(jaxpr.invars, inputs, strict=True))
    for variable, value in zip(jaxpr.constvars, consts_of(jaxpr), strict=True):
        known[variable] = constant(value, variable.aval)

    def read(atom: Any) -> Value:  # noqa: ANN401
        return constant(atom.val, atom.aval) if isinstance(atom, Literal) else known[atom]

    outer_scope = builder.scope
    for equation in jaxpr.eqns:
        builder.label = name_of(equation)
        builder.scope = f"{outer_scope}/{equation.source_info.name_stack}".strip("/")
        results = translate_equation(builder, equation, [read(atom) for atom in equation.invars])
        results = [constrained(builder, equation, value) for value in results]
        known.update(zip(equation.outvars, results, strict=True))
    builder.scope = outer_scope
    return [read(atom) for atom in jaxpr.outvars]


def add_outputs(builder: Builder, results: list[Value]) -> list[Tensor]:
    """Gives each result its own tensor. None is named `logits`, so the solver appends no loss."""
    outputs = []
    for index, result in enumerate(results):
        builder.label = "expand"
        tensor = builder.expanded(result)
        output = tensor_like(tensor)
        output.name = "output" if len(results) == 1 else f"output.{index}"
        output.producer = Operator("Identity", [tensor], lambda _, x: x, {}, "", "", [output])
        builder.operators.append(output.producer)
        outputs.append(output)
    return outputs


def needed_for(outputs: list[Tensor], operators: list[Operator]) -> list[Operator]:
    needed, kept = set(outputs), []
    for operator in reversed(operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    return kept[::-1]


def shapes_of(arguments: Sequence[Any]) -> Any:  # noqa: ANN401
    """The arguments' shapes and types. A sharding is kept only where it is part of the type."""

    def shape_of(path: tuple[Any, ...], leaf: object) -> jax.ShapeDtypeStruct:
        try:
            aval = jax.typeof(leaf)
        except TypeError as error:
            raise InputError(
                f"argument {jax.tree_util.keystr(path)} is {leaf!r}, which is no array; bind it "
                "with functools.partial"
            ) from error
        sharding = aval.sharding if aval.sharding.mesh.explicit_axes else None
        return jax.ShapeDtypeStruct(  # type: ignore[no-untyped-call]
            aval.shape, aval.dtype, sharding=sharding, weak_type=aval.weak_type
        )

    return jax.tree.map_with_path(shape_of, tuple(arguments))


def capture_graph(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    mesh: Mapping[str, int],
    whole: Collection[str] = (),
) -> Graph:
    if not arguments:
        raise InputError("the function has no arguments; give its weights, and then its inputs")
    shapes = shapes_of(arguments)
    with softmax_as_call():
        jaxpr, result_shapes = trace(function, shapes, mesh)
    if not jaxpr.outvars:
        raise InputError("the function returns no array; there is nothing to plan")
    tensors = [tensor_like(leaf) for leaf in jax.tree.leaves(shapes)]
    for tensor, name in zip(tensors, argument_names(function, shapes), strict=True):
        tensor.name = name
    for tensor in tensors[: len(jax.tree.leaves(shapes[0]))]:
        tensor.is_weight = True
    builder = Builder(whole)
    try:
        results = translate(builder, jaxpr, [value_of(one) for one in tensors])
    except InputError as error:
        raise InputError(f"{jaxpr.debug_info.func_src_info}: {error}") from None
    outputs = add_outputs(builder, results)
    operators = with_restacking(needed_for(outputs, builder.operators))
    trees = jax.tree.structure(shapes), jax.tree.structure(result_shapes)
    graph = Graph(tensors, operators, outputs, *trees)
    assign_layers(graph)
    assign_names(graph)
    return graph


def capture_graph_of(plan: Plan, function: Callable[..., Any], arguments: Sequence[Any]) -> Graph:
    """The function's graph as it was when the plan was made."""
    graph = capture_graph(function, arguments, plan.mesh)
    try:
        expect_plan_of(graph, plan)
    except InputError:
        types = {entry["type"] for entry in plan.document.get("operators", [])}
        if types.isdisjoint(f"jax.{name}" for name in ONCE_WHOLE):
            raise
        graph = capture_graph(function, arguments, plan.mesh, ONCE_WHOLE)
        expect_plan_of(graph, plan)
    return graph
