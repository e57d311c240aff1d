"""Reading and calling the nodes of an exported graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, fx
from torch._ops import OpOverload

from shardwright._errors import InputError

_Entry = TypeVar("_Entry")


def by_name(table: Mapping[str, _Entry]) -> dict[str, _Entry]:
    """Takes apart the keys that list several names."""
    return {name: entry for names, entry in table.items() for name in names.split()}


def name_of(node: fx.Node) -> str:
    """The name of ATen's operator or of our own, without its overload. "" for any other node."""
    target = node.target
    is_known = isinstance(target, OpOverload) and target.namespace in ("aten", "shardwright")
    return str(target).split(".")[1] if is_known else ""


def described(node: fx.Node) -> str:
    """The node as an error names it, with the submodule that it comes from."""
    path, kind = [("", ""), *node.meta.get("nn_module_stack", {}).values()][-1]
    place = f" in '{path}' ({kind.rpartition('.')[2]})" if path else ""
    return f"'{node.name}' ({node.target}){place}"


def named_arguments(
    target: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """A call's arguments by their names in the operator's schema, defaults included."""
    defaults = {one.name: one.default_value for one in target._schema.arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | dict(kwargs)


def arguments_of(node: fx.Node) -> dict[str, Any]:
    assert isinstance(node.target, OpOverload)
    return named_arguments(node.target, node.args, node.kwargs)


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
            f"{described(node)} is not a tensor of a fixed shape; write the model "
            "without sizes or numbers that depend on the data"
        )
    return example


def is_empty(node: fx.Node) -> bool:
    example = node.meta.get("val")
    return isinstance(example, Tensor) and any(type(n) is int and n == 0 for n in example.shape)


def blank(node: fx.Node, device: torch.device) -> Tensor:
    """A tensor like the node's result, which takes no memory."""
    example = example_of(node)
    return torch.empty((), dtype=example.dtype, device=device).expand(example.shape)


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
