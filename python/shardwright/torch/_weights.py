"""Turns a module's parameters into DTensors, under their own names."""

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from shardwright._plan import Layout, Plan
from shardwright.torch._layouts import Devices


def _from_first_rank(tensor: Tensor, devices: Devices) -> Tensor:
    """Broadcasts the first rank's values, since each rank may have initialised its own."""
    if tensor.is_meta:
        return tensor
    whole = tensor.detach().to(devices.device).contiguous()
    dist.broadcast(whole, group=devices.group(devices.axes), group_src=0)
    return whole


def _sharded(parameter: nn.Parameter, layout: Layout, devices: Devices) -> nn.Parameter:
    shard = devices.shard(_from_first_rank(parameter, devices).detach(), layout)
    shard = shard.clone(memory_format=torch.contiguous_format)
    tensor = DTensor.from_local(shard, devices.mesh, devices.placements(layout))
    return nn.Parameter(tensor, parameter.requires_grad)


def shard_weights(module: nn.Module, plan: Plan, devices: Devices) -> None:
    """Collective. Tied weights stay tied, and buffers stay whole."""
    layouts = plan.parameters
    sharded = {
        one: _sharded(one, layouts[name], devices) for name, one in module.named_parameters()
    }
    for owner in module.modules():
        for name, parameter in list(owner.named_parameters(recurse=False, remove_duplicate=False)):
            setattr(owner, name, sharded[parameter])
        for name, buffer in list(owner.named_buffers(recurse=False)):
            setattr(owner, name, _from_first_rank(buffer, devices))
