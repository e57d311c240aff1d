"""Primitives that work along dimensions. Each runs on a shard unchanged."""

from jax.extend.core import JaxprEqn

from shardwright.jax._builder import Builder, Translation, bind, integers, results_of
from shardwright.jax._graph import Tensor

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


def reduction(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    axes = integers(equation.params["axes"])
    if not axes:  # To ONNX, no axes means all.
        return inputs
    type_name = REDUCTIONS[equation.primitive.name]
    return add_unchanged(builder, type_name, equation, inputs, axes=axes, keepdims=0)


def extreme_index(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor]:
    type_name = "ArgMax" if equation.primitive.name == "argmax" else "ArgMin"
    axis = int(equation.params["axes"][0])
    return add_unchanged(builder, type_name, equation, inputs, axis=axis, keepdims=0)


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
