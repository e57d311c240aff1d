"""Runs a stage's parts under a schedule of `torch.distributed.pipelining`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.distributed.pipelining import PipelineStage

from shardwright._plan import Plan
from shardwright.torch._device_program import DeviceProgram
from shardwright.torch._links import Links, Route
from shardwright.torch._schedules import make_schedule
from shardwright.torch._split_backward import Deferred
from shardwright.torch._stages import Stages

RunPart = Callable[[int, int, Sequence[Tensor]], Sequence[Tensor]]
"""From a part, a micro-batch and what it receives, to its results. The last part's is the loss."""


class _Arrival(torch.autograd.Function):
    """Starts a part's autograd graph at a received tensor. A leaf would keep that tensor alive."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, _: Tensor, keep: Callable[[Tensor], None]) -> Tensor:  # noqa: ANN401
        context.keep = keep
        return tensor.detach()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, None]:  # noqa: ANN401
        context.keep(gradient)
        return None, None, None


def _with_gradients(tensors: Sequence[Tensor]) -> dict[int, Tensor]:
    return {position: tensor for position, tensor in enumerate(tensors) if tensor.requires_grad}


class _ScheduledPart(PipelineStage):
    """A part, with the methods that a schedule calls. PyTorch's word for a part is a stage.

    PyTorch's own methods keep buffers for all micro-batches of a step, and each one's input and
    output until its backward pass. These keep only what the plan counts.
    """

    def __init__(self, index: int, stages: Stages, program: DeviceProgram, links: Links) -> None:
        nothing, device = torch.empty(0), stages.devices.device
        count, part = len(program.parts), program.parts[index]
        super().__init__(nn.Module(), index, count, device, nothing, nothing, group=stages.group)
        self._inputs = [program.blank(name) for name in part.receives]
        self._outputs = [] if self.is_last else [program.blank(name) for name in part.results]
        self._links, self._deferred = links, program.deferred
        # By micro-batch: where its backward pass starts, what that finds, and what it puts off.
        self._roots: dict[int, dict[int, GradientEdge]] = {}
        self._input_gradients: dict[int, dict[int, Tensor]] = {}
        self._weight_passes: dict[int, Deferred] = {}

    def forward_one_chunk(
        self,
        micro_batch: int,
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None = None,
        save_forward_output: bool = True,
    ) -> Tensor | None:
        assert kwargs is not None
        run: RunPart = kwargs["run"]
        results = run(self.stage_index, micro_batch, self._receive_inputs(micro_batch))
        self._roots[micro_batch] = {
            position: get_gradient_edge(one) for position, one in _with_gradients(results).items()
        }
        if self.is_last:
            return results[0].detach()
        self._links.send(self._route_to(+1, micro_batch), results)
        return None

    def backward_one_chunk(
        self,
        micro_batch: int,
        loss: Tensor | None = None,
        full_backward: bool = True,
        last_backward: bool = False,
    ) -> None:
        roots = self._roots.pop(micro_batch)
        if torch.is_grad_enabled():
            gradients = self._receive_gradients(micro_batch, loss)
            torch.autograd.backward(list(roots.values()), [gradients[one] for one in roots])
            self._send_gradients(micro_batch)
        self._weight_passes[micro_batch] = self._deferred.copy()
        self._deferred.clear()
        if full_backward:
            self.backward_weight_one_chunk(micro_batch)

    def backward_weight_one_chunk(self, micro_batch: int, last_backward: bool = False) -> None:
        work = self._weight_passes.pop(micro_batch)
        while work:
            work.pop()()

    def get_fwd_recv_ops(self, micro_batch: int) -> list[dist.P2POp]:
        self._links.start_receiving(self._route_from(-1, micro_batch), self._inputs)
        return []

    def get_bwd_recv_ops(self, micro_batch: int) -> list[dist.P2POp]:
        if torch.is_grad_enabled():
            blanks = list(_with_gradients(self._outputs).values())
            self._links.start_receiving(self._route_from(+1, micro_batch), blanks)
        return []

    def _sent_already(self, *_: object) -> list[dist.P2POp]:
        """Each pass has sent its own results. A schedule would hold them to the end of the step."""
        return []

    get_fwd_send_ops = get_bwd_send_ops = _sent_already  # type: ignore[assignment]
    set_local_fwd_input = set_local_bwd_input = get_local_bwd_output = _sent_already  # type: ignore[assignment]

    def _route_to(self, offset: int, micro_batch: int) -> Route:
        return Route(self.stage_index, self.stage_index + offset, micro_batch)

    def _route_from(self, offset: int, micro_batch: int) -> Route:
        return Route(self.stage_index + offset, self.stage_index, micro_batch)

    def _receive_inputs(self, micro_batch: int) -> list[Tensor]:
        if self.is_first:
            return []
        inputs = list(self._links.receive(self._route_from(-1, micro_batch)))
        found = self._input_gradients[micro_batch] = {}
        anchor = torch.empty(0, requires_grad=True)  # Makes autograd record each arrival.
        for position in _with_gradients(self._inputs):
            keep = partial(found.__setitem__, position)
            inputs[position] = _Arrival.apply(inputs[position], anchor, keep)  # type: ignore[no-untyped-call]
        return inputs

    def _receive_gradients(self, micro_batch: int, loss: Tensor | None) -> Mapping[int, Tensor]:
        if loss is not None:
            return {0: torch.ones_like(loss)}
        gradients = self._links.receive(self._route_from(+1, micro_batch))
        return dict(zip(_with_gradients(self._outputs), gradients, strict=True))

    def _send_gradients(self, micro_batch: int) -> None:
        """The part before expects a gradient even for an input that the loss does not use."""
        if self.is_first:
            return
        found = self._input_gradients.pop(micro_batch)
        gradients = [
            found.pop(position) if position in found else torch.zeros_like(one, device=self.device)
            for position, one in _with_gradients(self._inputs).items()
        ]
        self._links.send(self._route_to(-1, micro_batch), gradients)


class Pipeline:
    def __init__(self, plan: Plan, stages: Stages, program: DeviceProgram) -> None:
        self._count, self._links = plan.micro_batches, Links(stages)
        parts = [_ScheduledPart(one, stages, program, self._links) for one in stages.own_parts()]
        self._schedule = make_schedule(plan.document["pipeline"]["schedule"], parts, self._count)

    def __call__(self, run: RunPart) -> list[Tensor]:
        """Collective. Runs all micro-batches. The last part's stage returns their losses."""
        losses: list[Tensor] = []
        unused_targets = torch.empty(self._count)
        self._schedule.step(run=run, target=unused_targets, losses=losses, return_outputs=False)
        self._links.finish_sending()
        return losses
