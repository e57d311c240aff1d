"""What one device runs. It keeps for the backward pass what the solver assumes, and no more."""

from collections.abc import Iterator, Sequence
from functools import partial

import jax

from shardwright.jax._attention import run_in_blocks
from shardwright.jax._collectives import gathered, moved
from shardwright.jax._graph import Tensor
from shardwright.jax._kernels import Kernel, Source
from shardwright.jax._members import Pieces, run_members

# Their derivatives need only their results, which the next kernel often keeps anyway.
KEEP_RESULT = ("Exp", "Relu", "Rsqrt", "Sigmoid", "Softmax", "Sqrt", "Tanh")


def fetched(source: Source, piece: jax.Array) -> jax.Array:
    if source.gathered_from is not None:
        return gathered(piece, source.gathered_from)
    return moved(piece, source.move)


def in_turn(kernel: Kernel, inputs: list[jax.Array]) -> list[jax.Array]:
    """Left to itself, XLA gathers all weights at the start, and puts off their gradients.

    A barrier makes a weight wait for its activation, and that one's gradient for the weight's.
    """
    if kernel.may_overlap or not any(source.tensor.is_weight for source in kernel.sources):
        return inputs
    return list(jax.lax.optimization_barrier(inputs))  # type: ignore[no-untyped-call]


def run_kernel(kernel: Kernel, pieces: dict[Tensor, jax.Array]) -> None:
    """It keeps activations as it read them, and weights as they are stored.

    In a recomputed layer, a weight that was gathered again stays for the backward pass.
    """
    sources = kernel.sources
    late = [one for one in sources if one.tensor.is_weight and not kernel.is_recomputed]
    redone, last = kernel.members, kernel.members[-1]
    wanted = last.operator.outputs
    if len(redone) > 1 and last.operator.type in KEEP_RESULT:
        redone, wanted = redone[:-1], redone[-2].operator.outputs

    def run(arrays: list[jax.Array]) -> list[jax.Array]:
        inner: Pieces = {
            source: fetched(source, array) if source in late else array
            for source, array in zip(sources, arrays, strict=True)
        }
        run_in_blocks(redone, inner)
        return [inner[tensor] for tensor in wanted]

    held = zip(sources, in_turn(kernel, [pieces[one.tensor] for one in sources]), strict=True)
    arrays = [piece if one in late else fetched(one, piece) for one, piece in held]
    redoes_something = len(kernel.members) > 1 or any(source.move for source in late)
    results = (jax.checkpoint(run) if redoes_something else run)(arrays)
    made: Pieces = dict(zip(wanted, results, strict=True))
    run_members(kernel.members[len(redone) :], made)
    for tensor, move in kernel.results.items():
        pieces[tensor] = moved(made[tensor], move)


def run_layer(
    kernels: Sequence[Kernel], inputs: list[Tensor], arrays: list[jax.Array]
) -> list[jax.Array]:
    pieces = dict(zip(inputs, arrays, strict=True))
    for kernel in kernels:
        run_kernel(kernel, pieces)
    return [pieces[tensor] for kernel in kernels for tensor in kernel.results]


def run_recomputed(kernels: Sequence[Kernel], pieces: dict[Tensor, jax.Array]) -> None:
    read = dict.fromkeys(source.tensor for kernel in kernels for source in kernel.sources)
    inputs = [tensor for tensor in read if tensor in pieces]
    results = jax.checkpoint(partial(run_layer, kernels, inputs))([pieces[one] for one in inputs])
    made = [tensor for kernel in kernels for tensor in kernel.results]
    pieces.update(zip(made, results, strict=True))


def runs_of(kernels: Sequence[Kernel]) -> Iterator[list[Kernel]]:
    """Each recomputed layer, with whatever lies between its kernels, and each other kernel."""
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


def run_program(kernels: Sequence[Kernel], pieces: dict[Tensor, jax.Array]) -> None:
    """Adds all results to the pieces of the arguments."""
    for run in runs_of(kernels):
        if run[0].is_recomputed:
            run_recomputed(run, pieces)
        else:
            run_kernel(run[0], pieces)
