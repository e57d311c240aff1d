"""Keeps a module's `requires_grad` and a plan's frozen weights in agreement."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from shardwright._errors import InputError
from shardwright._plan import Plan


def expect_no_fine_tuning_options(options: Mapping[str, Any]) -> None:
    """The options would change the solver's graph, but not the module that is to run."""
    if options.get("frozen"):
        raise InputError(
            "the module says which weights are frozen; leave out frozen, and call "
            "`requires_grad_(False)` on them"
        )
    if options.get("lora") is not None:
        raise InputError(
            "lora would plan adapters that the module lacks; leave it out, add them to the module, "
            "and call `requires_grad_(False)` on the other weights"
        )


def frozen_in(plan: Plan) -> set[str]:
    """The weights that have no gradient in the plan, which lists a glob of each one's name."""
    return {re.sub(r"\\(.)", r"\1", glob) for glob in plan.document["options"].get("frozen", [])}


def expect_frozen(name: str, weight: Tensor) -> None:
    """The plan has no reduction for this weight's gradient, which would so come out wrong."""
    if weight.requires_grad:
        raise InputError(
            f"'{name}' requires a gradient, but is frozen in the plan; freeze it, or solve again"
        )


def expect_frozen_as_planned(module: nn.Module, plan: Plan) -> None:
    """The module may freeze more weights than the plan does, but not fewer."""
    weights = dict(module.named_parameters())
    for name in sorted(frozen_in(plan)):
        if name not in weights:
            raise InputError(
                f"the plan freezes '{name}', which is no weight's name; use shardwright.torch.solve"
            )
        expect_frozen(name, weights[name])
