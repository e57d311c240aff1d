"""Fuses GPT-2's GELU, whose eight operators each have a result as large as the hidden layer."""

import math

from torch import Tensor, fx
from torch.nn import functional

from shardwright.torch._aten import name_of
from shardwright.torch._builder import Builder
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator

_CUBIC = ("add", "x", ("mul", ("pow", "x", 3), 0.044715))
_GELU = ("mul", ("mul", "x", 0.5), ("add", ("tanh", ("mul", _CUBIC, math.sqrt(2 / math.pi))), 1))


def _matches(node: object, pattern: object, source: object) -> bool:
    if not isinstance(pattern, tuple):
        return node == (source if pattern == "x" else pattern)
    name, *operands = pattern
    if not isinstance(node, fx.Node) or name_of(node) != name or node.kwargs:
        return False
    return len(node.args) == len(operands) and all(
        _matches(argument, operand, source)
        for argument, operand in zip(node.args, operands, strict=True)
    )


def _run(_: LocalOperator, tensor: Tensor) -> Tensor:
    return functional.gelu(tensor, approximate="tanh")


def decomposed_gelu(builder: Builder, node: fx.Node) -> Value | None:
    half = node.args[0] if name_of(node) == "mul" else None
    source = half.args[0] if isinstance(half, fx.Node) and half.args else None
    if not isinstance(source, fx.Node) or not _matches(node, _GELU, source):
        return None
    return builder.add(node, "Gelu", _run, inputs=[source])
