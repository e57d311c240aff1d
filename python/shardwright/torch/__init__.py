"""Plans a PyTorch module, and runs it as planned.

plan = shardwright.torch.solve(module, inputs, mesh="data=2,model=2")
shardwright.torch.apply(module, inputs, plan)
"""

from typing import TypeVar, Unpack

import torch
from torch import nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from shardwright import _solve
from shardwright._plan import Plan
from shardwright.torch import _checks
from shardwright.torch._capture import Inputs, capture
from shardwright.torch._forward import ShardedForward
from shardwright.torch._layouts import Devices
from shardwright.torch._loss import cross_entropy
from shardwright.torch._translate import translate
from shardwright.torch._weights import shard_weights

__all__ = ["apply", "cross_entropy", "solve"]

_Module = TypeVar("_Module", bound=nn.Module)


def solve(module: nn.Module, example_inputs: Inputs, **options: Unpack[_solve.Options]) -> Plan:
    """Plans the module for example inputs of the global batch, without data or a process group."""
    _checks.expect_runnable(options)
    options.update({"portable": True, "micro_batches": 1})
    return _solve.solve(translate(capture(module, example_inputs)).to_json(), **options)


def apply(
    module: _Module, example_inputs: Inputs, plan: Plan, device_mesh: DeviceMesh | None = None
) -> _Module:
    """Shards the module in place, and returns it. Every rank of the mesh calls this.

    Its parameters become DTensors with the first rank's values, and its forward pass follows the
    plan and returns DTensors. By default the mesh is the plan's, over all ranks.
    """
    captured = capture(module, example_inputs)
    graph = translate(captured)
    _checks.expect_plan_for(graph, plan)
    mesh = _default_mesh(plan) if device_mesh is None else device_mesh
    _checks.expect_mesh_for(plan, mesh)
    devices = Devices(mesh)
    _checks.expect_same_everywhere(plan, devices)
    forward = ShardedForward(module, captured, graph, plan, devices)
    shard_weights(module, plan, devices)
    module.forward = forward
    return module


def _default_mesh(plan: Plan) -> DeviceMesh:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device_type = accelerator.type if accelerator else "cpu"
    return init_device_mesh(device_type, tuple(plan.mesh.values()), mesh_dim_names=tuple(plan.mesh))
