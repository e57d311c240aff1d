"""Unrolls a `scan`, so that each of its steps is a layer for the solver."""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import Jaxpr, JaxprEqn

from shardwright.jax._builder import Builder, Value, value_of
from shardwright.jax._graph import Tensor
from shardwright.jax._names import name_slices, stack_name
from shardwright.jax._shapes import add_stack
from shardwright.jax._stacks import slicer, weight_behind

# More than any model has layers. A longer scan goes over time, and would take too long to compile.
MOST_STEPS = 256

Translate = Callable[[Builder, Jaxpr, list[Value]], list[Value]]


def can_unroll(equation: JaxprEqn, inputs: list[Value]) -> bool:
    if equation.primitive.name != "scan" or all(value.tensor.is_constant for value in inputs):
        return False
    return bool(0 < equation.params["length"] <= MOST_STEPS)


def comes_from_weights(tensor: Tensor) -> bool:
    """Whether the tensor is a weight, possibly after casts and reshapes."""
    while tensor.producer is not None and len(tensor.producer.inputs) == 1:
        tensor = tensor.producer.inputs[0]
    return tensor.is_weight


def unstacked_count(outer: Sequence[Any], inner: Sequence[Any]) -> int:
    """How many of a scan's inputs or results have no axis of steps. These come first."""
    return sum(a.aval.shape == b.aval.shape for a, b in zip(outer, inner, strict=True))


def layer_stem(builder: Builder, inputs: list[Value], weights: list[Tensor]) -> str:
    """What the steps are called as layers, or "" if they are parts of the layer around them."""
    if weights:
        return "_".join(part for part in stack_name(weights) if not part.isdigit()) or "layers"
    reads_weights = any(comes_from_weights(value.tensor) for value in inputs)
    return "steps" if reads_weights and not builder.layer else ""


def unroll(
    builder: Builder, equation: JaxprEqn, inputs: list[Value], translate: Translate
) -> list[Value]:
    body, steps = equation.params["jaxpr"], range(equation.params["length"])
    first_stacked = unstacked_count(equation.invars, body.invars)
    carry_count = unstacked_count(equation.outvars, body.outvars)
    first_carry = first_stacked - carry_count
    shared, carry = inputs[:first_carry], inputs[first_carry:first_stacked]
    stacks = [builder.expanded(value) for value in inputs[first_stacked:]]
    slicers = [slicer(builder, tensor, 0) for tensor in stacks]
    weights = [weight for tensor in stacks if (weight := weight_behind(tensor))]
    name_slices(weights)

    outer_layer, stem = builder.layer, layer_stem(builder, inputs, weights)
    rows: dict[int, list[Tensor]] = {}
    for step in reversed(steps) if equation.params["reverse"] else steps:
        if stem:
            builder.start_layer(stem)
        slices = [value_of(slice_at(step)) for slice_at in slicers]
        results = translate(builder, body, shared + carry + slices)
        carry = results[:carry_count]
        rows[step] = [builder.expanded(value) for value in results[carry_count:]]
    builder.layer, builder.label = outer_layer, "scan"
    columns = zip(*(rows[step] for step in steps), strict=True)
    return carry + [value_of(add_stack(builder, column, 0)) for column in columns]
