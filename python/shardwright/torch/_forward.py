"""The forward pass of a sharded module: it shards the arguments, and returns DTensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.distributed.tensor import DTensor
from torch.utils import _pytree as pytree

from shardwright.torch._capture import Capture, normal_call
from shardwright.torch._device_program import DeviceProgram
from shardwright.torch._precision import converted
from shardwright.torch._sources import Sources


def module_result(capture: Capture, program: DeviceProgram, shards: Sequence[Tensor]) -> Any:  # noqa: ANN401
    """The last part's results as DTensors, in the structure that the module returns."""
    devices = program.devices
    tensors = (
        DTensor.from_local(shard, devices.mesh, devices.placements(sharding.layout))
        for shard, sharding in zip(shards, program.outputs, strict=True)
    )
    leaves = [next(tensors) if isinstance(one, fx.Node) else one for one in capture.outputs]
    return pytree.tree_unflatten(leaves, capture.output_tree)


class ShardedForward:
    def __init__(
        self, module: nn.Module, capture: Capture, program: DeviceProgram, trains: bool
    ) -> None:
        self._capture, self._program, self._trains = capture, program, trains
        (self._part,) = program.parts
        self._sources = Sources(module, capture, program, self._part.sources)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:  # noqa: ANN401
        call = converted(normal_call(self._capture.signature, args, kwargs), self._capture.dtype)
        self._sources.expect_as_planned(call)
        # A plan for inference has no resharding paths for gradients.
        with torch.set_grad_enabled(self._trains and torch.is_grad_enabled()):
            tensors = self._sources.weights()
            tensors |= self._sources.micro_batch(self._sources.batch(call), 0)
            shards = self._part.run(*[tensors[name] for name in self._part.sources])
            return module_result(self._capture, self._program, shards)
