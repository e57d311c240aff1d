"""The mesh under which a function is traced, and the one on which its plan runs."""

import re
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh

from shardwright import InputError, Plan


def axis_sizes(option: str | Mapping[str, int] | None) -> dict[str, int]:
    """Reads the option `mesh`. The solver is left to refuse a malformed one."""
    if isinstance(option, str):
        return {name: int(size) for name, size in re.findall(r"([^\s,=]+)=([1-9]\d*)", option)}
    return dict(option or {})


def callers_mesh(arguments: Sequence[Any]) -> AbstractMesh | None:
    """The mesh of `jax.set_mesh`, or else the one whose explicit axes are in an argument's type."""
    if not (current := jax.sharding.get_abstract_mesh()).empty:
        return current
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(arguments))
    return next((mesh for mesh in meshes if mesh.explicit_axes), None)


def trace(function: Callable[..., Any], shapes: Sequence[Any], sizes: Mapping[str, int]) -> Any:  # noqa: ANN401
    """Gives the jaxpr and the results' shapes. A bare PartitionSpec refers to the plan's mesh."""

    def trace_under(mesh: AbstractMesh) -> Any:  # noqa: ANN401
        with jax.sharding.use_abstract_mesh(mesh):
            return jax.make_jaxpr(function, return_shape=True)(*shapes)

    try:
        return trace_under(callers_mesh(shapes) or jax.sharding.get_abstract_mesh())
    except RuntimeError as error:
        if "requires a non-empty mesh" not in str(error):
            raise
        if not sizes:
            raise InputError(
                "the function has a bare PartitionSpec, which needs a mesh; give `mesh`, or call "
                "this under jax.set_mesh"
            ) from error
    return trace_under(
        AbstractMesh(tuple(sizes.values()), tuple(sizes), (AxisType.Auto,) * len(sizes))
    )


def mesh_of(plan: Plan, arguments: Sequence[Any], devices: Sequence[jax.Device] | None) -> Mesh:
    """Avoids `jax.make_mesh`, which may reorder the devices: the plan counts them row-major."""
    callers = callers_mesh(arguments)
    if callers is not None and list(callers.shape.items()) != list(plan.mesh.items()):
        raise InputError(
            f"the plan is for the mesh {plan.mesh}, and JAX's is {dict(callers.shape)}; solve "
            "with that one as `mesh`"
        )
    if devices is None:
        devices = callers_devices(arguments)
    count = prod(plan.mesh.values())
    if len(devices) != count:
        raise InputError(
            f"the plan is for {count} devices, and there are {len(devices)}; give that many as "
            "`devices`, or solve for another mesh"
        )
    grid = np.array(devices).reshape(tuple(plan.mesh.values()))
    return Mesh(grid, tuple(plan.mesh), callers.axis_types if callers else None)


def callers_devices(arguments: Sequence[Any]) -> list[jax.Device]:
    """JAX mixes arrays only if their meshes have the devices in the same order."""
    if callers_mesh(arguments) is None:
        return jax.devices()
    shardings = (getattr(leaf, "sharding", None) for leaf in jax.tree.leaves(arguments))
    meshes = [jax.sharding.get_mesh(), *(getattr(one, "mesh", None) for one in shardings)]
    concrete = (mesh for mesh in meshes if isinstance(mesh, Mesh) and not mesh.empty)
    return next((list(mesh.devices.flat) for mesh in concrete), jax.devices())
