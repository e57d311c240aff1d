"""Primitives that work along dimensions."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn

from shardwright._layouts import Axes
from shardwright.jax._builder import Builder, Translation, bind, integers, results_of
from shardwright.jax._collectives import own_shard
from shardwright.jax._graph import ShardInfo, Tensor
from shardwright.jax._placement import Placement

REDUCTIONS = {
    "reduce_and": "ReduceMin",
    "reduce_max": "ReduceMax",
    "reduce_min": "ReduceMin",
    "reduce_or": "ReduceMax",
    "reduce_prod": "ReduceProd",
    "reduce_sum": "ReduceSum",
}


def add_unchanged(
    builder: Builder, type_name: str, equation: JaxprEqn, inputs: list[Tensor], **attributes: object
) -> list[Tensor]:
    return builder.add_many(
        type_name, inputs, results_of(equation), lambda _, *xs: bind(equation, *xs), **attributes
    )


def stacked(own: jax.Array, axes: Axes) -> jax.Array:
    """All devices' results. Each device has the whole gradient, and passes it to its own alone."""
    everyone = lax.all_gather(lax.stop_gradient(own), axes)
    return jnp.asarray(everyone).at[lax.axis_index(axes)].set(own)


def picked(array: jax.Array, index: jax.Array, axis: int) -> jax.Array:
    return jnp.take_along_axis(array, jnp.expand_dims(index, axis), axis).squeeze(axis)


def reduction(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    axes = integers(equation.params["axes"])
    if not axes:  # To ONNX, no axes means all.
        return inputs

    def run(info: ShardInfo, shard: jax.Array) -> jax.Array:
        own: jax.Array = bind(equation, shard)
        if not info.combined_axes:
            return own
        result: jax.Array = bind(equation, stacked(own, info.combined_axes), axes=(0,))
        return result

    type_name = REDUCTIONS[equation.primitive.name]
    return builder.add_many(type_name, inputs, results_of(equation), run, axes=axes, keepdims=0)


def extreme_index(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    type_name = "ArgMax" if equation.primitive.name == "argmax" else "ArgMin"
    axis = int(equation.params["axes"][0])

    def run(info: ShardInfo, shard: jax.Array) -> jax.Array:
        index: jax.Array = bind(equation, shard)
        if not info.combined_axes:
            return index
        positions = lax.broadcasted_iota(index.dtype, inputs[0].shape, axis)
        positions = own_shard(positions, Placement(info.view, info.layout, shard.shape))
        indices, values = (
            stacked(picked(one, index, axis), info.combined_axes) for one in (positions, shard)
        )
        # Of equal values, the one with the least index wins.
        indices, values = lax.sort((indices, values), dimension=0)
        winner = bind(equation, values, axes=(0,))
        return picked(indices, winner, 0)

    return builder.add_many(type_name, inputs, results_of(equation), run, axis=axis, keepdims=0)


def cumulative(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    type_name = "CumSum" if equation.primitive.name == "cumsum" else "CumProd"
    return add_unchanged(builder, type_name, equation, inputs, axis=int(equation.params["axis"]))


def top_k(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    axis, count = integers([equation.params["axis"], equation.params["k"]])
    return add_unchanged(builder, "TopK", equation, inputs, axis=axis, k=count)


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(REDUCTIONS, reduction),
    **dict.fromkeys(("argmax", "argmin"), extreme_index),
    **dict.fromkeys(("cumlogsumexp", "cummax", "cummin", "cumprod", "cumsum"), cumulative),
    "top_k": top_k,
}
