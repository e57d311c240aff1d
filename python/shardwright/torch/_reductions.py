"""Reductions. Over a split dimension a sum stays partial, and any other is combined here."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, fx
from torch.autograd.function import once_differentiable

from shardwright.torch._aten import arguments_of, example_of, name_of, operands_of
from shardwright.torch._builder import Builder, same_on_shards
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator

AllReduce = Callable[[Tensor, Any], Tensor]
"""From this device's term and a `ReduceOp`, to the total over the reduced dimensions' shards."""

_OPS = dist.ReduceOp


def _all_reduce(group: dist.ProcessGroup, term: Tensor, op: Any) -> Tensor:  # noqa: ANN401
    total = term.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total, op, group)
    return total


class _Combined(torch.autograd.Function):
    """Returns `total`. Each device has its whole gradient, which `slopes` take to the shard."""

    @staticmethod
    def forward(
        context: Any,  # noqa: ANN401
        shard: Tensor,
        total: Tensor,
        slopes: Callable[[Tensor, Tensor], Tensor],
    ) -> Tensor:
        context.save_for_backward(shard, total)
        context.slopes = slopes
        return total.clone()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # noqa: ANN401
        return gradient * context.slopes(*context.saved_tensors), None, None


def _with_slopes(shard: Tensor, total: Tensor, slopes: Callable[..., Tensor]) -> Tensor:
    result: Tensor = _Combined.apply(shard, total.detach(), slopes)  # type: ignore[no-untyped-call]
    return result


def _extreme(is_largest: bool, shard: Tensor, axes: list[int], reduce: AllReduce) -> Tensor:
    def slopes(shard: Tensor, total: Tensor) -> Tensor:
        """Equal extremes share the gradient, on whichever devices they are."""
        is_extreme = shard == total
        return is_extreme / reduce(is_extreme.sum(axes, True), _OPS.SUM)

    own = shard.amax(axes, True) if is_largest else shard.amin(axes, True)
    own = own.to(torch.uint8) if own.dtype == torch.bool else own
    total = reduce(own, _OPS.MAX if is_largest else _OPS.MIN)
    return _with_slopes(shard, total.to(shard.dtype), slopes)


def _log_sum_exp(shard: Tensor, axes: list[int], reduce: AllReduce) -> Tensor:
    own = shard.logsumexp(axes, True)
    shift = reduce(own, _OPS.MAX).nan_to_num(posinf=0, neginf=0)
    total = shift + reduce((own - shift).exp(), _OPS.SUM).log()
    return _with_slopes(shard, total, lambda shard, total: (shard - total).exp())


def _norm(shard: Tensor, axes: list[int], reduce: AllReduce) -> Tensor:
    wide = torch.promote_types(shard.dtype, torch.float32)
    own = torch.linalg.vector_norm(shard, 2, axes, True, dtype=wide)
    total = reduce(own.square(), _OPS.SUM).sqrt().to(shard.dtype)
    return _with_slopes(
        shard, total, lambda shard, total: torch.where(total == 0, 0, shard / total)
    )


def _product(shard: Tensor, axes: list[int], reduce: AllReduce) -> Tensor:
    def product_of(factors: Tensor) -> Tensor:
        for axis in axes:
            factors = factors.prod(axis, True)
        return reduce(factors, _OPS.PRODUCT)

    def slopes(shard: Tensor, _: Tensor) -> Tensor:
        """The product of all other factors, which a division by zero would not give."""
        is_zero = shard == 0
        other_zeros = reduce(is_zero.sum(axes, True), _OPS.SUM) - is_zero.long()
        factors = shard.masked_fill(is_zero, 1)
        return torch.where(other_zeros == 0, product_of(factors) / factors, 0)

    return _with_slopes(shard, product_of(shard), slopes)


_COMBINED: dict[str, Callable[[Tensor, list[int], AllReduce], Tensor]] = {
    "ReduceMax": partial(_extreme, True),
    "ReduceMin": partial(_extreme, False),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceL2": _norm,
    "ReduceProd": _product,
}
TYPES = {"sum": "ReduceSum", "mean": "ReduceMean", "amax": "ReduceMax", "amin": "ReduceMin"}
TYPES |= {"logsumexp": "ReduceLogSumExp", "linalg_vector_norm": "ReduceL2", "prod": "ReduceProd"}


def _all_reduce_over(local: LocalOperator, axes: list[int]) -> AllReduce:
    splitting = {name for axis in axes for name in local.inputs[0].layout[axis]}
    group = local.devices.group(tuple(name for name in local.devices.axes if name in splitting))
    return partial(_all_reduce, group)


def reduction(builder: Builder, node: fx.Node) -> Value | None:
    arguments, rank = arguments_of(node), example_of(operands_of(node)[0]).dim()
    if rank == 0 or arguments.get("ord", 2) != 2:
        return None
    given = arguments.get("dim")
    axes = [given] if isinstance(given, int) else list(given or range(rank))
    type, dtype, reduce = TYPES[name_of(node)], example_of(node).dtype, same_on_shards(node)

    def run(local: LocalOperator, shard: Tensor) -> Any:  # noqa: ANN401
        count = math.prod(local.shard_count(0, axis) for axis in axes)
        if count == 1 or type == "ReduceSum":
            return reduce(local, shard)
        if type == "ReduceMean":
            return reduce(local, shard) / count  # type: ignore[operator]
        total = _COMBINED[type](shard.to(dtype), axes, _all_reduce_over(local, axes))
        return total.reshape(local.result_shape())

    return builder.add(node, type, run, axes=axes, keepdims=bool(arguments.get("keepdim")))


def index_of_extreme(builder: Builder, node: fx.Node) -> Value | None:
    axis, keeps = arguments_of(node)["dim"], arguments_of(node)["keepdim"]
    if axis is None or example_of(operands_of(node)[0]).dim() == 0:
        return None
    is_largest = name_of(node) == "argmax"

    def run(local: LocalOperator, shard: Tensor) -> Tensor:
        own, index = shard.max(axis, keeps) if is_largest else shard.min(axis, keeps)
        if local.shard_count(0, axis) == 1:
            return index
        reduce = _all_reduce_over(local, [axis])
        is_here = (own == reduce(own, _OPS.MAX if is_largest else _OPS.MIN)) | own.isnan()
        # Of equal extremes the first counts.
        index = torch.where(is_here, index + local.start(0, axis), local.inputs[0].shape[axis])
        return reduce(index, _OPS.MIN)

    return builder.add(node, "ArgMax" if is_largest else "ArgMin", run, axis=axis, keepdims=keeps)
