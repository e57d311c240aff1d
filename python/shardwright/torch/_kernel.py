"""Runs one kernel on this device. It saves for the backward pass only what the plan counts."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint

from shardwright.torch._graph import Operator
from shardwright.torch._layouts import LocalOperator

SEED = "the seed"


@dataclass(frozen=True)
class Task:
    """A step of a forward pass, on named tensors."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    run: Callable[..., Sequence[Tensor]]
    is_result_reshard: bool = False  # True if the task only reshards a result for its readers.


class TaskSequence:
    """Runs tasks in order, and frees each tensor after its last reader."""

    def __init__(self, reads: Sequence[str], tasks: Sequence[Task], writes: Sequence[str]) -> None:
        self._reads, self._tasks, self._writes = reads, tasks, writes
        self._freed_after: list[set[str]] = []
        needed = set(writes)
        for task in reversed(tasks):
            self._freed_after.append({*task.reads, *task.writes} - needed)
            needed.update(task.reads)
        self._freed_after.reverse()

    def __call__(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        values = dict(zip(self._reads, tensors, strict=True))
        for task, freed in zip(self._tasks, self._freed_after, strict=True):
            values.update(
                zip(task.writes, task.run(*[values[name] for name in task.reads]), strict=True)
            )
            for name in freed:
                del values[name]
        return tuple(values[name] for name in self._writes)


def outside_reads(tasks: Sequence[Task]) -> tuple[str, ...]:
    written = {name for task in tasks for name in task.writes}
    return tuple({name: 0 for task in tasks for name in task.reads if name not in written})


def recomputed(sequence: TaskSequence, *tensors: Tensor, in_full: bool = False) -> Sequence[Tensor]:
    """Runs with activation checkpointing. Random operators are seeded, so no RNG state is saved."""
    results: Sequence[Tensor] = checkpoint(
        sequence, *tensors, use_reentrant=False, preserve_rng_state=False, early_stop=not in_full
    )
    return results


def recomputed_task(tasks: Sequence[Task], needed: Collection[str], in_full: bool = False) -> Task:
    """One task under a checkpoint, which writes those of the tasks' results that are `needed`."""
    reads = outside_reads(tasks)
    writes = tuple(name for task in tasks for name in task.writes if name in needed)
    sequence = TaskSequence(reads, tasks, writes)
    return Task(reads, writes, partial(recomputed, sequence, in_full=in_full))


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    devices = [] if device.type == "cpu" else [torch.accelerator.current_device_index()]
    with torch.random.fork_rng(devices, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.get_device_module(device).manual_seed(seed)
        yield


def operator_task(
    operator: Operator, local: LocalOperator, reads: Sequence[str], position: int
) -> Task:
    """A random operator is seeded by its shard's index, so that replicas of a shard agree."""
    shard = local.devices.index(local.outputs[0].axes)

    def run(*tensors: Tensor) -> Sequence[Tensor]:
        results = operator.run(local, *tensors)
        return (results,) if isinstance(results, Tensor) else results

    def run_seeded(seed: Tensor, *tensors: Tensor) -> Sequence[Tensor]:
        with _seeded(hash((int(seed), position, shard)), local.devices.device):
            return run(*tensors)

    writes = tuple(value.name for value in operator.outputs)
    if operator.is_random:
        return Task((SEED, *reads), writes, run_seeded)
    return Task(tuple(reads), writes, run)


@dataclass(frozen=True)
class KernelInput:
    """A tensor that a kernel reads, and the function that brings it into the kernel's layout."""

    source: str
    fetch: Callable[[Tensor], Tensor]
    is_fetched_again: bool = False  # Freed after use, and fetched again for the backward pass.


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _fetching_again(fetches: Mapping[int, Callable[[], Tensor]]) -> saved_tensors_hooks:
    """Makes autograd save how to fetch each tensor at these addresses, and not the tensor."""

    def pack(tensor: Tensor) -> Callable[[], Tensor]:
        fetch = fetches.get(_address(tensor))
        if fetch is None:
            kept = tensor.detach()  # Avoids a reference cycle between a result and its node.
            return lambda: kept
        view = tensor.shape, tensor.stride(), tensor.storage_offset()
        return lambda: fetch().as_strided(*view)

    return saved_tensors_hooks(pack, lambda unpack: unpack())


@dataclass(frozen=True)
class Kernel:
    kernel_inputs: Sequence[KernelInput]
    body: Callable[..., Sequence[Tensor]]

    def __call__(self, *sources: Tensor) -> Sequence[Tensor]:
        inputs, fetches = [], {}
        for kernel_input, source in zip(self.kernel_inputs, sources, strict=True):
            inputs.append(kernel_input.fetch(source))
            if kernel_input.is_fetched_again:
                fetches[_address(inputs[-1])] = partial(kernel_input.fetch, source.detach())
        with _fetching_again(fetches) if fetches else nullcontext():
            return self.body(*inputs)
