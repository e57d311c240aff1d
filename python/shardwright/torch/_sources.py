"""What a device's program reads from outside: weights, inputs, constants and a seed."""

import random
from collections.abc import Iterable, Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, fx, nn
from torch.distributed.tensor import DTensor
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright.torch._aten import is_empty
from shardwright.torch._capture import Call, Capture
from shardwright.torch._checks import expect_like_example
from shardwright.torch._constants import evaluate, with_ancestors
from shardwright.torch._device_program import DeviceProgram
from shardwright.torch._frozen import expect_frozen
from shardwright.torch._graph import Value
from shardwright.torch._kernel import SEED
from shardwright.torch._layouts import Devices, whole


def _shared_seed(devices: Devices) -> int:
    seed = torch.randint(2**62, (1,), device=devices.device)
    dist.broadcast(seed, group=devices.group(devices.axes), group_src=0)
    return int(seed)


def _modes(module: nn.Module) -> list[bool]:
    return [one.training for one in module.modules()]


def _with_data(name: str, tensor: Tensor) -> Tensor:
    if tensor.is_meta:
        raise InputError(
            f"'{name}' is on the meta device; call `to_empty` on the module and give it values"
        )
    return tensor


class Sources:
    """Supplies those of a program's sources that are in `names`. The constructor is collective."""

    def __init__(
        self, module: nn.Module, capture: Capture, program: DeviceProgram, names: Iterable[str]
    ) -> None:
        self._module, self._capture, self._program = module, capture, program
        self._devices, graph, wanted = program.devices, program.graph, set(names)
        self._weights = [name for name in graph.parameters if name in wanted]
        self._inputs = {one: node for node, one in graph.inputs.items() if one.name in wanted}
        self._constants = {one: node for one, node in graph.constants.items() if one.name in wanted}
        self._constant_nodes = with_ancestors(self._constants.values())
        self._modes = _modes(module)
        self._seeds = random.Random(_shared_seed(self._devices))

    def expect_as_planned(self, call: Call) -> None:
        expect_like_example(call, self._capture.example)
        if _modes(self._module) != self._modes:
            mode = "train" if self._modes[0] else "eval"
            raise InputError(f"the module was planned in {mode} mode; leave its modes as they were")

    def weights(self) -> dict[str, Tensor]:
        return {name: self._weight(name) for name in self._weights}

    def batch(self, call: Call) -> dict[Value, Tensor]:
        """The inputs and the constants of the global batch."""
        given = dict(zip(self._capture.inputs, pytree.tree_leaves(call), strict=True))
        placeholders = {
            node: self._whole(node, given)
            for node in self._constant_nodes
            if node.op == "placeholder" and not is_empty(node)
        }
        wholes = evaluate(self._constant_nodes, placeholders, self._devices.device)
        inputs = {value: self._input(value, given[node]) for value, node in self._inputs.items()}
        return inputs | {value: wholes[node] for value, node in self._constants.items()}

    def micro_batch(self, batch: Mapping[Value, Tensor], index: int) -> dict[str, Tensor]:
        """This device's shard of each input, the constants in full, and a new seed."""
        tensors = {SEED: torch.tensor(self._seeds.getrandbits(62), device="cpu")}
        for value, of_batch in batch.items():
            tensor = value.micro_batch(of_batch, index)
            tensors[value.name] = self._shard(value, tensor) if value.kind == "input" else tensor
        return tensors

    def _weight(self, name: str) -> Tensor:
        weight = self._module.get_parameter(name)
        placements = tuple(self._devices.placements(self._program.held[name].layout))
        if not isinstance(weight, DTensor) or weight.placements != placements:
            raise InputError(f"'{name}' is no longer a DTensor with the placements {placements}")
        if name in self._program.frozen:
            expect_frozen(name, weight)
        return _with_data(name, weight)

    def _input(self, value: Value, given: Tensor) -> Tensor:
        """A device's shard of a micro-batch is not inside its shard of the global batch."""
        if given.is_complex():
            given = torch.view_as_real(whole(given).resolve_conj())
        if isinstance(given, DTensor):
            return given if value.batch_dimension is None else given.full_tensor()
        return _with_data(value.name, given)

    def _shard(self, value: Value, tensor: Tensor) -> Tensor:
        layout = self._program.held[value.name].layout
        if isinstance(tensor, DTensor):
            return tensor.redistribute(placements=self._devices.placements(layout)).to_local()
        return self._devices.shard(tensor, layout).to(self._devices.device).contiguous()

    def _whole(self, node: fx.Node, given: dict[fx.Node, Any]) -> Tensor:
        if node in self._capture.buffers:
            name = self._capture.buffers[node]
            tensor = self._module.get_buffer(name)
        else:
            name, tensor = node.name, (given | self._capture.literals)[node]
        if isinstance(tensor, DTensor):
            return tensor.full_tensor()
        return _with_data(name, tensor).to(self._devices.device)
