"""Exports a module, and classifies the graph's inputs, weights, buffers and outputs."""

import inspect
import traceback
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.distributed.tensor import DTensor
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright.torch._aten import arguments_of, blank, described, is_empty, name_of
from shardwright.torch._custom_functions import expect_usual_gradients
from shardwright.torch._experts import with_routed_experts
from shardwright.torch._precision import as_if_converted, converted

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
    dtype: torch.dtype | None  # To which the module and its inputs are converted.
    is_rewritten: bool  # False to get the operators that the plans of release 0.1.0 name.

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
    result: Call = pytree.tree_map_only(
        Tensor, lambda tensor: torch.empty(tensor.shape, dtype=tensor.dtype, device=device), call
    )
    return result


def _is_higher_order(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.HigherOrderOperator)


def _returns_only_integers(node: fx.Node) -> bool:
    results = pytree.tree_leaves(node.meta.get("val"))
    return not any(one.is_floating_point() or one.is_complex() for one in results)


def _expect_plain_weights(program: torch.export.ExportedProgram) -> None:
    """Refuses nested graphs around weights. Inlining a `no_grad` block would add gradients.

    One that only chooses indices, as for sparse attention, has none to add.
    """
    parameters = program.graph_signature.inputs_to_parameters
    trained = {node for node in program.graph.nodes if node.name in parameters}
    for node in program.graph.nodes:
        if not trained.intersection(node.all_input_nodes):
            continue
        trained.add(node)
        is_no_grad = node.target is torch.ops.higher_order.wrap_with_set_grad_enabled
        if _is_higher_order(node) and not (is_no_grad and _returns_only_integers(node)):
            raise InputError(
                f"{described(node)} depends on a weight; write the model without "
                "control flow, `no_grad` or `autocast` around what is trained"
            )


def _expect_fixed_statistics(graph: fx.Graph) -> None:
    for node in graph.nodes:
        arguments = arguments_of(node) if name_of(node) == "batch_norm" else {}
        if arguments.get("training") and arguments["running_mean"] is not None:
            raise InputError(
                f"{described(node)} updates the running statistics of a batch norm; put that "
                "module in eval mode, or use a group norm"
            )


def _functional(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Rewrites the program without in-place operators and without nested graphs."""
    _expect_plain_weights(program)
    expect_usual_gradients(program.graph)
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


def capture(
    module: nn.Module, inputs: Inputs, dtype: torch.dtype | None, is_rewritten: bool = True
) -> Capture:
    if any(isinstance(parameter, DTensor) for parameter in module.parameters()):
        raise InputError("the module is sharded already; give one with plain parameters")
    if module._forward_hooks or module._forward_pre_hooks:
        raise InputError("the module's forward hooks would run twice; add them after `apply`")
    example = _without_data(
        call_of(inspect.signature(module.forward), inputs), torch.device("meta")
    )
    return capture_call(module, converted(example, dtype), dtype, is_rewritten)


def _failing_submodule(module: nn.Module, error: BaseException) -> str:
    """Names the innermost submodule whose code was running."""
    paths = {id(one): path for path, one in module.named_modules() if path}
    owners = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    found = [f" in '{paths[id(one)]}' ({type(one).__name__})" for one in owners if id(one) in paths]
    return found[-1] if found else ""


def _exported(module: nn.Module, example: Call) -> torch.export.ExportedProgram:
    device = next((parameter.device for parameter in module.parameters()), torch.device("cpu"))
    try:
        return torch.export.export(module, *_without_data(example, device))
    except Exception as error:  # The module's own code may raise anything.
        place, cause = _failing_submodule(module, error), str(error).strip().partition("\n")[0]
        if "transformers.cache_utils" in str(error):
            problem = "it returns a cache of keys and values; set use_cache=False in its config"
        elif isinstance(error, GuardOnDataDependentSymNode):
            problem = f"sizes or control flow depend on the data{place}; write it without that"
        else:
            problem = f"torch.export fails{place} with {type(error).__name__}: {cause}"
        raise InputError(problem) from error


def _plain_if_empty(output: object) -> object:
    is_plain = isinstance(output, fx.Node) and is_empty(output)
    return blank(output, torch.device("cpu")) if is_plain else output  # type: ignore[arg-type]


def capture_call(
    module: nn.Module, example: Call, dtype: torch.dtype | None, is_rewritten: bool
) -> Capture:
    experts = with_routed_experts(module) if is_rewritten else nullcontext()
    with torch.enable_grad(), as_if_converted(module, dtype), experts:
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
        outputs=list(map(_plain_if_empty, program.graph.output_node().args[0])),
        output_tree=program.call_spec.out_spec,
        dtype=dtype,
        is_rewritten=is_rewritten,
    )
