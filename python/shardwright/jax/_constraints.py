"""The shardings that a function asks for, as pins."""

from jax.extend.core import JaxprEqn
from jax.sharding import NamedSharding, PartitionSpec

from shardwright import InputError, Layout
from shardwright.jax._builder import Builder, Value, value_of
from shardwright.jax._graph import Graph


def requested_sharding(equation: JaxprEqn) -> object:
    given = equation.params
    match equation.primitive.name:
        case "sharding_constraint":
            return given["sharding"]
        case "dot_general":
            return given["out_sharding"]
        case "reshard" if given["dst_sharding"].mesh.explicit_axes:  # Else it enters `auto_axes`.
            return given["dst_sharding"]
    return None


def layout_of(sharding: object, rank: int) -> Layout:
    """Leaves out the axes of size 1, which split nothing and which the plan's mesh may lack."""
    if not isinstance(sharding, NamedSharding) or sharding.spec.unreduced:
        raise InputError(f"{sharding} cannot be a pin; give a PartitionSpec without partial sums")
    entries = [*sharding.spec, *[None] * (rank - len(sharding.spec))]
    if PartitionSpec.UNCONSTRAINED in entries:
        raise InputError(
            f"{sharding.spec} cannot be a pin, which fixes every dimension; give axes or None in "
            "place of UNCONSTRAINED, or remove the constraint"
        )
    named = [(entry,) if isinstance(entry, str) else entry or () for entry in entries]
    layout = tuple(tuple(axis for axis in axes if sharding.mesh.shape[axis] > 1) for axes in named)
    if any(list(axes) != sorted(axes, key=sharding.mesh.axis_names.index) for axes in layout):
        raise InputError(
            f"{sharding.spec} cannot be a pin; write a dimension's axes in the mesh's order, which "
            f"is {sharding.mesh.axis_names}"
        )
    return layout


def constrained(builder: Builder, equation: JaxprEqn, value: Value) -> Value:
    """The equation's result, under a name of its own if it has a sharding to be pinned to."""
    sharding = requested_sharding(equation)
    if sharding is None or value.tensor.is_constant or not value.shape:
        return value
    tensor = builder.renamed(builder.expanded(value))
    tensor.pin = layout_of(sharding, len(value.shape))
    return value_of(tensor)


def constraints_in(graph: Graph) -> dict[str, Layout]:
    results = (tensor for operator in graph.operators for tensor in operator.outputs)
    return {tensor.name: tensor.pin for tensor in results if tensor.pin is not None}
