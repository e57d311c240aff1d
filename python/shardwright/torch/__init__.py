"""Plans a PyTorch module, and runs it as planned.

plan = shardwright.torch.solve(module, inputs, mesh="data=2,model=2")
shardwright.torch.apply(module, inputs, plan)

A plan with pipeline stages or micro-batches is run by a `TrainingStep`.
"""

from typing import TypeVar, Unpack

from torch import nn
from torch.distributed.device_mesh import DeviceMesh

from shardwright import _solve
from shardwright._plan import Plan
from shardwright.torch import _checks
from shardwright.torch._capture import Inputs, capture
from shardwright.torch._device_program import DeviceProgram
from shardwright.torch._eager_attention import choose_attention
from shardwright.torch._forward import ShardedForward
from shardwright.torch._frozen import expect_no_fine_tuning_options
from shardwright.torch._loss import cross_entropy
from shardwright.torch._micro_batches import micro_batch_graph
from shardwright.torch._precision import convert, type_of
from shardwright.torch._stages import Stages
from shardwright.torch._step import TrainingStep
from shardwright.torch._transformers import inputs_for, module_of
from shardwright.torch._translate import translate
from shardwright.torch._weights import shard_weights
from shardwright.torch._windows import warn_of_windows

__all__ = ["TrainingStep", "apply", "cross_entropy", "solve", "solve_config"]

_Module = TypeVar("_Module", bound=nn.Module)


def solve(module: nn.Module, example_inputs: Inputs, **options: Unpack[_solve.Options]) -> Plan:
    """Plans the module for example inputs of the global batch, without data or a process group."""
    _checks.expect_runnable(options)
    expect_no_fine_tuning_options(options)
    options["portable"] = True
    options.setdefault("stack", "pytorch")
    if options.get("micro_batches") is None and options.get("stages") in (1, None):
        options["micro_batches"] = 1  # Otherwise `devices` might give a plan that `apply` refuses.
    with _checks.naming(module):
        captured = capture(module, example_inputs, type_of(options.get("precision")))
        graph = translate(captured)
        choose_attention(graph, options)
        plan = _solve.solve(graph.to_json(captured.frozen), **options)
        # Refuses a module that cannot run in micro-batches, before any ranks are started.
        micro_batch_graph(module, captured, graph, plan.micro_batches)
    warn_of_windows(graph, plan)
    return plan


def solve_config(model: _solve.Model, **options: Unpack[_solve.Options]) -> Plan:
    """Plans the module that transformers builds from a config.json, for the sizes in `dims`."""
    module = module_of(model, type_of(options.get("precision")))
    module.train(options.get("phase") != "inference")
    return solve(module, inputs_for(module, options.pop("dims", {})), **options)


def apply(
    module: _Module, example_inputs: Inputs, plan: Plan, device_mesh: DeviceMesh | None = None
) -> _Module:
    """Shards the module in place, and returns it. Every rank of the mesh calls this.

    Its parameters become DTensors with the first rank's values, and its forward pass follows the
    plan and returns DTensors. By default the mesh is the plan's, over all ranks.
    """
    captured, graph = _checks.capture_as_planned(module, example_inputs, plan)
    _checks.expect_one_pass(plan)
    stages = Stages(plan, device_mesh)
    program = DeviceProgram(graph, plan, stages.devices, accumulates=False)
    trains = plan.document["options"]["phase"] == "training"
    forward = ShardedForward(module, captured, program, trains)
    convert(module, captured.dtype)
    shard_weights(module, plan.parameters, stages)
    module.forward = forward
    return module
