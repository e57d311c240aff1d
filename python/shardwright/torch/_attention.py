"""Scaled dot-product attention as the solver's Attention."""

import math
from functools import partial

import torch
from torch import Tensor, fx
from torch.nn import functional

from shardwright.torch._aten import arguments_of, example_of, name_of, operands_of
from shardwright.torch._builder import Builder
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator


def _before_repeat_kv(heads: fx.Node) -> fx.Node:
    """The key or value heads before grouped-query attention repeats them, or else `heads`."""
    steps = [heads]
    for name in ("reshape", "expand", "unsqueeze"):
        if name_of(steps[-1]) != name:
            return heads
        steps.append(operands_of(steps[-1])[0])
    merged, repeated, spread, source = (tuple(example_of(step).shape) for step in steps)
    if len(source) != 4:
        return heads
    batch, count, *rest = source
    copies = merged[1] // count
    expected = [
        (batch, count * copies, *rest),
        (batch, count, copies, *rest),
        (batch, count, 1, *rest),
    ]
    return steps[-1] if [merged, repeated, spread] == expected else heads


def _operands(node: fx.Node) -> list[fx.Node] | None:
    """Queries, keys and values, if they have the shapes that the solver's rule is for."""
    query, key, value = operands_of(node)[:3]
    shapes = [example_of(operand).shape for operand in (query, key, value)]
    if any(len(shape) != 4 or shape[0] != shapes[0][0] for shape in shapes):
        return None
    if shapes[1][1] != shapes[2][1] or shapes[0][1] % shapes[1][1] != 0:
        return None
    keys, values = _before_repeat_kv(key), _before_repeat_kv(value)
    are_alike = example_of(keys).shape[1] == example_of(values).shape[1]
    return [query, keys, values] if are_alike else [query, key, value]


def _reversed_causal_mask(query: Tensor, key: Tensor, start: int) -> Tensor:
    """The causal mask for a shard of queries that begins at `start`, with its rows reversed.

    Reversed, the rows are sliding windows over one vector, so the mask is a view of that vector.
    In the usual order it would take memory for every pair of a query and a key.
    """
    line = query.new_zeros(query.shape[2] + key.shape[2] - 1)
    line[start + query.shape[2] :] = -torch.inf
    return line.unfold(0, key.shape[2], 1)


def _own_heads(local: LocalOperator, query: Tensor, heads: Tensor) -> Tensor:
    """Those of all key or value heads that this device's query heads share."""
    group, count = local.inputs[0].shape[1] // heads.shape[1], query.shape[1]
    queries = local.start(0, 1) + torch.arange(
        0, count, math.gcd(count, group), device=heads.device
    )
    return heads.index_select(1, queries // group)


def _flops_outside(window: int, node: fx.Node) -> int:
    """The forward pass's arithmetic for the scores that a causal window hides."""
    batch, heads, length, query_width = example_of(operands_of(node)[0]).shape
    hidden_pairs = length * length - (window * length - window * (window - 1) // 2)
    return 2 * batch * heads * hidden_pairs * (query_width + example_of(node).shape[-1])


def attention(builder: Builder, node: fx.Node) -> Value | None:
    arguments, operands = arguments_of(node), _operands(node)
    if operands is None:
        return None
    given_mask, is_causal = arguments["attn_mask"], arguments["is_causal"]
    window = builder.causal_window(given_mask) if given_mask in builder.constants else None
    if window and window == example_of(given_mask).shape[-1]:
        given_mask, is_causal, window = None, True, None

    def run(
        local: LocalOperator, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        if local.inputs[0].is_contiguous and local.shard_count(0, 1) > local.shard_count(1, 1) == 1:
            key, value = _own_heads(local, query, key), _own_heads(local, query, value)
        attend = partial(
            functional.scaled_dot_product_attention,
            dropout_p=arguments["dropout_p"],
            scale=arguments["scale"],
            enable_gqa=query.shape[1] != key.shape[1],
        )
        if not is_causal or local.shard_count(0, 2) == 1:
            return attend(query, key, value, mask, is_causal=is_causal)
        mask = _reversed_causal_mask(query, key, local.start(0, 2))
        return attend(query.flip(2), key, value, mask).flip(2)

    inputs = [*operands, given_mask]
    result = builder.add(node, "Attention", run, inputs=inputs, is_causal=is_causal)
    if window:
        builder.graph.flops_outside_windows[result] = _flops_outside(window, node)
    return result
