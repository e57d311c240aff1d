"""Refuses a plan, a mesh or a call that PyTorch cannot run as planned."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch.distributed as dist
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright._plan import Plan
from shardwright.torch._capture import Call, Capture, Inputs, capture
from shardwright.torch._frozen import expect_frozen_as_planned
from shardwright.torch._graph import Graph
from shardwright.torch._precision import type_of
from shardwright.torch._translate import translate

# The only value of each option under which a plan can be run, and what to do about another.
_FIXED_OPTIONS = {
    "cost_model": ("time", "solve with the time model"),
    "portable": (True, "DTensor cannot express all other layouts"),
    "gradient_precision": (None, "gradients have the type of their weights"),
}


@contextmanager
def naming(module: nn.Module) -> Iterator[None]:
    """Begins each refusal with the module's class."""
    try:
        yield
    except InputError as error:
        error.args = (f"{type(module).__name__}: {str(error).removeprefix('the model: ')}",)
        raise


def expect_runnable(options: Mapping[str, Any]) -> None:
    for name, (only, advice) in _FIXED_OPTIONS.items():
        if options.get(name) not in (only, None):
            raise InputError(
                f"a plan with {name}={options[name]!r} cannot run in PyTorch; {advice}"
            )
    if options.get("recompute") == "selective" or options.get("shard_gradients"):
        raise InputError(
            "PyTorch runs a plan without selective recomputation or shard_gradients; leave both out"
        )
    is_cut = any(options.get(name) not in (1, None) for name in ("stages", "micro_batches"))
    if is_cut and options.get("phase") == "inference":
        raise InputError("PyTorch runs stages and micro_batches only for training; leave them out")


def _planned_items(plan: Plan) -> dict[str, Any]:
    def tensors(entries: list[dict[str, Any]]) -> list[tuple[str, tuple[int, ...]]]:
        return [(entry["tensor"], tuple(entry["shape"])) for entry in entries]

    weights = plan.document.get("parameters", [])
    items: dict[str, Any] = {f"weight '{one['name']}'": tuple(one["shape"]) for one in weights}
    for entry in plan.document.get("operators", []):
        inputs = [one for one in tensors(entry["inputs"]) if not one[0].endswith(" number")]
        items[f"operator '{entry['name']}'"] = entry["type"], inputs, tensors(entry["outputs"])
    return items


def _captured_items(graph: Graph) -> dict[str, Any]:
    weights = graph.parameters.values()
    items: dict[str, Any] = {f"weight '{value.name}'": value.shape for value in weights}
    for operator in graph.operators:
        inputs = [(value.name, value.shape) for value in operator.inputs]
        outputs = [(value.name, value.shape) for value in operator.outputs]
        items[f"operator '{operator.name}'"] = operator.type, inputs, outputs
    return items


def _difference(graph: Graph, plan: Plan) -> str | None:
    planned, captured = _planned_items(plan), _captured_items(graph)
    for item in captured | planned:
        if planned.get(item) != captured.get(item):
            here, there = (items.get(item, "absent") for items in (captured, planned))
            return f"the {item} is {here} here, and {there} in the plan"
    return None


def _matching_capture(module: nn.Module, inputs: Inputs, plan: Plan) -> tuple[Capture, Graph]:
    """An earlier release's plan runs those operators whole that are now rewritten."""
    dtype, differences = type_of(plan.document.get("options", {}).get("precision")), []
    for is_rewritten in (True, False):
        captured = capture(module, inputs, dtype, is_rewritten)
        graph = translate(captured)
        differences.append(_difference(graph, plan))
        if differences[-1] is None:
            return captured, graph
        if not any("aten." in one["type"] for one in plan.document.get("operators", [])):
            break
    raise InputError(
        f"the plan is for another model, mode or input shape: {differences[0]}; solve again"
    )


def capture_as_planned(module: nn.Module, inputs: Inputs, plan: Plan) -> tuple[Capture, Graph]:
    with naming(module):
        captured, graph = _matching_capture(module, inputs, plan)
        expect_runnable({"portable": False} | plan.document["options"])
        expect_frozen_as_planned(module, plan)
    return captured, graph


def expect_one_pass(plan: Plan) -> None:
    if plan.stages > 1 or plan.micro_batches > 1:
        raise InputError(
            f"a plan with stages={plan.stages} and micro_batches={plan.micro_batches} runs forward "
            "and backward passes in turns; use shardwright.torch.TrainingStep in place of `apply`"
        )


def expect_training(plan: Plan) -> None:
    if plan.document["options"]["phase"] != "training":
        raise InputError("the plan is for inference; use shardwright.torch.apply, or solve again")


def expect_same_everywhere(plan: Plan, group: dist.ProcessGroup) -> None:
    """Collective. Ranks that solve under a time limit may get different plans, and would hang."""
    keys = ("operators", "tensors", "parameters", "edges", "pipeline")
    choices = [plan.micro_batches, *map(plan.document.get, keys)]
    digest = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()
    digests = [digest] * group.size()
    dist.all_gather_object(digests, digest, group=group)
    if len(set(digests)) > 1:
        raise InputError(
            "the ranks have different plans; solve once and load that plan on every rank, or "
            "solve with `rounds` and no time limit"
        )


def _described(leaf: object) -> str:
    return f"{leaf.dtype}{list(leaf.shape)}" if isinstance(leaf, Tensor) else repr(leaf)


def expect_like_example(call: Call, example: Call) -> None:
    given, expected = pytree.tree_map(_described, (call, example))
    if given != expected or pytree.tree_structure(call) != pytree.tree_structure(example):
        raise InputError(f"the plan is for the arguments {expected}, not {given}; solve for these")
    if any(isinstance(leaf, Tensor) and leaf.requires_grad for leaf in pytree.tree_leaves(call)):
        raise InputError("a plan sends no gradient back to the inputs; detach them")
