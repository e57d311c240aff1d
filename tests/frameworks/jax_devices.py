"""Gives JAX eight devices on the CPU. Import this module before any array is made."""

import jax

DEVICE_COUNT = 8

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", DEVICE_COUNT)
