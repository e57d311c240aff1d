"""The forward pass of a sharded module: it shards the arguments, and returns DTensors."""

import random
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, fx, nn
from torch.distributed.tensor import DTensor
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright._plan import Plan
from shardwright.torch._capture import Capture, normal_call
from shardwright.torch._checks import expect_like_example
from shardwright.torch._constants import evaluate, with_ancestors
from shardwright.torch._device_program import DeviceProgram
from shardwright.torch._graph import Graph
from shardwright.torch._kernel import SEED
from shardwright.torch._layouts import Devices


def _shared_seed(devices: Devices) -> int:
    seed = torch.randint(2**62, (1,), device=devices.device)
    dist.broadcast(seed, group=devices.group(devices.axes), group_src=0)
    return int(seed)


def _modes(module: nn.Module) -> list[bool]:
    return [one.training for one in module.modules()]


class ShardedForward:
    def __init__(
        self, module: nn.Module, capture: Capture, graph: Graph, plan: Plan, devices: Devices
    ) -> None:
        self._module, self._capture, self._graph, self._devices = module, capture, graph, devices
        self._program = DeviceProgram(graph, plan, devices)
        self._constant_nodes = with_ancestors(graph.constants.values())
        self._trains = plan.document["options"]["phase"] == "training"
        self._modes = _modes(module)
        self._seeds = random.Random(_shared_seed(devices))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:  # noqa: ANN401
        call = normal_call(self._capture.signature, args, kwargs)
        expect_like_example(call, self._capture.example)
        if _modes(self._module) != self._modes:
            mode = "train" if self._modes[0] else "eval"
            raise InputError(f"the module was planned in {mode} mode; leave its modes as they were")
        inputs = dict(zip(self._capture.inputs, pytree.tree_leaves(call), strict=True))
        # A plan for inference has no resharding paths for gradients.
        with torch.set_grad_enabled(self._trains and torch.is_grad_enabled()):
            sources = self._sources(inputs)
            shards = self._program.run(*[sources[name] for name in self._program.sources])
            return self._results(shards)

    def _sources(self, inputs: dict[fx.Node, Any]) -> dict[str, Tensor]:
        sources = {name: self._weight(name) for name in self._graph.parameters}
        for node, value in self._graph.inputs.items():
            sources[value.name] = self._input(value.name, inputs[node])
        placeholders = {
            node: self._whole(node, inputs)
            for node in self._constant_nodes
            if node.op == "placeholder"
        }
        wholes = evaluate(self._constant_nodes, placeholders, self._devices.device)
        sources |= {value.name: wholes[node] for value, node in self._graph.constants.items()}
        return sources | {SEED: torch.tensor(self._seeds.getrandbits(62), device="cpu")}

    def _weight(self, name: str) -> Tensor:
        weight = self._module.get_parameter(name)
        placements = tuple(self._devices.placements(self._program.held[name].layout))
        if not isinstance(weight, DTensor) or weight.placements != placements:
            raise InputError(f"'{name}' is no longer a DTensor with the placements {placements}")
        return _with_data(name, weight)

    def _input(self, name: str, given: Tensor) -> Tensor:
        layout = self._program.held[name].layout
        if isinstance(given, DTensor):
            return given.redistribute(placements=self._devices.placements(layout)).to_local()
        shard = self._devices.shard(_with_data(name, given), layout)
        return shard.to(self._devices.device).contiguous()

    def _whole(self, node: fx.Node, inputs: dict[fx.Node, Any]) -> Tensor:
        if node in self._capture.buffers:
            name = self._capture.buffers[node]
            tensor = self._module.get_buffer(name)
        else:
            name, tensor = node.name, (inputs | self._capture.literals)[node]
        if isinstance(tensor, DTensor):
            return tensor.full_tensor()
        return _with_data(name, tensor).to(self._devices.device)

    def _results(self, shards: tuple[Tensor, ...]) -> Any:  # noqa: ANN401
        tensors = (
            DTensor.from_local(shard, self._devices.mesh, self._devices.placements(sharding.layout))
            for shard, sharding in zip(shards, self._program.outputs, strict=True)
        )
        leaves = [
            next(tensors) if isinstance(one, fx.Node) else one for one in self._capture.outputs
        ]
        return pytree.tree_unflatten(leaves, self._capture.output_tree)


def _with_data(name: str, tensor: Tensor) -> Tensor:
    if tensor.is_meta:
        raise InputError(
            f"'{name}' is on the meta device; call `to_empty` on the module and give it values"
        )
    return tensor
