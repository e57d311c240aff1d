"""Runs a plan's resharding paths as collectives inside a `shard_map`."""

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


def as_partial_sum(shard: jax.Array, axes: Axes, dimension: int | None) -> jax.Array:
    """Turns a replica or a shard into a partial sum, by filling in zeros."""
    index = lax.axis_index(axes)
    if dimension is None:
        return jnp.where(index == 0, shard, 0)
    shape = list(shard.shape)
    shape[dimension] *= lax.axis_size(axes)
    zeros = jnp.zeros(shape, shard.dtype)
    return lax.dynamic_update_slice_in_dim(zeros, shard, index * shard.shape[dimension], dimension)


def take_step(shard: jax.Array, step: Step) -> jax.Array:
    collectives: Any = lax  # Most of them have no annotations.
    match step:
        case Step("all-gather", axes, int(source), None):
            shard = collectives.all_gather(shard, axes, axis=source, tiled=True)
        case Step("all-to-all", axes, int(source), int(target)):
            shard = collectives.all_to_all(shard, axes, target, source, tiled=True)
        case Step("reduce-scatter", axes, None, int(target)):
            shard = collectives.psum_scatter(shard, axes, scatter_dimension=target, tiled=True)
        case Step("all-reduce", axes, None, None):
            shard = collectives.psum(shard, axes)
        case Step("local", axes, None, int(target)):
            shard = own_slice(shard, axes, target)
        case Step("local", axes, source, None):
            shard = as_partial_sum(shard, axes, source)
        case _:
            raise AssertionError(f"no such step: {step}")
    return shard


def run_path(path: ReshardingPath, shard: jax.Array) -> jax.Array:
    if shard.dtype == bool:  # A path may add up zeros, and truth values cannot be added.
        return run_path(path, shard.astype(jnp.uint8)).astype(bool)
    if jnp.issubdtype(shard.dtype, jax.dtypes.prng_key):  # Nor can random keys.
        words = jax.vmap(partial(run_path, path), -1, -1)(jax.random.key_data(shard))
        keys: jax.Array = jax.random.wrap_key_data(words, impl=jax.random.key_impl(shard))
        return keys
    shard = shard.reshape(path.start)
    for step in path.steps:
        shard = take_step(shard, step)
    return shard.reshape(path.end)


def resharded(shard: jax.Array, resharding: Resharding | None) -> jax.Array:
    """The gradient takes the plan's own path, which need not be the transpose of the value's."""
    if resharding is None:
        return shard
    forward, back = partial(run_path, resharding.value), resharding.gradient
    if back is None or not jnp.issubdtype(shard.dtype, jnp.floating):
        return forward(lax.stop_gradient(shard))
    function = jax.custom_vjp(forward)
    function.defvjp(lambda x: (forward(x), None), lambda _, gradient: (run_path(back, gradient),))
    return function(shard)


def gathered(shard: jax.Array, layout: Layout) -> jax.Array:
    for dimension, axes in enumerate(layout):
        if axes:
            shard = lax.all_gather(shard, axes, axis=dimension, tiled=True)
    return shard


def own_shard(array: jax.Array, placement: Placement) -> jax.Array:
    array = array.reshape(placement.view)
    for dimension, axes in enumerate(placement.layout):
        if axes:
            array = own_slice(array, axes, dimension)
    return array.reshape(placement.shard)
