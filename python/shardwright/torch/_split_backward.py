"""Puts off the weights' gradients of matrix products, as the zero-bubble schedules do.

PyTorch's own split walks the autograd graph once more for each weight. Each walk would gather that
weight again, and run a recomputed layer again.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.autograd.graph import GradientEdge, get_gradient_edge

from shardwright.torch._graph import Operator
from shardwright.torch._layouts import LocalOperator

SPLITTING_SCHEDULES = ("zb-h1", "zb-v", "zb-2p")

Deferred = list[Callable[[], None]]
"""The work that backward passes have put off."""


def _add_weight_gradient(
    weight: GradientEdge, is_transposed: bool, rows: Tensor, gradient: Tensor
) -> None:
    rows, gradient = (one.reshape(-1, one.shape[-1]) for one in (rows, gradient))
    product = gradient.T @ rows if is_transposed else rows.T @ gradient
    torch.autograd.backward([weight], [product])


class _Defer(torch.autograd.Function):
    """Leaves a product's result as it is. Its backward pass notes down the weight's share."""

    @staticmethod
    def forward(
        context: Any,  # noqa: ANN401
        result: Tensor,
        rows: Tensor,
        work: Callable[[Tensor, Tensor], None],
        deferred: Deferred,
    ) -> Tensor:
        context.save_for_backward(rows)
        context.work, context.deferred = work, deferred
        return result

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        (rows,) = context.saved_tensors
        context.deferred.append(partial(context.work, rows.detach(), gradient))
        return gradient, None, None, None


def is_matrix_product(operator: Operator) -> bool:
    is_product = operator.type in ("Gemm", "MatMul") and operator.attributes.get("alpha", 1) == 1
    return is_product and len(operator.inputs[1].shape) == 2


def with_split_backward(product: Operator, deferred: Deferred) -> Operator:
    """The product, which leaves the gradient of its second input to `deferred`."""
    is_transposed = bool(product.attributes.get("transB"))

    def run(local: LocalOperator, rows: Tensor, weight: Tensor, *bias: Tensor) -> Any:  # noqa: ANN401
        if not (torch.is_grad_enabled() and rows.requires_grad and weight.requires_grad):
            return product.run(local, rows, weight, *bias)
        result = product.run(local, rows, weight.detach(), *bias)
        work = partial(_add_weight_gradient, get_gradient_edge(weight), is_transposed)
        return _Defer.apply(result, rows.detach(), work, deferred)  # type: ignore[no-untyped-call]

    return replace(product, run=run)
