"""Writes a graph as the solver reads it."""

import hashlib
import json
from typing import Any

import jax
import jax.numpy as jnp

from shardwright._graph_json import operator_json, tensor_json
from shardwright.jax._graph import Graph, Tensor, constant_value


def causal_window(tensor: Tensor) -> int:
    """At most how many of the latest keys a constant shows a query, or 0 if it is no causal mask.

    A causal mask hides every later key, as a boolean of either polarity or as a bias.
    """
    if len(tensor.shape) < 2 or not 1 < tensor.shape[-1] == tensor.shape[-2]:
        return 0

    def measure() -> jax.Array:
        mask = constant_value(tensor)
        positions = jnp.arange(mask.shape[-1])
        distance = positions[:, None] - positions
        if jnp.issubdtype(mask.dtype, jnp.floating):
            is_hidden = mask <= -9984  # What bfloat16 makes of -10,000.
        else:
            is_hidden = mask != mask[..., :1, :1]
        window = jnp.max(jnp.where(is_hidden, 0, distance + 1))
        return jnp.where(jnp.all(is_hidden | (distance >= 0)), window, 0)

    # Compiled, so that a mask for a long sequence need not be stored.
    return int(jax.jit(measure)())


def constant_json(tensor: Tensor) -> dict[str, Any]:
    window = causal_window(tensor)
    entry = tensor_json(tensor, constant=True, causal_mask=window > 0)
    return entry | {"window": window} if window and window < tensor.shape[-1] else entry


def arguments_json(graph: Graph) -> list[dict[str, Any]]:
    return [tensor_json(tensor, parameter=tensor.is_weight) for tensor in graph.inputs]


def operators_json(graph: Graph) -> list[dict[str, Any]]:
    """A plan lists no attributes or element types, so the last name carries a digest of them."""
    # The scope is never empty, or the solver would guess a layer from the operator's name.
    entries = [
        operator_json(one, one.inputs, f"{one.scope}/" if one.scope else "function")
        for one in graph.operators
    ]
    text = json.dumps([arguments_json(graph), entries])
    entries[-1]["name"] += "#" + hashlib.sha256(text.encode()).hexdigest()[:12]
    return entries


def graph_json(graph: Graph) -> dict[str, Any]:
    read = dict.fromkeys(tensor for operator in graph.operators for tensor in operator.inputs)
    constants = [constant_json(tensor) for tensor in read if tensor.is_constant]
    return {
        "tensors": arguments_json(graph) + constants,
        "operators": operators_json(graph),
        "outputs": [tensor.name for tensor in graph.outputs],
    }
