"""Small models, as a loss with the shapes of its weights and its batch."""

import jax
import jax.numpy as jnp
import numpy as np


def real(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def integer(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def filled(shapes, integer_limit=8):
    """Random arrays of these shapes. They are NumPy's, since JAX would compile code for each."""
    random = np.random.default_rng(1)

    def fill(leaf):
        if jnp.issubdtype(leaf.dtype, jnp.integer):
            return random.integers(0, integer_limit, leaf.shape).astype(leaf.dtype)
        scale = leaf.shape[0] ** -0.5 if len(leaf.shape) > 1 else 1
        return (scale * random.standard_normal(leaf.shape)).astype(leaf.dtype)

    return jax.tree.map(fill, shapes)


def mlp_loss(weights, batch):
    x = batch["x"]
    for layer in weights["layers"]:
        x = x + jax.nn.relu(x @ layer["up"] + layer["bias"]) @ layer["down"]
    return jnp.mean((x - batch["y"]) ** 2)


def mlp(batch=1024, width=128, hidden=512, depth=4):
    layer = {"up": real(width, hidden), "bias": real(hidden), "down": real(hidden, width)}
    inputs = {"x": real(batch, width), "y": real(batch, width)}
    return mlp_loss, {"layers": [layer] * depth}, inputs


def normalised(x, scale):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * scale


def attention(layer, x):
    batch, length, width = x.shape
    q, k, v = ((x @ layer[name]).reshape(batch, length, -1, 32) for name in "qkv")
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 32**0.5
    scores = jnp.where(jnp.tril(jnp.ones((length, length), bool)), scores, -1e9)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)
    return mixed.reshape(batch, length, width) @ layer["out"]


def transformer_loss(weights, batch):
    x = weights["embedding"][batch["tokens"]] + weights["positions"]
    for layer in weights["layers"]:
        x = x + attention(layer, normalised(x, layer["attention_norm"]))
        x = x + jax.nn.gelu(normalised(x, layer["mlp_norm"]) @ layer["up"]) @ layer["down"]
    logits = normalised(x, weights["norm"]) @ weights["head"]
    chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), batch["labels"][..., None], -1)
    return -jnp.mean(chosen)


def transformer(batch=16, length=64, width=128, depth=3, words=256):
    layer = {name: real(width, width) for name in ("q", "k", "v", "out")}
    layer |= {"attention_norm": real(width), "mlp_norm": real(width)}
    layer |= {"up": real(width, 4 * width), "down": real(4 * width, width)}
    weights = {
        "embedding": real(words, width),
        "positions": real(length, width),
        "layers": [layer] * depth,
        "norm": real(width),
        "head": real(width, words),
    }
    inputs = {"tokens": integer(batch, length), "labels": integer(batch, length)}
    return transformer_loss, weights, inputs
