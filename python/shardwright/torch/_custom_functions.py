"""Export drops the backward pass of an autograd.Function, which is harmless only for some."""

from functools import cache
from types import SimpleNamespace

import torch
from torch import Tensor, fx
from torch.autograd import Function

from shardwright._errors import InputError
from shardwright.torch._aten import described, name_of


def _has_gradient(node: object) -> bool:
    meta = node.meta.get("tensor_meta") if isinstance(node, fx.Node) else None
    return bool(getattr(meta, "requires_grad", False))


def _is_inside_function(node: fx.Node) -> bool:
    """That shows as a result that needs no gradient although its input does."""
    name, result = name_of(node), node.meta.get("val")
    if not name or name.startswith(("detach", "new_", "histc")) or name.endswith("_like"):
        return False
    is_real = isinstance(result, Tensor) and result.is_floating_point()
    return is_real and bool(node.args) and _has_gradient(node.args[0]) and not _has_gradient(node)


def _is_traced_in(node: fx.Node, function: type[Function]) -> bool:
    code = getattr(function.forward, "__code__", None)
    trace = node.meta.get("stack_trace") or ""
    return code is not None and any(
        f'"{code.co_filename}", line {line},' in trace for *_, line in code.co_lines()
    )


@cache
def _has_usual_gradient(function: type[Function]) -> bool:
    """Whether a function of one tensor only spells out its derivative, at a sample of numbers."""
    generator = torch.Generator().manual_seed(0)
    sample, gradient = 4 * torch.randn(
        2, 16, 16, generator=generator, dtype=torch.float64, device="cpu"
    )
    sample.requires_grad_()
    takes_context = function.setup_context is Function.setup_context
    context = [SimpleNamespace(save_for_backward=lambda *_: None)] if takes_context else []
    try:
        results = function.apply(sample), function.forward(*context, sample)  # type: ignore[no-untyped-call]
        own, usual = (torch.autograd.grad(one, sample, gradient)[0] for one in results)
    except Exception:  # It may need other arguments, or another device.
        return False
    return torch.allclose(own, usual, rtol=1e-5, atol=1e-6)


def expect_usual_gradients(graph: fx.Graph) -> None:
    for node in filter(_is_inside_function, graph.nodes):
        functions = [one for one in Function.__subclasses__() if _is_traced_in(node, one)]
        if not functions or not all(map(_has_usual_gradient, functions)):
            raise InputError(
                f"{described(node)} seems to be inside an autograd.Function, whose backward pass "
                "cannot be captured; write it with `detach` or as a custom operator"
            )
