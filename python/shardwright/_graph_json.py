"""Writes a captured PyTorch or JAX graph as graph JSON, the solver's input format."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol


class Tensor(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def dtype(self) -> object: ...


class Operator(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def outputs(self) -> Sequence[Tensor]: ...
    @property
    def attributes(self) -> Mapping[str, Any]: ...


def type_name(dtype: object) -> str:
    """The solver's name for a PyTorch or JAX element type."""
    name = str(dtype).removeprefix("torch.")
    if name.startswith("key<"):  # A JAX random key.
        return "uint64"
    return name.replace("_", "") if name.startswith("float") else name


def tensor_json(tensor: Tensor, **flags: bool) -> dict[str, Any]:
    """The flags are `parameter`, `frozen`, `constant` and `causal_mask`. True ones are written."""
    entry = {"name": tensor.name, "shape": list(tensor.shape), "dtype": type_name(tensor.dtype)}
    return entry | {flag: True for flag, is_set in flags.items() if is_set}


def operator_json(operator: Operator, inputs: Iterable[Tensor], scope: str) -> dict[str, Any]:
    """Saved JAX plans hold a digest of this entry, so its keys must stay in this order."""
    return {
        "name": operator.name,
        "type": operator.type,
        "inputs": [tensor.name for tensor in inputs],
        "outputs": [tensor.name for tensor in operator.outputs],
        "attrs": operator.attributes,
        "shape": list(operator.outputs[0].shape),
        "dtype": type_name(operator.outputs[0].dtype),
        "scope": scope,
    }
