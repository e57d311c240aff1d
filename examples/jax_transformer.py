"""Plans a small transformer from its shapes, and trains it on eight devices.

Run it with `python examples/jax_transformer.py`. The CPU stands in for the devices.
"""

from typing import Any

import jax
import jax.numpy as jnp
import shardwright.jax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)

BATCH, LENGTH, WIDTH, HEADS, WORDS, DEPTH = 16, 64, 128, 4, 256, 2

Weights = dict[str, Any]


def initial_weights() -> Weights:
    keys = iter(jax.random.split(jax.random.key(0), 1 + 6 * DEPTH))

    def matrix(rows: int, columns: int) -> jax.Array:
        return 0.02 * jax.random.normal(next(keys), (rows, columns))

    def layer() -> Weights:
        projections = {name: matrix(WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
        return projections | {"up": matrix(WIDTH, 4 * WIDTH), "down": matrix(4 * WIDTH, WIDTH)}

    return {"embedding": matrix(WORDS, WIDTH), "layers": [layer() for _ in range(DEPTH)]}


def block(layer: Weights, x: jax.Array) -> jax.Array:
    y = jax.nn.standardize(x)
    q, k, v = ((y @ layer[name]).reshape(BATCH, LENGTH, HEADS, -1) for name in "qkv")
    x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ layer["out"]
    return x + jax.nn.gelu(jax.nn.standardize(x) @ layer["up"]) @ layer["down"]


def loss(weights: Weights, tokens: jax.Array) -> jax.Array:
    x = weights["embedding"][tokens[:, :-1]]
    for layer in weights["layers"]:
        x = block(layer, x)
    scores = jax.nn.log_softmax(jax.nn.standardize(x) @ weights["embedding"].T)
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], -1).mean()


def main() -> None:
    tokens = jnp.arange(BATCH * (LENGTH + 1)).reshape(BATCH, -1) % WORDS
    shapes = jax.eval_shape(initial_weights)

    plan = shardwright.jax.solve(
        loss, shapes, tokens, mesh="data=2,model=4", memory="5MiB", optimizer="sgd", rounds=30
    )
    sharded = shardwright.jax.apply(loss, plan, shapes, tokens)
    print(plan.summary)

    @jax.jit(in_shardings=sharded.in_shardings, donate_argnums=0)
    def step(weights: Weights, tokens: jax.Array) -> tuple[Weights, jax.Array]:
        value, gradients = jax.value_and_grad(sharded)(weights, tokens)
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradients), value

    # Each device makes only its own shards.
    weights = jax.jit(initial_weights, out_shardings=sharded.in_shardings[0])()
    for number in range(5):
        weights, value = step(weights, tokens)
        print(f"step {number}: loss {value:.4f}")


if __name__ == "__main__":
    main()
