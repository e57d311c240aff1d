"""Joins a device's tasks into the parts of a pipeline, with their layers' recomputation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shardwright.torch._kernel import Task, TaskSequence, outside_reads, recomputed_task


@dataclass(frozen=True)
class Layer:
    """A run of tasks in one part, which are all recomputed together or not at all."""

    part: int
    is_recomputed: bool
    tasks: list[Task]


@dataclass(frozen=True)
class Part:
    """`run` takes `receives` and then `sources`, and returns `results`."""

    receives: tuple[str, ...]  # The results of the part before.
    sources: tuple[str, ...]  # Weights, inputs and constants.
    results: tuple[str, ...]  # What later parts read, or else the module's outputs.
    run: TaskSequence


def _recomputed_layer(tasks: list[Task], needed_later: set[str]) -> list[Task]:
    """Resharding a result for later layers stays outside the checkpoint, so that it runs once."""
    read_inside = {name for task in tasks for name in task.reads}
    after = [task for task in tasks if task.is_result_reshard and task.writes[0] not in read_inside]
    inside = [task for task in tasks if task not in after]
    needed = needed_later | {name for task in after for name in task.reads}
    return [recomputed_task(inside, needed, in_full=True), *after]


def _with_recomputation(layers: Sequence[Layer], results: Sequence[str]) -> list[Task]:
    """Makes one task of each recomputed layer."""
    joined: list[Task] = []
    needed = set(results)
    for layer in reversed(layers):
        tasks = _recomputed_layer(layer.tasks, needed) if layer.is_recomputed else layer.tasks
        joined[:0] = tasks
        needed.update(name for task in tasks for name in task.reads)
    return joined


def _with_pins_after_cuts(layers: Sequence[Layer]) -> list[Layer]:
    """A pinned result with one reader crosses a cut as it is made, and is resharded afterwards."""
    reads = [(name, layer.part) for layer in layers for one in layer.tasks for name in one.reads]
    counts, reading_parts = Counter(name for name, _ in reads), dict(reads)
    waiting: dict[str, Task] = {}
    result = []
    for layer in layers:
        tasks: list[Task] = []
        for task in layer.tasks:
            tasks += [waiting.pop(name) for name in task.reads if name in waiting]
            held = task.writes[0]
            if task.is_result_reshard and counts[held] == 1 and reading_parts[held] > layer.part:
                waiting[held] = task
            else:
                tasks.append(task)
        result.append(replace(layer, tasks=tasks))
    return result


def join_into_parts(layers: Sequence[Layer], outputs: Sequence[str]) -> list[Part]:
    """A result passes through every part between its producer and its last reader."""
    layers = _with_pins_after_cuts(layers)
    makers = {name: layer.part for layer in layers for task in layer.tasks for name in task.writes}
    parts: list[Part] = []
    results = tuple(outputs)
    for index in reversed(range(layers[-1].part + 1)):
        tasks = _with_recomputation([layer for layer in layers if layer.part == index], results)
        reads = dict.fromkeys((*outside_reads(tasks), *results))
        receives = tuple(name for name in reads if makers.get(name, index) < index)
        sources = tuple(name for name in reads if name not in makers)
        run = TaskSequence((*receives, *sources), tasks, results)
        parts.insert(0, Part(receives, sources, results, run))
        results = receives
    return parts
