"""What one rank sees of a sharded step."""

import collections
import functools
import json
import math
from dataclasses import dataclass

import shardwright.torch
import torch
import torch.distributed as dist
from torch.distributed._tools.mem_tracker import MemTracker
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch_models import make, whole
from torch_ranks import RANK_COUNT

FLOAT_BYTES = 4

# On a GPU, models as small as these would not be worth splitting.
CLUSTER = json.dumps(
    {
        "memory_bytes": 2**32,
        "flops_per_second": 1e11,
        "memory_bytes_per_second": 1e11,
        "levels": [{"bytes_per_second": 2e9, "latency_seconds": 1e-5}],
    }
)

# For each collective: its name in a plan, the argument with the largest buffer, and how often a
# device sends the others' share of that.
COLLECTIVES = {
    "c10d._allgather_base_": ("all-gather", 0, 1),
    "c10d._reduce_scatter_base_": ("reduce-scatter", 1, 1),
    "c10d.alltoall_base_": ("all-to-all", 1, 1),
    "c10d.allreduce_": ("all-reduce", 0, 2),
}
POINT_TO_POINT = {"c10d.send": "send", "c10d.recv_": "receive", "c10d.broadcast_": "broadcast"}


def expected_bytes(plan, figures):
    """The bytes of each kind in `figures`, plus the all-reduces that give each rank the loss."""
    sent = collections.Counter(figures["bytes_sent"])
    for loss in plan.document["losses"]:
        *rows, _ = loss["inputs"][0]["layout"]
        count = math.prod(plan.mesh[axis] for axes in rows for axis in axes)
        sent["all-reduce"] += plan.micro_batches * 2 * FLOAT_BYTES * (count - 1) / count
    return {kind: size for kind, size in sent.items() if size}


class ByteCounter(TorchDispatchMode):
    """Counts what this rank sends, by kind. All-reduces between stages are a kind of their own."""

    def __init__(self, stage_size=RANK_COUNT):
        super().__init__()
        self.stage_size = stage_size
        self.sent = collections.Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented  # DTensor then calls this mode again, on its local tensors.
        if "c10d" in function.namespace:
            self.count(str(function.overloadpacket), args)
        return function(*args, **kwargs or {})

    def count(self, name, args):
        if name in POINT_TO_POINT:
            self.sent[POINT_TO_POINT[name]] += sum(one.nbytes for one in args[0])
            return
        kind, buffer, passes = COLLECTIVES[name]
        group = next(one for one in args if isinstance(one, torch.ScriptObject))
        ranks = dist.get_process_group_ranks(dist.ProcessGroup.unbox(group))
        if len({rank // self.stage_size for rank in ranks}) > 1:
            kind += " between stages"
        tensors = args[buffer] if isinstance(args[buffer], list) else [args[buffer]]
        size = sum(one.nbytes for one in tensors)
        self.sent[kind] += passes * size * (len(ranks) - 1) / len(ranks)


class MemoryTracker(MemTracker):
    """PyTorch's own would fail to put a gradient hook on a frozen weight."""

    def _track_module_params_and_buffers(self, module, install_grad_hooks=True):
        trains_all = all(weight.requires_grad for weight in module.parameters())
        return super()._track_module_params_and_buffers(module, install_grad_hooks and trains_all)


@dataclass
class Measurement:
    kinds: set
    bytes_sent: dict
    peak_bytes: int


@functools.cache
def device_mesh(*axes):
    names, sizes = zip(*axes, strict=True)
    return init_device_mesh("cpu", sizes, mesh_dim_names=names)


def shard(case, plan):
    mesh = device_mesh(*plan.mesh.items())
    shardwright.torch.apply(case.module, case.inputs, plan, mesh)
    return case


def backward(case):
    loss = case.loss()
    loss.backward()
    return loss.detach()


def with_gradients(loss, case):
    weights = case.module.named_parameters()
    return {"loss": loss} | {name: whole(weight.grad) for name, weight in weights}


def expect_same_gradients(factory, case, loss):
    """Compares a sharded backward pass that has run with the same pass in one process."""
    found = with_gradients(loss, case)
    if dist.get_rank() != 0:
        return
    unsharded = make(factory)
    expected = with_gradients(backward(unsharded), unsharded)
    assert found.keys() == expected.keys()
    expect_close(found, expected)


def expect_close(found, expected):
    for name in found:
        tensor = expected[name]
        # Sums run in another order, so the rounding error scales with the largest element.
        slack = 0 if tensor is None else 2e-5 * float(tensor.abs().max()) + 1e-9
        torch.testing.assert_close(
            found[name], tensor, rtol=0, atol=slack, msg=lambda text, name=name: f"{name}: {text}"
        )


def expect_same_step(factory, case):
    expect_same_gradients(factory, case, backward(case))


def compare(factory, plan):
    expect_same_step(factory, shard(make(factory), plan))


def compare_and_measure(factory, plan):
    """Checks the first step and counts its bytes. Tracks the second, which has Adam's state."""
    case = shard(make(factory), plan)
    optimizer = torch.optim.Adam(case.module.parameters(), fused=True)
    with CommDebugMode() as seen, ByteCounter() as counter:
        loss = backward(case)
        optimizer.step()
    expect_same_gradients(factory, case, loss)

    tracker = MemoryTracker()
    tracker.track_external(case.module, optimizer, *case.inputs.values(), case.labels)
    with tracker:
        optimizer.zero_grad(set_to_none=False)  # A plan counts gradients throughout.
        backward(case)
        optimizer.step()
    return Measurement(
        {COLLECTIVES[str(collective)][0] for collective in seen.get_comm_counts()},
        dict(counter.sent),
        tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"],
    )
