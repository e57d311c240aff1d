"""Joins the devices' programs into one function of whole arrays."""

from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from shardwright import InputError, Layout, Plan
from shardwright.jax._device_program import run_program
from shardwright.jax._graph import Graph, Tensor
from shardwright.jax._kernels import held_layouts, read_kernels
from shardwright.jax._stacks import argument_layout, shards_of_parts

Arrays = list[Any]  # None stands for an array that `partition` left out.


def spec_of(layout: Layout) -> PartitionSpec:
    return PartitionSpec(*(axes or None for axes in layout))  # type: ignore[no-untyped-call]


def is_floating(tensor: Tensor) -> bool:
    return bool(jnp.issubdtype(tensor.dtype, jnp.floating))


def partition(arrays: Arrays, chosen: list[bool]) -> tuple[Arrays, Arrays]:
    pairs = list(zip(arrays, chosen, strict=True))
    return [x if yes else None for x, yes in pairs], [None if yes else x for x, yes in pairs]


def merge(some: Arrays, others: Arrays) -> Arrays:
    return [other if one is None else one for one, other in zip(some, others, strict=True)]


def without_derivative(array: jax.Array, complaint: str) -> jax.Array:
    def refuse(*_: object) -> NoReturn:
        raise InputError(complaint)

    identity = jax.custom_jvp(lambda x: x)
    identity.defjvp(refuse)
    result: jax.Array = identity(array)
    return result


def run_backward(residuals: Any, gradients: Arrays) -> Any:  # noqa: ANN401
    """Without the barrier, XLA starts the step with whatever gradients need no activation."""
    both = jax.tree.map(lambda x: x[0], residuals), gradients
    pullback, gradients = jax.lax.optimization_barrier(both)  # type: ignore[no-untyped-call]
    return pullback(gradients)


class ShardedFunction:
    """Takes the same arguments and gives the same results as the function that was planned.

    `in_shardings` has a `NamedSharding` for each leaf of the arguments, and `out_shardings` one for
    each leaf of the result. The gradients of the weights are sharded like the weights.
    """

    def __init__(self, graph: Graph, plan: Plan, mesh: Mesh, overlap: bool) -> None:
        self.mesh = mesh
        layouts = held_layouts(plan)
        self._graph = graph
        self._kernels = read_kernels(graph, plan, overlap)
        self._is_training = plan.document["options"]["phase"] == "training"
        self._is_trained = [one.is_weight and is_floating(one) for one in graph.arguments]
        self._has_gradient = [is_floating(tensor) for tensor in graph.outputs]
        self._in_specs = [spec_of(argument_layout(tensor, layouts)) for tensor in graph.arguments]
        self._out_specs = [spec_of(layouts[tensor.name]) for tensor in graph.outputs]
        self._run = jax.jit(self._differentiable())
        self.in_shardings: tuple[Any, ...] = graph.argument_tree.unflatten(
            NamedSharding(self.mesh, spec) for spec in self._in_specs
        )
        self.out_shardings: Any = graph.output_tree.unflatten(
            NamedSharding(self.mesh, spec) for spec in self._out_specs
        )

    def __call__(self, *arguments: Any) -> Any:  # noqa: ANN401
        leaves, tree = jax.tree.flatten(arguments)
        if tree != self._graph.argument_tree:
            raise InputError(f"the plan is for arguments {self._graph.argument_tree}, not {tree}")
        arrays = [self._checked(*pair) for pair in zip(self._graph.arguments, leaves, strict=True)]
        if self.mesh.explicit_axes:  # JAX then reshards nothing unasked.
            arrays = jax.reshard(arrays, jax.tree.leaves(self.in_shardings))
        return self._graph.output_tree.unflatten(self._run(arrays))

    def _checked(self, tensor: Tensor, array: jax.Array) -> jax.Array:
        given = jax.typeof(array)
        if (given.shape, given.dtype) != (tensor.shape, tensor.dtype):
            raise InputError(
                f"the plan is for '{tensor.name}' of {tensor.dtype}{list(tensor.shape)}, not "
                f"{given.dtype}{list(given.shape)}; solve again for these arguments"
            )
        if not is_floating(tensor) or (self._is_training and tensor.is_weight):
            return array
        advice = "make it part of the first argument" if self._is_training else "plan for training"
        return without_derivative(array, f"the plan has no gradient for '{tensor.name}'; {advice}")

    def _forward(self, arrays: Arrays) -> Arrays:
        shards: dict[Tensor, jax.Array] = {}
        for tensor, array in zip(self._graph.arguments, arrays, strict=True):
            shards |= shards_of_parts(tensor, array)
        run_program(self._kernels, shards)
        return [shards[tensor] for tensor in self._graph.outputs]

    def _forward_with_residuals(self, arrays: Arrays) -> tuple[Arrays, Any]:
        weights, others = partition(arrays, self._is_trained)
        floats, pullback, integers = jax.vjp(
            lambda varied: partition(self._forward(merge(varied, others)), self._has_gradient),
            weights,
            has_aux=True,
        )
        # Residuals are not shards of a global array, so they are stacked along a device dimension.
        return merge(floats, integers), jax.tree.map(lambda x: jnp.asarray(x)[None], pullback)

    def _differentiable(self) -> Callable[[Arrays], Arrays]:
        """Each pass is a `shard_map` of its own.

        Differentiating one would add collectives for the gradients, which the plan already has.
        """
        residual_spec = spec_of((self.mesh.axis_names,))

        def on_devices(function: Callable[..., Any], ins: Any, outs: Any) -> Callable[..., Any]:  # noqa: ANN401
            return jax.shard_map(
                function, mesh=self.mesh, in_specs=ins, out_specs=outs, check_vma=False
            )

        backward = on_devices(
            run_backward,
            (residual_spec, self._out_specs),
            (self._in_specs,),
        )
        function = jax.custom_vjp(on_devices(self._forward, (self._in_specs,), self._out_specs))
        function.defvjp(
            on_devices(
                self._forward_with_residuals, (self._in_specs,), (self._out_specs, residual_spec)
            ),
            lambda residuals, gradients: backward(
                residuals, partition(gradients, self._has_gradient)[0]
            ),
        )
        return function
