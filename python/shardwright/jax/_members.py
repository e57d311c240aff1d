"""Runs the operators inside a kernel."""

from collections.abc import Sequence

import jax

from shardwright.jax._collectives import own_shard
from shardwright.jax._graph import Tensor, constant_value
from shardwright.jax._kernels import Member, Read, Source

Shards = dict[Source | Tensor, jax.Array]


def operand(read: Read, shards: Shards, zero: jax.Array | None = None) -> jax.Array:
    if isinstance(read.source, Tensor) and read.source.is_constant:
        array = constant_value(read.source, zero)
    else:
        array = shards[read.source].transpose(read.order)
    return array if read.slice_to is None else own_shard(array, read.slice_to)


def run_members(members: Sequence[Member], shards: Shards) -> None:
    for member in members:
        operands = [operand(read, shards) for read in member.reads]
        shards.update(member.operator.apply(member.info, operands).items())
