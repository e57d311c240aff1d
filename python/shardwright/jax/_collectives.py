"""Takes a piece from one layout to another, with the collectives that the plan lists."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from shardwright import Layout
from shardwright._layouts import Axes
from shardwright._resharding import Resharding, ReshardingPath, Step
from shardwright.jax._placement import Placement


def own_slice(array: jax.Array, axes: Axes, dimension: int) -> jax.Array:
    size = array.shape[dimension] // lax.axis_size(axes)
    return lax.dynamic_slice_in_dim(array, lax.axis_index(axes) * size, size, dimension)


def as_term(piece: jax.Array, axes: Axes, dimension: int | None) -> jax.Array:
    """Makes a copy or a slice into a term of a sum, by filling in zeros."""
    index = lax.axis_index(axes)
    if dimension is None:
        return jnp.where(index == 0, piece, 0)
    shape = list(piece.shape)
    shape[dimension] *= lax.axis_size(axes)
    zeros = jnp.zeros(shape, piece.dtype)
    return lax.dynamic_update_slice_in_dim(zeros, piece, index * piece.shape[dimension], dimension)


def take_step(piece: jax.Array, step: Step) -> jax.Array:
    collectives: Any = lax  # Most of them have no annotations.
    match step:
        case Step("all-gather", axes, int(source), None):
            piece = collectives.all_gather(piece, axes, axis=source, tiled=True)
        case Step("all-to-all", axes, int(source), int(target)):
            piece = collectives.all_to_all(piece, axes, target, source, tiled=True)
        case Step("reduce-scatter", axes, None, int(target)):
            piece = collectives.psum_scatter(piece, axes, scatter_dimension=target, tiled=True)
        case Step("all-reduce", axes, None, None):
            piece = collectives.psum(piece, axes)
        case Step("local", axes, None, int(target)):
            piece = own_slice(piece, axes, target)
        case Step("local", axes, source, None):
            piece = as_term(piece, axes, source)
        case _:
            raise AssertionError(f"no such step: {step}")
    return piece


def follow(path: ReshardingPath, piece: jax.Array) -> jax.Array:
    if piece.dtype == bool:  # A path may add up zeros, and truth values cannot be added.
        return follow(path, piece.astype(jnp.uint8)).astype(bool)
    piece = piece.reshape(path.start)
    for step in path.steps:
        piece = take_step(piece, step)
    return piece.reshape(path.end)


def moved(piece: jax.Array, move: Resharding | None) -> jax.Array:
    """A gradient takes the plan's way back, which need not be the transpose of the way there."""
    if move is None:
        return piece
    forward, back = partial(follow, move.value), move.gradient
    if back is None or not jnp.issubdtype(piece.dtype, jnp.floating):
        return forward(lax.stop_gradient(piece))
    function = jax.custom_vjp(forward)
    function.defvjp(lambda x: (forward(x), None), lambda _, gradient: (follow(back, gradient),))
    return function(piece)


def gathered(piece: jax.Array, layout: Layout) -> jax.Array:
    for dimension, axes in enumerate(layout):
        if axes:
            piece = lax.all_gather(piece, axes, axis=dimension, tiled=True)
    return piece


def cut(array: jax.Array, placement: Placement) -> jax.Array:
    array = array.reshape(placement.view)
    for dimension, axes in enumerate(placement.layout):
        if axes:
            array = own_slice(array, axes, dimension)
    return array.reshape(placement.piece)
