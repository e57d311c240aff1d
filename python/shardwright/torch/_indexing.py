"""Rules for operators that pick, place or order elements along one dimension."""

import torch
from torch import Tensor, fx

from shardwright.torch._aten import arguments_of, example_of, operands_of
from shardwright.torch._builder import Builder
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator

# `index_select` for indices of any shape, which so keep their own dimensions apart.
torch.library.define("shardwright::lookup", "(Tensor table, int axis, Tensor indices) -> Tensor")


def _blank_rows(table: Tensor, axis: int, indices: Tensor) -> Tensor:
    return table.new_empty(*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :])


torch.library.register_fake("shardwright::lookup", _blank_rows)


def _gathered(table: Tensor, axis: int, indices: Tensor) -> Tensor:
    shape = (*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :])
    return table.index_select(axis, indices.reshape(-1)).reshape(shape)


torch.library.impl("shardwright::lookup", "CompositeExplicitAutograd", _gathered)


def local_indices(local: LocalOperator, axis: int, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The indices within this device's shard of input 0, and which of them lie elsewhere.

    An index outside the whole table stays out of range here, so that it fails as usual.
    """
    size, start = local.inputs[0].shape[axis], local.start(0, axis)
    end = start + size // local.shard_count(0, axis)
    is_elsewhere = (indices >= 0) & (indices < size) & ((indices < start) | (indices >= end))
    return (indices - start).masked_fill(is_elsewhere, 0), is_elsewhere


def _lookup(builder: Builder, node: fx.Node) -> Value:
    table, axis, indices = arguments_of(node).values()

    def run(local: LocalOperator, table: Tensor, indices: Tensor) -> Tensor:
        if local.shard_count(0, axis) == 1:
            return _gathered(table, axis, indices)
        own, is_elsewhere = local_indices(local, axis, indices)
        is_elsewhere = is_elsewhere.reshape(own.shape + (1,) * (table.dim() - axis - 1))
        return _gathered(table, axis, own).masked_fill(is_elsewhere, 0)

    source = builder.value_of(table)
    if source.kind == "parameter" and len(source.shape) == 3:
        # The solver would take this for a choice of experts, and send tokens that nothing sends.
        view = builder.new_value(f"{node.name}.table", source.shape, source.dtype)
        source = builder.add(node, "Identity", lambda _, one: one, inputs=[source], outputs=[view])
    return builder.add(node, "Gather", run, inputs=[source, indices], axis=axis)


def _gather_elements(builder: Builder, node: fx.Node) -> Value | None:
    axis = arguments_of(node)["dim"]
    return builder.add(node, "GatherElements", axis=axis) if example_of(node).dim() else None


def _scatter(builder: Builder, node: fx.Node) -> Value | None:
    shapes = [example_of(operand).shape for operand in operands_of(node)]
    if len(shapes) != 3 or shapes[1] != shapes[2] or not shapes[1]:
        return None
    return builder.add(node, "ScatterElements", axis=arguments_of(node)["dim"])


def _top_k(builder: Builder, node: fx.Node) -> Value | None:
    axis, shape = arguments_of(node)["dim"], example_of(node, 0).shape
    if not shape:
        return None
    return builder.add(node, "TopK", outputs=builder.new_results(node), axis=axis, k=shape[axis])


def _search(builder: Builder, node: fx.Node) -> Value | None:
    """Each number is looked up in its own row, as each index of a GatherElements is."""
    ranks = [example_of(operand).dim() for operand in operands_of(node)]
    return builder.add(node, "GatherElements", axis=-1) if ranks == [ranks[0]] * 2 else None


def _flip(builder: Builder, node: fx.Node) -> Value:
    axes = list(arguments_of(node)["dims"])
    ends = [-example_of(node).shape[axis] - 1 for axis in axes]
    backwards = [-1] * len(axes)
    return builder.add(node, "Slice", axes=axes, starts=backwards, ends=ends, steps=backwards)


RULES = {
    "lookup": _lookup,
    "gather": _gather_elements,
    "scatter scatter_add scatter_reduce": _scatter,
    "topk sort": _top_k,
    "searchsorted": _search,
    "flip": _flip,
}
