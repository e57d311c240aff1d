"""Reading and calling the nodes of an exported graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from shardwright._errors import InputError


def name_of(node: fx.Node) -> str:
    """The name of the node's ATen operator without its overload, or "" for any other node."""
    target = node.target
    is_aten = isinstance(target, torch._ops.OpOverload) and target.namespace == "aten"
    return str(target).split(".")[1] if is_aten else ""


def arguments_of(node: fx.Node) -> dict[str, Any]:
    """The node's arguments by their names in the operator's schema, defaults included."""
    assert isinstance(node.target, torch._ops.OpOverload)
    defaults = {one.name: one.default_value for one in node.target._schema.arguments}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def operands_of(node: fx.Node) -> list[fx.Node]:
    """The nodes among its arguments, in order. A node that is passed twice is listed twice."""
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
    """Runs the node's operator on `device`, whichever device it was captured on."""

    def replace(argument: Any) -> Any:  # noqa: ANN401
        if isinstance(argument, fx.Node):
            return operand(argument)
        return device if isinstance(argument, torch.device) else argument

    assert callable(node.target)
    args, kwargs = fx.node.map_aggregate((node.args, node.kwargs), replace)
    return node.target(*args, **kwargs)
