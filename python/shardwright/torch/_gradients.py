"""Reduces weights' gradients once a step: within a stage, and between stages that share them."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor

from shardwright._resharding import ReshardingPath
from shardwright.torch._collectives import run_path
from shardwright.torch._layouts import Devices


@dataclass(frozen=True)
class Accumulation:
    """A weight that is read as it is stored, so that its gradient can add up before `path`."""

    weight: str
    path: ReshardingPath

    def summed_axes(self) -> list[str]:
        """The axes along which each device has a term of the gradient."""
        first_steps = {axis: step.kind for step in reversed(self.path.steps) for axis in step.axes}
        return [
            one for one, kind in first_steps.items() if kind in ("all-reduce", "reduce-scatter")
        ]


def _shard_of(tensor: Tensor) -> Tensor:
    assert isinstance(tensor, DTensor)
    return tensor.detach().to_local()  # type: ignore[attr-defined, no-any-return]


def start_accumulating(accumulation: Accumulation, weight: Tensor, devices: Devices) -> Tensor:
    """The weight's shard as a leaf, whose `grad` is this device's term of the gradient.

    The leaf takes over an earlier gradient, which then counts on one device only.
    """
    leaf = _shard_of(weight).detach().requires_grad_(weight.requires_grad)
    if weight.grad is not None and weight.requires_grad and torch.is_grad_enabled():
        leaf.grad, weight.grad = _shard_of(weight.grad), None
        if devices.index(accumulation.summed_axes()) != 0:
            leaf.grad.zero_()
    return leaf


def finish_accumulating(
    accumulation: Accumulation, weight: Tensor, leaf: Tensor, devices: Devices
) -> None:
    """Collective. Reduces the leaf's gradient, and adds it to the weight's."""
    assert isinstance(weight, DTensor)
    if leaf.grad is None:
        return
    shard, leaf.grad = run_path(accumulation.path, devices, leaf.grad), None
    if weight.grad is None:
        weight.grad = DTensor.from_local(shard, devices.mesh, weight.placements)
    else:
        _shard_of(weight.grad).add_(shard)


class SharedWeights:
    """The weights that this stage shares with others, each with the group of its holders."""

    def __init__(self, groups: Mapping[str, dist.ProcessGroup]) -> None:
        self._groups = groups
        self._are_equal = False

    def is_counted_here(self, name: str) -> bool:
        """Whether this is the first stage that holds the weight."""
        return name not in self._groups or self._groups[name].rank() == 0

    def start_step(self, weights: Mapping[str, Tensor]) -> None:
        """Collective. Stages may have initialised their copies apart, so the first step mends that.

        An earlier gradient is a sum over the stages already, and must not be counted again.
        """
        for name, group in self._groups.items():
            if not self._are_equal:
                dist.broadcast(_shard_of(weights[name]), group=group, group_src=0)
            if torch.is_grad_enabled() and not self.is_counted_here(name):
                weights[name].grad = None
        self._are_equal = True

    def sum_gradients(self, weights: Mapping[str, Tensor]) -> None:
        """Collective."""
        for name, group in self._groups.items():
            weight = weights[name]
            if weight.requires_grad:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                dist.all_reduce(_shard_of(weight.grad), group=group)
