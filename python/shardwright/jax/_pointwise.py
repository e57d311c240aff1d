"""Primitives that work element by element, and broadcasts."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import dropwhile

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from shardwright.jax._builder import Builder, Value, bind, results_of
from shardwright.jax._graph import ShardInfo, Tensor

TYPES = {
    **{
        name: name.capitalize()
        for name in (
            *("abs", "add", "and", "ceil", "div", "erf", "erfc", "exp", "expm1", "floor", "log"),
            *("log1p", "max", "min", "mul", "neg", "not", "or", "pow", "round", "rsqrt", "sign"),
            *("sqrt", "square", "sub", "xor", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin"),
            *("acos", "atan", "atan2", "asinh", "acosh", "atanh"),
        )
    },
    "add_any": "Add",
    "convert_element_type": "Cast",
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "logistic": "Sigmoid",
    "lt": "Less",
    "ne": "NotEqual",
    "rem": "Mod",
    # The solver lacks the primitives below. Each maps to one that is split and priced alike.
    **dict.fromkeys(("cbrt", "digamma", "erf_inv", "lgamma", "log2"), "Log"),
    **dict.fromkeys(("copy", "name", "reduce_precision", "stop_gradient"), "Identity"),
    **dict.fromkeys(("integer_pow", "one_minus_square"), "Square"),
    **dict.fromkeys(("shift_left", "shift_right_arithmetic", "shift_right_logical"), "BitShift"),
    "clamp": "Clip",
    "exp2": "Exp",
    "is_finite": "IsInf",
    "select_n": "Where",
}

# Where the solver's operator takes the inputs in another order.
ORDERS = {"clamp": (1, 0, 2), "select_n": (0, 2, 1)}


def is_pointwise(equation: JaxprEqn) -> bool:
    name = equation.primitive.name
    return name in TYPES and (name != "select_n" or len(equation.invars) == 3)


def add_pointwise(
    builder: Builder,
    type_name: str,
    inputs: Sequence[Value],
    result: Tensor,
    function: Callable[..., jax.Array],
) -> Value:
    """Adds a pointwise operator. `function` gets its operands broadcast to the shard's shape."""

    def run(info: ShardInfo, *shards: jax.Array) -> jax.Array:
        return function(*(jnp.broadcast_to(shard, info.shape) for shard in shards))

    tensors = [value.tensor for value in inputs]
    output = Tensor(jnp.broadcast_shapes(*(tensor.shape for tensor in tensors)), result.dtype)
    output.is_random = any(tensor.is_random for tensor in tensors)
    return Value(builder.add(type_name, tensors, output, run), result.shape)


def pointwise(builder: Builder, equation: JaxprEqn, inputs: list[Value]) -> Value:
    name, result = equation.primitive.name, results_of(equation)[0]
    type_name = TYPES[name]
    if type_name == "Cast" and inputs[0].tensor.dtype == result.dtype:
        return inputs[0]
    if name in ("and", "not", "or", "xor") and result.dtype != bool:
        type_name = "Bitwise" + type_name
    if name not in ORDERS:
        return add_pointwise(builder, type_name, inputs, result, partial(bind, equation))
    order = ORDERS[name]  # Each of these orders is its own inverse.

    def function(*arrays: jax.Array) -> jax.Array:
        return jnp.asarray(bind(equation, *(arrays[i] for i in order)))

    return add_pointwise(builder, type_name, [inputs[i] for i in order], result, function)


def broadcast(builder: Builder, equation: JaxprEqn, value: Value) -> Value:
    shape = results_of(equation)[0].shape
    # The tensor's dimensions are the last ones of the value.
    dimensions = list(equation.params["broadcast_dimensions"])
    dimensions = dimensions[len(dimensions) - len(value.tensor.shape) :]
    sizes = dict(zip(dimensions, value.tensor.shape, strict=True))
    tensor = builder.transposed(
        value.tensor, sorted(range(len(sizes)), key=lambda i: dimensions[i])
    )
    spread = tuple(sizes.get(i, 1) for i in range(len(shape)))
    if tuple(dropwhile(lambda size: size == 1, spread)) == tuple(
        dropwhile(lambda size: size == 1, tensor.shape)
    ):
        return Value(tensor, shape)
    return Value(builder.reshaped(tensor, spread), shape)
