"""Reads the resharding paths on a plan's edges. PyTorch and JAX each run them in their own way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from shardwright._errors import InputError
from shardwright._layouts import Axes, AxisSizes, Shape, layout_in, layout_in_view, shard_shape
from shardwright._plan import Layout

# For each kind of step, whether its axes may split a dimension before it and after it.
_SPLITS = {
    "all-gather": {(True, False)},
    "all-reduce": {(False, False)},
    "all-to-all": {(True, True)},
    "reduce-scatter": {(False, True)},
    # A slice, or the conversion of a shard or a replica to a partial sum.
    "local": {(False, True), (True, False), (False, False)},
}


@dataclass(frozen=True)
class Step:
    """One collective over `axes`, or a local step that sends nothing."""

    kind: str
    axes: Axes
    source: int | None  # The dimension that the axes split before the step.
    target: int | None  # The dimension that the axes split after the step.


@dataclass(frozen=True)
class ReshardingPath:
    """A device reshapes its shard to `start`, takes the steps, and reshapes the result to `end`."""

    start: Shape  # In the edge's view, to whose dimensions the steps refer.
    steps: tuple[Step, ...]
    end: Shape


@dataclass(frozen=True)
class Resharding:
    """A tensor's path along an edge, and its gradient's path, which need not be the reverse."""

    value: ReshardingPath
    gradient: ReshardingPath | None  # None if the plan sends no gradient back.


def _dimension_split_by(axis: str, layout: Layout) -> int | None:
    return next((dimension for dimension, axes in enumerate(layout) if axis in axes), None)


def _read_step(entry: Mapping[str, Any], before: Layout) -> Step:
    kind, axes = entry["step"], tuple(entry["axes"])
    source, target = (_dimension_split_by(axes[0], one) for one in (before, layout_in(entry)))
    if (source is not None, target is not None) not in _SPLITS.get(kind, ()):
        raise InputError(f"the plan's {kind} over {axes} does not follow from the layout")
    return Step(kind, axes, source, target)


def read_resharding(
    edge: Mapping[str, Any], shape: Shape, produced: Layout, consumed: Layout, sizes: AxisSizes
) -> Resharding:
    """Reads the edge that takes a tensor of `shape` from one layout to another."""
    name, view = edge["tensor"], tuple(edge["shape"])

    def read_path(key: str, start: Layout, end: Layout) -> ReshardingPath:
        layout = layout_in_view(start, shape, view, sizes)
        first_shard, steps = shard_shape(name, view, layout, sizes), []
        for entry in edge[key]:
            steps.append(_read_step(entry, layout))
            layout = layout_in(entry)
            shard_shape(name, view, layout, sizes)  # Refuses an uneven layout on the way.
        return ReshardingPath(first_shard, tuple(steps), shard_shape(name, shape, end, sizes))

    value = read_path("steps", produced, consumed)
    if produced != consumed and not edge["gradient_steps"]:
        return Resharding(value, None)
    return Resharding(value, read_path("gradient_steps", consumed, produced))
