"""The plans that are compared with real steps. Run this file to print the table in docs/jax.md."""

from collections import Counter
from functools import cache
from math import prod
from typing import Any, NamedTuple

import shardwright.jax
from jax_cases import solve
from jax_measures import bytes_held, bytes_sent, compile_adam_step
from jax_models import mlp, transformer

WHOLE_WEIGHTS = {"*.up": "_,_", "*.down": "_,_", "*.bias": "_"}
MEGATRON = {f"*.{name}": "_,model" for name in ("q", "k", "v", "up")}
MEGATRON |= {"*.out": "model,_", "*.down": "model,_"}

# This model is only compiled, since it is too large to run in a test.
LARGE = "Transformer, 437 million weights"

# A model, and the options that it is solved with.
CONFIGURATIONS = {
    "MLP, loose": (mlp(), {}),
    "MLP, tight": (mlp(), {"memory": "2680KiB"}),
    "MLP, whole weights": (mlp(), {"pins": WHOLE_WEIGHTS}),
    "Transformer, loose": (transformer(), {}),
    "Transformer, tight": (transformer(), {"memory": "3500KiB"}),
    "Transformer, Megatron's weights": (transformer(batch=8, depth=2), {"pins": MEGATRON}),
    "Transformer, one long sequence": (transformer(batch=1, length=1024, depth=2), {}),
    LARGE: (
        transformer(batch=8, length=2048, width=2048, depth=6, words=32000),
        {"cluster": "h100", "memory": "2GiB"},
    ),
}


class CompiledPlan(NamedTuple):
    model: tuple
    plan: shardwright.Plan
    sharded: shardwright.jax.ShardedFunction
    step: Any


@cache
def compiled_plan(name):
    model, options = CONFIGURATIONS[name]
    plan = solve(*model, **options)
    loss, weights, batch = model
    sharded = shardwright.jax.apply(loss, plan, weights, batch)
    return CompiledPlan(model, plan, sharded, compile_adam_step(sharded, weights, batch))


def planned_bytes(plan):
    return {kind: size for kind, size in plan.document["breakdown"]["bytes_sent"].items() if size}


def bytes_not_replayed(plan):
    """The bytes that the plan counts for resharding the inputs of a recomputed layer's last sum.

    No gradient needs that sum, so JAX does not compute it a second time.
    """
    operators = [one for one in plan.document["operators"] if "fused_into" not in one]
    last = {one["name"].partition("/")[0]: one for one in operators if one.get("recomputed")}
    sums = {one["name"] for one in last.values() if one["type"] == "Add"}
    skipped = Counter()
    for edge in plan.document["edges"]:
        for step in edge["steps"] if edge.get("to") in sums else []:
            members = prod(plan.mesh[axis] for axis in step["axes"])
            passes = {"local": 0, "all-reduce": 2}.get(step["step"], 1)
            skipped[step["step"]] += passes * step.get("bytes", 0) * (members - 1) / members
    return skipped


def print_table():
    kinds = ("all-gather", "reduce-scatter", "all-reduce", "all-to-all")
    print("| Plan | Layers recomputed |", " | ".join(kinds), "| Memory | Measured over planned |")
    print("|---|" + "---:|" * 7)
    for name in CONFIGURATIONS:
        _, plan, _, step = compiled_plan(name)
        planned, sent = planned_bytes(plan), bytes_sent(step)
        pairs = [(planned.get(kind, 0), sent.get(kind, 0)) for kind in kinds]
        pairs.append((plan.peak_memory_bytes, bytes_held(step)))
        cells = [f"{a:,.0f}" if a == b else f"{a:,.0f} / {b:,.0f}" for a, b in pairs]
        recomputed = plan.document["pace"]["layers_recomputed"]
        ratio = bytes_held(step) / plan.peak_memory_bytes
        print(f"| {name} | {recomputed} | {' | '.join(cells)} | {ratio:.2f} |")


if __name__ == "__main__":
    print_table()
