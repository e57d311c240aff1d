"""Turns a graph and its plan into the tasks of one device's forward pass."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from shardwright._plan import Plan
from shardwright.torch._collectives import Reshard, plan_reshard
from shardwright.torch._graph import Graph, Operator, Value
from shardwright.torch._kernel import (
    SEED,
    Kernel,
    KernelInput,
    Task,
    TaskSequence,
    operator_task,
    recomputed,
)
from shardwright.torch._layouts import Devices, LocalOperator, TensorSharding


def _reshard_task(source: str, target: str, reshard: Reshard) -> Task:
    return Task((source,), (target,), lambda tensor: (reshard(tensor),))


def _fetch_weight(reshard: Reshard, weight: Tensor) -> Tensor:
    """Unwraps the DTensor only where it is read, so that its gradient is accumulated at once.

    Autograd runs its nodes in the reverse order of their creation.
    """
    assert isinstance(weight, DTensor)
    return reshard(weight.to_local())


def _fetch_mask(shard: Callable[[Tensor], Tensor], dtype: torch.dtype, visible: Tensor) -> Tensor:
    """Turns a boolean attention mask into an additive one.

    PyTorch would do so too, but it would keep each layer's copy for the backward pass.
    """
    return torch.where(shard(visible), visible.new_zeros((), dtype=dtype), -torch.inf)


def _outside_reads(tasks: Sequence[Task]) -> tuple[str, ...]:
    written = {name for task in tasks for name in task.writes}
    return tuple({name: 0 for task in tasks for name in task.reads if name not in written})


class DeviceProgram:
    """`run` takes `sources` and returns a shard of each output. The constructor is collective."""

    def __init__(self, graph: Graph, plan: Plan, devices: Devices) -> None:
        document = plan.document
        self._graph, self._devices = graph, devices
        self._entries = {entry["name"]: entry for entry in document["operators"]}
        self._positions = {operator.name: index for index, operator in enumerate(graph.operators)}
        self._edges = {
            (edge["tensor"], edge.get("to"), edge.get("input", 0) if "to" in edge else 0): edge
            for edge in document["edges"]
        }
        self.held = {
            entry["name"]: TensorSharding.read(entry)
            for entry in document["tensors"] + document["parameters"]
        }
        # For each tensor, the name under which its readers find it, and its layout there.
        self._locations = {name: (name, sharding) for name, sharding in self.held.items()}
        self._transposes: dict[Value, tuple[Value, list[int]]] = {}
        layers = [(layer, self._tasks_of(list(run))) for layer, run in self._layers()]
        losses = {entry["inputs"][0]["tensor"]: entry for entry in document["losses"]}
        ends = [self._output(value, losses.get(value.name)) for value in graph.outputs]
        self.outputs = [sharding for _, sharding in ends]
        tasks = _with_recomputation([*layers, (None, [task for task, _ in ends])])
        self.sources = _outside_reads(tasks)
        self.run = TaskSequence(self.sources, tasks, [task.writes[0] for task, _ in ends])

    def _layers(self) -> "groupby[str | None, list[Operator]]":
        """Each kernel's operators, with the kernels grouped by their recomputed layer, if any."""
        members: dict[str, list[Operator]] = defaultdict(list)
        for operator in self._graph.operators:
            if operator.type == "Transpose":
                self._add_transpose(operator)
            else:
                last = self._entries[operator.name].get("fused_into", operator.name)
                members[last].append(operator)
        kernels = [members[one.name] for one in self._graph.operators if one.name in members]
        return groupby(kernels, lambda kernel: self._recomputed_layer(kernel[-1]))

    def _recomputed_layer(self, operator: Operator) -> str | None:
        layer = re.match(r".*?\.\d+\.", operator.scope)
        return layer[0] if layer and self._entries[operator.name].get("recomputed") else None

    def _add_transpose(self, operator: Operator) -> None:
        """A transpose is no kernel: its readers read its input in another order."""
        root, order = self._root_of(operator.inputs[0])
        permutation = operator.attributes["perm"]
        self._transposes[operator.outputs[0]] = root, [order[index] for index in permutation]

    def _root_of(self, value: Value) -> tuple[Value, list[int]]:
        return self._transposes.get(value, (value, list(range(len(value.shape)))))

    def _tasks_of(self, kernels: list[list[Operator]]) -> list[Task]:
        tasks = []
        for members in kernels:
            tasks.append(self._kernel(members))
            for entry in self._entries[members[-1].name]["outputs"]:
                tasks += self._reshard_result(TensorSharding.read(entry))
        return tasks

    def _reshard_result(self, made: TensorSharding) -> list[Task]:
        """A result with several readers is resharded once, to the layout that all start from."""
        held = self.held.get(made.name)
        if held is None:
            self._locations[made.name] = made.name, made
            return []
        name = f"{made.name} as held"
        self._locations[made.name] = name, held
        reshard = plan_reshard(self._edges.get((made.name, None, 0)), made, held, self._devices)
        return [replace(_reshard_task(made.name, name, reshard), is_result_reshard=True)]

    def _kernel_input(
        self, root: Value, wanted: TensorSharding, reader: Operator, index: int
    ) -> KernelInput:
        if root.kind == "constant":
            wanted.expect_contiguous()
            shard = partial(self._devices.shard, layout=wanted.layout)
            if reader.type == "Attention" and root.dtype == torch.bool:
                fetch = partial(_fetch_mask, shard, reader.outputs[0].dtype)
                return KernelInput(root.name, fetch, is_fetched_again=True)
            return KernelInput(root.name, shard)
        source, sharding = self._locations[root.name]
        edge = self._edges.get((root.name, reader.name, index))
        reshard = plan_reshard(edge, sharding, wanted, self._devices)
        if root.kind != "parameter":
            return KernelInput(source, reshard)
        # A weight that is gathered for a recomputation is kept for that layer's backward pass.
        is_freed = bool(reshard.steps) and not self._entries[reader.name].get("recomputed")
        return KernelInput(source, partial(_fetch_weight, reshard), is_freed)

    def _kernel(self, members: list[Operator]) -> Task:
        inner = {value for member in members for value in member.outputs}
        kernel_inputs: dict[str, KernelInput] = {}
        tasks: list[Task] = []
        for member in members:
            local, reads = self._local_operator(member), []
            for index, value in enumerate(member.inputs):
                root, order = self._root_of(value)
                name = root.name
                if root not in inner:
                    wanted = _in_root_order(local.inputs[index], root, order)
                    name = f"{root.name} as {wanted.layout}"
                    if name not in kernel_inputs:
                        kernel_inputs[name] = self._kernel_input(root, wanted, member, index)
                if root != value:
                    tasks.append(_transpose_task(name, order))
                reads.append(name if root == value else tasks[-1].writes[0])
            tasks.append(operator_task(member, local, reads, self._positions[member.name]))
        if any(member.is_random for member in members):
            kernel_inputs[SEED] = KernelInput(SEED, Reshard())
        sequence = TaskSequence(list(kernel_inputs), tasks, tasks[-1].writes)
        body = partial(recomputed, sequence) if self._needs_checkpoint(members) else sequence
        kernel = Kernel(list(kernel_inputs.values()), body)
        return Task(
            tuple(kernel_input.source for kernel_input in kernel_inputs.values()),
            tasks[-1].writes,
            kernel,
        )

    def _needs_checkpoint(self, members: list[Operator]) -> bool:
        """Whether autograd would save a kernel's intermediates, which the plan does not count."""
        for member in members:
            if member.type == "Attention":
                # With dropout, attention on a CPU keeps its scores.
                return member.is_random and self._devices.device.type == "cpu"
        return len(members) > 1

    def _local_operator(self, operator: Operator) -> LocalOperator:
        entry = self._entries[operator.name]
        inputs, outputs = (
            tuple(map(TensorSharding.read, entry[key])) for key in ("inputs", "outputs")
        )
        return LocalOperator(self._devices, inputs, outputs)

    def _output(self, value: Value, loss: dict[str, Any] | None) -> tuple[Task, TensorSharding]:
        """Logits are returned in the layout in which the plan's loss reads them."""
        source, sharding = self._locations[value.name]
        wanted = TensorSharding.read(loss["inputs"][0]) if loss else sharding
        edge = self._edges.get((value.name, loss["name"], 0)) if loss else None
        reshard = plan_reshard(edge, sharding, wanted, self._devices)
        return _reshard_task(source, f"{value.name} as returned", reshard), wanted


def _in_root_order(sharding: TensorSharding, root: Value, order: list[int]) -> TensorSharding:
    layout = tuple(sharding.layout[order.index(dimension)] for dimension in range(len(order)))
    return replace(sharding, name=root.name, shape=root.shape, layout=layout)


def _transpose_task(source: str, order: list[int]) -> Task:
    return Task((source,), (f"{source} in order {order}",), lambda one: (one.permute(order),))


def _with_recomputation(layers: list[tuple[str | None, list[Task]]]) -> list[Task]:
    """Makes one task of each recomputed layer."""
    result: list[Task] = []
    needed: set[str] = set()
    for layer, tasks in reversed(layers):
        if layer is not None:
            tasks = _recomputed_layer(tasks, needed)
        result[:0] = tasks
        needed.update(name for task in tasks for name in task.reads)
    return result


def _recomputed_layer(tasks: list[Task], needed_later: set[str]) -> list[Task]:
    """Resharding a result for later layers stays outside the checkpoint, so that it runs once."""
    read_inside = {name for task in tasks for name in task.reads}
    after = [task for task in tasks if task.is_result_reshard and task.writes[0] not in read_inside]
    inside = [task for task in tasks if task not in after]
    needed = needed_later | {name for task in after for name in task.reads}
    reads = _outside_reads(inside)
    writes = tuple(name for task in inside for name in task.writes if name in needed)
    run = partial(recomputed, TaskSequence(reads, inside, writes), in_full=True)
    return [Task(reads, writes, run), *after]
