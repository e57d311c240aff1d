"""Runs a plan's resharding paths as collectives on local tensors.

DTensor's own redistribution would choose other steps, and go one mesh axis at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

from shardwright._errors import InputError
from shardwright._resharding import ReshardingPath, Step, read_resharding
from shardwright.torch._layouts import Devices, TensorSharding

StepFunction = Callable[[Tensor], Tensor]


def _all_gather(group: dist.ProcessGroup, source: int, shard: Tensor) -> Tensor:
    rows = shard.movedim(source, 0).contiguous()
    whole = rows.new_empty(group.size() * rows.shape[0], *rows.shape[1:])
    dist.all_gather_single(whole, rows, group=group)
    whole = whole.movedim(0, source)
    # A matrix product reads a transposed matrix in place. Other tensors are made contiguous once,
    # or each reader would copy them.
    return whole if whole.dim() == 2 else whole.contiguous()


def _reduce_scatter(group: dist.ProcessGroup, target: int, partial_sum: Tensor) -> Tensor:
    rows = partial_sum.movedim(target, 0).contiguous()
    shard = rows.new_empty(rows.shape[0] // group.size(), *rows.shape[1:])
    dist.reduce_scatter_single(shard, rows, group=group)
    return shard.movedim(0, target).contiguous()


def _all_reduce(group: dist.ProcessGroup, partial_sum: Tensor) -> Tensor:
    total = partial_sum.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total, group=group)
    return total


def _all_to_all(group: dist.ProcessGroup, source: int, target: int, shard: Tensor) -> Tensor:
    sent = torch.unflatten(shard, target, (group.size(), -1)).movedim(target, 0).contiguous()
    received = torch.empty_like(sent)
    dist.all_to_all_single(received, sent, group=group)
    del sent
    return received.movedim(0, source).flatten(source, source + 1)


def _slice(count: int, index: int, target: int, whole: Tensor) -> Tensor:
    # A view would keep the whole tensor alive.
    return whole.chunk(count, target)[index].clone(memory_format=torch.contiguous_format)


def _shard_to_partial_sum(count: int, index: int, source: int, shard: Tensor) -> Tensor:
    shape = list(shard.shape)
    shape[source] *= count
    partial_sum = shard.new_zeros(shape)
    partial_sum.chunk(count, source)[index].copy_(shard)
    return partial_sum


def _replica_to_partial_sum(index: int, whole: Tensor) -> Tensor:
    return whole if index == 0 else whole.new_zeros(()).expand_as(whole)


def _step_function(step: Step, devices: Devices) -> StepFunction:
    count, index = devices.count(step.axes), devices.index(step.axes)
    match step:
        case Step("all-gather", axes, int(source), None):
            return partial(_all_gather, devices.group(axes), source)
        case Step("reduce-scatter", axes, None, int(target)):
            return partial(_reduce_scatter, devices.group(axes), target)
        case Step("all-reduce", axes, None, None):
            return partial(_all_reduce, devices.group(axes))
        case Step("all-to-all", axes, int(source), int(target)):
            return partial(_all_to_all, devices.group(axes), source, target)
        case Step("local", _, None, int(target)):
            return partial(_slice, count, index, target)
        case Step("local", _, int(source), None):
            return partial(_shard_to_partial_sum, count, index, source)
        case Step("local", _, None, None):
            return partial(_replica_to_partial_sum, index)
    raise AssertionError(f"no such step: {step}")


def _path_functions(path: ReshardingPath | None, devices: Devices) -> list[StepFunction]:
    if path is None or not path.steps:
        return []
    return [
        partial(torch.reshape, shape=path.start),
        *(_step_function(step, devices) for step in path.steps),
        partial(torch.reshape, shape=path.end),
    ]


def _run_steps(steps: Sequence[StepFunction], tensor: Tensor) -> Tensor:
    for step in steps:
        tensor = step(tensor)
    return tensor


def run_path(path: ReshardingPath, devices: Devices, tensor: Tensor) -> Tensor:
    return _run_steps(_path_functions(path, devices), tensor)


@dataclass(frozen=True)
class Reshard:
    """Reshards a tensor along an edge of the plan, and its gradient in the backward pass."""

    steps: Sequence[StepFunction] = ()
    gradient_steps: Sequence[StepFunction] = ()

    def __call__(self, tensor: Tensor) -> Tensor:
        if not self.steps and not self.gradient_steps:
            return tensor
        resharded: Tensor = _ReshardFunction.apply(tensor, self)  # type: ignore[no-untyped-call]
        return resharded


class _ReshardFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor, reshard: Reshard) -> Tensor:  # noqa: ANN401
        context.reshard = reshard
        return _run_steps(reshard.steps, tensor)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # noqa: ANN401
        return _run_steps(context.reshard.gradient_steps, gradient), None


def plan_reshard(
    edge: dict[str, Any] | None, source: TensorSharding, reader: TensorSharding, devices: Devices
) -> Reshard:
    """Collective. `edge` is None if the plan reshards neither the tensor nor its gradient."""
    source.expect_contiguous()
    reader.expect_contiguous()
    if not (edge and edge["steps"]) and (source.layout != reader.layout or source.partial):
        raise InputError(f"the plan changes the layout of '{source.name}' without saying how")
    if edge is None:
        return Reshard()
    paths = read_resharding(edge, source.shape, source.layout, reader.layout, devices.sizes)
    return Reshard(_path_functions(paths.value, devices), _path_functions(paths.gradient, devices))
