"""Weights that are stacked along an axis for `scan`.

The solver sees each layer's slice as a weight of its own, so that it is gathered, and its gradient
reduced, one layer at a time. The caller still has one array, so the slices must share a layout.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from functools import cache
from math import prod

import jax
import jax.numpy as jnp

from shardwright import InputError, Layout, Plan
from shardwright.jax._builder import Builder
from shardwright.jax._graph import Graph, Operator, Tensor
from shardwright.jax._pointwise import TYPES
from shardwright.jax._shapes import add_stack, add_unstack

Slicer = Callable[[int], Tensor]
"""Gives the slice at an index. Its operators are added only then, so they lie in its layer."""


def sliced_like(tensor: Tensor, axis: int) -> Tensor:
    pin = tensor.pin
    if pin and pin[axis]:
        raise InputError("a constraint splits the axis that is scanned; give None for that axis")
    shape = tensor.shape[:axis] + tensor.shape[axis + 1 :]
    return Tensor(shape, tensor.dtype, pin=pin and pin[:axis] + pin[axis + 1 :])


def commutes_with_slicing(operator: Operator) -> bool:
    """Whether it is a transpose, or a pointwise operator such as a cast or a scaling."""
    first, *others = operator.inputs
    is_pointwise = operator.type in TYPES.values() and first.shape == operator.outputs[0].shape
    return operator.type == "Transpose" or (is_pointwise and not any(one.shape for one in others))


def weight_behind(tensor: Tensor) -> Tensor | None:
    """The weight whose slices give the tensor's slices, if there is one."""
    while not tensor.is_constant and tensor.producer and commutes_with_slicing(tensor.producer):
        tensor = tensor.producer.inputs[0]
    return tensor if tensor.is_weight else None


def slicer(builder: Builder, tensor: Tensor, axis: int) -> Slicer:
    if tensor.is_weight and not tensor.slices:
        tensor.stack_axis = axis
        tensor.slices = [sliced_like(tensor, axis) for _ in range(tensor.shape[axis])]
        for one in tensor.slices:
            one.is_weight = True
    if tensor.slices and tensor.stack_axis == axis:
        return tensor.slices.__getitem__
    if tensor.producer is None or weight_behind(tensor) is None:
        return add_unstack(builder, tensor, axis).__getitem__
    if tensor.producer.type == "Transpose":
        return transposed_slicer(builder, tensor.producer, axis)
    return pointwise_slicer(builder, tensor.producer, axis)


def transposed_slicer(builder: Builder, operator: Operator, axis: int) -> Slicer:
    order = operator.attributes["perm"]
    slice_at = slicer(builder, operator.inputs[0], order[axis])
    rest = [i - (i > order[axis]) for i in order if i != order[axis]]
    return lambda index: builder.transposed(slice_at(index), rest)


def pointwise_slicer(builder: Builder, operator: Operator, axis: int) -> Slicer:
    first, *scalars = operator.inputs
    slice_at = slicer(builder, first, axis)

    def add(index: int) -> Tensor:
        inputs = [slice_at(index), *scalars]
        result = sliced_like(operator.outputs[0], axis)
        builder.label = operator.name
        return builder.add(operator.type, inputs, result, operator.run)

    return add


def with_restacking(operators: list[Operator]) -> list[Operator]:
    """Stacks a weight's slices again for whatever reads all of it, as weight decay does."""
    builder = Builder()
    builder.label = "stack"

    @cache
    def whole(tensor: Tensor) -> Tensor:
        if not tensor.slices:
            return tensor
        return add_stack(builder, [whole(one) for one in tensor.slices], tensor.stack_axis)

    for operator in operators:
        operator.inputs = [whole(tensor) for tensor in operator.inputs]
        builder.operators.append(operator)
    return builder.operators


def agreed_layouts(graph: Graph, plan: Plan, pins: Collection[str]) -> dict[str, Layout]:
    """One layout for the slices of each stacked weight: a pinned one, or else the plan's finest."""

    def shard_count(layout: Layout) -> int:
        return prod(plan.mesh[axis] for axes in layout for axis in axes)

    stored = plan.parameters
    agreed: dict[str, Layout] = {}
    for tensor in graph.arguments:
        if not tensor.slices:
            continue
        names = [one.name for one in tensor.parts]
        pinned = [name for name in names if any(fnmatchcase(name, glob) for glob in pins)]
        if len({stored[name] for name in pinned}) > 1:
            raise InputError(
                f"the pins give the layers of '{tensor.name}' different layouts, but they are one "
                "array; pin them all alike"
            )
        by_frequency = dict(Counter(stored[name] for name in pinned or names).most_common())
        agreed |= dict.fromkeys(names, max(by_frequency, key=shard_count))
    return agreed


def argument_layout(tensor: Tensor, layouts: Mapping[str, Layout]) -> Layout:
    if not tensor.slices:
        return layouts[tensor.name]
    layout, *others = {argument_layout(one, layouts) for one in tensor.slices}
    if others:
        raise InputError(
            f"the plan stores the layers of '{tensor.name}' in different layouts, but they are "
            "one array; solve with shardwright.jax.solve, or pin them all to one layout"
        )
    return (*layout[: tensor.stack_axis], (), *layout[tensor.stack_axis :])


def shards_of_parts(tensor: Tensor, shard: jax.Array) -> dict[Tensor, jax.Array]:
    if not tensor.slices:
        return {tensor: shard}
    pairs = zip(tensor.slices, jnp.unstack(shard, axis=tensor.stack_axis), strict=True)
    return {part: array for pair in pairs for part, array in shards_of_parts(*pair).items()}
