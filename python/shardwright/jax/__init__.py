"""Plans a JAX function from shapes alone, and runs it as the plan says.

The function's first argument is the pytree of its weights. All arguments are pytrees of arrays, or
of `jax.ShapeDtypeStruct`s.
"""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import jax

import shardwright
from shardwright import Options, Plan
from shardwright.jax._capture import capture_graph
from shardwright.jax._checks import expect_plan_of, expect_runnable
from shardwright.jax._graph_json import graph_json
from shardwright.jax._sharded import ShardedFunction

__all__ = ["ShardedFunction", "apply", "capture", "solve"]


def capture(function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:  # noqa: ANN401
    """The function as graph JSON, which the `shardwright` command reads."""
    return graph_json(capture_graph(function, arguments))


def solve(
    function: Callable[..., Any],
    *arguments: Any,  # noqa: ANN401
    **options: Unpack[Options],
) -> Plan:
    """Plans the function like `shardwright.solve`, among the plans that `apply` can run."""
    options.setdefault("portable", True)
    options.setdefault("stack", "pytorch")  # It keeps and sends what `apply` does here too.
    options.setdefault("micro_batches", 1)
    expect_runnable(options)
    return shardwright.solve(capture(function, *arguments), **options)


def apply(
    function: Callable[..., Any],
    plan: Plan,
    *arguments: Any,  # noqa: ANN401
    devices: Sequence[jax.Device] | None = None,
    overlap: bool = False,
) -> ShardedFunction:
    """The function, sharded by its plan over `devices`. By default these are `jax.devices()`.

    With `overlap`, XLA may gather weights early and reduce their gradients late. That can hide
    those collectives behind compute, but takes memory that the plan does not count.
    """
    expect_runnable(plan.document.get("options", {}))
    graph = capture_graph(function, arguments)
    expect_plan_of(graph, plan)
    return ShardedFunction(graph, plan, jax.devices() if devices is None else devices, overlap)
