"""Converts a module and its inputs to the type that a plan's `precision` names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright._graph_json import type_name

_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
_TYPES |= {type_name(dtype): dtype for dtype in _TYPES.values()}  # As a plan records them.
_Tree = TypeVar("_Tree")


def type_of(precision: str | None) -> torch.dtype | None:
    if precision is not None and precision not in _TYPES:
        raise InputError(
            f"a plan with precision={precision!r} cannot run in PyTorch; give bf16, fp16 or fp32"
        )
    return _TYPES.get(precision or "")


def converted(inputs: _Tree, dtype: torch.dtype | None) -> _Tree:
    if dtype is None:
        return inputs
    result: _Tree = pytree.tree_map_only(
        Tensor, lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor, inputs
    )
    return result


def _needs_conversion(module: nn.Module, dtype: torch.dtype | None) -> bool:
    """A module whose weights have the type may keep wider buffers, such as rotary frequencies."""
    types = {weight.dtype for weight in module.parameters() if weight.is_floating_point()}
    return dtype is not None and types != {dtype}


def convert(module: nn.Module, dtype: torch.dtype | None) -> None:
    if _needs_conversion(module, dtype):
        # `to` would also convert complex buffers, and drop their imaginary parts.
        module._apply(lambda tensor: converted(tensor, dtype))  # type: ignore[no-untyped-call]


@contextmanager
def as_if_converted(module: nn.Module, dtype: torch.dtype | None) -> Iterator[None]:
    """Meanwhile the module's tensors have this type, and no values."""
    tensors = [*module.parameters(), *module.buffers()] if _needs_conversion(module, dtype) else []
    originals = {tensor: tensor.data for tensor in tensors if tensor.is_floating_point()}
    try:
        for tensor in originals:
            tensor.data = torch.empty_like(tensor, dtype=dtype)
        yield
    finally:
        for tensor, data in originals.items():
            tensor.data = data
