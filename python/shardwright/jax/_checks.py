"""Refuses what cannot be run as it was planned."""

import warnings
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import jax

from shardwright import InputError, Plan
from shardwright.jax._graph import Graph
from shardwright.jax._graph_json import operators_json

ADVICE = "solve again for this function and these shapes"


def expect_runnable(options: Mapping[str, Any]) -> None:
    """Refuses options that JAX cannot run, whether given to `solve` or recorded in a plan."""
    if options.get("cost_model", "time") != "time":
        raise InputError("JAX cannot run a plan of MindSpore's model; leave out cost_model")
    if not options.get("portable"):
        raise InputError("JAX can run only portable layouts; solve with portable=True")
    if options.get("stages") not in (1, None):
        raise InputError(
            "JAX cannot run a plan with pipeline stages; solve without `stages` and give all "
            "devices to the mesh, or run the pipeline with shardwright.torch"
        )
    if options.get("micro_batches", 1) != 1:
        raise InputError(
            "micro_batches must be 1, since the function may not be a mean over its batch; plan "
            "one micro-batch, and add up the gradients in your step"
        )
    if options.get("recompute") == "selective":
        raise InputError("JAX recomputes only whole layers; leave out recompute='selective'")
    if options.get("frozen") or options.get("lora") is not None:
        raise InputError(
            "JAX runs a plan with a gradient for every weight; leave out frozen and lora, or give "
            "them to shardwright.solve with the graph from `capture`, for a prediction only"
        )
    for name in ("precision", "gradient_precision"):
        if options.get(name):
            raise InputError(
                f"{name} would plan other element types than the function has; leave it out, "
                "and give the arguments the types that you want"
            )


def warn_of_old_jax() -> None:
    """Its compiler for the CPU drops the barriers that make a step gather and compute again."""
    if jax.__version_info__ < (0, 12):
        warnings.warn(
            f"under JAX {jax.__version__}, a step may take about three times the planned memory; "
            "check its memory_analysis(), or use JAX 0.12, which needs Python 3.12",
            stacklevel=3,
        )


def expect_plan_of(graph: Graph, plan: Plan) -> None:
    planned = plan.document.get("operators", [])
    for operator, entry in zip_longest(graph.operators, planned):
        if operator is None or entry is None:
            raise InputError(
                f"the plan has {len(planned)} operators, and the function has "
                f"{len(graph.operators)}; {ADVICE}"
            )
        ours = [(one.name, list(one.shape)) for one in operator.inputs + operator.outputs]
        theirs = [(one["tensor"], one["shape"]) for one in entry["inputs"] + entry["outputs"]]
        for mine, other in zip_longest(ours, theirs, fillvalue=("nothing", [0])):
            if mine != other:
                raise InputError(
                    f"the plan is for another function: it has '{other[0]}' {other[1]} in place "
                    f"of '{mine[0]}' {mine[1]}; {ADVICE}"
                )
    if planned[-1]["name"] != operators_json(graph)[-1]["name"]:
        raise InputError(
            "the plan is for another function, which differs in an element type, an argument or "
            f"an operator's attributes; {ADVICE}"
        )
