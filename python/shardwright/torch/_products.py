"""Operators that multiply matrices, in terms of those that have rules.

A quantized product becomes a product of dequantized tensors, which has the same arithmetic.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

aten = torch.ops.aten

_PRODUCT_NAMES = re.compile(
    r"(^|_)(b?add|s|hsp|sspadd)?b?m[mv]($|_)|matmul|(^|_)(bi|tri)?linear($|_)|conv(?!ert)|dot$|einsum"
    r"|^inner$|lstm|gru|rnn|attention|transformer_|cdist|matrix_(power|exp)|(^|_)solve"
)


def multiplies_matrices(name: str) -> bool:
    """Whether ATen's operator of this name does."""
    return bool(_PRODUCT_NAMES.search(name)) and "upsample" not in name


def _plus(product: Tensor, alpha: float, term: Tensor, beta: float) -> Tensor:
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (term if beta == 1 else term * beta)


def _baddbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float) -> Tensor:
    return _plus(batch1 @ batch2, alpha, self, beta)


def _addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float) -> Tensor:
    return _plus(torch.einsum("bmk,bkn->mn", batch1, batch2), alpha, self, beta)


def _bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    halves = torch.einsum("...i,oij->...oj", input1, weight)
    result = torch.einsum("...oj,...j->...o", halves, input2)
    return result if bias is None else result + bias


def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    transposed: bool,
    output_padding: Sequence[int],
    **settings: Any,  # noqa: ANN401
) -> Any:  # noqa: ANN401
    window = {name: settings[name] for name in ("stride", "padding", "dilation", "groups")}
    window |= {"output_padding": output_padding} if transposed else {}
    name = f"conv{'_transpose' if transposed else ''}{weight.dim() - 2}d"
    return getattr(torch, name)(input, weight, bias, **window)


def _time_major_convolution(self: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    result = torch.conv1d(self.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad)
    return result.permute(2, 0, 1)


def _scaled_mm(
    self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None, **_: object
) -> Tensor:
    """For scales by tensor or by row. Every 8-bit real is a `bfloat16` too."""
    result = (self.bfloat16() @ mat2.bfloat16()) * scale_a * scale_b
    return result if bias is None else result + bias


def _int8_mm(self: Tensor, mat2: Tensor, scales: Tensor) -> Tensor:
    return functional.linear(self, mat2.to(self.dtype)) * scales


@torch.library.custom_op("shardwright::unpack_int4", mutates_args=())
def _unpack_int4(kernel: str, packed: Tensor, group_size: int, scales: Tensor) -> Tensor:
    """Each kind of device packs weights in its own order, so its own kernel unpacks them."""
    identity = torch.eye(len(scales) * group_size, dtype=scales.dtype, device=scales.device)
    weight: Tensor = getattr(aten, kernel)(identity, packed, group_size, scales)
    return weight


@_unpack_int4.register_fake
def _blank_weight(kernel: str, packed: Tensor, group_size: int, scales: Tensor) -> Tensor:
    return scales.new_empty(len(scales) * group_size, scales.shape[1])


def _int4_mm(kernel: str, self: Tensor, **weight: object) -> Tensor:
    unpacked: Tensor = torch.ops.shardwright.unpack_int4(kernel, *weight.values())
    return self @ unpacked


def _grouped_mm(
    self: Tensor, mat2: Tensor, offs: Tensor | None, bias: Tensor | None, **_: object
) -> Tensor | None:
    if offs is None:
        return self @ mat2 if bias is None else None
    if (self.dim(), mat2.dim()) == (3, 2):
        result = _grouped_mm(mat2.mT, self.mT, offs, bias)
        return None if result is None else result.mT
    if (self.dim(), mat2.dim()) != (2, 3):
        return None
    # PyTorch leaves the rows after the last offset undefined. Here they join the last group.
    groups = (torch.arange(len(self), device=self.device).unsqueeze(1) >= offs[:-1]).sum(1)
    return torch.ops.shardwright.expert_matmul(self, mat2, groups, bias, False)  # type: ignore[no-any-return]


def _with_four_dimensions(tensor: Tensor, leading: Sequence[int]) -> Tensor:
    tensor = tensor.reshape(*[1] * (len(leading) + 3 - tensor.dim()), *tensor.shape)
    return tensor.expand(*leading, *tensor.shape[-3:]).reshape(-1, *tensor.shape[-3:])


def _attention_of_any_shape(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    **settings: Any,  # noqa: ANN401
) -> Tensor | None:
    """Merges or adds leading dimensions, so that there is one batch and one of heads."""
    leading = torch.broadcast_shapes(*(one.shape[:-3] for one in (query, key, value)))  # type: ignore[no-untyped-call]
    if all(one.dim() == 4 and one.shape[:1] == leading for one in (query, key, value)):
        return None
    has_heads = query.dim() > 2
    query, key, value = (_with_four_dimensions(one, leading) for one in (query, key, value))
    if attn_mask is not None and attn_mask.dim() > 3:
        attn_mask = _with_four_dimensions(attn_mask, leading)
    result = functional.scaled_dot_product_attention(query, key, value, attn_mask, **settings)
    return result.reshape(*leading, *result.shape[1 if has_heads else 2 :])


def _attention_kernel(query: Tensor, key: Tensor, value: Tensor, **rest: Any) -> list[Tensor]:  # noqa: ANN401
    """One of the kernels behind `scaled_dot_product_attention`, without its further results."""
    mask = rest.get("attn_mask", rest.get("attn_bias"))
    settings = {name: rest[name] for name in ("dropout_p", "is_causal", "scale")}
    settings["enable_gqa"] = query.shape[-3] != key.shape[-3]
    return [functional.scaled_dot_product_attention(query, key, value, mask, **settings)]


_ATTENTION_KERNELS = (
    *("flash_attention.default", "flash_attention_for_cpu", "efficient_attention"),
    *("cudnn_attention", "fused_attention_overrideable", "attention_math"),
)
DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "baddbmm.default": _baddbmm,
    "addbmm": _addbmm,
    "bilinear": _bilinear,
    "convolution _convolution": _convolution,
    "conv_tbc": _time_major_convolution,
    "_scaled_mm": _scaled_mm,
    "_weight_int8pack_mm": _int8_mm,
    "_grouped_mm": _grouped_mm,
    "scaled_dot_product_attention": _attention_of_any_shape,
    **{f"_scaled_dot_product_{kernel}": _attention_kernel for kernel in _ATTENTION_KERNELS},
    **{
        name: partial(_int4_mm, name)
        for name in ("_weight_int4pack_mm", "_weight_int4pack_mm_for_cpu")
    },
}
