"""Captures a mixture of experts as products of each token with its own experts' matrices.

transformers sorts the tokens of the whole batch by expert, which no device could do on a shard.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

EXPERT_MATMUL = "shardwright.ExpertMatMul"

# What `use_experts_implementation` gives each class of experts in transformers.
_INTERFACE = ("has_gate", "has_bias", "is_transposed", "_apply_gate")
# The older form of gated experts, whose `mlp` has three weights [experts * hidden, width].
_MERGED_MATRICES = ("w1", "v1", "w2", "activation_fn")

# `rows` [..., k] are broadcast to `experts` [...]. `stack` is [count, n, k] if it `is_linear`, as
# the weight of `nn.Linear` is, and else [count, k, n].
torch.library.define(
    "shardwright::expert_matmul",
    "(Tensor rows, Tensor stack, Tensor experts, Tensor? biases, bool is_linear) -> Tensor",
)


def _blank_products(
    rows: Tensor, stack: Tensor, experts: Tensor, biases: Tensor | None, is_linear: bool
) -> Tensor:
    return rows.new_empty(*experts.shape, stack.shape[1 if is_linear else 2])


torch.library.register_fake("shardwright::expert_matmul", _blank_products)


class _GroupedProduct(torch.autograd.Function):
    """Saves the stack once. A gathered weight would be gathered again for each saved matrix."""

    @staticmethod
    def forward(context: Any, rows: Tensor, stack: Tensor, counts: list[int]) -> Tensor:  # noqa: ANN401
        needs_rows, needs_stack, _ = context.needs_input_grad
        context.save_for_backward(rows if needs_stack else None, stack if needs_rows else None)
        context.counts = counts
        return _each_times_its_matrix(rows, stack, counts)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        (rows, stack), counts = context.saved_tensors, context.counts
        of_rows = None if stack is None else _each_times_its_matrix(gradient, stack.mT, counts)
        if rows is None:
            return of_rows, None, None
        of_stack = rows.new_empty(len(counts), rows.shape[1], gradient.shape[1])
        groups = rows.split(counts), gradient.split_with_sizes(counts), of_stack
        for group, own, matrix in zip(*groups, strict=True):
            torch.mm(group.T, own, out=matrix)
        return of_rows, of_stack, None


def _each_times_its_matrix(rows: Tensor, stack: Tensor, counts: list[int]) -> Tensor:
    products = rows.new_empty(len(rows), stack.shape[2])
    groups = rows.split_with_sizes(counts), stack, products.split_with_sizes(counts)
    for group, matrix, product in zip(*groups, strict=True):
        torch.mm(group, matrix, out=product)
    return products


def grouped_product(rows: Tensor, stack: Tensor, counts: list[int]) -> Tensor:
    """Multiplies the first `counts[0]` rows by the first matrix, and so on."""
    products: Tensor = _GroupedProduct.apply(rows.flatten(1), stack, counts)  # type: ignore[no-untyped-call]
    return products.view(*rows.shape[:-1], stack.shape[2])


def _weighted_sum(rows: Tensor, weights: Tensor) -> Tensor:
    return (rows * weights.unsqueeze(-1)).sum(-2).to(rows.dtype)


def _routed_forward(
    module: Any,  # noqa: ANN401
    hidden_states: Tensor,
    top_k_index: Tensor,
    top_k_weights: Tensor,
) -> Tensor:
    def project(rows: Tensor, name: str) -> Any:  # noqa: ANN401
        stack = getattr(module, name)
        biases = getattr(module, f"{name}_bias") if module.has_bias else None
        rows, is_linear = rows.to(stack.dtype), not module.is_transposed
        return torch.ops.shardwright.expert_matmul(rows, stack, top_k_index, biases, is_linear)

    rows = hidden_states.unsqueeze(-2)
    if module.has_gate:
        rows = module._apply_gate(project(rows, "gate_up_proj"))
    else:
        rows = module.act_fn(project(rows, "up_proj"))
    rows = project(rows, "down_proj")
    if getattr(module, "has_post_expert_norm", False):
        normed = module._apply_post_expert_norm(rows.flatten(0, -2), top_k_index.flatten())
        rows = normed.view_as(rows)
    return _weighted_sum(rows, top_k_weights).to(hidden_states.dtype)


def _forward_of_merged_matrices(
    module: Any,  # noqa: ANN401
    hidden_states: Tensor,
    top_k_index: Tensor,
    top_k_weights: Tensor,
) -> Tensor:
    def project(rows: Tensor, merged: Tensor, is_linear: bool) -> Any:  # noqa: ANN401
        stack = torch.unflatten(merged, 0, (module.num_experts, -1))
        return torch.ops.shardwright.expert_matmul(rows, stack, top_k_index, None, is_linear)

    rows, mlp = hidden_states.flatten(0, -2).unsqueeze(-2), module.mlp
    rows = mlp.activation_fn(project(rows, mlp.w1, True)) * project(rows, mlp.v1, True)
    return _weighted_sum(project(rows, mlp.w2, False), top_k_weights).view_as(hidden_states)


def _routed_form(module: nn.Module) -> Callable[..., Tensor] | None:
    if "forward" in vars(module):
        return None
    if all(hasattr(module, name) for name in _INTERFACE):
        return _routed_forward
    has_merged = all(hasattr(getattr(module, "mlp", None), name) for name in _MERGED_MATRICES)
    return _forward_of_merged_matrices if has_merged and hasattr(module, "num_experts") else None


@contextmanager
def with_routed_experts(module: nn.Module) -> Iterator[None]:
    forms = {one: form for one in module.modules() if (form := _routed_form(one))}
    for experts, form in forms.items():
        experts.forward = partial(form, experts)
    try:
        yield
    finally:
        for experts in forms:
            del experts.forward
