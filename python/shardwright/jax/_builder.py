"""Collects operators while a jaxpr is translated."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from shardwright._layouts import Shape
from shardwright.jax._graph import Operator, Run, Tensor


class Value(NamedTuple):
    """A tensor broadcast to `shape`.

    A jaxpr spells out each broadcast. Leaving them to the readers keeps biases and masks small.
    """

    tensor: Tensor
    shape: Shape


def value_of(tensor: Tensor) -> Value:
    return Value(tensor, tensor.shape)


def integers(numbers: Sequence[Any]) -> list[int]:
    """A primitive's parameters may be NumPy's integers, which JSON does not take."""
    return [int(number) for number in numbers]


def results_of(equation: JaxprEqn) -> list[Tensor]:
    return [tensor_like(variable.aval) for variable in equation.outvars]


def tensor_like(array: Any) -> Tensor:  # noqa: ANN401
    return Tensor(tuple(integers(array.shape)), array.dtype)


def bind(equation: JaxprEqn, *operands: jax.Array, **changes: object) -> Any:  # noqa: ANN401
    """Runs the equation's primitive on other operands. A shard has no sharding of its own."""
    primitive: Any = equation.primitive
    changes |= {name: None for name in ("out_sharding", "sharding") if name in equation.params}
    return primitive.bind(*operands, **primitive.get_bind_params(equation.params | changes))


class Builder:
    def __init__(self, whole: Collection[str] = ()) -> None:
        self.whole = whole  # Primitives that run whole even though they have a translation.
        self.operators: list[Operator] = []
        self.label = ""  # The stem of the next operators' names.
        self.scope = ""  # The named scopes around the next operators.
        self.layer = ""  # The step of a scan that the next operators are in.
        self._layer_counts: Counter[str] = Counter()

    def start_layer(self, stem: str) -> None:
        self.layer = f"{stem}.{self._layer_counts[stem]}"
        self._layer_counts[stem] += 1

    def add_many(
        self,
        type_name: str,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        run: Run,
        **attributes: object,
    ) -> list[Tensor]:
        operator = Operator(type_name, list(inputs), run, attributes, self.label, self.scope)
        operator.outputs, operator.layer = list(outputs), self.layer
        for output in outputs:
            output.producer = operator
            output.is_constant = all(tensor.is_constant for tensor in inputs)
        if not outputs[0].is_constant:
            self.operators.append(operator)
        return operator.outputs

    def add(
        self,
        type_name: str,
        inputs: Sequence[Tensor],
        output: Tensor,
        run: Run,
        **attributes: object,
    ) -> Tensor:
        return self.add_many(type_name, inputs, [output], run, **attributes)[0]

    def expanded(self, value: Value) -> Tensor:
        if value.tensor.shape == value.shape:
            return value.tensor
        result = Tensor(value.shape, value.tensor.dtype)
        return self.add(
            "Expand", [value.tensor], result, lambda info, x: jnp.broadcast_to(x, info.shape)
        )

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        result = Tensor(shape, tensor.dtype)
        return self.add("Reshape", [tensor], result, lambda info, x: x.reshape(info.shape))

    def transposed(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        order = integers(order)
        if order == sorted(order):
            return tensor
        result = Tensor(tuple(tensor.shape[i] for i in order), tensor.dtype)
        return self.add("Transpose", [tensor], result, lambda _, x: x.transpose(order), perm=order)

    def renamed(self, tensor: Tensor) -> Tensor:
        return self.add("Identity", [tensor], tensor_like(tensor), lambda _, x: x)


Translation = Callable[[Builder, JaxprEqn, list[Tensor]], list[Tensor] | None]
"""Adds a primitive's operators and gives its results, or None if no rule of the solver fits."""
