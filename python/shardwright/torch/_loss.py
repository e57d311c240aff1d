"""Cross-entropy on shards: the loss that the solver appends to logits, and a module's own."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.distributed.tensor import DTensor, Shard

from shardwright._errors import InputError
from shardwright._layouts import Axes
from shardwright._plan import Layout
from shardwright.torch._layouts import Devices, whole

IGNORED = -100  # The label that a cross-entropy leaves out, unless it is given another.

# Rows are worked on in this many blocks, so that no second copy of the logits is needed.
_BLOCKS = 16


def _reduced(tensor: Tensor, devices: Devices, axes: Axes, largest: bool = False) -> Tensor:
    if devices.count(axes) > 1:
        kind = dist.ReduceOp.MAX if largest else dist.ReduceOp.SUM
        dist.all_reduce(tensor, kind, devices.group(axes))
    return tensor


class _SumOfLosses(torch.autograd.Function):
    """The weighted sum of each row's cross-entropy. Labels count from this device's first class."""

    @staticmethod
    def forward(
        context: Any,  # noqa: ANN401
        rows: Tensor,
        labels: Tensor,
        weights: Tensor,
        devices: Devices,
        layout: Layout,
    ) -> Tensor:
        is_here = (labels >= 0) & (labels < rows.shape[1])
        columns = labels.masked_fill(~is_here, 0).unsqueeze(1)
        own = torch.cat([block.to(weights.dtype).logsumexp(1) for block in rows.chunk(_BLOCKS)])
        largest = _reduced(own.clone(), devices, layout[-1], largest=True)
        picked = rows.gather(1, columns).squeeze(1).to(weights.dtype).masked_fill(~is_here, 0)
        total, picked = _reduced(torch.stack([(own - largest).exp(), picked]), devices, layout[-1])
        normaliser = largest + total.log()
        context.save_for_backward(rows, normaliser, columns, is_here, weights)
        row_axes = tuple(axis for axis in devices.axes if any(axis in one for one in layout[:-1]))
        losses = torch.where(weights != 0, (normaliser - picked) * weights, 0)
        return _reduced(losses.sum(), devices, row_axes)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        saved = context.saved_tensors  # Under a checkpoint, these can be read only once.
        result = torch.empty_like(saved[0])
        blocks = (tensor.chunk(_BLOCKS) for tensor in (result, *saved))
        for block, rows, normaliser, columns, is_here, weights in zip(*blocks, strict=True):
            probabilities = (rows - normaliser.unsqueeze(1)).exp_()
            probabilities.scatter_add_(1, columns, -is_here.to(probabilities.dtype).unsqueeze(1))
            block.copy_(probabilities.mul_((gradient * weights).unsqueeze(1)))
        return result, None, None, None, None


def _counted_labels(labels: Tensor, class_count: int, ignore_index: int) -> Tensor:
    """Marks the labels that are not ignored. Refuses one that is no class."""
    counts = labels != ignore_index
    if (counts & ((labels < 0) | (labels >= class_count))).any():
        raise InputError(f"a label is neither {ignore_index} nor one of {class_count} classes")
    return counts


def count_of_labels(labels: Tensor, class_count: int, ignore_index: int) -> Tensor:
    return _counted_labels(labels, class_count, ignore_index).sum()


def local_sum_of_losses(
    rows: Tensor, labels: Tensor, ignore_index: int, devices: Devices
) -> Tensor:
    """The summed cross-entropy of this device's rows, each of which has all classes.

    PyTorch's own function would hold two more tensors as large as the rows.
    """
    counts = _counted_labels(labels, rows.shape[1], ignore_index)
    weights = counts.to(torch.promote_types(rows.dtype, torch.float32))
    loss: Tensor = _SumOfLosses.apply(rows, labels.long(), weights, devices, ((), ()))  # type: ignore[no-untyped-call]
    return loss.to(rows.dtype)


def _layout_of(logits: DTensor, devices: Devices) -> Layout:
    layout: list[Axes] = [()] * logits.dim()
    for axis, placement in zip(devices.axes, logits.placements, strict=True):
        if type(placement) is Shard:
            layout[placement.dim] += (axis,)
        elif not placement.is_replicate():
            raise InputError(f"the logits are {placement}; pass them as the module returns them")
    if any(size % devices.count(axes) for size, axes in zip(logits.shape, layout, strict=True)):
        raise InputError("the logits are cut unevenly; shift the labels, not the logits")
    return tuple(layout)


def share_of_cross_entropy(
    logits: Tensor, labels: Tensor, ignore_index: int, label_count: Tensor
) -> Tensor:
    """Collective. These labels' term of a mean loss over `label_count` labels."""
    assert isinstance(logits, DTensor)
    devices = Devices(logits.device_mesh)
    layout, shard = _layout_of(logits, devices), logits.to_local()
    labels, dtype = labels.to(shard.device), torch.promote_types(shard.dtype, torch.float32)
    weights = (labels != ignore_index).to(dtype) / label_count.to(shard.device)
    labels = labels - devices.index(layout[-1]) * shard.shape[-1]
    labels, weights = (devices.shard(one, layout[:-1]).flatten() for one in (labels, weights))
    rows = shard.reshape(-1, shard.shape[-1])
    loss: Tensor = _SumOfLosses.apply(rows, labels, weights, devices, layout)  # type: ignore[no-untyped-call]
    return loss


def cross_entropy(logits: Tensor, labels: Tensor, ignore_index: int = IGNORED) -> Tensor:
    """The mean loss, as a plain number on every rank, without gathering the logits. Collective.

    The classes are the last dimension of `logits`, and `labels` has all of the others.
    """
    if not isinstance(logits, DTensor):
        raise InputError("the logits are no DTensor; pass them as the sharded module returns them")
    if labels.shape != logits.shape[:-1]:
        raise InputError(f"the labels are {list(labels.shape)}, not {list(logits.shape[:-1])}")
    labels = whole(labels)
    label_count = count_of_labels(labels, logits.shape[-1], ignore_index)
    return share_of_cross_entropy(logits, labels, ignore_index, label_count)
