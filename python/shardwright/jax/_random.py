"""Random keys and bits. Each device makes its own shard of the bits, with the unsharded values.

The solver has no operators for keys. Each is listed as one that is split alike.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn
from jax.extend.random import threefry2x32_p

from shardwright._layouts import Shape
from shardwright.jax._builder import Builder, Translation, bind, results_of, value_of
from shardwright.jax._graph import Tensor
from shardwright.jax._pointwise import add_pointwise


def add_positions(builder: Builder, shape: Shape, axis: int) -> Tensor:
    """The indices along one axis, as a constant. Its shard tells a device which elements it has."""
    spread = (shape[axis],) + (1,) * (len(shape) - axis - 1)
    result = Tensor(spread, np.dtype(np.uint32))
    return builder.add("Range", [], result, lambda _: jax.lax.broadcasted_iota("uint32", spread, 0))


def high_word_of_product(words: jax.Array, factor: np.uint32) -> jax.Array:
    """Long multiplication in halves of 16 bits. JAX 0.10 cannot compile `lax.mulhi` here."""
    (a, b), (c, d) = (words >> 16, words & 0xFFFF), (factor >> 16, factor & 0xFFFF)
    middle = a * d + (b * d >> 16)
    return a * c + (middle >> 16) + ((b * c + (middle & 0xFFFF)) >> 16)


def flat_index(positions: Sequence[jax.Array], shape: Shape) -> tuple[jax.Array, jax.Array]:
    """The high and low words of each element's row-major index. JAX may have no 64-bit integers."""
    high = low = jnp.zeros_like(positions[0])
    for position, size in zip(positions, map(np.uint32, shape), strict=True):
        high = high * size + high_word_of_product(low, size)
        low = low * size + position
        high += low < position
    return high, low


def threefry_bits(key: jax.Array, positions: Sequence[jax.Array], shape: Shape) -> jax.Array:
    """JAX's partitionable generator hashes each element's index, so a shard needs no other."""
    words = jax.random.key_data(key)
    threefry: Any = threefry2x32_p
    first, second = threefry.bind(words[..., 0], words[..., 1], *flat_index(positions, shape))
    bits: jax.Array = first ^ second
    return bits


def is_partitionable(equation: JaxprEqn, key: Tensor) -> bool:
    given, config = equation.params, jax.config.values
    is_plain = given["bit_width"] <= 32 and given.get("num_streams", 1) == 1
    is_threefry = str(key.dtype) == "key<fry>" and config["jax_threefry_partitionable"]
    return bool(is_plain and is_threefry and max(given["shape"], default=0) < 2**32)


def bits(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    (key,), (result,) = inputs, results_of(equation)
    shape = result.shape[len(key.shape) :]
    if key.is_constant or not is_partitionable(equation, key) or prod(shape) == 0:
        return None
    if not shape:
        return elementwise(builder, equation, inputs)
    keys = builder.reshaped(key, key.shape + (1,) * len(shape)) if key.shape else key
    positions = [add_positions(builder, shape, axis) for axis in range(len(shape))]
    words = add_pointwise(
        builder,
        "Sum",
        [value_of(tensor) for tensor in (keys, *positions)],
        Tensor(result.shape, np.dtype(np.uint32)),
        lambda key, *positions: threefry_bits(key, positions, shape),
    )
    words.tensor.is_random = True
    return [
        add_pointwise(builder, "Cast", [words], result, lambda x: x.astype(result.dtype)).tensor
    ]


def elementwise(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    def run(*arrays: jax.Array) -> Any:  # noqa: ANN401
        return jax.tree.leaves(bind(equation, *arrays))[0]

    (result,) = results_of(equation)
    if result.shape != jnp.broadcast_shapes(*(tensor.shape for tensor in inputs)):
        return None  # A bitcast to another width.
    type_name = "Cast" if len(inputs) == 1 else "Add"
    return [add_pointwise(builder, type_name, [*map(value_of, inputs)], result, run).tensor]


def split(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    (key,), (result,) = inputs, results_of(equation)
    if key.shape:
        return None
    positions = [add_positions(builder, result.shape, axis) for axis in range(len(result.shape))]
    return builder.add_many(
        "Sum", [key, *positions], [result], lambda _, key, *own: bind(equation, key)[own]
    )


def wrap(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    """A Slice, since that too needs all of the last axis, which holds a key's words."""
    (result,), maker = results_of(equation), inputs[0].producer
    if maker and maker.name == "random_unwrap" and maker.inputs[0].dtype == result.dtype:
        return [builder.reshaped(maker.inputs[0], result.shape)]
    keys = builder.add(
        "Slice",
        inputs,
        Tensor((*result.shape, 1), result.dtype),
        lambda _, words: bind(equation, words)[..., None],
        axes=[len(result.shape)],
        starts=[0],
        ends=[1],
    )
    return [builder.reshaped(keys, result.shape)]


def unwrap(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    """A Pad, since that too makes all of the last axis."""
    (key,), (result,) = inputs, results_of(equation)
    return builder.add_many(
        "Pad",
        [builder.reshaped(key, (*key.shape, 1))],
        [result],
        lambda _, keys: bind(equation, keys[..., 0]),
        pads=[0] * (2 * len(result.shape) - 1) + [result.shape[-1] - 1],
    )


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(("bitcast_convert_type", "random_fold_in", "random_seed"), elementwise),
    "random_bits": bits,
    "random_split": split,
    "random_unwrap": unwrap,
    "random_wrap": wrap,
}
