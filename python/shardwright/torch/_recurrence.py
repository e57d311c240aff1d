"""RNN, GRU and LSTM, with one operator for each layer and direction, and not for each step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from shardwright.torch._aten import arguments_of
from shardwright.torch._builder import Builder
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator

_TYPES = {"rnn_tanh": "RNN", "rnn_relu": "RNN", "gru": "GRU", "lstm": "LSTM"}

# Its tensors have the order and the shapes of ONNX's, for one direction.
torch.library.define(
    "shardwright::recurrence",
    "(str kind, Tensor steps, Tensor weight, Tensor state_weight, Tensor biases, Tensor lengths, "
    "Tensor[] states) -> Tensor[]",
)


def _blank_results(kind: str, steps: Tensor, *others: Any) -> list[Tensor]:  # noqa: ANN401
    states = others[-1]
    return [steps.new_empty(len(steps), *states[0].shape), *map(torch.empty_like, states)]


torch.library.register_fake("shardwright::recurrence", _blank_results)


def recurrence(builder: Builder, node: fx.Node) -> Value:
    kind = arguments_of(node)["kind"]

    def run(_: LocalOperator, steps: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        weight, state_weight, biases, _lengths, *states = (one.contiguous() for one in tensors)
        weights = [weight[0], state_weight[0], *biases[0].chunk(2)]
        first = states if kind == "lstm" else states[0]
        trains = torch.is_grad_enabled()
        every, *last = getattr(torch, kind)(
            steps, first, weights, True, 1, 0.0, trains, False, False
        )
        return every.unsqueeze(1), *last

    return builder.add(node, _TYPES[kind], run, outputs=builder.new_results(node))


def _one_direction(
    kind: str, steps: Tensor, weights: Sequence[Tensor], states: list[Tensor], is_reversed: bool
) -> list[Tensor]:
    weight, state_weight, *given = weights
    biases = torch.cat(given) if given else steps.new_zeros(2 * len(weight))
    lengths = steps.new_full(steps.shape[1:2], len(steps), dtype=torch.int32)
    stacked = [one.unsqueeze(0) for one in (weight, state_weight, biases)]
    steps = steps.flip(0) if is_reversed else steps
    every, *last = torch.ops.shardwright.recurrence(kind, steps, *stacked, lengths, states)
    return [every.squeeze(1).flip(0) if is_reversed else every.squeeze(1), *last]


def _layers(
    kind: str,
    input: Tensor,
    hx: Tensor | Sequence[Tensor],
    params: Sequence[Tensor],
    **settings: Any,  # noqa: ANN401
) -> list[Tensor] | None:
    states = [hx] if isinstance(hx, Tensor) else hx
    directions = 2 if settings["bidirectional"] else 1
    count = len(params) // len(states[0])
    if count % 2:  # An LSTM with a projection, which PyTorch's decomposition unrolls.
        return None
    steps, finals = input.transpose(0, 1) if settings["batch_first"] else input, []
    for layer in range(settings["num_layers"]):
        if layer > 0:
            steps = functional.dropout(steps, settings["dropout"], settings["train"])
        results = []
        for index in range(layer * directions, (layer + 1) * directions):
            weights = params[index * count : (index + 1) * count]
            first = [state[index : index + 1] for state in states]
            every, *last = _one_direction(kind, steps, weights, first, index % directions == 1)
            results.append(every)
            finals.append(last)
        steps = torch.cat(results, -1)
    steps = steps.transpose(0, 1) if settings["batch_first"] else steps
    return [steps, *(torch.cat(last) for last in zip(*finals, strict=True))]


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    f"{kind}.input": partial(_layers, kind) for kind in _TYPES
}
