"""A plan's schedule as one of `torch.distributed.pipelining`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from torch.distributed.pipelining import (
    PipelineStage,
    ScheduleInterleaved1F1B,
    ScheduleZBVZeroBubble,
)
from torch.distributed.pipelining.schedules import (
    PipelineScheduleMulti,
    _Action,
    _ComputationType,
    _PipelineScheduleRuntime,
)

_WITH_CHUNKS = {"interleaved": ScheduleInterleaved1F1B, "zb-v": ScheduleZBVZeroBubble}


def _actions_of(name: str, stage: int, stages: int, count: int) -> list[_Action | None]:
    """A stage's passes: forward (F), backward (B), or backward for inputs (I) and weights (W)."""
    lead = 2 if name == "zb-2p" else 1
    warm_up = "F" * (count if name == "gpipe" else lead * (stages - 1 - stage))
    steady = "FI" * lead * stage + "FIW" * count if name in ("zb-h1", "zb-2p") else "FB" * count
    actions: list[_Action | None] = []
    done: Counter[str] = Counter()
    for kind in warm_up + steady:
        if done[kind] < count:
            actions.append(_Action(stage, _ComputationType(kind), done[kind]))
            done[kind] += 1
    return actions


def make_schedule(name: str, parts: Sequence[PipelineStage], count: int) -> PipelineScheduleMulti:
    """The schedule for `count` micro-batches. The last part's result is its loss.

    With one part on each stage, the passes are listed here: PyTorch's 1F1B refuses fewer
    micro-batches than stages, and its ZB-H1 many other counts.
    """
    options: dict[str, Any] = {
        "loss_fn": lambda loss, _: loss,
        "scale_grads": False,
        "backward_requires_autograd": False,
    }
    if name in _WITH_CHUNKS:
        return _WITH_CHUNKS[name](list(parts), count, **options)
    schedule = _PipelineScheduleRuntime(list(parts), count, **options)  # type: ignore[no-untyped-call]
    stages = parts[0].num_stages
    schedule.pipeline_order = {one: _actions_of(name, one, stages, count) for one in range(stages)}
    schedule._prepare_schedule_with_comms(schedule.pipeline_order)
    return schedule
