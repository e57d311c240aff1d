"""Contractions, convolutions and pooling."""

from string import ascii_letters

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from shardwright.jax._builder import Builder, Translation, bind, integers, results_of
from shardwright.jax._graph import ShardInfo, Tensor


def einsum_equation(equation: JaxprEqn, left_rank: int, right_rank: int) -> str:
    (left_summed, right_summed), (left_batch, right_batch) = equation.params["dimension_numbers"]
    left = ascii_letters[:left_rank]
    right = list(ascii_letters[left_rank : left_rank + right_rank])
    for i, j in zip((*left_summed, *left_batch), (*right_summed, *right_batch), strict=True):
        right[j] = left[i]
    result = [left[i] for i in left_batch]
    result += [letter for letter in (*left, *right) if (letter in left) != (letter in right)]
    return f"{left},{''.join(right)}->{''.join(result)}"


def widened(builder: Builder, result: Tensor, inputs: list[Tensor]) -> Tensor:
    """The solver gives a product its inputs' type, so it must be told of any other."""
    if result.dtype == inputs[0].dtype:
        return result
    return builder.add("Cast", [result], Tensor(result.shape, result.dtype), lambda _, x: x)


def dot_general(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    result = builder.add(
        "Einsum",
        inputs,
        results_of(equation)[0],
        lambda _, left, right: bind(equation, left, right),
        equation=einsum_equation(equation, len(inputs[0].shape), len(inputs[1].shape)),
    )
    return [widened(builder, result, inputs)]


def onnx_pads(pairs: list[tuple[int, int]]) -> list[int]:
    return integers([pair[side] for side in (0, 1) for pair in pairs])


def in_order(tensor: Tensor, order: list[int]) -> Tensor:
    return Tensor(tuple(tensor.shape[i] for i in order), tensor.dtype)


def convolution(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    """The solver wants the channels before the spatial dimensions. XLA folds the transposes."""
    given = equation.params
    pads = onnx_pads(given["padding"])
    is_plain = given["batch_group_count"] == 1 and set(given["lhs_dilation"]) == {1}
    if not is_plain or min(pads) < 0:
        return None
    data_order, weight_order, result_order = given["dimension_numbers"]
    operands = [
        builder.transposed(inputs[0], data_order),
        builder.transposed(inputs[1], weight_order),
    ]

    def run(_: ShardInfo, data: jax.Array, weights: jax.Array) -> jax.Array:
        numbers = jax.lax.conv_dimension_numbers(data.shape, weights.shape, None)
        groups = data.shape[1] // weights.shape[1]
        shard: jax.Array = bind(
            equation, data, weights, dimension_numbers=numbers, feature_group_count=groups
        )
        return shard

    result = builder.add(
        "Conv",
        operands,
        in_order(results_of(equation)[0], result_order),
        run,
        strides=integers(given["window_strides"]),
        dilations=integers(given["rhs_dilation"]),
        pads=pads,
        group=int(given["feature_group_count"]),
    )
    return [builder.transposed(widened(builder, result, inputs), np.argsort(result_order).tolist())]


def pooling(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    given = equation.params
    window, strides, padding = given["window_dimensions"], given["window_strides"], given["padding"]
    dimensions = range(len(window))
    planes = [i for i in dimensions if (window[i], strides[i], *padding[i]) == (1, 1, 0, 0)][:2]
    spatial = [i for i in dimensions if i not in planes]
    is_plain = set(given["base_dilation"]) == {1} and min(onnx_pads(padding)) >= 0
    if len(planes) < 2 or not spatial or not is_plain:
        return None
    order = planes + spatial
    back = np.argsort(order).tolist()
    result = builder.add(
        "AveragePool" if equation.primitive.name == "reduce_window_sum" else "MaxPool",
        [builder.transposed(inputs[0], order)],
        in_order(results_of(equation)[0], order),
        lambda _, x: bind(equation, x.transpose(back)).transpose(order),
        kernel_shape=integers([window[i] for i in spatial]),
        strides=integers([strides[i] for i in spatial]),
        dilations=integers([given["window_dilation"][i] for i in spatial]),
        pads=onnx_pads([padding[i] for i in spatial]),
    )
    return [builder.transposed(result, back)]


TRANSLATIONS: dict[str, Translation] = {
    "conv_general_dilated": convolution,
    "dot_general": dot_general,
    "reduce_window_max": pooling,
    "reduce_window_min": pooling,
    "reduce_window_sum": pooling,
}
