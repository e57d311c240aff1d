"""What lies inside an equation that calls a function."""

from collections.abc import Sequence
from pathlib import Path

import jax
from jax.extend.core import Jaxpr, JaxprEqn

CONSTRAINTS = ("reshard", "sharding_constraint")
CUSTOM_CALLS = ("custom_jvp_call", "custom_vjp_call")
PLAIN_CALLS = ("closed_call", "eval_jaxpr", "jit", "remat2")


def body_of(equation: JaxprEqn) -> Jaxpr | None:
    is_call = equation.primitive.name in PLAIN_CALLS + CUSTOM_CALLS
    return equation.params.get("jaxpr", equation.params.get("call_jaxpr")) if is_call else None


def consts_of(jaxpr: Jaxpr) -> Sequence[object]:
    """In JAX 0.10, only a ClosedJaxpr has them, and the body of `jax.checkpoint` is none."""
    return jaxpr.consts if jaxpr.constvars else ()


def name_of(equation: JaxprEqn) -> str:
    """The primitive's name, unless the called function or `checkpoint_name` gives a better one."""
    if equation.primitive.name == "name":
        return str(equation.params["name"])
    if equation.primitive.name in CUSTOM_CALLS:
        return str(equation.params["call_jaxpr"].debug_info.func_name)
    return equation.primitive.name


def is_from_jax(equation: JaxprEqn) -> bool:
    """Whether the equation calls one of JAX's own functions that has a custom derivative."""
    if equation.primitive.name not in CUSTOM_CALLS:
        return False
    file = equation.params["call_jaxpr"].debug_info.func_filename
    return file is not None and Path(file).is_relative_to(Path(jax.__file__).parent)
