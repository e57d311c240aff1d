"""Translates an exported graph to the solver's operators."""

import operator

import torch
from torch import Tensor, fx

from shardwright._errors import InputError
from shardwright.torch._aten import example_of, name_of, operands_of
from shardwright.torch._builder import Builder, is_no_op, same_on_shards
from shardwright.torch._capture import Capture
from shardwright.torch._graph import Graph, Operator, Value, identity
from shardwright.torch._layouts import LocalOperator
from shardwright.torch._operators import RULES

# If a model has any in-place operator, export rewrites dropout and batch norm to these forms.
# Only their first result is the original operator's.
_FIRST_RESULTS = {
    "native_dropout": "Dropout",
    "_native_batch_norm_legit_no_training": "BatchNormalization",
}


def _add_sources(builder: Builder, capture: Capture) -> None:
    for node in capture.inputs:
        if isinstance(example := node.meta.get("val"), Tensor):
            value = Value(builder.unique(node.name), tuple(example.shape), example.dtype, "input")
            builder.values[node] = builder.graph.inputs[node] = value
    for node, name in capture.parameters.items():
        example = example_of(node)
        value = Value(name, tuple(example.shape), example.dtype, "parameter")
        builder.values[node] = builder.graph.parameters[name] = value


def _item(builder: Builder, node: fx.Node) -> Value:
    """Translates `getitem`. An unknown operator has one result in graph JSON, so it is repeated."""
    source, index = node.args
    assert isinstance(source, fx.Node) and isinstance(index, int)
    if source in builder.lists:
        return builder.lists[source][index]

    def run(local: LocalOperator, *tensors: Tensor) -> Tensor:
        return same_on_shards(source)(local, *tensors)[index]

    example = example_of(node)
    result = builder.new_value(node.name, example.shape, example.dtype)
    known = _FIRST_RESULTS.get(name_of(source)) if index == 0 else None
    return builder.add(source, known or str(source.target), run, outputs=[result])


def _mixes_types(node: fx.Node) -> bool:
    """Whether integers meet floats, so that the solver might infer a result without a gradient."""
    if name_of(node) not in ("pow", "where", "masked_fill"):
        return False
    types = {example_of(one).dtype for one in operands_of(node)} - {torch.bool}
    return len({dtype.is_floating_point for dtype in types}) > 1


def _add_node(builder: Builder, node: fx.Node) -> None:
    if node.target is operator.getitem:
        builder.values[node] = _item(builder, node)
        return
    rule = RULES.get(name_of(node))
    value = rule(builder, node) if rule and not _mixes_types(node) else None
    if not isinstance(node.meta["val"], list | tuple):
        builder.values[node] = value or builder.add(node, str(node.target))


def _needed(capture: Capture) -> list[fx.Node]:
    needed = {output for output in capture.outputs if isinstance(output, fx.Node)}
    for node in reversed(capture.graph.nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    return [node for node in capture.graph.nodes if node in needed and node.op == "call_function"]


def _output_names(builder: Builder, capture: Capture) -> list[str]:
    """Renames `logits` if the model has its own loss, or the solver would append a second one."""
    names = capture.output_names()
    if "loss" in names:
        names = [name.replace("logits", "scores") for name in names]
    return [builder.unique(name) for name in names]


def _add_output(builder: Builder, node: fx.Node, name: str) -> None:
    source = builder.value_of(node)
    result = Value(name, source.shape, source.dtype)
    builder.graph.outputs.append(result)
    builder.graph.operators.append(
        Operator(name, "Identity", (source,), (result,), identity, "module", {})
    )


def translate(capture: Capture) -> Graph:
    builder = Builder(capture)
    _add_sources(builder, capture)
    names = _output_names(builder, capture)
    for node in _needed(capture):
        if node in builder.constants:
            if is_no_op(node) and operands_of(node)[0] in builder.values:
                builder.values[node] = builder.values[operands_of(node)[0]]
        elif is_no_op(node):
            builder.values[node] = builder.value_of(operands_of(node)[0])
        else:
            _add_node(builder, node)
    for output, name in zip(capture.outputs, names, strict=True):
        if isinstance(output, fx.Node):
            _add_output(builder, output, name)
    if not builder.graph.outputs:
        raise InputError("the module returns no tensor, so there is nothing to plan")
    builder.graph.drop_unused()
    return builder.graph
