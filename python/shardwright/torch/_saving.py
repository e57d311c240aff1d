"""What eager attention and experts, the kernels with several products, save for their gradients."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import torch
from torch import Tensor

from shardwright.torch._experts import EXPERT_MATMUL
from shardwright.torch._graph import Operator
from shardwright.torch._kernel import SEED, Task, outside_reads, recomputed_task

PRODUCTS = ("MatMul", "Einsum", EXPERT_MATMUL)
Member = tuple[Operator, list[Task]]

# A softmax in 32 bits would otherwise hold six further copies of 16-bit scores for a moment.
_BLOCKS = 8


def _works_row_by_row(operators: Sequence[Operator]) -> bool:
    rows = operators[-1].outputs[0].shape[:-1]
    return len(rows) > 0 and all(
        one.type not in ("Reshape", "Expand", "Trilu", "Split", "Pad")
        and one.outputs[0].shape[:-1] == rows
        and one.attributes.get("axes", [one.attributes.get("axis", -1)]) in ([-1], [len(rows)])
        for one in operators
    )


def _in_blocks_of_rows(task: Task, *tensors: Tensor) -> tuple[Tensor, ...]:
    length = max(tensor.shape[-2] for tensor in tensors if tensor.dim() > 1)
    count = min(_BLOCKS, length)

    def blocks_of(name: str, tensor: Tensor) -> Sequence[Tensor]:
        if name == SEED:
            return [tensor + index for index in range(count)]
        is_broadcast = tensor.dim() < 2 or tensor.shape[-2] != length
        # The gradients of a split are joined at once, and those of slices are added up in full.
        sizes = [(length + index) // count for index in range(count)]
        return [tensor] * count if is_broadcast else tensor.split_with_sizes(sizes, -2)

    results = map(task.run, *map(blocks_of, task.reads, tensors))
    return tuple(torch.cat(blocks, -2) for blocks in zip(*results, strict=True))


def _recomputed(members: Sequence[Member], later: Sequence[Task]) -> Task:
    task = recomputed_task([task for _, own in members for task in own], outside_reads(later))
    operators = [operator for operator, _ in members]
    is_softmax = any(operator.type == "Softmax" for operator in operators)
    if is_softmax and _works_row_by_row(operators) and all(len(own) == 1 for _, own in members):
        return replace(task, run=partial(_in_blocks_of_rows, task))
    return task


def keeping_products(members: Sequence[Member]) -> list[Task]:
    """The members' tasks. What the products read and write is saved, and the rest is recomputed."""
    result: list[Task] = []
    for is_product, backwards in groupby(reversed(members), lambda one: one[0].type in PRODUCTS):
        run = list(backwards)[::-1]
        if is_product or not result:
            result[:0] = [task for _, own in run for task in own]
        else:
            result.insert(0, _recomputed(run, result))
    return result
