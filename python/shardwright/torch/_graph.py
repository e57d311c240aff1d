"""A model as the solver sees it, with the code that runs each operator on one device's shards."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, fx

from shardwright._graph_json import operator_json, tensor_json, type_name
from shardwright._layouts import Shape
from shardwright.torch._layouts import LocalOperator

LocalForm = Callable[..., Tensor | tuple[Tensor, ...]]
"""An operator's code for one device. It takes a `LocalOperator` and a shard of each input."""


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    dtype: torch.dtype
    kind: Literal["input", "parameter", "constant", "result"] = "result"
    batch_dimension: int | None = None  # Set only in the graph of a micro-batch.

    def micro_batch(self, whole: Tensor, index: int) -> Tensor:
        """What one micro-batch reads of the global batch's tensor."""
        if self.batch_dimension is None:
            return whole
        size = self.shape[self.batch_dimension]
        return whole.narrow(self.batch_dimension, index * size, size)


@dataclass(frozen=True)
class Operator:
    name: str
    type: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    run: LocalForm
    scope: str
    attributes: dict[str, Any]
    scalar_count: int = 0  # Python scalars inside `run`, which the solver sees as further inputs.
    is_random: bool = False
    reads_whole_batch: bool = False  # True if a micro-batch reads all of this operator's labels.


@dataclass
class Graph:
    inputs: dict[fx.Node, Value] = field(default_factory=dict)
    parameters: dict[str, Value] = field(default_factory=dict)
    constants: dict[Value, fx.Node] = field(default_factory=dict)
    operators: list[Operator] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # By the result of attention under a window's mask: what a windowed kernel would skip of its
    # forward pass.
    flops_outside_windows: dict[Value, int] = field(default_factory=dict)

    def values(self) -> list[Value]:
        results = [value for operator in self.operators for value in operator.outputs]
        return [*self.inputs.values(), *self.parameters.values(), *self.constants, *results]

    def values_with_gradients(self, frozen: Collection[str]) -> set[Value]:
        """The weights that are not `frozen`, and the real tensors that depend on them."""
        found = {value for name, value in self.parameters.items() if name not in frozen}
        for operator in self.operators:
            if found.intersection(operator.inputs):
                found.update(value for value in operator.outputs if value.dtype.is_floating_point)
        return found

    def drop_unused(self) -> None:
        used = set(self.outputs)
        for operator in reversed(self.operators):
            if used.intersection(operator.outputs):
                used.update(operator.inputs)
        self.operators = [one for one in self.operators if used.intersection(one.outputs)]
        self.constants = {value: node for value, node in self.constants.items() if value in used}

    def to_json(self, frozen: Collection[str] = ()) -> dict[str, Any]:
        scalars = dict.fromkeys(_scalar_for(one) for one in self.operators if one.scalar_count)
        sources = [*self.inputs.values(), *self.parameters.values(), *self.constants, *scalars]
        return {
            "tensors": [
                tensor_json(
                    one,
                    parameter=one.kind == "parameter",
                    frozen=one.name in frozen,
                    constant=one.kind == "constant",
                )
                for one in sources
            ],
            "operators": [_operator_json(operator) for operator in self.operators],
            "outputs": [value.name for value in self.outputs],
        }


def identity(_: LocalOperator, tensor: Tensor) -> Tensor:
    return tensor


def _scalar_for(operator: Operator) -> Value:
    dtype = operator.outputs[0].dtype
    return Value(f"a {type_name(dtype)} number", (), dtype, "constant")


def _operator_json(operator: Operator) -> dict[str, Any]:
    inputs = [*operator.inputs, *[_scalar_for(operator)] * operator.scalar_count]
    return operator_json(operator, inputs, operator.scope)
