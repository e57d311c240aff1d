"""A training step: the forward and backward passes of all micro-batches, through all stages."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NoReturn

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh

from shardwright._errors import InputError
from shardwright._plan import Plan
from shardwright.torch import _checks
from shardwright.torch._capture import Inputs, call_of
from shardwright.torch._device_program import DeviceProgram
from shardwright.torch._forward import module_result
from shardwright.torch._gradients import SharedWeights, finish_accumulating, start_accumulating
from shardwright.torch._graph import Value
from shardwright.torch._layouts import whole
from shardwright.torch._micro_batches import micro_batch_graph
from shardwright.torch._pipeline import Pipeline, RunPart
from shardwright.torch._precision import convert, converted
from shardwright.torch._sources import Sources
from shardwright.torch._stages import Stages
from shardwright.torch._step_loss import LossFunction, Share, StepLoss
from shardwright.torch._weights import shard_weights


def _refuse_call(*_: object, **__: object) -> NoReturn:
    raise InputError("the module belongs to a TrainingStep; call that instead")


def _one_after_another(count: int, run: RunPart) -> list[Tensor]:
    losses = []
    for micro_batch in range(count):
        (loss,) = run(0, micro_batch, ())
        if loss.requires_grad:
            loss.backward()  # type: ignore[no-untyped-call]
        losses.append(loss.detach())
    return losses


def _holders(program: DeviceProgram, stages: Stages) -> dict[str, set[int]]:
    """The stages that hold each weight. The first one holds those that nothing reads."""
    holders: dict[str, set[int]] = {name: set() for name in program.graph.parameters}
    for part, stage in zip(program.parts, stages.of_parts, strict=True):
        for source in part.sources:
            name = (
                program.accumulations[source].weight if source in program.accumulations else source
            )
            if name in holders:
                holders[name].add(stage)
    return {name: found or {0} for name, found in holders.items()}


class TrainingStep:
    """Runs a module's forward and backward passes by a plan, with its micro-batches and stages.

    Every rank makes one, which shards the module in place. The module keeps the parameters of this
    rank's stage, as DTensors with the first rank's values, and its others become None.

    The loss is `loss_fn(result, target)`, which is the mean over one micro-batch. By default it is
    the `loss` that the module returns, or else the cross-entropy of its `logits` and the target.
    """

    def __init__(
        self,
        module: nn.Module,
        example_inputs: Inputs,
        plan: Plan,
        device_mesh: DeviceMesh | None = None,
        *,
        loss_fn: LossFunction | None = None,
    ) -> None:
        self._module = module
        self._capture, graph = _checks.capture_as_planned(module, example_inputs, plan)
        _checks.expect_training(plan)
        graph = micro_batch_graph(module, self._capture, graph, plan.micro_batches)
        self._loss = StepLoss(loss_fn, self._capture, graph, plan.micro_batches)
        self._stages = stages = Stages(plan, device_mesh)
        self._program = program = DeviceProgram(graph, plan, stages.devices, accumulates=True)
        holders = _holders(program, stages)
        self._shared = SharedWeights(stages.groups_of(holders))
        own = [name for name, found in holders.items() if stages.own in found]
        read = {name for part in stages.own_parts() for name in program.parts[part].sources}
        self._accumulations = {n: one for n, one in program.accumulations.items() if n in read}
        self._sources = Sources(module, self._capture, program, [*own, *read])
        self._run_all = (
            Pipeline(plan, stages, program)
            if plan.stages > 1
            else partial(_one_after_another, plan.micro_batches)
        )
        convert(module, self._capture.dtype)
        shard_weights(module, {name: program.held[name].layout for name in own}, stages)
        module.forward = _refuse_call

    def __call__(self, inputs: Inputs, target: Tensor | None = None) -> Tensor:
        """Adds the global batch's gradients to the parameters', and returns its loss. Collective.

        Every rank passes the whole batch, and gets the loss. Under `torch.no_grad`, only the
        forward passes run.
        """
        call = converted(call_of(self._capture.signature, inputs), self._capture.dtype)
        self._sources.expect_as_planned(call)
        share, batch = self._loss.for_target(target), self._sources.batch(call)
        weights, devices = self._sources.weights(), self._stages.devices
        self._shared.start_step(weights)
        leaves = {
            name: start_accumulating(one, weights[one.weight], devices)
            for name, one in self._accumulations.items()
        }
        losses = self._run_all(partial(self._run_part, weights | leaves, batch, share))
        if torch.is_grad_enabled():
            for name, one in self._accumulations.items():
                finish_accumulating(one, weights[one.weight], leaves[name], devices)
            self._shared.sum_gradients(weights)
        return self._total(losses)

    def clip_grad_norm_(self, max_norm: float) -> Tensor:
        """Clips the gradients by their 2-norm over all stages, and returns that. Collective."""
        weights = self._sources.weights()
        counted = [one for name, one in weights.items() if self._shared.is_counted_here(name)]
        norm = nn.utils.get_total_norm([one.grad for one in counted if one.grad is not None])
        norm = self._stages.summed(self._as_number(whole(norm)).square()).sqrt()
        nn.utils.clip_grads_with_norm_(weights.values(), max_norm, norm)
        return norm

    def _run_part(
        self,
        weights: Mapping[str, Tensor],
        batch: Mapping[Value, Tensor],
        share: Share,
        index: int,
        micro_batch: int,
        received: Sequence[Tensor],
    ) -> Sequence[Tensor]:
        part = self._program.parts[index]
        tensors = {**weights, **self._sources.micro_batch(batch, micro_batch)}
        results = part.run(*received, *[tensors[name] for name in part.sources])
        if part is not self._program.parts[-1]:
            return results
        return (share(module_result(self._capture, self._program, results), micro_batch),)

    def _as_number(self, scalar: Tensor) -> Tensor:
        """Converts to a type that all stages know: that of the outputs, but at least 32 bits."""
        dtype = torch.promote_types(self._program.graph.outputs[0].dtype, torch.float32)
        return scalar.to(self._stages.devices.device, dtype)

    def _total(self, losses: Sequence[Tensor]) -> Tensor:
        total = sum(map(self._as_number, losses), self._as_number(torch.zeros(())))
        return self._stages.from_last_part(total)
