"""A function as the solver's operators, each of which can also run on one device's shards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from shardwright import Layout
from shardwright._layouts import Axes, Shape


class ShardInfo(NamedTuple):
    """What an operator needs to know of how it is split."""

    shape: Shape  # The shape of this device's shard of the first result.
    layout: Layout  # The layout of the first input.
    view: Shape = ()  # The shape to which that layout refers.
    combined_axes: Axes = ()  # They split what it reduces, and its result is no partial sum.


Run = Callable[..., jax.Array | Sequence[jax.Array]]
"""Takes a ShardInfo and a shard of each input. Returns each result's shard or partial sum."""


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: Any
    name: str = ""
    producer: "Operator | None" = field(default=None, repr=False)
    is_weight: bool = False
    is_constant: bool = False  # True if the tensor depends on no argument.
    value: Any = None  # Set only for a constant without a producer.
    is_random: bool = False  # True for random bits, and for what pointwise operators make of them.
    pin: Layout | None = None  # The layout that the function asks for.
    slices: "list[Tensor]" = field(default_factory=list, repr=False)  # Of a weight that is scanned.
    stack_axis: int = 0

    @property
    def parts(self) -> "list[Tensor]":
        """The tensors that stand for this argument in a plan: itself, or each layer's slice."""
        return [part for one in self.slices for part in one.parts] or [self]


@dataclass(eq=False)
class Operator:
    type: str
    inputs: list[Tensor]
    run: Run
    attributes: dict[str, Any]
    name: str
    scope: str
    outputs: list[Tensor] = field(default_factory=list)
    layer: str = ""  # Set only inside a scan.

    def apply(self, info: ShardInfo, shards: Sequence[jax.Array]) -> dict[Tensor, jax.Array]:
        results = self.run(info, *shards)
        listed = results if isinstance(results, Sequence) else [results]
        return dict(zip(self.outputs, listed, strict=True))


@dataclass
class Graph:
    arguments: list[Tensor]
    operators: list[Operator]  # In order, and without those that only make constants.
    outputs: list[Tensor]
    argument_tree: Any
    output_tree: Any

    @property
    def inputs(self) -> list[Tensor]:
        """The arguments as the solver sees them."""
        return [part for tensor in self.arguments for part in tensor.parts]


def replicated(shape: Shape) -> Layout:
    return ((),) * len(shape)


def constant_value(tensor: Tensor, zero: jax.Array | None = None) -> jax.Array:
    """Computes a constant where it is read, so that a large mask is never stored.

    `zero` is added to the positions that a mask is made from. If it comes from a loop's index, XLA
    does not lift the mask out of the loop, where it would store all of it.
    """
    known: dict[Tensor, jax.Array] = {}

    def value_of(tensor: Tensor) -> jax.Array:
        operator = tensor.producer
        if operator is None:
            return jax.numpy.asarray(tensor.value, tensor.dtype)
        if tensor not in known:
            layout = replicated(operator.inputs[0].shape) if operator.inputs else ()
            info = ShardInfo(operator.outputs[0].shape, layout)
            known.update(operator.apply(info, [value_of(one) for one in operator.inputs]))
            if zero is not None and operator.name == "iota":
                known[tensor] += zero.astype(tensor.dtype)
        return known[tensor]

    return value_of(tensor)
