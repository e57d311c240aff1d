"""Writes an operator that has no rule in terms of others, by PyTorch's own decompositions.

The functions here stand in where PyTorch has none, or one that would keep the batch whole. They
take the arguments of the operator's schema by name, and return None for a use that they leave out.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx
from torch._decomp import decomposition_table
from torch._ops import OpOverload

from shardwright.torch import _complex, _products, _recurrence
from shardwright.torch._aten import by_name, is_random, name_of, named_arguments
from shardwright.torch._recorder import Recording, record


def _stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return torch.cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def _unbind(self: Tensor, dim: int) -> list[Tensor]:
    return [part.squeeze(dim) for part in torch.split(self, 1, dim)]


def _repeat(self: Tensor, repeats: Sequence[int]) -> Tensor:
    sizes = [1] * (len(repeats) - self.dim()) + list(self.shape)
    pairs = list(zip(repeats, sizes, strict=True))
    spread = self.reshape([one for size in sizes for one in (1, size)])
    copies = spread.expand([one for pair in pairs for one in pair])
    return copies.reshape([count * size for count, size in pairs])


def _copy(self: Tensor, src: Tensor, **_: object) -> Tensor:
    return src.to(self.dtype).expand(self.shape)


def _slice_scatter(
    self: Tensor, src: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor | None:
    start, end, _ = slice(start, end).indices(self.shape[dim])
    before, after = self.narrow(dim, 0, start), self.narrow(dim, end, self.shape[dim] - end)
    return torch.cat([before, src.to(self.dtype), after], dim) if step == 1 else None


def _extreme(
    name: str, self: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | list[Tensor]:
    """With a dimension, one of several equal elements gets the whole gradient."""
    if dim is None:
        return self.amax() if name == "max" else self.amin()
    index = self.argmax(dim, True) if name == "max" else self.argmin(dim, True)
    return [one if keepdim else one.squeeze(dim) for one in (self.gather(dim, index), index)]


def _of_one_number(self: Tensor, **_: object) -> Tensor | None:
    return self if self.dim() == 0 else None


def _any(self: Tensor, dim: int | list[int] | None = None, keepdim: bool = False) -> Tensor:
    return (self != 0).to(torch.uint8).amax(() if dim is None else dim, keepdim)


def _variance(
    self: Tensor, dim: Sequence[int] | None, correction: float | None, keepdim: bool
) -> Tensor:
    dim = list(dim or range(self.dim()))
    count = math.prod(self.shape[one] for one in dim)
    freedom = max(count - (1 if correction is None else correction), 0)
    return (self - self.mean(dim, True)).square().mean(dim, keepdim) * (count / freedom)


def _index(self: Tensor, indices: Sequence[Tensor | None]) -> Tensor | None:
    """Merges the indexed dimensions, so that one lookup serves them all."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        return None
    axes, positions = list(given), None
    for axis, index in given.items():
        own = torch.where(index < 0, index + self.shape[axis], index)
        positions = own if positions is None else positions * self.shape[axis] + own
    assert positions is not None
    # As in NumPy, indexed dimensions that are apart come first.
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    table = self.movedim(axes, list(range(first, first + len(axes))))
    table = table.flatten(first, first + len(axes) - 1)
    return torch.ops.shardwright.lookup(table, first, positions)  # type: ignore[no-any-return]


def _index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    return torch.ops.shardwright.lookup(self, dim % self.dim(), index.reshape(-1))  # type: ignore[no-any-return]


def _unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    axis = dimension % self.dim()
    starts = torch.arange(0, self.shape[axis] - size + 1, step, device=self.device)
    positions = starts.unsqueeze(1) + torch.arange(size, device=self.device)
    return torch.movedim(torch.ops.shardwright.lookup(self, axis, positions), axis + 1, -1)


def _put_by_mask(
    self: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool
) -> Tensor | None:
    (mask,) = indices
    if mask.dtype != torch.bool or values.numel() != 1 or accumulate:
        return None
    mask = mask.reshape(*mask.shape, *[1] * (self.dim() - mask.dim()))
    return torch.where(mask, values.reshape(()).to(self.dtype), self)


def _scatter_number(self: Tensor, dim: int, index: Tensor, value: float) -> Tensor:
    return self.scatter(dim, index, self.new_full((), value).expand(index.shape))


_OWN: dict[str, Callable[..., Any]] = by_name(
    {
        "stack": _stack,
        "unbind": _unbind,
        "repeat": _repeat,
        "copy": _copy,
        "slice_scatter": _slice_scatter,
        "max.default max.dim": partial(_extreme, "max"),
        "min.default min.dim": partial(_extreme, "min"),
        "sum mean amax amin logsumexp prod": _of_one_number,
        "any": _any,
        "var.correction": _variance,
        "index _unsafe_index": _index,
        "index_select": _index_select,
        "unfold": _unfold,
        "index_put": _put_by_mask,
        "scatter.value": _scatter_number,
        **_products.DECOMPOSITIONS,
        **_recurrence.DECOMPOSITIONS,
    }
)


def _by_own(node: fx.Node, target: OpOverload) -> Recording | None:
    name = name_of(node)
    own = _OWN.get(f"{name}.{target._overloadname}") or _OWN.get(name)
    if own is None:
        return None
    return record(node, lambda *args, **kwargs: own(**named_arguments(target, args, kwargs)))


def _by_pytorch(node: fx.Node, target: OpOverload) -> Recording | None:
    """A composite operator's own code comes first, since that defines its gradient."""
    functions: list[Callable[..., Any]] = [target.decompose] if target._can_decompose() else []
    # That of `embedding` lacks the settings that only change the gradient. Those of random
    # operators draw numbers for a fixed shape, which a micro-batch does not have.
    if target in decomposition_table and name_of(node) != "embedding" and not is_random(node):
        functions.append(decomposition_table[target])
    for function in functions:
        if recording := record(node, function):
            return recording
    return None


def decompose(node: fx.Node) -> Recording | None:
    """Inserts operators that compute the node's results, if it has a decomposition."""
    target = node.target
    if not isinstance(target, OpOverload):
        return None
    if _complex.touches_complex(node):
        return _complex.on_pairs(node, target) or _by_pytorch(node, target)
    return _by_own(node, target) or _by_pytorch(node, target)
