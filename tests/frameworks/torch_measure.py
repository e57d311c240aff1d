"""What one rank sees of a sharded step."""

import collections
import functools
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

# For each collective: its name in a plan, the argument with the largest buffer, and how often a
# device sends the others' share of that.
COLLECTIVES = {
    "c10d._allgather_base_": ("all-gather", 0, 1),
    "c10d._reduce_scatter_base_": ("reduce-scatter", 1, 1),
    "c10d.alltoall_base_": ("all-to-all", 1, 1),
    "c10d.allreduce_": ("all-reduce", 0, 2),
}


class ByteCounter(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.sent = collections.Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented  # DTensor then calls this mode again, on its local tensors.
        if "c10d" in function.namespace:
            kind, buffer, passes = COLLECTIVES[str(function.overloadpacket)]
            group = next(one for one in args if isinstance(one, torch.ScriptObject))
            count = dist.ProcessGroup.unbox(group).size()
            tensors = args[buffer] if isinstance(args[buffer], list) else [args[buffer]]
            self.sent[kind] += passes * sum(one.nbytes for one in tensors) * (count - 1) / count
        return function(*args, **kwargs or {})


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
    for name, tensor in expected.items():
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

    tracker = MemTracker()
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
