"""Turns the graph of the global batch into that of one micro-batch.

A sum over a micro-batch is scaled to stand for the global batch's. So the mean of the
micro-batches' losses is the global loss, whether that is a sum or a mean.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from torch import Tensor, fx, nn
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright.torch._aten import example_of
from shardwright.torch._capture import Capture, capture_call
from shardwright.torch._constants import with_ancestors
from shardwright.torch._graph import Graph, LocalForm, Operator, Value
from shardwright.torch._layouts import LocalOperator
from shardwright.torch._translate import translate

_SUMS = ("ReduceSum", "SoftmaxCrossEntropyLoss")
_BY_INDEX = ("Gather", "GatherElements", "ScatterElements", "TopK", "Slice")
_LINEAR = ("Add", "Sub", "Neg", "Cast", "Identity", "Reshape", "ReduceSum", "ReduceMean")


def _refusal(cause: str) -> InputError:
    return InputError(
        f"the batch cannot be cut into micro-batches, since {cause}; change that, or solve with "
        "micro_batches=1"
    )


def _with_double_batch(module: nn.Module, capture: Capture) -> tuple[Capture, Graph]:
    """A second export shows which dimensions run over the batch.

    An export of the micro-batch itself would have other operators if that is a single example.
    """
    leaves = pytree.tree_leaves(capture.example)
    batch = next(len(one) for one in leaves if isinstance(one, Tensor) and one.dim())

    def doubled(tensor: Tensor) -> Tensor:
        has_batch = tensor.shape[:1] == (batch,)
        return tensor.new_empty(2 * batch, *tensor.shape[1:]) if has_batch else tensor

    example = pytree.tree_map_only(Tensor, doubled, capture.example)
    try:
        other = capture_call(module, example, capture.dtype, capture.is_rewritten)
    except InputError as error:
        raise _refusal(f"the module fails on a batch of another size ({error})") from error
    graph = translate(other)
    if [node.name for node in other.graph.nodes] != [node.name for node in capture.graph.nodes]:
        raise _refusal("the module runs other operators on a batch of another size")
    return other, graph


def _batch_dimension(shape: Sequence[int], doubled: Sequence[int]) -> int | None:
    for dimension, size in enumerate(shape):
        if (*shape[:dimension], 2 * size, *shape[dimension + 1 :]) == doubled:
            return dimension
    return None


def _micro_value(value: Value, doubled: Value | None, count: int) -> Value:
    if doubled == value:
        return value
    dimension = _batch_dimension(value.shape, doubled.shape) if doubled else None
    if dimension is None or value.shape[dimension] % count != 0:
        raise _refusal(f"'{value.name}' {list(value.shape)} has no part for each example")
    shape = list(value.shape)
    shape[dimension] //= count
    return replace(value, shape=tuple(shape), batch_dimension=dimension)


def _expect_examples_in_order(constants: Sequence[fx.Node], doubled: Capture) -> None:
    """A micro-batch reads one run of a constant, so the batch must lead a merged dimension."""
    others = {node.name: node.meta.get("val") for node in doubled.graph.nodes}
    places: dict[fx.Node, tuple[int, int]] = {}  # Rows before the batch's dimension, and its size.
    for node in with_ancestors(constants):
        if not isinstance(other := others[node.name], Tensor):
            continue
        shape = example_of(node).shape
        if (dimension := _batch_dimension(shape, other.shape)) is None:
            continue
        rows, size = places[node] = math.prod(shape[:dimension]), shape[dimension]
        for operand in places.keys() & node.all_input_nodes:
            is_reshaped = example_of(operand).numel() == shape.numel()
            if places[operand][1] != size and not (is_reshaped and places[operand][0] == rows):
                raise _refusal(f"'{node.name}' does not keep each example's elements together")


def _has_batch(values: Sequence[Value]) -> bool:
    return any(value.batch_dimension is not None for value in values)


def _reduces_batch(operator: Operator) -> bool:
    return _has_batch(operator.inputs) and not _has_batch(operator.outputs)


def _indexes_batch(operator: Operator) -> bool:
    if operator.type not in _BY_INDEX:
        return False
    data = operator.inputs[0]
    axes = operator.attributes.get("axes") or [operator.attributes["axis"]]
    return any(axis % len(data.shape) == data.batch_dimension for axis in axes)


def _is_linear_in(operator: Operator, marked: Sequence[bool]) -> bool:
    if operator.type == "Mul":
        return sum(marked) == 1
    if operator.type == "Div":
        return operator.inputs[0].shape == () and list(marked) in ([True], [True, False])
    return operator.type in _LINEAR


def _expect_examples_apart(operators: Sequence[Operator]) -> None:
    """Refuses a graph whose outputs are not the means of those of its micro-batches."""
    reduced: set[Value] = set()
    for operator in operators:
        marked = [value in reduced for value in operator.inputs]
        if _indexes_batch(operator):
            is_allowed = False
        elif any(marked):
            is_allowed = _is_linear_in(operator, marked) and not _has_batch(operator.outputs)
        elif _reduces_batch(operator):
            is_allowed = operator.type in (*_SUMS, "ReduceMean")
        else:
            continue
        if not is_allowed:
            raise _refusal(f"'{operator.name}' ({operator.type}) needs all examples at once")
        reduced.update(operator.outputs)


def _scaled(run: LocalForm, factor: int, local: LocalOperator, *tensors: Tensor) -> Tensor:
    total = run(local, *tensors)
    assert isinstance(total, Tensor)
    return total * factor


def _micro_operator(operator: Operator, values: Mapping[Value, Value], count: int) -> Operator:
    operator = replace(
        operator,
        inputs=tuple(values[value] for value in operator.inputs),
        outputs=tuple(values[value] for value in operator.outputs),
    )
    if operator.type in _SUMS and _reduces_batch(operator):
        return replace(operator, run=partial(_scaled, operator.run, count))
    return operator


def micro_batch_graph(module: nn.Module, capture: Capture, graph: Graph, count: int) -> Graph:
    """The same operators under the same names, for one of `count` micro-batches."""
    if count == 1:
        return graph
    doubled, doubled_graph = _with_double_batch(module, capture)
    others = {value.name: value for value in doubled_graph.values()}
    values = {one: _micro_value(one, others.get(one.name), count) for one in graph.values()}
    cut = [node for value, node in graph.constants.items() if _has_batch([values[value]])]
    _expect_examples_in_order(cut, doubled)
    result = Graph(
        inputs={node: values[value] for node, value in graph.inputs.items()},
        parameters=graph.parameters,
        constants={values[value]: node for value, node in graph.constants.items()},
        outputs=[values[value] for value in graph.outputs],
    )
    nodes = graph.constants | {value: node for node, value in graph.inputs.items()}
    for operator in graph.operators:
        if operator.reads_whole_batch and (source := operator.inputs[0]) in nodes:
            whole = replace(source, name=f"{source.name} of the whole batch", kind="constant")
            result.constants[whole] = nodes[source]
            result.operators.append(replace(operator, inputs=(whole,)))
            values.update(zip(operator.outputs, operator.outputs, strict=True))
        else:
            result.operators.append(_micro_operator(operator, values, count))
    _expect_examples_apart(result.operators)
    return result
