"""Complex numbers as pairs of reals, in a further last dimension.

Each function here starts with `view_as_real` and ends with `view_as_complex`, neither of which is
an operator in the plan. Constants stay complex up to where they meet an activation.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import OpOverload
from torch.utils import _pytree as pytree

from shardwright.torch._aten import by_name, name_of, named_arguments
from shardwright.torch._recorder import Recording, record

Number = Tensor | complex


def touches_complex(node: fx.Node) -> bool:
    values = pytree.tree_leaves([one.meta.get("val") for one in (node, *node.all_input_nodes)])
    return any(isinstance(value, Tensor) and value.is_complex() for value in values)


def _parts(number: Number) -> tuple[Any, Any]:
    if not isinstance(number, Tensor):
        return number.real, number.imag
    if not number.is_complex():
        return number, torch.zeros_like(number)
    real, imaginary = torch.view_as_real(number).unbind(-1)
    return real, imaginary


def _pairs(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else torch.stack(_parts(tensor), -1)


def _from_pairs(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs.contiguous())


def _complex(real: Tensor, imag: Tensor) -> Tensor:
    return _from_pairs(torch.stack(torch.broadcast_tensors(real, imag), -1))  # type: ignore[no-untyped-call]


def _polar(abs: Tensor, angle: Tensor) -> Tensor:
    return _complex(abs * angle.cos(), abs * angle.sin())


def _add(sign: int, self: Tensor, other: Number, alpha: float) -> Tensor:
    (a, b), (c, d) = _parts(self), _parts(other)
    return _complex(a + sign * alpha * c, b + sign * alpha * d)


def _product(multiply: Callable[[Any, Any], Tensor], self: Tensor, **other: Number) -> Tensor:
    (a, b), (c, d) = _parts(self), _parts(*other.values())
    return _complex(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))


def _divide(self: Tensor, other: Number) -> Tensor:
    (a, b), (c, d) = _parts(self), _parts(other)
    square = c * c + d * d
    return _complex((a * c + b * d) / square, (b * c - a * d) / square)


def _conjugate(self: Tensor) -> Tensor:
    real, imaginary = _parts(self)
    return _complex(real, -imaginary)


def _exp(self: Tensor) -> Tensor:
    real, imaginary = _parts(self)
    return _polar(real.exp(), imaginary)


def _cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return _from_pairs(torch.cat([_pairs(one) for one in tensors], dim % tensors[0].dim()))


def _reshape(result: Tensor, self: Tensor, **_: object) -> Tensor:
    return _from_pairs(_pairs(self).reshape(*result.shape, 2))


def _convert(result: Tensor, self: Tensor, **_: object) -> Tensor | None:
    if not result.is_complex():
        return _parts(self)[0] if result.is_floating_point() else None
    return _from_pairs(_pairs(self).to(result.dtype.to_real()))


def _on_each_part(target: OpOverload, self: Tensor, *args: Any, **kwargs: Any) -> Any:  # noqa: ANN401
    """For an operator that is linear in its one tensor."""
    return pytree.tree_map(_complex, *(target(part, *args, **kwargs) for part in _parts(self)))


_ARITHMETIC: dict[str, Callable[..., Any]] = by_name(
    {
        "complex": _complex,
        "polar": _polar,
        "real": lambda self: _parts(self)[0],
        "imag": lambda self: _parts(self)[1],
        "abs": lambda self: torch.linalg.vector_norm(_pairs(self), dim=-1),
        "angle": lambda self: torch.atan2(*reversed(_parts(self))),
        "conj _conj conj_physical _conj_physical": _conjugate,
        "exp": _exp,
        "add": partial(_add, 1),
        "sub": partial(_add, -1),
        "mul": partial(_product, torch.mul),
        "matmul mm bmm": partial(_product, torch.matmul),
        "div": _divide,
        "cat": _cat,
    }
)
_BY_RESULT: dict[str, Callable[..., Any]] = by_name(
    {
        "view _unsafe_view reshape flatten unflatten squeeze unsqueeze": _reshape,
        "clone contiguous alias resolve_conj": _reshape,
        "to _to_copy type_as": _convert,
    }
)
_LINEAR = frozenset(
    {"neg", "sum", "mean", "cumsum", "detach", "expand", "permute", "transpose", "flip", "repeat"}
    | {"slice", "select", "split", "split_with_sizes", "chunk", "unbind", "index", "index_select"}
)


def on_pairs(node: fx.Node, target: OpOverload) -> Recording | None:
    name = name_of(node)
    if name in _LINEAR:
        return record(node, partial(_on_each_part, target))
    own = partial(_BY_RESULT[name], node.meta["val"]) if name in _BY_RESULT else None
    function = own or _ARITHMETIC.get(name)
    if function is None:
        return None
    return record(node, lambda *args, **kwargs: function(**named_arguments(target, args, kwargs)))
