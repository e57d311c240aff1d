"""Says where a plan's arithmetic is not what a user would expect of the module."""

import warnings

from shardwright._errors import SolverWarning
from shardwright._plan import Plan
from shardwright._program import depth_of_caller
from shardwright.torch._frozen import frozen_in
from shardwright.torch._graph import Graph
from shardwright.torch._products import multiplies_matrices


def _warn(message: str) -> None:
    warnings.warn(message, SolverWarning, stacklevel=depth_of_caller())


def _warn_of_windows(graph: Graph, plan: Plan) -> None:
    trains = plan.document["options"]["phase"] == "training"
    with_backward = graph.values_with_gradients(frozen_in(plan)) if trains else set()
    skipped = sum(
        flops * (3 if result in with_backward else 1)
        for result, flops in graph.flops_outside_windows.items()
    )
    total = plan.document["breakdown"]["model_flops"]
    _warn(
        "attention under a sliding window's mask computes the hidden scores too, and is priced so; "
        f"with a windowed kernel the step would need {total - skipped:.4g} FLOPs, not {total:.4g}"
    )


def _may_multiply_matrices(type: str) -> bool:
    """A type without a rule is `namespace.name.overload`. A custom operator may do anything."""
    namespace, *rest = type.split(".")
    return len(rest) == 2 and (
        namespace not in ("aten", "shardwright") or multiplies_matrices(rest[0])
    )


def warn_of_arithmetic(graph: Graph, plan: Plan) -> None:
    if graph.flops_outside_windows:
        _warn_of_windows(graph, plan)
    if types := {one.type for one in graph.operators if _may_multiply_matrices(one.type)}:
        _warn(
            f"the arithmetic of {', '.join(sorted(types))} is left out of the plan's FLOPs and "
            "time, since only the bytes of such an operator are known"
        )
