"""Sends each token to the devices that hold its experts, and brings the results back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

from shardwright.torch._experts import EXPERT_MATMUL
from shardwright.torch._graph import Operator
from shardwright.torch._kernel import Task, TaskSequence, outside_reads
from shardwright.torch._layouts import LocalOperator
from shardwright.torch._saving import keeping_products

Part = tuple[Operator, LocalOperator]
TasksOf = Callable[[Operator, LocalOperator], list[Task]]


def _all_to_all(
    rows: Tensor, sent: list[int], received: list[int], group: dist.ProcessGroup
) -> Tensor:
    result = rows.new_empty(sum(received), *rows.shape[1:])
    dist.all_to_all_single(result, rows.contiguous(), received, sent, group)
    return result


class _AllToAll(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,  # noqa: ANN401
        rows: Tensor,
        sent: list[int],
        received: list[int],
        group: dist.ProcessGroup,
    ) -> Tensor:
        context.way_back = received, sent, group
        return _all_to_all(rows, sent, received, group)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        return _all_to_all(gradient, *context.way_back), None, None, None


class _Routes:
    """The way of this device's tokens to their experts. The constructor is collective.

    Every token is sent, however uneven the routing is.
    """

    def __init__(self, experts: Tensor, count: int, group: dist.ProcessGroup | None) -> None:
        self._shape, self._group = experts.shape, group
        self._departure = experts.flatten().argsort(stable=True)
        self.counts = torch.bincount(experts.flatten(), minlength=count)  # Of the local experts.
        if group is not None:
            leaving = self.counts.view(group.size(), -1)
            arriving = torch.empty_like(leaving)
            dist.all_to_all_single(arriving, leaving, group=group)
            self._sent, self._received = leaving.sum(1).tolist(), arriving.sum(1).tolist()
            own = torch.arange(arriving.shape[1], device=experts.device).repeat(group.size())
            self._arrival = own.repeat_interleave(arriving.flatten()).argsort(stable=True)
            self.counts = arriving.sum(0)

    def dispatch(self, rows: Tensor) -> Tensor:
        """From [*tokens, width] to [arrivals, 1, ..., width], in the order of the local experts."""
        tokens = torch.arange(rows.shape[:-1].numel(), device=rows.device).view(rows.shape[:-1])
        chosen = tokens.expand(self._shape).flatten()[self._departure]
        rows = rows.reshape(-1, rows.shape[-1]).index_select(0, chosen)
        if self._group is not None:
            rows = _AllToAll.apply(rows, self._sent, self._received, self._group)  # type: ignore[no-untyped-call]
            rows = rows.index_select(0, self._arrival)
        return rows.view(len(rows), *[1] * (len(self._shape) - 1), rows.shape[-1])

    def combine(self, rows: Tensor) -> Tensor:
        rows = rows.flatten(1)
        if self._group is not None:
            rows = rows.index_select(0, self._arrival.argsort())
            rows = _AllToAll.apply(rows, self._received, self._sent, self._group)  # type: ignore[no-untyped-call]
        return rows.index_select(0, self._departure.argsort()).view(*self._shape, -1)


def _keeps_tokens_apart(operator: Operator, inner: set[str], tokens: Sequence[int]) -> bool:
    """Whether it can run on any list of tokens, as the activation function of an expert can."""
    rank = len(operator.outputs[0].shape)
    axes = operator.attributes.get("axes", [operator.attributes.get("axis", -1)])
    return (
        all(tuple(tokens) == value.shape[: len(tokens)] for value in operator.outputs)
        and all(
            one.name in inner or len(one.shape) <= rank - len(tokens) for one in operator.inputs
        )
        and all(axis % len(operator.inputs[0].shape) >= len(tokens) for axis in axes)
    )


def _is_one_journey(members: Sequence[Operator]) -> bool:
    """Whether all can run at the experts. The first is a product."""
    rows, _, experts, *_ = members[0].inputs
    inner = {value.name for member in members for value in member.outputs}
    return all(
        member.inputs[2] == experts and member.inputs[0].name in (rows.name, *inner)
        if member.type == EXPERT_MATMUL
        else _keeps_tokens_apart(member, inner, experts.shape)
        for member in members
    )


def _at_experts(local: LocalOperator, token_rank: int) -> LocalOperator:
    """The operator's part for however many tokens arrive, which are listed in one dimension."""
    tokens = (-1, *[1] * (token_rank - 1))
    outputs = tuple(
        replace(
            one,
            shape=tokens + one.shape[token_rank:],
            layout=((),) * token_rank + one.layout[token_rank:],
        )
        for one in local.outputs
    )
    return replace(local, outputs=outputs)


@dataclass(frozen=True)
class _Journey:
    body: Callable[..., Sequence[Tensor]]
    expert_count: int
    group: dist.ProcessGroup | None

    def __call__(self, rows: Tensor, experts: Tensor, *weights: Tensor) -> tuple[Tensor]:
        routes = _Routes(experts, self.expert_count, self.group)
        (result,) = self.body(routes.dispatch(rows), routes.counts, *weights)
        return (routes.combine(result),)


def _journey(parts: Sequence[Part], tasks_of: TasksOf) -> list[Task]:
    """Runs operators at the experts. The first is a product."""
    product, local = parts[0]
    rank = len(product.inputs[2].shape)
    members = [(member, tasks_of(member, _at_experts(own, rank))) for member, own in parts]
    *transposes, first = members[0][1]
    tasks = keeping_products([(product, [first]), *members[1:]])
    reads = tuple(dict.fromkeys((first.reads[0], first.reads[2], *outside_reads(tasks))))
    stack, devices = local.inputs[1], local.devices
    group = devices.group(stack.layout[0]) if devices.count(stack.layout[0]) > 1 else None
    body = TaskSequence(reads, tasks, tasks[-1].writes)
    return [*transposes, Task(reads, tasks[-1].writes, _Journey(body, stack.shape[0], group))]


def tasks_with_journeys(parts: Sequence[Part], tasks_of: TasksOf) -> list[Task]:
    """Collective. The tasks of a kernel of experts.

    Tokens travel once, unless something between the products needs them at home.
    """
    tasks: list[Task] = []
    for index, (member, local) in enumerate(parts):
        if member.type != EXPERT_MATMUL:
            tasks += tasks_of(member, local)
        elif _is_one_journey([later for later, _ in parts[index:]]):
            return tasks + _journey(parts[index:], tasks_of)
        else:
            tasks += _journey([(member, local)], tasks_of)
    return tasks
