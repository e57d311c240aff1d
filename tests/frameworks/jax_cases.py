"""What the JAX tests share: a cluster, and a comparison with the unsharded function."""

import json
import unittest
import warnings

import jax
import jax_devices  # noqa: F401
import numpy as np
import shardwright
import shardwright.jax
from jax_measures import QUICK
from jax_models import filled

# Slow devices on links without delay, so that splitting pays even for small models.
CLUSTER = {
    "memory_bytes": 2**30,
    "flops_per_second": 1e12,
    "memory_bytes_per_second": 1e11,
    "launch_seconds": 1e-8,
    "levels": [{"bytes_per_second": 1e10, "latency_seconds": 1e-8}],
}

# Compute is so slow on this cluster that every operator is split if it can be.
SLOW = json.dumps(CLUSTER | {"flops_per_second": 1e7, "memory_bytes_per_second": 1e7})


def solve(function, *arguments, **options):
    """A fixed number of rounds gives the same plan on every run."""
    usual = {"mesh": "data=2,model=4", "cluster": json.dumps(CLUSTER), "rounds": 30, "threads": 1}
    return shardwright.jax.solve(function, *arguments, **(usual | options))


def quick_jit(function, **options):
    return jax.jit(function, compiler_options=QUICK, **options)


class JaxCase(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        # An operator that runs whole by mistake would pass every comparison.
        warnings.simplefilter("error", shardwright.SolverWarning)

    def assert_close(self, actual, expected, tolerance=2e-5):
        self.assertEqual(jax.tree.structure(actual), jax.tree.structure(expected))
        pairs = zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True)
        for (path, one), other in pairs:
            self.assertEqual(one.dtype, other.dtype)
            one, other = np.asarray(one, float), np.asarray(other, float)
            margin = tolerance * np.abs(np.nan_to_num(other)).max()
            np.testing.assert_allclose(one, other, 0, margin, err_msg=jax.tree_util.keystr(path))

    def assert_same_step(self, loss, plan, *shapes, integer_limit=8, tolerance=2e-5):
        sharded = shardwright.jax.apply(loss, plan, *shapes)
        arguments = filled(shapes, integer_limit)
        actual = quick_jit(jax.value_and_grad(sharded), in_shardings=sharded.in_shardings)
        expected = quick_jit(jax.value_and_grad(loss))
        self.assert_close(actual(*arguments), expected(*arguments), tolerance)
