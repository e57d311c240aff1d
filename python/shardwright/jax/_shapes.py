"""Primitives that rearrange elements. A dimension that they cut or extend is never split."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from shardwright.jax._builder import Builder, Translation, bind, integers, results_of
from shardwright.jax._graph import ShardInfo, Tensor, constant_value


def reshape(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    tensor = builder.transposed(inputs[0], equation.params.get("dimensions") or ())
    return [builder.reshaped(tensor, results_of(equation)[0].shape)]


def squeeze(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    return [builder.reshaped(inputs[0], results_of(equation)[0].shape)]


def transpose(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    return [builder.transposed(inputs[0], equation.params["permutation"])]


def add_slice(builder: Builder, tensor: Tensor, result: Tensor, ranges: Sequence[range]) -> Tensor:
    cuts = {i: cut for i, cut in enumerate(ranges) if cut != range(tensor.shape[i])}
    if not cuts:
        return tensor

    def run(_: ShardInfo, shard: jax.Array) -> jax.Array:
        for axis, cut in cuts.items():
            shard = jax.lax.slice_in_dim(shard, cut.start, cut.stop, cut.step, axis)
        return shard

    return builder.add(
        "Slice",
        [tensor],
        result,
        run,
        axes=list(cuts),
        starts=[cut.start for cut in cuts.values()],
        ends=[cut.stop for cut in cuts.values()],
        steps=[cut.step for cut in cuts.values()],
    )


def static_slice(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    starts, ends = equation.params["start_indices"], equation.params["limit_indices"]
    steps = equation.params["strides"] or [1] * len(starts)
    ranges = [range(*bounds) for bounds in zip(starts, ends, steps, strict=True)]
    return [add_slice(builder, inputs[0], results_of(equation)[0], ranges)]


def dynamic_slice(
    builder: Builder, equation: JaxprEqn, inputs: list[Tensor]
) -> list[Tensor] | None:
    tensor, *starts = inputs
    if not all(start.is_constant for start in starts):
        return None
    result = results_of(equation)[0]
    ranges = []
    for start, size, full_size in zip(starts, result.shape, tensor.shape, strict=True):
        with jax.ensure_compile_time_eval():
            first = min(max(int(constant_value(start)), 0), full_size - size)
        ranges.append(range(first, first + size))
    return [add_slice(builder, tensor, result, ranges)]


def reverse(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    axes = integers(equation.params["dimensions"])
    if not axes:
        return inputs
    return builder.add_many(
        "Slice",
        inputs,
        results_of(equation),
        lambda _, x: bind(equation, x),
        axes=axes,
        starts=[-1] * len(axes),
        ends=[-inputs[0].shape[axis] - 1 for axis in axes],
        steps=[-1] * len(axes),
    )


def pad(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    tensor, filling = inputs
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    if any(between) or not filling.is_constant:
        return None
    return builder.add_many(
        "Pad",
        [tensor],
        results_of(equation),
        lambda _, x: bind(equation, x, constant_value(filling)),
        pads=integers(before + after),
    )


def tile(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    def run(info: ShardInfo, shard: jax.Array) -> jax.Array:
        return jnp.tile(shard, [a // b for a, b in zip(info.shape, shard.shape, strict=True)])

    repeats = integers(equation.params["reps"])
    return builder.add_many("Tile", inputs, results_of(equation), run, repeats=repeats)


def add_concat(builder: Builder, parts: list[Tensor], result: Tensor, axis: int) -> Tensor:
    parts = [part for part in parts if part.shape[axis] > 0]
    return builder.add("Concat", parts, result, lambda _, *xs: jnp.concatenate(xs, axis), axis=axis)


def concatenate(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    return [add_concat(builder, inputs, results_of(equation)[0], int(equation.params["dimension"]))]


def add_stack(builder: Builder, tensors: Sequence[Tensor], axis: int) -> Tensor:
    before, after = tensors[0].shape[:axis], tensors[0].shape[axis:]
    parts = [builder.reshaped(tensor, (*before, 1, *after)) for tensor in tensors]
    return add_concat(builder, parts, Tensor((*before, len(parts), *after), parts[0].dtype), axis)


def stack(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    return [add_stack(builder, inputs, int(equation.params["axis"]))]


def add_split(builder: Builder, tensor: Tensor, parts: list[Tensor], axis: int) -> list[Tensor]:
    sizes = [part.shape[axis] for part in parts]

    def run(_: ShardInfo, shard: jax.Array) -> Sequence[jax.Array]:
        # Inside a kernel, a device may hold the same share of each of several equal parts.
        shares = tensor.shape[axis] // shard.shape[axis]
        return jax.lax.split(shard, [size // shares for size in sizes], axis)

    return builder.add_many("Split", [tensor], parts, run, axis=axis, split=sizes)


def split(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    return add_split(builder, inputs[0], results_of(equation), int(equation.params["axis"]))


def add_unstack(builder: Builder, tensor: Tensor, axis: int) -> list[Tensor]:
    before, after = tensor.shape[:axis], tensor.shape[axis + 1 :]
    parts = [Tensor((*before, 1, *after), tensor.dtype) for _ in range(tensor.shape[axis])]
    add_split(builder, tensor, parts, axis)
    return [builder.reshaped(part, before + after) for part in parts]


def unstack(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    return add_unstack(builder, inputs[0], int(equation.params["axis"]))


TRANSLATIONS: dict[str, Translation] = {
    "concatenate": concatenate,
    "dynamic_slice": dynamic_slice,
    "pad": pad,
    "reshape": reshape,
    "rev": reverse,
    "slice": static_slice,
    "split": split,
    "squeeze": squeeze,
    "stack": stack,
    "tile": tile,
    "transpose": transpose,
    "unstack": unstack,
}
