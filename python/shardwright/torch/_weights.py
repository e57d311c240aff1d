"""Turns a module's parameters into DTensors, under their own names."""

from collections.abc import Mapping

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from shardwright._plan import Layout
from shardwright.torch._layouts import Devices
from shardwright.torch._stages import Stages


def _from_first_rank(tensor: Tensor, stages: Stages) -> Tensor:
    """Broadcasts the first rank's values, since each rank may have initialised its own."""
    if tensor.is_meta or tensor.numel() == 0:
        return tensor
    whole = tensor.detach().to(stages.devices.device).contiguous()
    dist.broadcast(whole, group=stages.everyone, group_src=0)
    return whole


def _sharded(whole: Tensor, layout: Layout, devices: Devices) -> DTensor:
    shard = devices.shard(whole.detach(), layout).clone(memory_format=torch.contiguous_format)
    return DTensor.from_local(shard, devices.mesh, devices.placements(layout))


def shard_weights(module: nn.Module, layouts: Mapping[str, Layout], stages: Stages) -> None:
    """Collective. Weights without a layout become None, tied ones stay tied, and buffers whole."""
    sharded = {}
    for name, parameter in module.named_parameters():
        whole = _from_first_rank(parameter, stages)
        if parameter.numel() == 0:  # No plan lists it.
            sharded[parameter] = parameter
        elif name in layouts:
            tensor = _sharded(whole, layouts[name], stages.devices)
            sharded[parameter] = nn.Parameter(tensor, parameter.requires_grad)
    for owner in module.modules():
        for name, parameter in list(owner.named_parameters(recurse=False, remove_duplicate=False)):
            setattr(owner, name, sharded.get(parameter))
        for name, buffer in list(owner.named_buffers(recurse=False)):
            setattr(owner, name, _from_first_rank(buffer, stages))
