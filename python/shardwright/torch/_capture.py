"""Exports a module, and classifies the graph's inputs, weights, buffers and outputs."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.distributed.tensor import DTensor
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright.torch._aten import arguments_of, name_of

Inputs = Tensor | Sequence[Any] | Mapping[str, Any]
"""A module's one argument, its positional arguments, or its keyword arguments."""

Call = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass(frozen=True)
class Capture:
    graph: fx.Graph
    signature: inspect.Signature
    example: Call  # With tensors on the meta device.
    inputs: list[fx.Node]  # One for each leaf of the example.
    parameters: dict[fx.Node, str]  # A tied weight has its first name.
    frozen: frozenset[str]  # The parameters that require no gradient.
    buffers: dict[fx.Node, str]
    literals: dict[fx.Node, Tensor]  # Tensor literals, and attributes that are not buffers.
    outputs: list[Any]  # Nodes, or plain values.
    output_tree: pytree.TreeSpec

    def output_names(self) -> list[str]:
        """Each output's path, such as `logits`, or `output.1` if the module does not name it."""
        tree = pytree.tree_unflatten(range(len(self.outputs)), self.output_tree)
        paths = [path for path, _ in pytree.tree_flatten_with_path(tree)[0]]
        names = [".".join(str(key).strip(".[]'") for key in path) for path in paths]
        return [name if name[:1].isalpha() else f"output.{name}".rstrip(".") for name in names]


def normal_call(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Call:
    """Normalises a call, so that passing an argument by position or by name compares equal."""
    bound = signature.bind(*args, **kwargs)
    return bound.args, dict(sorted(bound.kwargs.items()))


def call_of(signature: inspect.Signature, inputs: Inputs) -> Call:
    try:
        if isinstance(inputs, Mapping):
            return normal_call(signature, (), inputs)
        return normal_call(signature, [inputs] if isinstance(inputs, Tensor) else inputs, {})
    except TypeError as error:
        raise InputError(f"the inputs do not suit the module: {error}") from error


def _without_data(call: Call, device: torch.device) -> Call:
    """Gives each input a new tensor. Export would merge two inputs that are the same tensor."""
    blank: Call = pytree.tree_map_only(
        Tensor, lambda tensor: torch.empty(tensor.shape, dtype=tensor.dtype, device=device), call
    )
    return blank


def _is_higher_order(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.HigherOrderOperator)


def _expect_plain_weights(program: torch.export.ExportedProgram) -> None:
    """Refuses nested graphs around weights. Inlining a `no_grad` block would add gradients."""
    parameters = program.graph_signature.inputs_to_parameters
    trained = {node for node in program.graph.nodes if node.name in parameters}
    for node in program.graph.nodes:
        if not trained.intersection(node.all_input_nodes):
            continue
        trained.add(node)
        if _is_higher_order(node):
            raise InputError(
                f"'{node.name}' ({node.target}) depends on a weight; write the model without "
                "control flow, `no_grad` or `autocast` around what is trained"
            )


def _has_gradient(node: object) -> bool:
    meta = node.meta.get("tensor_meta") if isinstance(node, fx.Node) else None
    return bool(getattr(meta, "requires_grad", False))


def _expect_plain_gradients(graph: fx.Graph) -> None:
    """Refuses a custom autograd.Function, since export drops its backward pass.

    Its forward pass shows as a result that needs no gradient although its input does.
    """
    for node in graph.nodes:
        name, result = name_of(node), node.meta.get("val")
        if not name or name.startswith(("detach", "new_", "histc")) or name.endswith("_like"):
            continue
        is_real = isinstance(result, Tensor) and result.is_floating_point()
        if is_real and node.args and _has_gradient(node.args[0]) and not _has_gradient(node):
            raise InputError(
                f"'{node.name}' ({node.target}) seems to be inside an autograd.Function, whose "
                "backward pass cannot be captured; write it with `detach` or as a custom operator"
            )


def _expect_fixed_statistics(graph: fx.Graph) -> None:
    for node in graph.nodes:
        arguments = arguments_of(node) if name_of(node) == "batch_norm" else {}
        if arguments.get("training") and arguments["running_mean"] is not None:
            raise InputError(
                f"'{node.name}' updates the running statistics of a batch norm; put that module "
                "in eval mode, or use a group norm"
            )


def _functional(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Rewrites the program without in-place operators and without nested graphs."""
    _expect_plain_weights(program)
    _expect_plain_gradients(program.graph)
    _expect_fixed_statistics(program.graph)
    schemas = (getattr(node.target, "_schema", None) for node in program.graph.nodes)
    if any(map(_is_higher_order, program.graph.nodes)) or any(
        one and one.is_mutable for one in schemas
    ):
        program = program.run_decompositions({})
    for output in program.graph_signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise InputError(f"the module changes '{output.target}' as it runs; do that outside")
    return program


def _first_names(module: nn.Module) -> dict[str, str]:
    first = {parameter: name for name, parameter in module.named_parameters()}
    return {name: first[one] for name, one in module.named_parameters(remove_duplicate=False)}


def capture(module: nn.Module, inputs: Inputs) -> Capture:
    if any(isinstance(parameter, DTensor) for parameter in module.parameters()):
        raise InputError("the module is sharded already; give one with plain parameters")
    if module._forward_hooks or module._forward_pre_hooks:
        raise InputError("the module's forward hooks would run twice; add them after `apply`")
    return capture_call(module, call_of(inspect.signature(module.forward), inputs))


def _exported(module: nn.Module, example: Call) -> torch.export.ExportedProgram:
    device = next((parameter.device for parameter in module.parameters()), torch.device("cpu"))
    try:
        return torch.export.export(module, *_without_data(example, device))
    except RuntimeError as error:
        if "transformers.cache_utils" not in str(error):
            raise
        raise InputError(
            f"{type(module).__name__} returns a cache of keys and values, which cannot be "
            "captured; set use_cache=False in its config"
        ) from error


def capture_call(module: nn.Module, example: Call) -> Capture:
    with torch.enable_grad():
        program = _functional(_exported(module, example))
    nodes = program.graph.find_nodes(op="placeholder")
    specs = dict(zip(nodes, program.graph_signature.input_specs, strict=True))

    def sources(kind: InputKind) -> dict[fx.Node, str]:
        return {node: spec.target or "" for node, spec in specs.items() if spec.kind == kind}

    names = _first_names(module)
    literals = sources(InputKind.CONSTANT_TENSOR)
    return Capture(
        graph=program.graph,
        signature=inspect.signature(module.forward),
        example=_without_data(example, torch.device("meta")),
        inputs=list(sources(InputKind.USER_INPUT)),
        parameters={node: names[name] for node, name in sources(InputKind.PARAMETER).items()},
        frozen=frozenset(name for name, one in module.named_parameters() if not one.requires_grad),
        buffers=sources(InputKind.BUFFER),
        literals={node: program.constants[name] for node, name in literals.items()},
        outputs=list(program.graph.output_node().args[0]),
        output_tree=program.call_spec.out_spec,
    )
