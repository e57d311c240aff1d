"""Runs the operators inside a kernel."""

from collections.abc import Sequence

import jax

from shardwright.jax._collectives import cut
from shardwright.jax._graph import Tensor, constant_value
from shardwright.jax._kernels import Member, Read, Source

Pieces = dict[Source | Tensor, jax.Array]


def operand(read: Read, pieces: Pieces, zero: jax.Array | None = None) -> jax.Array:
    if isinstance(read.source, Tensor) and read.source.is_constant:
        array = constant_value(read.source, zero)
    else:
        array = pieces[read.source].transpose(read.order)
    return array if read.cut is None else cut(array, read.cut)


def run_members(members: Sequence[Member], pieces: Pieces) -> None:
    for member in members:
        operands = [operand(read, pieces) for read in member.reads]
        pieces.update(member.operator.apply(member.site, operands).items())
