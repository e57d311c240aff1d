"""Traces a function of a node's operands, and inserts the operators that it calls before the node.

Unlike PyTorch's own tracers it keeps composite operators such as `linear`, which have rules here.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from shardwright.torch._aten import example_of, is_empty, name_of

aten = torch.ops.aten
_META = torch.device("meta")

Results = list[fx.Node | None]


@dataclass(frozen=True)
class Recording:
    nodes: list[fx.Node]
    results: Results  # One for each result of the original node, or None if it is not computed.


def _out_of_place(function: OpOverload) -> OpOverload:
    packet = getattr(aten, function.overloadpacket.__name__.removesuffix("_"))
    result: OpOverload = getattr(packet, function._overloadname)
    if result._schema.is_mutable:
        raise NotImplementedError(f"{function} writes to an argument")
    return result


class _Recorder(TorchDispatchMode):
    def __init__(self, origin: fx.Node) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.nodes: list[fx.Node] = []
        self._origin = origin
        self._operands = {
            node: torch.empty(example_of(node).shape, dtype=example_of(node).dtype, device=_META)
            for node in origin.all_input_nodes
        }
        self._makers = {tensor: node for node, tensor in self._operands.items()}
        self._parts: dict[Tensor, set[Tensor]] = {}  # All results of the operator that made it.

    def tensor_of(self, operand: fx.Node) -> Tensor:
        return self._operands[operand]

    def node_of(self, argument: Any) -> Any:  # noqa: ANN401
        if not isinstance(argument, Tensor):
            return argument
        if argument not in self._makers:
            # A number that C++ has wrapped. `item` raises for any other tensor.
            settings = {"dtype": argument.dtype, "device": _META}
            self._insert(aten.scalar_tensor.default, (argument.item(),), settings, argument)
        return self._makers[argument]

    def _insert(
        self,
        target: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        value: object,
    ) -> None:
        args, kwargs = fx.node.map_aggregate((tuple(args), dict(kwargs)), self.node_of)
        name = f"{self._origin.name}_{target.__name__.split('.')[0]}"
        with self._origin.graph.inserting_before(self._origin):
            node = self._origin.graph.create_node("call_function", target, args, kwargs, name)
        node.meta = {"val": value, "nn_module_stack": self._origin.meta.get("nn_module_stack", {})}
        self.nodes.append(node)
        if isinstance(value, Tensor):
            self._makers[value] = node
        elif isinstance(value, list | tuple):
            self._parts |= dict.fromkeys(value, set(value))
            for index, part in enumerate(value):
                self._insert(operator.getitem, (node, index), {}, part)

    def _widens_operand(self, function: OpOverload, source: object, result: object) -> bool:
        """Decompositions compute in 32 bits, which only a fused kernel does without copies."""
        if function.overloadpacket not in (aten.to, aten._to_copy):
            return False
        assert isinstance(source, Tensor) and isinstance(result, Tensor)
        final = self._origin.meta["val"]
        return (
            any(source is operand for operand in self._operands.values())
            and source.dtype in (torch.bfloat16, torch.float16)
            and (result.dtype, source.dtype) == (torch.float32, getattr(final, "dtype", None))
        )

    def _overwrite(self, tensor: Tensor, result: Tensor) -> None:
        """Forgets the tensor's views, which are out of date. Other parts of a split are not."""
        parts = self._parts.get(tensor, {tensor})
        for other in list(self._makers):
            if other.untyped_storage() is tensor.untyped_storage() and other not in parts:
                del self._makers[other]
        self._makers[tensor] = self._makers[result]

    def __torch_dispatch__(
        self,
        function: OpOverload,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:  # noqa: ANN401
        kwargs = dict(kwargs or {})
        if function.namespace == "prims":  # These have no gradients.
            with self:
                return function.impl_aten(*args, **kwargs)  # type: ignore[attr-defined]
        if function._schema.is_mutable:
            result = self.__torch_dispatch__(_out_of_place(function), types, args, kwargs)
            self._overwrite(args[0], result)
            return args[0]
        if any(one.name == "device" and one.kwarg_only for one in function._schema.arguments):
            kwargs["device"] = _META  # So that it is replaced when the operator runs.
        result = function(*args, **kwargs)
        if args and self._widens_operand(function, args[0], result):
            return args[0]
        if isinstance(result, Tensor) and result in self._makers:
            result = result.view_as(result)  # An operator with nothing to do returns its operand.
        self._insert(function, args, kwargs, result)
        return result


def _like(example: object, tensor: object) -> Tensor | None:
    if isinstance(example, Tensor) and isinstance(tensor, Tensor) and tensor.shape == example.shape:
        return tensor if tensor.dtype == example.dtype else tensor.to(example.dtype)
    return None


def _traced(recorder: _Recorder, node: fx.Node, function: Callable[..., Any]) -> Results:
    args, kwargs = fx.map_arg((node.args, node.kwargs), recorder.tensor_of)
    args = tuple(list(one) if isinstance(one, list) else one for one in args)  # Mutable ones.
    examples = node.meta["val"]
    with recorder:
        found = function(*args, **kwargs)
        if found is None:
            return []
        if isinstance(examples, Tensor):
            examples, found = [examples], [found]
        results = [_like(*pair) for pair in zip_longest(examples, found)]
    return [recorder.node_of(result) for result in results]


def _is_complete(node: fx.Node, results: Results) -> bool:
    if isinstance(node.meta["val"], Tensor):
        return results[0] is not None
    return all(results[user.args[1]] or not user.users for user in node.users)  # type: ignore[index]


def _reads_memory(node: fx.Node, results: Results) -> bool:
    """Such a result depends on strides or on uninitialised memory, and a shard has others."""
    is_read = (bool(node.users) or node in results) and not is_empty(node)
    return is_read and name_of(node).startswith(("as_strided", "empty", "new_empty"))


def _call_of(node: fx.Node) -> str:
    return str((node.target, fx.map_arg((node.args, node.kwargs), _kind_of)))


def _kind_of(node: fx.Node) -> str:
    example = node.meta["val"]
    return f"{example.dtype}{example.shape}" if isinstance(example, Tensor) else ""


def record(node: fx.Node, function: Callable[..., Any]) -> Recording | None:
    """None if the function cannot stand for the node, or leads back to a call that it came from."""
    # Only without autograd's dispatch keys do composite operators reach the recorder whole. A
    # function mode, such as that of a default device, would call them in place of their parts.
    with torch.inference_mode(), torch._C.DisableTorchFunction():
        recorder = _Recorder(node)
        try:
            results = _traced(recorder, node, function)
        except Exception:  # A decomposition declines in many ways, such as by reading data.
            results = []
    lineage = {*node.meta.get("lineage", ()), _call_of(node)}
    is_sound = not any(
        _reads_memory(one, results) or _call_of(one) in lineage for one in recorder.nodes
    )
    if results and is_sound and _is_complete(node, results):
        for inserted in recorder.nodes:
            inserted.meta["lineage"] = lineage
        return Recording(recorder.nodes, results)
    for inserted in reversed(recorder.nodes):
        node.graph.erase_node(inserted)
    return None
