"""Runs attention a block of queries at a time, since the plan has no room for all its scores."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp

from shardwright.jax._graph import Tensor
from shardwright.jax._kernels import Member, Source
from shardwright.jax._members import Shards, operand, run_members
from shardwright.jax._pointwise import TYPES

# How many times as large as attention's result a block of scores may be.
BLOCK_RATIO = 2


class Blocked(NamedTuple):
    """An operator, and which dimension of each input and of its result is blocked, from the end."""

    member: Member
    inputs: list[int | None]
    result: int


def attention_core(members: Sequence[Member]) -> list[Member]:
    """The two products around a softmax and all that lies between them, or nothing."""
    products = [i for i, member in enumerate(members) if member.operator.type == "Einsum"]
    if len(products) != 2:
        return []
    core = [members[products[0]]]
    for member in members[products[0] + 1 : products[1] + 1]:
        if any(read.source in one.operator.outputs for read in member.reads for one in core):
            core.append(member)
    return core


def blocked_product(member: Member, term: int, dimension: int) -> Blocked | None:
    """Blocks an Einsum along one dimension of one of its terms. None if that is contracted."""
    terms = member.operator.attributes["equation"].replace("->", ",").split(",")
    letter = terms[term][dimension]
    *inputs, result = (one.index(letter) - len(one) if letter in one else None for one in terms)
    return None if result is None else Blocked(member, inputs, result)


def blocked_reader(member: Member, known: dict[Source | Tensor, int]) -> Blocked | None:
    """Blocks an operator as its inputs are blocked. None if it needs several blocks at once."""
    operator = member.operator
    found = {
        index: read.order.index(known[read.source] % len(read.order)) - len(read.order)
        for index, read in enumerate(member.reads)
        if read.source in known
    }
    index, dimension = next(iter(found.items()))
    if operator.type == "Einsum":
        return blocked_product(member, index, dimension) if len(found) == 1 else None
    if operator.type == "Softmax":
        fits = operator.attributes["axis"] != dimension % len(member.info.shape)
    else:
        fits = operator.type in TYPES.values() and set(found.values()) == {dimension}
    shapes = [tensor.shape for tensor in operator.inputs]
    inputs = [dimension if len(s) >= -dimension and s[dimension] > 1 else None for s in shapes]
    return Blocked(member, inputs, dimension) if fits else None


def blocked_along(core: Sequence[Member], dimension: int) -> list[Blocked] | None:
    """Follows a dimension of the scores to the result."""
    known: dict[Source | Tensor, int] = {}
    steps = []
    for member in core:
        step = blocked_reader(member, known) if known else blocked_product(member, -1, dimension)
        if step is None:
            return None
        known[member.operator.outputs[0]] = step.result
        steps.append(step)
    return steps


def block_count(core: Sequence[Member], dimension: int) -> int:
    size = core[0].info.shape[dimension]
    least = prod(core[0].info.shape) / (BLOCK_RATIO * prod(core[-1].info.shape))
    return next((n for n in range(1, size) if size % n == 0 and n >= least), size)


def run_block(steps: Sequence[Blocked], size: int, outer: Shards, index: jax.Array) -> jax.Array:
    shards = dict(outer)
    for member, dimensions, result in steps:
        operands = [operand(read, shards, jnp.minimum(index, 0)) for read in member.reads]
        for i, dimension in enumerate(dimensions):
            if dimension is not None and operands[i].shape[dimension] > size:
                axis = dimension % operands[i].ndim
                operands[i] = jax.lax.dynamic_slice_in_dim(operands[i], index * size, size, axis)
        shape = list(member.info.shape)
        shape[result] = size
        info = member.info._replace(shape=tuple(shape))
        shards.update(member.operator.apply(info, operands).items())
    return shards[steps[-1].member.operator.outputs[0]]


def run_blocks(steps: Sequence[Blocked], count: int, shards: Shards) -> None:
    last, _, dimension = steps[-1]
    size = last.info.shape[dimension] // count
    run = jax.checkpoint(lambda index: run_block(steps, size, shards, index))
    blocks = jnp.moveaxis(jax.lax.map(run, jnp.arange(count)), 0, dimension - 1)
    shards[last.operator.outputs[0]] = blocks.reshape(last.info.shape)


def run_in_blocks(members: Sequence[Member], shards: Shards) -> None:
    """Runs a kernel's operators like `run_members`, but attention with many scores in blocks."""
    core = attention_core(members)
    shape = core[0].info.shape if core else ()
    for dimension in sorted(range(-len(shape), 0), key=lambda i: -shape[i]):
        count, steps = block_count(core, dimension), blocked_along(core, dimension)
        if count > 1 and steps is not None:
            end = members.index(core[-1]) + 1
            run_members([member for member in members[:end] if member not in core], shards)
            run_blocks(steps, count, shards)
            return run_members(members[end:], shards)
    return run_members(members, shards)
