"""Chooses the loss of a training step, and computes it for each micro-batch."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree

from shardwright._errors import InputError
from shardwright.torch._capture import Capture
from shardwright.torch._graph import Graph
from shardwright.torch._layouts import whole
from shardwright.torch._loss import IGNORED, count_of_labels, share_of_cross_entropy

LossFunction = Callable[[Any, Any], Tensor]
"""From a micro-batch's result and target, to the mean loss of its examples."""

Share = Callable[[Any, int], Tensor]
"""From a micro-batch's result and index, to its term of the step's loss."""


class StepLoss:
    """The given function, or else the module's own `loss`, or else its `logits`' cross-entropy."""

    def __init__(
        self, function: LossFunction | None, capture: Capture, graph: Graph, count: int
    ) -> None:
        self._function, self._count = function, count
        self._names = capture.output_names()
        self._logits = next((one for one in graph.outputs if one.name == "logits"), None)
        if function is None and "loss" not in self._names and self._logits is None:
            raise InputError(
                f"the module returns {self._names}, and no `loss` or `logits`; give a loss_fn"
            )

    def for_target(self, target: Tensor | None) -> Share:
        """All stages call this, so that all refuse a wrong target and none is left waiting."""
        target = None if target is None else whole(target)
        if self._function is not None:
            return self._by_function(self._function, target)
        if "loss" not in self._names:
            return self._cross_entropy(target)
        if target is not None:
            raise InputError("the module computes its own loss; leave out the target")
        return lambda result, _: whole(self._output(result, "loss")) / self._count

    def _output(self, result: object, name: str) -> Tensor:
        output: Tensor = pytree.tree_leaves(result)[self._names.index(name)]
        return output

    def _by_function(self, function: LossFunction, target: Tensor | None) -> Share:
        if target is not None and (target.dim() == 0 or len(target) % self._count != 0):
            raise InputError(
                f"the target {list(target.shape)} cannot be cut into {self._count} micro-batches; "
                "give one with a row for each example"
            )
        targets = [None] * self._count if target is None else target.chunk(self._count)
        return lambda result, index: whole(function(result, targets[index])) / self._count

    def _cross_entropy(self, labels: Tensor | None) -> Share:
        logits = self._logits
        assert logits is not None
        *shape, class_count = logits.shape
        if logits.batch_dimension is not None:
            shape[logits.batch_dimension] *= self._count
        if labels is None or list(labels.shape) != shape:
            raise InputError(
                f"the module returns logits; give labels of shape {shape} as the target"
            )
        total = count_of_labels(labels, class_count, IGNORED)

        def share(result: object, index: int) -> Tensor:
            own = logits.micro_batch(labels, index)
            return share_of_cross_entropy(self._output(result, "logits"), own, IGNORED, total)

        return share
