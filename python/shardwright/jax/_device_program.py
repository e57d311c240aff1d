"""The program that one device runs. It saves for the backward pass only what the plan counts."""

from collections.abc import Iterator, Sequence
from functools import partial

import jax

from shardwright.jax._attention import run_in_blocks
from shardwright.jax._collectives import gathered, resharded
from shardwright.jax._graph import Tensor
from shardwright.jax._kernels import Kernel, Source
from shardwright.jax._members import Shards, run_members

# These operators' derivatives need only their results, which the next kernel often saves anyway.
KEEP_RESULT = ("Exp", "Relu", "Rsqrt", "Sigmoid", "Softmax", "Sqrt", "Tanh")


def fetched(source: Source, shard: jax.Array) -> jax.Array:
    if source.gathered_from is not None:
        return gathered(shard, source.gathered_from)
    return resharded(shard, source.resharding)


def behind_barrier(kernel: Kernel, inputs: list[jax.Array]) -> list[jax.Array]:
    """Stops XLA from gathering all weights at the start, and reducing their gradients at the end.

    The barrier makes a weight's gather wait for the kernel's activation. In the backward pass, it
    makes the activation's gradient wait until the weight's gradient is reduced.
    """
    if kernel.may_overlap or not any(source.tensor.is_weight for source in kernel.sources):
        return inputs
    return list(jax.lax.optimization_barrier(inputs))  # type: ignore[no-untyped-call]


def run_kernel(kernel: Kernel, shards: dict[Tensor, jax.Array]) -> None:
    """Runs a kernel. It saves activations after their resharding, and weights before theirs.

    A weight that is gathered for a recomputation is kept for that layer's backward pass.
    """
    sources = kernel.sources
    fetched_inside = [one for one in sources if one.tensor.is_weight and not kernel.is_recomputed]
    rematerialised, last = kernel.members, kernel.members[-1]
    wanted = last.operator.outputs
    if len(rematerialised) > 1 and last.operator.type in KEEP_RESULT:
        rematerialised, wanted = rematerialised[:-1], rematerialised[-2].operator.outputs

    def run(arrays: list[jax.Array]) -> list[jax.Array]:
        inner: Shards = {
            source: fetched(source, array) if source in fetched_inside else array
            for source, array in zip(sources, arrays, strict=True)
        }
        run_in_blocks(rematerialised, inner)
        return [inner[tensor] for tensor in wanted]

    held = zip(
        sources, behind_barrier(kernel, [shards[one.tensor] for one in sources]), strict=True
    )
    arrays = [shard if one in fetched_inside else fetched(one, shard) for one, shard in held]
    needs_checkpoint = len(kernel.members) > 1 or any(
        source.resharding for source in fetched_inside
    )
    results = (jax.checkpoint(run) if needs_checkpoint else run)(arrays)
    made: Shards = dict(zip(wanted, results, strict=True))
    run_members(kernel.members[len(rematerialised) :], made)
    for tensor, resharding in kernel.results.items():
        shards[tensor] = resharded(made[tensor], resharding)


def run_layer(
    kernels: Sequence[Kernel], inputs: list[Tensor], arrays: list[jax.Array]
) -> list[jax.Array]:
    shards = dict(zip(inputs, arrays, strict=True))
    for kernel in kernels:
        run_kernel(kernel, shards)
    return [shards[tensor] for kernel in kernels for tensor in kernel.results]


def run_recomputed(kernels: Sequence[Kernel], shards: dict[Tensor, jax.Array]) -> None:
    read = dict.fromkeys(source.tensor for kernel in kernels for source in kernel.sources)
    inputs = [tensor for tensor in read if tensor in shards]
    results = jax.checkpoint(partial(run_layer, kernels, inputs))([shards[one] for one in inputs])
    made = [tensor for kernel in kernels for tensor in kernel.results]
    shards.update(zip(made, results, strict=True))


def recomputation_groups(kernels: Sequence[Kernel]) -> Iterator[list[Kernel]]:
    """Groups each recomputed layer's kernels, with any between them. Other kernels stand alone."""
    run: list[Kernel] = []
    between: list[Kernel] = []
    for kernel in kernels:
        if not kernel.is_recomputed:
            between.append(kernel)
            continue
        if run and run[0].layer == kernel.layer:
            run += [*between, kernel]
        else:
            yield from ([run] if run else []) + [[one] for one in between]
            run = [kernel]
        between = []
    yield from ([run] if run else []) + [[one] for one in between]


def run_program(kernels: Sequence[Kernel], shards: dict[Tensor, jax.Array]) -> None:
    """`shards` starts with this device's shard of each argument, and gains one of each result."""
    for run in recomputation_groups(kernels):
        if run[0].is_recomputed:
            run_recomputed(run, shards)
        else:
            run_kernel(run[0], shards)
