"""Carries activations and their gradients between the parts of a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from shardwright.torch._stages import Stages


@dataclass(frozen=True)
class Route:
    """One micro-batch's way from a part to its neighbour."""

    sender: int
    receiver: int
    micro_batch: int


def _wait(requests: Sequence[dist.Work | None]) -> None:
    for request in requests:
        if request is not None:
            request.wait()


class Links:
    """A stage's sends and receives. A buffer lives only while its tensors are on their way."""

    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._sending: list[dist.Work | None] = []
        self._arriving: dict[Route, tuple[Sequence[Tensor], list[dist.Work | None]]] = {}

    def send(self, route: Route, tensors: Sequence[Tensor]) -> None:
        """Waits for the send before, which frees its tensors.

        That cannot deadlock, since a schedule posts each receive at the place of its send in one
        order of all stages' passes.
        """
        stage, group = self._stages.of_parts[route.receiver], self._stages.group
        tensors = [tensor.detach().contiguous() for tensor in tensors]
        if stage == self._stages.own:
            self._arriving[route] = tensors, []
            return
        self.finish_sending()
        self._sending = [dist.isend(one, group=group, group_dst=stage) for one in tensors]

    def finish_sending(self) -> None:
        _wait(self._sending)
        self._sending = []

    def start_receiving(self, route: Route, blanks: Sequence[Tensor]) -> None:
        """`blanks` have the shapes and types of what is to come."""
        stage, group = self._stages.of_parts[route.sender], self._stages.group
        buffers = [torch.empty_like(one, device=self._stages.devices.device) for one in blanks]
        requests = [dist.irecv(one, group=group, group_src=stage) for one in buffers]
        self._arriving[route] = buffers, requests

    def receive(self, route: Route) -> Sequence[Tensor]:
        tensors, requests = self._arriving.pop(route)
        _wait(requests)
        return tensors
