"""Reads a plan as the kernels that each device runs, and the reshardings between them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shardwright import Layout, Plan
from shardwright._layouts import Axes, layout_in, view_dimensions
from shardwright._resharding import Resharding, read_resharding
from shardwright.jax._graph import Graph, Operator, ShardInfo, Tensor, replicated
from shardwright.jax._placement import Placement, in_order

Entry = dict[str, Any]

COMBINING_TYPES = ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "ReduceProd")


@dataclass(frozen=True)
class Source:
    """A tensor that a kernel reads, and how it reaches the kernel's layout."""

    tensor: Tensor
    resharding: Resharding | None = None
    gathered_from: Layout | None = None  # For a mask, to which the plan gives no edge.


@dataclass(frozen=True)
class Read:
    source: Source | Tensor  # A bare tensor is a constant, or is made inside the kernel.
    order: tuple[int, ...]  # Permutes the source's dimensions, since a Transpose is no kernel.
    slice_to: Placement | None = None  # Set if the operator reads only a shard of its source.


@dataclass(frozen=True)
class Member:
    """An operator inside a kernel."""

    operator: Operator
    reads: list[Read]
    info: ShardInfo


@dataclass
class Kernel:
    members: list[Member]
    is_recomputed: bool
    may_overlap: bool  # Whether its weights may be gathered while other kernels run.
    # Each result, with its resharding to the layout in which it is held between kernels.
    results: dict[Tensor, Resharding | None] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        reads = (read for member in self.members for read in member.reads)
        return list(dict.fromkeys(read.source for read in reads if isinstance(read.source, Source)))

    @property
    def layer(self) -> str:
        return self.members[-1].operator.scope


def untransposed(tensor: Tensor) -> tuple[Tensor, tuple[int, ...]]:
    order = tuple(range(len(tensor.shape)))
    while not tensor.is_constant and tensor.producer and tensor.producer.type == "Transpose":
        order = tuple(tensor.producer.attributes["perm"][i] for i in order)
        tensor = tensor.producer.inputs[0]
    return tensor, order


def held_layouts(plan: Plan) -> dict[str, Layout]:
    entries = plan.document["parameters"] + plan.document["tensors"]
    return {entry["name"]: layout_in(entry) for entry in entries}


def splitting_axes(operand: Entry) -> list[str]:
    return [axis for axes in operand["layout"] for axis in axes]


def combined_axes(operator: Operator, entry: Entry) -> Axes:
    """The axes along which a reduction that is no sum combines the devices' results."""
    if operator.type not in COMBINING_TYPES:
        return ()
    read, kept = entry["inputs"][0], splitting_axes(entry["outputs"][0])
    reduced = operator.attributes.get("axes") or [operator.attributes["axis"]]
    parts = view_dimensions(read["shape"], read.get("view", read["shape"]))
    axes = [axis for i in reduced for part in parts[i] for axis in read["layout"][part]]
    # One that only builds a mask has a whole result, however its input is held.
    return tuple(axes) if set(splitting_axes(read)) == {*axes, *kept} else ()


class KernelReader:
    def __init__(self, plan: Plan, overlap: bool) -> None:
        self.overlap = overlap
        self.sizes = plan.mesh
        self.layouts = held_layouts(plan)  # `kernel` adds the layouts of the other results.
        edges = plan.document["edges"]
        self.edges_in = {(edge["to"], edge["input"]): edge for edge in edges if "to" in edge}
        self.edges_out = {edge["tensor"]: edge for edge in edges if "to" not in edge}

    def kernel(self, members: list[tuple[Operator, Entry]]) -> Kernel:
        last, last_entry = members[-1]
        inner = {
            tensor: splitting_axes(result)
            for operator, entry in members
            for tensor, result in zip(operator.outputs, entry["outputs"], strict=True)
        }
        sources: dict[tuple[Tensor, Layout], Source] = {}
        kernel = Kernel([], bool(last_entry.get("recomputed")), self.overlap)
        for operator, entry in members:
            combined = combined_axes(operator, entry)
            wanted = self.wanted_by(entry, may_build_mask=len(members) == 1 and not combined)
            reads = [
                self.read(tensor, placement, (entry["name"], index), inner, sources)
                for index, (tensor, placement) in enumerate(
                    zip(operator.inputs, wanted, strict=True)
                )
            ]
            reads = [self.drawn_in(kernel, read) for read in reads]
            shape = Placement.of(entry["outputs"][0], self.sizes).shard
            info = ShardInfo(shape, wanted[0].layout, wanted[0].view, combined)
            kernel.members.append(Member(operator, reads, info))
        for tensor, result in zip(last.outputs, last_entry["outputs"], strict=True):
            made = layout_in(result)
            held = self.layouts.setdefault(tensor.name, made)
            edge = self.edges_out.get(tensor.name)
            resharding = (
                read_resharding(edge, tensor.shape, made, held, self.sizes) if edge else None
            )
            kernel.results[tensor] = resharding
        return kernel

    def drawn_in(self, kernel: Kernel, read: Read) -> Read:
        """Has attention draw its own shard of a dropout mask, to which the plan gives no memory."""
        source, wanted = read.source, read.slice_to
        if not isinstance(source, Source) or wanted is None or not source.tensor.is_random:
            return read
        mask, operator = source.tensor, source.tensor.producer
        if operator is None or read.order != tuple(sorted(read.order)):
            return read
        reads = [
            self.drawn_in(kernel, self.read_whole(one, wanted.of_operand(one.shape, mask.shape)))
            for one in operator.inputs
        ]
        kernel.members.append(Member(operator, reads, ShardInfo(wanted.shard, wanted.layout)))
        return Read(mask, read.order)

    def read_whole(self, tensor: Tensor, wanted: Placement) -> Read:
        """Without an edge, all of the tensor is at hand, and the operator takes its shard."""
        root, order = untransposed(tensor)
        if root.is_constant:
            return Read(root, order, wanted)
        return Read(Source(root, gathered_from=self.layouts[root.name]), order, wanted)

    def wanted_by(self, entry: Entry, may_build_mask: bool) -> list[Placement]:
        """The placements in which an operator reads its inputs.

        An operator that only builds a mask needs whole inputs, though the plan lists them as held.
        """
        is_split = any(any(one["layout"]) or one["partial"] for one in entry["outputs"])
        if is_split or not may_build_mask:
            return [Placement.of(one, self.sizes) for one in entry["inputs"]]
        shapes = [tuple(one["shape"]) for one in entry["inputs"]]
        return [Placement(shape, replicated(shape), shape) for shape in shapes]

    def read(
        self,
        tensor: Tensor,
        wanted: Placement,
        reader: tuple[str, int],
        inner: dict[Tensor, list[str]],
        sources: dict[tuple[Tensor, Layout], Source],
    ) -> Read:
        root, order = untransposed(tensor)
        if root in inner:
            return Read(root, order, wanted.within(tensor.shape, inner[root], self.sizes))
        if not root.is_constant and wanted.view == tensor.shape:
            held = self.layouts[root.name]
            layout = in_order(wanted.layout, np.argsort(order).tolist())
            # Where a kernel reads the same shard again, only its first read has the edge.
            if edge := self.edges_in.get(reader):
                resharding = read_resharding(edge, root.shape, held, layout, self.sizes)
                sources[root, layout] = Source(root, resharding)
            if (root, layout) in sources or layout == held:
                return Read(sources.get((root, layout), Source(root)), order)
        return self.read_whole(tensor, wanted)


def read_kernels(graph: Graph, plan: Plan, overlap: bool) -> list[Kernel]:
    reader = KernelReader(plan, overlap)
    waiting: dict[str, list[tuple[Operator, Entry]]] = defaultdict(list)
    kernels = []
    for operator, entry in zip(graph.operators, plan.document["operators"], strict=True):
        if operator.type == "Transpose":
            continue
        waiting[entry.get("fused_into", entry["name"])].append((operator, entry))
        if "fused_into" not in entry:
            kernels.append(reader.kernel(waiting.pop(entry["name"])))
    return kernels
