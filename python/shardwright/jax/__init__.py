"""Plans a JAX function from shapes alone, and runs it as the plan says.

The function's first argument is the pytree of its weights. All arguments are pytrees of arrays, or
of `jax.ShapeDtypeStruct`s.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import jax

import shardwright
from shardwright import Layout, Options, Plan
from shardwright.jax._capture import capture_graph, capture_graph_of
from shardwright.jax._checks import expect_runnable, warn_of_old_jax
from shardwright.jax._constraints import constraints_in
from shardwright.jax._graph_json import graph_json
from shardwright.jax._meshes import axis_sizes, mesh_of
from shardwright.jax._sharded import ShardedFunction
from shardwright.jax._stacks import agreed_layouts

__all__ = ["ShardedFunction", "apply", "capture", "solve"]


def capture(function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:  # noqa: ANN401
    """The function as graph JSON, which the `shardwright` command reads."""
    return graph_json(capture_graph(function, arguments, {}))


def _as_pins(layouts: Mapping[str, Layout]) -> dict[str, str]:
    return {
        name: ",".join("+".join(axes) or "_" for axes in layout)
        for name, layout in layouts.items()
        if layout
    }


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
    graph = capture_graph(function, arguments, axis_sizes(options.get("mesh")))
    model = graph_json(graph)
    own_pins = dict(options.get("pins") or {})
    options["pins"] = _as_pins(constraints_in(graph)) | own_pins
    plan = shardwright.solve(model, **options)
    agreed = agreed_layouts(graph, plan, own_pins)
    if agreed.items() <= plan.parameters.items():
        return plan
    # The layers of a stacked weight differ. The second search is for another problem than the
    # checkpoint's, and its pins fit only the mesh that the first one chose.
    options.pop("checkpoint", None)
    options.pop("checkpoint_every", None)
    options.pop("devices", None)
    options.update({"mesh": plan.mesh, "pins": {**options["pins"], **_as_pins(agreed)}})
    return shardwright.solve(model, **options)


def apply(
    function: Callable[..., Any],
    plan: Plan,
    *arguments: Any,  # noqa: ANN401
    devices: Sequence[jax.Device] | None = None,
    overlap: bool = False,
) -> ShardedFunction:
    """The function, sharded by its plan over `devices`.

    By default these are the devices of the caller's mesh, or else `jax.devices()`.

    With `overlap`, XLA may gather weights early and reduce their gradients late. That can hide
    those collectives behind compute, but takes memory that the plan does not count.
    """
    expect_runnable(plan.document.get("options", {}))
    warn_of_old_jax()
    graph = capture_graph_of(plan, function, arguments)
    return ShardedFunction(graph, plan, mesh_of(plan, arguments, devices), overlap)
