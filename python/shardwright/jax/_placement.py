"""Which shard of a tensor a device holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Self

from shardwright import Layout
from shardwright._layouts import AxisSizes, Shape, layout_in, shard_shape, view_dimensions


def in_order(layout: Layout, order: Sequence[int]) -> Layout:
    return tuple(layout[i] for i in order)


@dataclass(frozen=True)
class Placement:
    """An operand in a plan. Even a portable plan may have views inside a kernel."""

    view: Shape
    layout: Layout  # The layout of the view, not of the tensor's shape.
    shard: Shape  # The shard's shape, with the view's dimensions merged again.

    @classmethod
    def of(cls, entry: Mapping[str, Any], sizes: AxisSizes) -> Self:
        shape, layout = tuple(entry["shape"]), layout_in(entry)
        view = tuple(entry.get("view", shape))
        shard = shard_shape(entry["tensor"], view, layout, sizes)
        merged = tuple(prod(shard[i] for i in parts) for parts in view_dimensions(shape, view))
        return cls(view, layout, merged)

    def within(self, shape: Shape, split: Sequence[str], sizes: AxisSizes) -> "Placement | None":
        """The placement within a shard that the axes `split` have cut, unless it is all of that.

        Attention repeats all key heads, and then takes those that its own query heads share.
        """
        layout = tuple(
            tuple(axis for part in parts for axis in self.layout[part] if axis not in split)
            for parts in view_dimensions(shape, self.view)
        )
        held = (
            n * prod(sizes[a] for a in axes) for n, axes in zip(self.shard, layout, strict=True)
        )
        return Placement(tuple(held), layout, self.shard) if any(layout) else None

    def of_operand(self, shape: Shape, result: Shape) -> "Placement":
        """The placement of an operand that is broadcast to a `result` with this placement."""
        skipped = len(result) - len(shape)
        groups = view_dimensions(result, self.view)[skipped:]
        kept = [i for size, group in zip(shape, groups, strict=True) if size > 1 for i in group]
        shard = tuple(map(min, shape, self.shard[skipped:]))
        return Placement(tuple(self.view[i] for i in kept), in_order(self.layout, kept), shard)
