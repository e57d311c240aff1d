"""Names for tensors and operators, and the layer that each operator is in."""

import inspect
import os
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


def stack_name(weights: Sequence[Tensor]) -> list[str]:
    """The parts of the path that a scan's weights share, such as `decoder`, `blocks`."""
    return list(os.path.commonprefix([weight.name.split(".")[:-1] for weight in weights]))


def name_slices(weights: Sequence[Tensor]) -> None:
    """Names a scan's layers as if they were a list: `blocks.mlp.up` gives `blocks.3.mlp.up`."""
    shared = stack_name(weights)
    for weight in weights:
        rest = weight.name.split(".")[len(shared) :]
        for index, one in enumerate(weight.slices):
            one.name = ".".join([*(shared or ["layers"]), str(index), *rest])


def layer_in(path: str) -> str:
    """The layer that a path lies in, such as `layers.3`, or "" if the path has no number."""
    match = LAYER.match(path)
    if match is None:
        return ""
    return f"{re.sub(r'[./]', '_', match[1]) or 'layers'}.{match[2]}"


def number_steps(graph: Graph) -> dict[str, str]:
    """Numbers the scans' steps anew, since one that only holds an inner scan leaves a gap."""
    counts: Counter[str] = Counter()
    layers = {}
    for step in dict.fromkeys(operator.layer for operator in graph.operators if operator.layer):
        stem = step.rpartition(".")[0]
        layers[step] = f"{stem}.{counts[stem]}"
        counts[stem] += 1
    return layers


def assign_layers(graph: Graph) -> None:
    """Replaces each operator's scope with its layer."""
    has_scopes = any(layer_in(one.scope + "/") for one in graph.operators if not one.layer)
    weights = {tensor: layer_in(tensor.name) for tensor in graph.inputs if tensor.is_weight}
    made: dict[Tensor, tuple[int, str]] = {}  # Each tensor's producer: its index and its layer.
    scanned = number_steps(graph)
    for step, operator in enumerate(graph.operators):
        inputs = [tensor for tensor in operator.inputs if not tensor.is_constant]
        own = [weights[tensor] for tensor in inputs if tensor in weights]
        if operator.layer:
            operator.scope = scanned[operator.layer]
        elif has_scopes:
            operator.scope = layer_in(operator.scope + "/")
        elif own:
            operator.scope = own[0]
        else:
            # The latest input, so that a residual sum goes with the branch that it ends.
            operator.scope = max((made[one] for one in inputs if one in made), default=(0, ""))[1]
        made.update(
            dict.fromkeys(operator.outputs, (step, "" if operator.layer else operator.scope))
        )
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

    for tensor in (*graph.outputs, *graph.inputs):
        tensor.name = unique(tensor.name)
    for operator in graph.operators:
        for tensor in operator.inputs:
            tensor.name = tensor.name or unique("constant")
        for tensor in operator.outputs:
            tensor.name = tensor.name or unique(f"{operator.scope}/{operator.name}".lstrip("/"))
        operator.name = operator.outputs[0].name
