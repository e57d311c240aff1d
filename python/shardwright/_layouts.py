"""Arithmetic on a plan's layouts, for both PyTorch and JAX.

A view is a finer shape of a tensor that keeps merged dimensions apart, such as [batch, sequence]
for [batch * sequence]. A plan gives some layouts in terms of a view.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from shardwright._errors import InputError
from shardwright._plan import Layout

Shape = tuple[int, ...]
Axes = tuple[str, ...]
AxisSizes = Mapping[str, int]


def layout_in(entry: Mapping[str, Any]) -> Layout:
    """The layout of a plan's entry. It refers to the entry's view, if there is one."""
    return tuple(tuple(axes) for axes in entry["layout"])


def view_dimensions(shape: Sequence[int], view: Sequence[int]) -> list[list[int]]:
    """For each dimension of `shape`, the dimensions of `view` above size 1 that it merges."""
    remaining = (dimension for dimension, size in enumerate(view) if size > 1)
    groups: list[list[int]] = []
    for size in shape:
        groups.append([])
        while prod(view[dimension] for dimension in groups[-1]) < size:
            groups[-1].append(next(remaining))
    return groups


def layout_in_view(layout: Layout, shape: Shape, view: Shape, sizes: AxisSizes) -> Layout:
    """The layout of `view` that gives each device the same contiguous shard as `layout`."""
    result: list[Axes] = [()] * len(view)
    for axes, dimensions in zip(layout, view_dimensions(shape, view), strict=True):
        for axis in axes:
            unfilled = (i for i in dimensions if prod(sizes[a] for a in result[i]) < view[i])
            result[next(unfilled)] += (axis,)
    return tuple(result)


def shard_shape(name: str, shape: Sequence[int], layout: Layout, sizes: AxisSizes) -> Shape:
    """The shape of each device's shard of the tensor `name`. Refuses an uneven split."""
    counts = [prod(sizes[axis] for axis in axes) for axes in layout]
    if any(size % count for size, count in zip(shape, counts, strict=True)):
        raise InputError(
            f"the plan cuts '{name}' of shape {list(shape)} into {counts} shards, which are "
            "uneven; pin it to an even layout, or choose another mesh"
        )
    return tuple(size // count for size, count in zip(shape, counts, strict=True))
