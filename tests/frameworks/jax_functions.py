"""Small losses that between them use every translation. Each takes weights `w` and an input `x`."""

import jax
import jax.numpy as jnp
from jax import lax
from jax_models import integer, real


def total(*arrays):
    """A loss that weighs each element differently, so that a misplaced element changes it."""
    return sum(
        jnp.mean(array * jnp.cos(jnp.arange(array.size, dtype=float)).reshape(array.shape))
        + jnp.mean(array**2)
        for array in arrays
    )


def pointwise(w, x):
    y = x * w["scale"] + w["column"][:, None]
    chosen = jnp.where((y > 0) & ~(y > 1), jax.nn.silu(y), jax.nn.softplus(y))
    clipped = lax.clamp(-0.5, y, 0.5) + lax.stop_gradient(y) * jax.nn.relu(y)
    return total(chosen, clipped, jax.nn.gelu(y, approximate=False), jax.nn.elu(y))


def reductions(w, x):
    y = jnp.tanh(x @ w)
    best = jax.nn.one_hot(y.argmax(1), 16) * y
    return total(y.max(0), y.var(0), jax.nn.logsumexp(y, 1), y.cumsum(1), best, lax.top_k(y, 2)[0])


def shapes(w, x):
    y = x @ w
    left, right = jnp.split(y, 2, 1)
    rotated = jnp.concatenate([-right, left], 1)
    rows = jnp.stack(jnp.unstack(y.reshape(16, 2, 8), axis=1)[::-1])
    repeated = jnp.tile(y, (2, 1)) + jnp.repeat(y, 2, 0)
    padded = jnp.pad(jnp.flip(y, 1)[:, ::2], ((0, 0), (1, 3)), constant_values=2)
    return total(rotated, rows, repeated, padded, lax.dynamic_slice_in_dim(y, 14, 4), y * y.T)


def lookups(w, x):
    rows = w["table"][x]
    columns = jnp.take(w["table"], x * 3 - 2, axis=1, mode="clip")
    missing = jnp.take(w["table"], x * 3, axis=0, mode="fill", fill_value=5)
    along = jnp.take_along_axis(rows, x[..., None], -1)
    return total(rows, columns, missing, along, w["table"][x[0], x[1]])


def convolutions(w, x):
    order = ("NHWC", "HWIO", "NHWC")
    y = lax.conv_general_dilated(x, w["full"], (2, 1), "SAME", dimension_numbers=order)
    y = lax.reduce_window(jnp.tanh(y), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    y = lax.conv_general_dilated(
        y, w["grouped"], (1, 1), "SAME", dimension_numbers=order, feature_group_count=4
    )
    return total(lax.reduce_window(y, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 1, 1), "SAME"))


def grouped_attention(w, x):
    y = w["table"][x]
    q = (y @ w["q"]).reshape(4, 32, 8, 4)
    k, v = jnp.split((y @ w["kv"]).reshape(4, 32, 8, 4), 2, 2)
    is_token = (x != 0) | (jnp.arange(32) == 0)
    mask = is_token[:, None, None, :]
    return total(jax.nn.dot_product_attention(q, k, v, mask=mask, is_causal=True))


def merged_heads(w, x):
    q, k, v = (
        part.reshape(4, 32, 4, 4).transpose(0, 2, 1, 3).reshape(16, 32, 4)
        for part in jnp.split(x @ w, 3, -1)
    )
    scores = q @ k.mT + jnp.triu(jnp.full((32, 32), -jnp.inf), 1)
    return total((jax.nn.softmax(scores) @ v).reshape(4, 4, 32, 4))


def experts(w, x):
    gates, choices = lax.top_k(jax.nn.softmax(x @ w["router"]), 2)
    return total(jnp.einsum("td,tcde->tce", x, w["experts"][choices]) * gates[..., None])


def tied_layers(w, x):
    y = w["table"][x]
    for index in range(2):
        with jax.named_scope(f"block_{index}"):
            y = y + jax.checkpoint(lambda y: jnp.tanh(y @ w["shared"]))(y)
    return total(y @ w["table"].T)


@jax.custom_vjp
def reversed_gradient(x):
    return x


reversed_gradient.defvjp(lambda x: (x, x), lambda x, gradient: (-jnp.cos(x) * gradient,))


@jax.custom_jvp
def rounded(x):
    return jnp.round(x)


rounded.defjvps(lambda tangent, _, x: jnp.where(jnp.abs(x) < 1, tangent, 0))


def custom_derivatives(w, x):
    return total(reversed_gradient(x @ w), rounded(3 * w))


CASES = {
    pointwise: ({"scale": real(16), "column": real(16)}, real(16, 16)),
    reductions: (real(8, 16), real(16, 8)),
    shapes: (real(8, 16), real(16, 8)),
    lookups: ({"table": real(16, 8)}, integer(8, 8)),
    convolutions: ({"full": real(3, 3, 8, 16), "grouped": real(3, 3, 4, 8)}, real(8, 8, 8, 8)),
    grouped_attention: (
        {"table": real(8, 16), "q": real(16, 32), "kv": real(16, 32)},
        integer(4, 32),
    ),
    merged_heads: (real(16, 48), real(4, 32, 16)),
    experts: ({"router": real(8, 8), "experts": real(8, 8, 8)}, real(16, 8)),
    tied_layers: ({"table": real(8, 16), "shared": real(16, 16)}, integer(8, 8)),
    custom_derivatives: (real(8, 16), real(16, 8)),
}
