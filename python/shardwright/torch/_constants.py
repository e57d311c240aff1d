"""Tensors that depend only on sizes, buffers and integer inputs: positions, masks and labels.

Every device computes these tensors in full, and the solver treats them as constants. So an operator
may read any shard of one, such as the loss its own rows of the labels, and nothing is sent.
"""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, fx

from shardwright.torch._aten import (
    arguments_of,
    blank,
    call,
    example_of,
    is_empty,
    is_random,
    name_of,
    operands_of,
)
from shardwright.torch._capture import Capture
from shardwright.torch._products import multiplies_matrices

# These operators read only the shape and type of their first operand.
_FILLS = frozenset(
    {"empty_like", "full_like", "ones_like", "zeros_like"}
    | {"new_empty", "new_full", "new_ones", "new_zeros"}
)
_MASK_LOGIC = frozenset(
    {"eq", "ne", "le", "lt", "ge", "gt", "to", "_to_copy", "where"}
    | {"__and__", "__or__", "bitwise_and", "bitwise_or"}
)


def _read_by(node: fx.Node) -> list[fx.Node]:
    return [] if name_of(node) in _FILLS or is_empty(node) else node.all_input_nodes


def _sums_products(node: fx.Node) -> bool:
    """Whether it multiplies matrices. An outer product, as of rotary angles, does not."""
    name = name_of(node)
    if name == "einsum":
        terms, _, result = arguments_of(node)["equation"].partition("->")
        return any(terms.count(one) > 1 and one not in result for one in terms if one.isalpha())
    if name in ("matmul", "mm", "bmm"):
        return example_of(operands_of(node)[0]).shape[-1] > 1
    return multiplies_matrices(name)


class Constants:
    """The constant nodes. A matrix product of integer inputs is none, so that it is counted."""

    def __init__(self, capture: Capture) -> None:
        integers = {
            node
            for node in capture.inputs
            if isinstance(example := node.meta.get("val"), Tensor)
            and not (example.is_floating_point() or example.is_complex())
        }
        self._nodes = {*capture.buffers, *capture.literals, *integers}
        self._from_inputs = integers if capture.is_rewritten else set()
        for node in capture.graph.nodes:
            self.classify(node)

    def __contains__(self, node: object) -> bool:
        return node in self._nodes

    def classify(self, node: fx.Node) -> None:
        """The node's operands must have been classified."""
        read = _read_by(node)
        if is_empty(node):
            self._nodes.add(node)
        if node.op != "call_function" or is_random(node) or not self._nodes.issuperset(read):
            return
        if self._from_inputs.intersection(read):
            if _sums_products(node):
                return
            self._from_inputs.add(node)
        self._nodes.add(node)


def with_ancestors(results: Iterable[fx.Node]) -> list[fx.Node]:
    """The results and every node that they depend on, in the order of the graph."""
    needed, waiting = set(), list(results)
    while waiting:
        if (node := waiting.pop()) not in needed:
            needed.add(node)
            waiting += _read_by(node)
    return sorted(needed)


def _one_example(tensor: Tensor) -> Tensor:
    """The batch's first example if all examples are equal, and otherwise the whole batch."""
    if tensor.dim() == 0:
        return tensor
    is_uniform = tensor.stride(0) == 0 or bool((tensor == tensor[:1]).all())
    return tensor[:1] if is_uniform else tensor


def _filled(node: fx.Node, device: torch.device) -> Tensor:
    """One number, since a tensor like an activation of the global batch may not fit a device."""
    example, usual = example_of(node), 1 if "ones" in name_of(node) else 0
    number = arguments_of(node).get("fill_value", usual)
    return torch.full((), number, dtype=example.dtype, device=device).expand(example.shape)


def _builds_mask(node: fx.Node) -> bool:
    example = node.meta.get("val")
    return name_of(node) in _MASK_LOGIC and isinstance(example, Tensor) and example.dim() > 2


def _run(node: fx.Node, values: dict[fx.Node, Tensor], device: torch.device) -> Tensor:
    result: Tensor
    if is_empty(node):
        result = blank(node, device)
    elif name_of(node) in _FILLS:
        result = _filled(node, device)
    elif node.target is torch.ops.aten.view_as_real.default:
        result = torch.view_as_real(values[node.all_input_nodes[0]].resolve_conj())
    elif _builds_mask(node):
        # A mask for each example of a global batch can take many gigabytes, so equal examples
        # share one.
        result = call(node, lambda operand: _one_example(values[operand]), device)
        result = result.expand(example_of(node).shape)
    elif node.target is torch.ops.aten.view.default:
        # The strides of a shared mask may not allow a view.
        source, shape = fx.map_arg(node.args, values.__getitem__)
        assert isinstance(source, Tensor) and isinstance(shape, list)
        result = source.reshape(shape)
    else:
        result = call(node, values.__getitem__, device)
    return result


def evaluate(
    nodes: list[fx.Node], placeholders: Mapping[fx.Node, Tensor], device: torch.device
) -> dict[fx.Node, Tensor]:
    values = dict(placeholders)
    for node in nodes:
        if node not in values:
            values[node] = _run(node, values, device)
    return values


def causal_window(mask: fx.Node) -> int | None:
    """How many of the latest keys a mask shows each query, if it hides all others for any input.

    For a plain causal mask that is the number of keys.
    """
    nodes, example = with_ancestors([mask]), example_of(mask)
    if any(node.op == "placeholder" or is_random(node) for node in nodes):
        return None
    if example.dim() < 2 or example.shape[-1] != example.shape[-2] or example.shape[-1] == 1:
        return None
    cpu = torch.device("cpu")
    found = evaluate(nodes, {}, cpu)[mask]
    found = _one_example(found) if example.dim() > 2 else found
    if found.dtype != torch.bool:
        if not ((found == 0) | (found <= torch.finfo(found.dtype).min)).all():
            return None
        found = found == 0
    window = int(found[..., -1, :].sum(-1).max())
    band = torch.ones(example.shape[-2:], dtype=torch.bool, device=cpu).tril_().triu_(1 - window)
    return window if window > 0 and (found == band).all() else None
