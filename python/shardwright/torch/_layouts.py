"""A plan's layouts, and this device's place in them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.distributed import ProcessGroup, tensor
from torch.distributed.device_mesh import DeviceMesh

from shardwright._errors import InputError
from shardwright._layouts import Axes, AxisSizes, Shape, layout_in, shard_shape, view_dimensions
from shardwright._plan import Layout


def whole(given: Tensor) -> Tensor:
    """Collective if it is given a DTensor."""
    return given.full_tensor() if isinstance(given, tensor.DTensor) else given


class Devices:
    """The mesh, as one of its devices sees it."""

    def __init__(self, mesh: DeviceMesh) -> None:
        self.mesh = mesh
        self.axes: Axes = tuple(mesh.mesh_dim_names or ())
        self.device = torch.device(mesh.device_type)
        self.sizes = dict(zip(self.axes, mesh.shape, strict=True))
        self._coordinates = dict(zip(self.axes, mesh.get_coordinate() or (), strict=True))
        self._groups: dict[Axes, ProcessGroup] = {}

    def count(self, axes: Iterable[str]) -> int:
        return math.prod(self.sizes[axis] for axis in axes)

    def index(self, axes: Iterable[str]) -> int:
        """This device's rank among the devices that differ from it only along `axes`."""
        index = 0
        for axis in axes:
            index = index * self.sizes[axis] + self._coordinates[axis]
        return index

    def group(self, axes: Axes) -> ProcessGroup:
        """The process group along `axes`. The first call for these axes is collective."""
        if axes not in self._groups:
            part = self.mesh[axes]
            self._groups[axes] = (part._flatten() if len(axes) > 1 else part).get_group()
        return self._groups[axes]

    def shard(self, whole: Tensor, layout: Layout) -> Tensor:
        for dimension, axes in enumerate(layout):
            if axes:
                whole = whole.chunk(self.count(axes), dimension)[self.index(axes)]
        return whole

    def strided_shard(self, whole: Tensor, entry: dict[str, Any]) -> Tensor:
        """The shard in the `view` of a plan's entry. The batch leads any dimension that has it."""
        view, layout = list(entry["view"]), layout_in(entry)
        groups = view_dimensions(entry["shape"], view)
        for size, planned, parts in zip(whole.shape, entry["shape"], groups, strict=True):
            if size != planned:
                view[parts[0]] //= planned // size
        shard_shape(entry["tensor"], view, layout, self.sizes)  # Refuses an uneven split.
        shard = self.shard(whole.reshape(view), layout)
        return shard.reshape([math.prod(shard.shape[part] for part in parts) for parts in groups])

    def placements(self, layout: Layout) -> list[tensor.Placement]:
        dimensions = {axis: dimension for dimension, axes in enumerate(layout) for axis in axes}
        return [
            tensor.Shard(dimensions[axis]) if axis in dimensions else tensor.Replicate()
            for axis in self.axes
        ]


@dataclass(frozen=True)
class TensorSharding:
    """A tensor's entry in a plan."""

    name: str
    shape: Shape
    layout: Layout
    partial: Axes = ()
    is_contiguous: bool = True  # Inside a kernel, even a portable plan may have strided shards.

    @classmethod
    def read(cls, entry: dict[str, Any]) -> Self:
        layout = entry["layout"]
        if "view" in entry:
            groups = view_dimensions(entry["shape"], entry["view"])
            layout = [[axis for part in parts for axis in layout[part]] for parts in groups]
        return cls(
            entry.get("name") or entry["tensor"],
            tuple(entry["shape"]),
            tuple(tuple(axes) for axes in layout),
            tuple(entry.get("partial", ())),
            "view" not in entry,
        )

    @property
    def axes(self) -> Axes:
        return tuple(axis for axes in self.layout for axis in axes)

    def expect_contiguous(self) -> None:
        if not self.is_contiguous:
            raise InputError(
                f"the plan does not cut '{self.name}' into one contiguous shard for each "
                "dimension; pin it to a layout that does"
            )


def is_contiguous_in_micro_batch(entry: dict[str, Any], shape: Shape, sizes: AxisSizes) -> bool:
    """With one example on each device, a split of merged examples and tokens is contiguous too."""
    if "view" not in entry:
        return True
    view, counts = (
        entry["view"],
        [math.prod(sizes[one] for one in axes) for axes in entry["layout"]],
    )
    for size, parts in zip(shape, view_dimensions(entry["shape"], view), strict=True):
        split = [part for part in parts if counts[part] > 1]
        if split:
            run = math.prod(view[part] for part in parts if part >= split[-1]) // counts[split[-1]]
            if run * math.prod(counts[part] for part in split) != size:
                return False
    return True


@dataclass(frozen=True)
class LocalOperator:
    """The part of an operator that this device runs."""

    devices: Devices
    inputs: tuple[TensorSharding, ...]
    outputs: tuple[TensorSharding, ...]

    def result_shape(self, output: int = 0) -> Shape:
        result = self.outputs[output]
        return shard_shape(result.name, result.shape, result.layout, self.devices.sizes)

    def shard_count(self, operand: int, dimension: int) -> int:
        return self.devices.count(self.inputs[operand].layout[dimension])

    def start(self, operand: int, dimension: int) -> int:
        """The index at which this device's shard of an input begins."""
        sharding = self.inputs[operand]
        sharding.expect_contiguous()
        length = sharding.shape[dimension] // self.shard_count(operand, dimension)
        return length * self.devices.index(sharding.layout[dimension])

    def bias_on_one_device(self, bias: Tensor | None) -> Tensor | None:
        """One device adds the bias to a partial sum. The others add zero, but get its gradient."""
        if bias is None or self.devices.index(self.outputs[0].partial) == 0:
            return bias
        return bias - bias.detach()
