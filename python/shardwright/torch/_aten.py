"""Reading and calling the nodes of an exported graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from shardwright._errors import InputError


def name_of(node: fx.Node) -> str:
    """Of its ATen operator, without the overload. Any other node has none."""
    target = node.target
    is_aten = isinstance(target, torch._ops.OpOverload) and target.namespace == "aten"
    return str(target).split(".")[1] if is_aten else ""


def arguments_of(node: fx.Node) -> dict[str, Any]:
    """By the names in the operator's schema, with its defaults."""
    assert isinstance(node.target, torch._ops.OpOverload)
    defaults = {one.name: one.default_value for one in node.target._schema.arguments}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def operands_of(node: fx.Node) -> list[fx.Node]:
    """In order, and once for each time that they are passed."""
    operands: list[fx.Node] = []
    fx.map_arg((node.args, node.kwargs), operands.append)
    return operands


def example_of(node: fx.Node, output: int | None = None) -> Tensor:
    """A tensor without data, of the shape and type of the node's result."""
    example = node.meta.get("val") if output is None else node.meta["val"][output]
    if not isinstance(example, Tensor) or not all(type(size) is int for size in example.shape):
        raise InputError(
            f"'{node.name}' ({node.target}) is not a tensor of a fixed shape; write the model "
            "without sizes or numbers that depend on the data"
        )
    return example


def is_random(node: fx.Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    arguments = arguments_of(node)
    probability = arguments.get("dropout_p", arguments.get("p"))
    return probability != 0 and arguments.get("train") is not False


def call(node: fx.Node, operand: Callable[[fx.Node], object], device: torch.device) -> Any:  # noqa: ANN401
    """Runs it on `device`, whichever one it was captured on."""

    def replace(argument: Any) -> Any:  # noqa: ANN401
        if isinstance(argument, fx.Node):
            return operand(argument)
        return device if isinstance(argument, torch.device) else argument

    assert callable(node.target)
    args, kwargs = fx.node.map_aggregate((node.args, node.kwargs), replace)
    return node.target(*args, **kwargs)
