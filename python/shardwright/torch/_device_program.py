"""Turns a graph and its plan into the tasks of one device's forward pass."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from shardwright._layouts import shard_shape
from shardwright._plan import Plan
from shardwright._resharding import read_resharding
from shardwright.torch._collectives import Reshard, plan_reshard
from shardwright.torch._dispatch import tasks_with_journeys
from shardwright.torch._experts import EXPERT_MATMUL
from shardwright.torch._frozen import frozen_in
from shardwright.torch._gradients import Accumulation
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
from shardwright.torch._layouts import (
    Devices,
    LocalOperator,
    TensorSharding,
    is_contiguous_in_micro_batch,
)
from shardwright.torch._parts import Layer, join_into_parts
from shardwright.torch._saving import PRODUCTS, keeping_products
from shardwright.torch._split_backward import (
    SPLITTING_SCHEDULES,
    Deferred,
    is_matrix_product,
    with_split_backward,
)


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


def _is_linear(operator: Operator) -> bool:
    """Whether autograd saves at most a constant for it, as for each part of a rotary embedding."""
    if operator.type == "Mul":
        return sum(value.kind != "constant" for value in operator.inputs) == 1
    return operator.type in ("Add", "Sub", "Neg", "Cast", "Concat", "Reshape", "Slice", "Split")


class DeviceProgram:
    """The `parts` of the forward pass, of all stages. The constructor is collective.

    If it `accumulates`, the caller reduces the gradients that the plan reduces once a step. It
    passes a plain shard for each source in `accumulations`.
    """

    def __init__(self, graph: Graph, plan: Plan, devices: Devices, accumulates: bool) -> None:
        document = plan.document
        self.graph, self.devices, self._accumulates = graph, devices, accumulates
        self.accumulations: dict[str, Accumulation] = {}
        self.deferred: Deferred = []
        self._splits_backward = document.get("pipeline", {}).get("schedule") in SPLITTING_SCHEDULES
        self._is_eager = document["options"].get("stack", {}).get("eager_attention", False)
        self._values = {value.name: value for value in graph.values()}
        self.frozen = frozen_in(plan)
        self._with_gradients = graph.values_with_gradients(self.frozen)
        self._entries = {entry["name"]: entry for entry in document["operators"]}
        self._positions = {operator.name: index for index, operator in enumerate(graph.operators)}
        self._edges = {
            (edge["tensor"], edge.get("to"), edge.get("input", 0) if "to" in edge else 0): edge
            for edge in document["edges"]
        }
        self.held = {
            entry["name"]: self._sharding(entry)
            for entry in document["tensors"] + document["parameters"]
        }
        # For each tensor, the name under which its readers find it, and each such name's layout.
        self._locations = {name: name for name in self.held}
        self._shardings = dict(self.held)
        self._transposes: dict[Value, tuple[Value, list[int]]] = {}
        layers = [
            Layer(part, layer is not None, self._tasks_of(list(run)))
            for (part, layer), run in self._layers()
        ]
        losses = {entry["inputs"][0]["tensor"]: entry for entry in document["losses"]}
        ends = [self._output(value, losses.get(value.name)) for value in graph.outputs]
        self.outputs = [sharding for _, sharding in ends]
        layers.append(Layer(layers[-1].part, False, [task for task, _ in ends]))
        self.parts = join_into_parts(layers, [task.writes[0] for task, _ in ends])

    def blank(self, location: str) -> Tensor:
        """A tensor without data, like this device's shard of one that a part receives."""
        sharding = self._shardings[location]
        value = self._values[sharding.name]
        shape = shard_shape(value.name, value.shape, sharding.layout, self.devices.sizes)
        has_gradient = value in self._with_gradients
        return torch.empty(shape, dtype=value.dtype, device="meta", requires_grad=has_gradient)

    def _sharding(self, entry: dict[str, Any]) -> TensorSharding:
        """A plan's shapes are those of the global batch, and the graph's may be a micro-batch's."""
        sharding = TensorSharding.read(entry)
        shape = self._values.get(sharding.name, sharding).shape
        if shape == sharding.shape:
            return sharding
        is_contiguous = is_contiguous_in_micro_batch(entry, shape, self.devices.sizes)
        return replace(sharding, shape=shape, is_contiguous=is_contiguous)

    def _layers(self) -> "groupby[tuple[int, str | None], list[Operator]]":
        """Each kernel's operators, with the kernels grouped by part and by recomputed layer."""
        members: dict[str, list[Operator]] = defaultdict(list)
        for operator in self.graph.operators:
            if operator.type == "Transpose":
                self._add_transpose(operator)
            else:
                last = self._entries[operator.name].get("fused_into", operator.name)
                members[last].append(operator)
        kernels = [members[one.name] for one in self.graph.operators if one.name in members]
        return groupby(kernels, lambda kernel: self._part_and_layer(kernel[-1]))

    def _part_and_layer(self, operator: Operator) -> tuple[int, str | None]:
        entry, layer = self._entries[operator.name], re.match(r".*?\.\d+\.", operator.scope)
        return entry.get("part", 0), layer[0] if layer and entry.get("recomputed") else None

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
                tasks += self._reshard_result(self._sharding(entry))
        return tasks

    def _reshard_result(self, made: TensorSharding) -> list[Task]:
        """A result with several readers is resharded once, to the layout that all start from."""
        held, self._shardings[made.name] = self.held.get(made.name), made
        if held is None:
            self._locations[made.name] = made.name
            return []
        name = f"{made.name} as held"
        self._locations[made.name], self._shardings[name] = name, held
        reshard = plan_reshard(self._edges.get((made.name, None, 0)), made, held, self.devices)
        return [replace(_reshard_task(made.name, name, reshard), is_result_reshard=True)]

    def _kernel_input(
        self, root: Value, wanted: TensorSharding, reader: Operator, index: int
    ) -> KernelInput:
        if root.kind == "constant":
            shard = partial(self.devices.shard, layout=wanted.layout)
            if not wanted.is_contiguous:
                entry = self._entries[reader.name]["inputs"][index]
                shard = partial(self.devices.strided_shard, entry=entry)
            if reader.type == "Attention" and root.dtype == torch.bool:
                fetch = partial(_fetch_mask, shard, reader.outputs[0].dtype)
                return KernelInput(root.name, fetch, is_fetched_again=True)
            return KernelInput(root.name, shard)
        source = self._locations[root.name]
        sharding = self._shardings[source]
        edge = self._edges.get((root.name, reader.name, index))
        reshard = plan_reshard(edge, sharding, wanted, self.devices)
        if root.kind != "parameter":
            return KernelInput(source, reshard)
        if self._accumulates and edge and not edge["steps"] and edge["gradient_steps"]:
            return KernelInput(self._accumulation(edge, sharding), Reshard())
        # A weight that is gathered for a recomputation is kept for that layer's backward pass.
        is_freed = bool(reshard.steps) and not self._entries[reader.name].get("recomputed")
        return KernelInput(source, partial(_fetch_weight, reshard), is_freed)

    def _accumulation(self, edge: dict[str, Any], stored: TensorSharding) -> str:
        """Adds a source, which all readers of the weight share if they reduce it alike."""
        layout = stored.layout
        path = read_resharding(edge, stored.shape, layout, layout, self.devices.sizes).gradient
        assert path is not None
        name = f"{stored.name} before {path}"
        self.accumulations[name] = Accumulation(stored.name, path)
        return name

    def _as_run(self, operator: Operator) -> Operator:
        """A recomputed layer's backward pass is not split: the plan counts only its input."""
        if not self._splits_backward or self._entries[operator.name].get("recomputed"):
            return operator
        if is_matrix_product(operator) and self._root_of(operator.inputs[1])[0].kind == "parameter":
            return with_split_backward(operator, self.deferred)
        return operator

    def _narrowing_task(self, made: TensorSharding, wanted: TensorSharding) -> Task:
        """Eager attention repeats all key heads, and takes those that its own query heads share."""
        layout = tuple(tuple(one for one in axes if one not in made.axes) for axes in wanted.layout)
        shard = partial(self.devices.shard, layout=layout)
        return Task((made.name,), (f"{made.name} as {wanted.layout}",), lambda one: (shard(one),))

    def _member_tasks(
        self,
        member: Operator,
        local: LocalOperator,
        inner: dict[Value, TensorSharding],
        kernel_inputs: dict[str, KernelInput],
    ) -> list[Task]:
        """Any views of its operands, and then the member. Adds to `kernel_inputs`."""
        tasks: list[Task] = []
        reads = []
        for index, value in enumerate(member.inputs):
            root, order = self._root_of(value)
            name, wanted = root.name, _in_root_order(local.inputs[index], root, order)
            if root not in inner:
                name = f"{root.name} as {wanted.layout}"
                if name not in kernel_inputs:
                    kernel_inputs[name] = self._kernel_input(root, wanted, member, index)
            elif set(wanted.axes) - set(inner[root].axes):
                tasks.append(self._narrowing_task(inner[root], wanted))
                name = tasks[-1].writes[0]
            if root != value:
                tasks.append(_transpose_task(name, order))
                name = tasks[-1].writes[0]
            reads.append(name)
        position = self._positions[member.name]
        return [*tasks, operator_task(self._as_run(member), local, reads, position)]

    def _kernel(self, members: list[Operator]) -> Task:
        parts = [(member, self._local_operator(member)) for member in members]
        inner = {
            value: made
            for member, local in parts
            for value, made in zip(member.outputs, local.outputs, strict=True)
        }
        kernel_inputs: dict[str, KernelInput] = {}

        def tasks_of(member: Operator, local: LocalOperator) -> list[Task]:
            return self._member_tasks(member, local, inner, kernel_inputs)

        types = {member.type for member in members}
        has_experts = EXPERT_MATMUL in types
        keeps_scores = self._is_eager and not types.isdisjoint(PRODUCTS)
        if has_experts:
            tasks = tasks_with_journeys(parts, tasks_of)
        elif keeps_scores:
            tasks = keeping_products([(member, tasks_of(member, local)) for member, local in parts])
        else:
            tasks = [task for part in parts for task in tasks_of(*part)]
        if any(member.is_random for member in members):
            kernel_inputs[SEED] = KernelInput(SEED, Reshard())
        sequence = TaskSequence(list(kernel_inputs), tasks, tasks[-1].writes)
        is_redone = not has_experts and not keeps_scores and self._needs_checkpoint(members)
        body = partial(recomputed, sequence) if is_redone else sequence
        sources = tuple(kernel_input.source for kernel_input in kernel_inputs.values())
        return Task(sources, tasks[-1].writes, Kernel(list(kernel_inputs.values()), body))

    def _needs_checkpoint(self, members: list[Operator]) -> bool:
        """Whether autograd would save a kernel's intermediates, which the plan does not count."""
        for member in members:
            if member.type == "Attention":
                # With dropout, attention on a CPU keeps its scores.
                return member.is_random and self.devices.device.type == "cpu"
        return len(members) > 1 and not all(map(_is_linear, members))

    def _local_operator(self, operator: Operator) -> LocalOperator:
        entry = self._entries[operator.name]
        inputs, outputs = (tuple(map(self._sharding, entry[key])) for key in ("inputs", "outputs"))
        return LocalOperator(self.devices, inputs, outputs)

    def _output(self, value: Value, loss: dict[str, Any] | None) -> tuple[Task, TensorSharding]:
        """Logits are returned in the layout in which the plan's loss reads them."""
        source = self._locations[value.name]
        sharding = self._shardings[source]
        wanted = self._sharding(loss["inputs"][0]) if loss else sharding
        edge = self._edges.get((value.name, loss["name"], 0)) if loss else None
        reshard = plan_reshard(edge, sharding, wanted, self.devices)
        return _reshard_task(source, f"{value.name} as returned", reshard), wanted


def _in_root_order(sharding: TensorSharding, root: Value, order: list[int]) -> TensorSharding:
    layout = tuple(sharding.layout[order.index(dimension)] for dimension in range(len(order)))
    return replace(sharding, name=root.name, shape=root.shape, layout=layout)


def _transpose_task(source: str, order: list[int]) -> Task:
    return Task((source,), (f"{source} in order {order}",), lambda one: (one.permute(order),))
