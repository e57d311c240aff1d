"""Names for tensors and operators, and the layer that each operator is in."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import jax

from shardwright.jax._graph import Graph, Tensor

# The first number that ends a part of a path: layers.3.mlp, layers/3/mlp, Block_3/mlp, h3.mlp.
LAYER = re.compile(r"(.*?)[./_]?(\d+)[./]")


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    return [names[i] if i < len(names) else f"argument_{i}" for i in range(count)]


def argument_names(function: Callable[..., Any], arguments: Sequence[Any]) -> list[str]:
    """A weight is named by its path. An input's name starts with that of its parameter."""
    names = []
    for index, parameter in enumerate(parameter_names(function, len(arguments))):
        for path, _ in jax.tree.leaves_with_path(arguments[index]):
            inner = jax.tree_util.keystr(path, simple=True, separator=".")
            names.append(inner if inner and index == 0 else f"{parameter}.{inner}".rstrip("."))
    return names


def layer_in(path: str) -> str:
    """The layer that a path lies in, such as `layers.3`, or "" if the path has no number."""
    match = LAYER.match(path)
    if match is None:
        return ""
    return f"{re.sub(r'[./]', '_', match[1]) or 'layers'}.{match[2]}"


def assign_layers(graph: Graph) -> None:
    """Replaces each operator's scope with its layer."""
    has_scopes = any(layer_in(operator.scope + "/") for operator in graph.operators)
    weights = {tensor: layer_in(tensor.name) for tensor in graph.arguments if tensor.is_weight}
    made: dict[Tensor, tuple[int, str]] = {}  # Each tensor's producer: its index and its layer.
    for step, operator in enumerate(graph.operators):
        inputs = [tensor for tensor in operator.inputs if not tensor.is_constant]
        own = [weights[tensor] for tensor in inputs if tensor in weights]
        if has_scopes:
            operator.scope = layer_in(operator.scope + "/")
        elif own:
            operator.scope = own[0]
        else:
            # The latest input, so that a residual sum goes with the branch that it ends.
            operator.scope = max((made[one] for one in inputs if one in made), default=(0, ""))[1]
        made.update(dict.fromkeys(operator.outputs, (step, operator.scope)))
        if own and len(own) == len(inputs):
            weights.update(dict.fromkeys(operator.outputs, own[0]))


def assign_names(graph: Graph) -> None:
    taken: set[str] = set()
    repeats: Counter[str] = Counter()

    def unique(stem: str) -> str:
        name = stem
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem]}"
        taken.add(name)
        return name

    for tensor in (*graph.outputs, *graph.arguments):
        tensor.name = unique(tensor.name)
    for operator in graph.operators:
        for tensor in operator.inputs:
            tensor.name = tensor.name or unique("constant")
        for tensor in operator.outputs:
            tensor.name = tensor.name or unique(f"{operator.scope}/{operator.name}".lstrip("/"))
        operator.name = operator.outputs[0].name
