"""Says what a sliding window's mask costs, against a kernel that skips the hidden scores."""

import warnings

from shardwright._errors import SolverWarning
from shardwright._plan import Plan
from shardwright._program import depth_of_caller
from shardwright.torch._frozen import frozen_in
from shardwright.torch._graph import Graph


def warn_of_windows(graph: Graph, plan: Plan) -> None:
    if not graph.flops_outside_windows:
        return
    trains = plan.document["options"]["phase"] == "training"
    with_backward = graph.values_with_gradients(frozen_in(plan)) if trains else set()
    skipped = sum(
        flops * (3 if result in with_backward else 1)
        for result, flops in graph.flops_outside_windows.items()
    )
    total = plan.document["breakdown"]["model_flops"]
    warnings.warn(
        "attention under a sliding window's mask computes the hidden scores too, and is priced so; "
        f"with a windowed kernel the step would need {total - skipped:.4g} FLOPs, not {total:.4g}",
        SolverWarning,
        stacklevel=depth_of_caller(),
    )
