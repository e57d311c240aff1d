"""Translates an exported graph to the solver's operators."""

import operator
from collections.abc import Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor, fx

from shardwright._errors import InputError
from shardwright.torch._aten import described, example_of, is_empty, name_of, operands_of
from shardwright.torch._builder import Builder, is_no_op, same_on_shards
from shardwright.torch._capture import Capture
from shardwright.torch._complex import touches_complex
from shardwright.torch._decompositions import decompose
from shardwright.torch._graph import Graph, Operator, Value, identity
from shardwright.torch._layouts import LocalOperator
from shardwright.torch._operators import FIRST_RULES, RULES, element_by_element

# If a model has any in-place operator, export rewrites dropout and batch norm to these forms.
# Only their first result is the original operator's.
_FIRST_RESULTS = {
    "native_dropout": "Dropout",
    "_native_batch_norm_legit_no_training": "BatchNormalization",
}
_AS_PAIRS = "write it with pairs of reals, by `torch.view_as_real`"


def _source(node: fx.Node, name: str, kind: Literal["input", "parameter"]) -> Value:
    example = example_of(node)
    if example.is_complex() and kind == "parameter":
        raise InputError(f"the weight '{name}' is complex; {_AS_PAIRS}")
    if example.is_complex():
        return Value(name, (*example.shape, 2), example.dtype.to_real(), kind)
    return Value(name, tuple(example.shape), example.dtype, kind)


def _add_sources(builder: Builder, capture: Capture) -> None:
    for node in capture.inputs:
        if isinstance(node.meta.get("val"), Tensor) and not is_empty(node):
            value = _source(node, builder.unique(node.name), "input")
            builder.values[node] = builder.graph.inputs[node] = value
    for node, name in capture.parameters.items():
        if not is_empty(node):
            builder.values[node] = builder.graph.parameters[name] = _source(node, name, "parameter")


def _item(builder: Builder, node: fx.Node) -> Value:
    """Translates `getitem`. An unknown operator has one result in graph JSON, so it is repeated."""
    source, index = node.args
    assert isinstance(source, fx.Node) and isinstance(index, int)
    if source in builder.lists:
        part = builder.lists[source][index]
        assert part is not None
        return part if isinstance(part, Value) else builder.value_of(part)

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


def _by_rule(builder: Builder, node: fx.Node, is_rewritten: bool) -> Value | None:
    name = name_of(node)
    if touches_complex(node):  # Its value is its pairs of reals.
        is_view = name in ("view_as_complex", "view_as_real")
        return builder.value_of(operands_of(node)[0]) if is_view else None
    if _mixes_types(node) or (name != "cat" and any(map(is_empty, operands_of(node)))):
        return None
    rule = RULES.get(name, element_by_element) if is_rewritten else FIRST_RULES.get(name)
    return rule(builder, node) if rule else None


def _add_decomposition(builder: Builder, node: fx.Node) -> bool:
    recording = None if name_of(node) in _FIRST_RESULTS else decompose(node)
    if recording is None:
        return False
    for inner in recording.nodes:
        builder.constants.classify(inner)
    for inner in _needed(recording.nodes, recording.results):
        _add_node(builder, inner, is_rewritten=True)
    if isinstance(node.meta["val"], Tensor):
        assert recording.results[0] is not None
        builder.values[node] = builder.value_of(recording.results[0])
    else:
        builder.lists[node] = recording.results
    return True


def _add_operation(builder: Builder, node: fx.Node, is_rewritten: bool) -> None:
    value = _by_rule(builder, node, is_rewritten)
    if value is None and is_rewritten and _add_decomposition(builder, node):
        return
    if value is None and touches_complex(node):
        raise InputError(f"{described(node)} has no form for complex numbers; {_AS_PAIRS}")
    if not isinstance(node.meta["val"], list | tuple):
        builder.values[node] = value or builder.add(node, str(node.target))


def _add_node(builder: Builder, node: fx.Node, is_rewritten: bool) -> None:
    if node in builder.constants:
        if is_no_op(node) and operands_of(node)[0] in builder.values:
            builder.values[node] = builder.values[operands_of(node)[0]]
    elif is_no_op(node):
        builder.values[node] = builder.value_of(operands_of(node)[0])
    elif node.target is operator.getitem:
        builder.values[node] = _item(builder, node)
    else:
        _add_operation(builder, node, is_rewritten)


def _needed(nodes: Sequence[fx.Node], results: Iterable[object]) -> list[fx.Node]:
    needed = {result for result in results if isinstance(result, fx.Node)}
    for node in reversed(nodes):
        if node in needed and not is_empty(node):
            needed.update(node.all_input_nodes)
    return [node for node in nodes if node in needed and node.op == "call_function"]


def _output_names(builder: Builder, capture: Capture) -> list[str]:
    """Renames `logits` if the model has its own loss, or the solver would append a second one."""
    names = capture.output_names()
    if "loss" in names:
        names = [name.replace("logits", "scores") for name in names]
    return [builder.unique(name) for name in names]


def _add_output(builder: Builder, node: fx.Node, name: str) -> None:
    if example_of(node).is_complex():
        raise InputError(f"the output '{name}' is complex; {_AS_PAIRS}")
    source = builder.value_of(node)
    result = Value(name, source.shape, source.dtype)
    builder.graph.outputs.append(result)
    builder.graph.operators.append(
        Operator(name, "Identity", (source,), (result,), identity, "module", {})
    )


def translate(capture: Capture) -> Graph:
    """Call it once for each capture, whose graph gains the nodes of the decompositions."""
    builder = Builder(capture)
    _add_sources(builder, capture)
    names = _output_names(builder, capture)
    for node in _needed(list(capture.graph.nodes), capture.outputs):
        _add_node(builder, node, capture.is_rewritten)
    for output, name in zip(capture.outputs, names, strict=True):
        if isinstance(output, fx.Node):
            _add_output(builder, output, name)
    if not builder.graph.outputs:
        raise InputError("the module returns no tensor, so there is nothing to plan")
    builder.graph.drop_unused()
    return builder.graph
