"""What a compiled training step sends and holds, by XLA's own account."""

import re
from collections import Counter
from math import prod

import jax
import jax.numpy as jnp

COLLECTIVE = re.compile(
    r" = (.*?) (all-gather|all-reduce|all-to-all|reduce-scatter|collective-[a-z]+)(?:-start)?\("
)
ARRAY = re.compile(r"(?:[a-z]+(\d+)|pred)\[([\d,]*)\]")

# Optimising the machine code would take far longer than running it. The HLO is the same.
QUICK = {"xla_backend_optimization_level": 0}


def compile_adam_step(sharded, weights, batch):
    """Compiles a step that updates the weights and both moments in place, and returns the loss.

    From moments of zero, the new means are a tenth of the gradients.
    """

    def step(weights, means, squares, batch):
        loss, gradients = jax.value_and_grad(sharded)(weights, batch)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, squares, gradients)
        weights = jax.tree.map(
            lambda w, m, s: w - 1e-3 * m / (jnp.sqrt(s) + 1e-8), weights, means, squares
        )
        return weights, means, squares, loss

    state, inputs = sharded.in_shardings
    jitted = jax.jit(
        step,
        in_shardings=(state, state, state, inputs),
        out_shardings=(state, state, state, sharded.out_shardings),
        donate_argnums=(0, 1, 2),
        compiler_options=QUICK,
    )
    return jitted.lower(weights, weights, weights, batch).compile()


def bytes_in(type_text):
    return sum(
        int(bits or 8) // 8 * prod(int(size) for size in sizes.split(",") if size)
        for bits, sizes in ARRAY.findall(type_text)
    )


def group_size(line):
    """XLA lists the groups, or gives a mesh and the axes along which they lie."""
    if listed := re.search(r"replica_groups=\{\{([\d,]+)\}", line):
        return listed[1].count(",") + 1
    mesh, axes = re.search(r"replica_groups=mesh\[(.*?)\].*? \{(.*?)\}", line).groups()
    sizes = dict(axis.split("=") for axis in mesh.split(","))
    return prod(int(sizes[axis]) for axis in axes.split(","))


def bytes_sent(compiled):
    """The bytes that one device sends in each kind of collective, if the algorithm is a ring."""
    sent = Counter()
    for line in compiled.as_text().splitlines():
        if match := COLLECTIVE.search(line):
            kind, members = match[2], group_size(line)
            # The result of a reduce-scatter is one member's share of the buffer.
            passes = {"all-reduce": 2, "reduce-scatter": members}.get(kind, 1)
            sent[kind] += passes * bytes_in(match[1]) * (members - 1) / members
    return dict(sent)


def bytes_held(compiled):
    memory = compiled.memory_analysis()
    results = memory.output_size_in_bytes - memory.alias_size_in_bytes
    return memory.argument_size_in_bytes + results + memory.temp_size_in_bytes
