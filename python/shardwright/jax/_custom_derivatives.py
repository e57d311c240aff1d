"""Functions under `custom_jvp` or `custom_vjp`.

Inlining one would drop its rule, and so change the gradients. But the rule was traced for whole
arrays, so it can run on a shard only if it works element by element.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from shardwright.jax._builder import Builder, Value, bind, results_of, value_of
from shardwright.jax._jaxprs import CONSTRAINTS, CUSTOM_CALLS, body_of, is_from_jax, name_of
from shardwright.jax._pointwise import add_pointwise, is_pointwise

SOFTMAX = ["reduce_max", "max", "broadcast_in_dim", "sub", "exp", "reduce_sum", "broadcast_in_dim"]


def softmax_as_call() -> AbstractContextManager[object]:
    """JAX 0.10 spells out a softmax unless it is told not to, and attention would go unnoticed."""
    return jax.softmax_custom_jvp(True) if jax.__version_info__ < (0, 12) else nullcontext()


def has_plain_derivative(equation: JaxprEqn) -> bool:
    """Whether it is safe to inline: JAX gives these functions a rule only to save memory."""
    return is_from_jax(equation) and name_of(equation) in ("_logsumexp_impl", "_softmax")


def all_equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    for equation in jaxpr.eqns:
        body = body_of(equation)
        yield from [equation] if body is None else all_equations(body)


def fills_with_scalar(equation: JaxprEqn) -> bool:
    return equation.primitive.name == "broadcast_in_dim" and not equation.params.get(
        "broadcast_dimensions"
    )


def passes_input_on(equation: JaxprEqn) -> bool:
    """Whether, on a shard, the result is just the input broadcast to the shard's shape."""
    return fills_with_scalar(equation) or equation.primitive.name in CONSTRAINTS


def is_elementwise(jaxpr: Jaxpr) -> bool:
    return not jaxpr.constvars and all(
        (is_pointwise(equation) or passes_input_on(equation))
        and not any(isinstance(atom, Literal) and jnp.ndim(atom.val) for atom in equation.invars)
        for equation in all_equations(jaxpr)
    )


def run_elementwise(jaxpr: Jaxpr, arrays: Sequence[Any], shape: tuple[int, ...]) -> list[jax.Array]:
    known = dict(zip(jaxpr.invars, arrays, strict=True))

    def read(atom: Any) -> jax.Array:  # noqa: ANN401
        dtype = atom.aval.dtype
        array = jnp.asarray(atom.val, dtype) if isinstance(atom, Literal) else known[atom]
        return jnp.broadcast_to(array, shape)

    for equation in jaxpr.eqns:
        inputs = [read(atom) for atom in equation.invars]
        if (body := body_of(equation)) is not None:
            results = run_elementwise(body, inputs, shape)
        else:
            results = inputs if passes_input_on(equation) else [bind(equation, *inputs)]
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def trace_backward(equation: JaxprEqn, varied: list[int]) -> Jaxpr:
    """Traces the map from the inputs and the result's gradient to the `varied` ones' gradients."""

    def backward(inputs: list[jax.Array], gradient: jax.Array) -> tuple[jax.Array, ...]:
        def forward(*given: jax.Array) -> Any:  # noqa: ANN401
            operands = dict(enumerate(inputs)) | dict(zip(varied, given, strict=True))
            return bind(equation, *operands.values())[0]

        return tuple(jax.vjp(forward, *(inputs[i] for i in varied))[1](gradient))

    avals = [atom.aval for atom in equation.invars]
    return jax.make_jaxpr(backward)(avals, equation.outvars[0].aval)


def with_rule(forward: Jaxpr, backward: Jaxpr, varied: list[int]) -> Callable[..., jax.Array]:
    def run(*arrays: jax.Array) -> jax.Array:
        return run_elementwise(forward, arrays, arrays[0].shape)[0]

    def run_backward(arrays: Sequence[jax.Array], gradient: jax.Array) -> tuple[Any, ...]:
        results = run_elementwise(backward, [*arrays, gradient], gradient.shape)
        gradients = dict(zip(varied, results, strict=True))
        return tuple(gradients.get(i) for i in range(len(arrays)))

    function = jax.custom_vjp(run)
    function.defvjp(lambda *arrays: (run(*arrays), arrays), run_backward)
    return function


@jax.custom_jvp
def relu(x: jax.Array) -> jax.Array:
    return jnp.maximum(x, 0)


@relu.defjvp
def relu_jvp(inputs: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
    """Saves only the result, as the solver assumes. Without the barrier, XLA saves the input."""
    result = jax.lax.optimization_barrier(relu(*inputs))  # type: ignore[no-untyped-call]
    return result, jnp.where(result > 0, tangents[0], 0)


def softmax(builder: Builder, equation: JaxprEqn, body: Jaxpr, x: Value) -> Value | None:
    """Translates `jax.nn.softmax` to one Softmax, by which the solver recognises attention."""
    names = (inner.primitive.name for inner in body.eqns)
    if [name for name in names if name != "convert_element_type"] != [*SOFTMAX, "div"]:
        return None
    axes = body.eqns[0].params["axes"]
    if len(axes) != 1:
        return None
    axis, tensor, result = int(axes[0]), builder.expanded(x), results_of(equation)[0]
    return value_of(
        builder.add("Softmax", [tensor], result, lambda _, x: jax.nn.softmax(x, axis), axis=axis)
    )


def custom_call(builder: Builder, equation: JaxprEqn, inputs: list[Value]) -> Value | None:
    """Translates the call to one operator that keeps its custom derivative, or returns None."""
    body, results = body_of(equation), results_of(equation)
    if equation.primitive.name not in CUSTOM_CALLS or body is None or len(results) != 1:
        return None
    if is_from_jax(equation) and name_of(equation) == "_softmax":
        return softmax(builder, equation, body, inputs[0])
    if is_from_jax(equation) and name_of(equation) == "relu":
        return add_pointwise(builder, "Relu", inputs, results[0], relu)
    dtype = results[0].dtype
    is_uniform = all(value.tensor.dtype == dtype for value in inputs)
    if not (inputs and is_uniform and jnp.issubdtype(dtype, jnp.floating)):
        return None
    if not is_elementwise(body):
        return None
    varied = [i for i, value in enumerate(inputs) if not value.tensor.is_constant]
    backward = trace_backward(equation, varied)
    if not is_elementwise(backward):
        return None
    # Max stands for any pointwise operator that keeps its inputs.
    return add_pointwise(builder, "Max", inputs, results[0], with_rule(body, backward, varied))
