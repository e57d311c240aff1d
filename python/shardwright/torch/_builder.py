"""Collects the solver's operators while an exported graph is translated."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, fx

from shardwright.torch import _constants
from shardwright.torch._aten import (
    blank,
    call,
    example_of,
    is_empty,
    is_random,
    name_of,
    operands_of,
)
from shardwright.torch._capture import Capture
from shardwright.torch._graph import Graph, LocalForm, Operator, Value
from shardwright.torch._layouts import LocalOperator

_POSSIBLE_NO_OPS = frozenset(
    {"alias", "clone", "contiguous", "lift_fresh_copy", "to", "_to_copy", "type_as", "dropout"}
    | {"view", "_unsafe_view", "reshape", "flatten", "squeeze", "expand", "expand_as", "slice"}
)


def same_on_shards(node: fx.Node) -> LocalForm:
    """The local form of an operator that runs on shards as it does on whole tensors."""

    def run(local: LocalOperator, *tensors: Tensor) -> Tensor:
        shards, device = iter(tensors), local.devices.device
        result: Tensor = call(
            node, lambda one: blank(one, device) if is_empty(one) else next(shards), device
        )
        return result

    return run


def _scope_of(node: fx.Node) -> str:
    """The node's module path. The solver reads its first numeric part as the layer's index."""
    modules = list(node.meta.get("nn_module_stack", {}).values())
    return f"module.{modules[-1][0] if modules else ''}.{node.name}"


class Builder:
    def __init__(self, capture: Capture) -> None:
        self.graph = Graph()
        self.constants = _constants.Constants(capture)
        self.values: dict[fx.Node, Value] = {}
        self.lists: dict[fx.Node, Sequence[Value | fx.Node | None]] = {}  # For several results.
        self.causal_window = cache(_constants.causal_window)  # All layers read the same mask.
        self._names = set(capture.parameters.values())

    def unique(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def new_value(self, name: str, shape: Sequence[int], dtype: torch.dtype) -> Value:
        return Value(self.unique(name), tuple(shape), dtype)

    def new_results(self, node: fx.Node) -> list[Value]:
        """The results of a node that has several, without those that have no elements."""
        examples = [example_of(node, index) for index in range(len(node.meta["val"]))]
        self.lists[node] = results = [
            self.new_value(f"{node.name}.{index}", one.shape, one.dtype) if one.numel() else None
            for index, one in enumerate(examples)
        ]
        return [result for result in results if result]

    def value_of(self, node: fx.Node) -> Value:
        if node not in self.values:
            example = example_of(node)
            assert node in self.constants
            value = Value(self.unique(node.name), tuple(example.shape), example.dtype, "constant")
            self.values[node] = value
            self.graph.constants[value] = node
        return self.values[node]

    def add(
        self,
        node: fx.Node,
        type: str,
        run: LocalForm | None = None,
        *,
        inputs: Sequence[fx.Node | Value | None] | None = None,
        outputs: Sequence[Value] | None = None,
        arity: int = 0,
        reads_whole_batch: bool = False,
        **attributes: Any,  # noqa: ANN401
    ) -> Value:
        """Adds an operator, by default with the node's own inputs, result and code.

        If it has fewer tensor inputs than its `arity`, the other inputs are Python scalars.
        Tensors without elements are left out.
        """
        given = operands_of(node) if inputs is None else [one for one in inputs if one is not None]
        values = tuple(
            one if isinstance(one, Value) else self.value_of(one)
            for one in given
            if isinstance(one, Value) or not is_empty(one)
        )
        if outputs is None:
            example = example_of(node)
            outputs = [self.new_value(node.name, example.shape, example.dtype)]
        self.graph.operators.append(
            Operator(
                name=outputs[0].name,
                type=type,
                inputs=values,
                outputs=tuple(outputs),
                run=run or same_on_shards(node),
                scope=_scope_of(node),
                attributes=attributes,
                scalar_count=max(arity - len(values), 0),
                is_random=is_random(node),
                reads_whole_batch=reads_whole_batch,
            )
        )
        return outputs[0]


def is_no_op(node: fx.Node) -> bool:
    """Whether a view, a copy or a conversion leaves its tensor as it is."""
    if name_of(node) not in _POSSIBLE_NO_OPS:
        return False
    before, after = example_of(operands_of(node)[0]), example_of(node)
    return before.shape == after.shape and before.dtype == after.dtype and not is_random(node)
