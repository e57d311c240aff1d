"""Refuses a plan, a mesh or a call that PyTorch cannot run as planned."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright._plan import Plan
from shardwright.torch._capture import Call
from shardwright.torch._graph import Graph
from shardwright.torch._layouts import Devices

# The only value of each option under which a plan can be run, and what to do about another.
_FIXED_OPTIONS = {
    "cost_model": ("time", "solve with the time model"),
    "portable": (True, "DTensor cannot express all other layouts"),
    "micro_batches": (1, "plan for one micro-batch, and add up gradients over several calls"),
    "precision": (None, "convert the module to that type instead"),
    "gradient_precision": (None, "gradients have the type of their weights"),
}


def expect_runnable(options: Mapping[str, Any]) -> None:
    for name, (only, advice) in _FIXED_OPTIONS.items():
        if options.get(name) not in (only, None):
            raise InputError(
                f"a plan with {name}={options[name]!r} cannot run in PyTorch; {advice}"
            )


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


def expect_plan_for(graph: Graph, plan: Plan) -> None:
    planned, captured = _planned_items(plan), _captured_items(graph)
    for item in captured | planned:
        if planned.get(item) != captured.get(item):
            raise InputError(
                f"the plan is for another model, mode or input shape: the {item} is "
                f"{captured.get(item, 'absent')} here, and {planned.get(item, 'absent')} in the "
                "plan; solve again"
            )
    expect_runnable({"portable": False} | plan.document["options"])


def expect_mesh_for(plan: Plan, mesh: DeviceMesh) -> None:
    axes = list(zip(mesh.mesh_dim_names or (), mesh.shape, strict=False))
    if axes != list(plan.mesh.items()):
        raise InputError(
            f"the plan is for the mesh {plan.mesh}, and not {dict(axes) or 'an unnamed one'}; "
            "give a device mesh with the same names and sizes, in the same order"
        )
    ranks = mesh.mesh.flatten().tolist()
    if ranks != sorted(ranks):
        raise InputError("the device mesh must list its ranks in rising order, row by row")


def expect_same_everywhere(plan: Plan, devices: Devices) -> None:
    """Collective. Ranks that solve under a time limit may get different plans, and would hang."""
    choices = [plan.document[key] for key in ("operators", "tensors", "parameters", "edges")]
    digest = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()
    digests = [digest] * devices.count(devices.axes)
    dist.all_gather_object(digests, digest, group=devices.group(devices.axes))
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
