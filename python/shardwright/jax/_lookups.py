"""The forms of `gather` that indexing, `take` and `take_along_axis` make."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from shardwright.jax._builder import Builder, Translation, bind, results_of
from shardwright.jax._graph import ShardInfo, Tensor


def look_up(equation: JaxprEqn, table: jax.Array, indices: jax.Array) -> jax.Array:
    """Runs the gather on a shard of the table, with the slice sizes of that shard."""
    numbers = equation.params["dimension_numbers"]
    single = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    sizes = tuple(1 if i in single else size for i, size in enumerate(table.shape))
    # Indices that are clipped to a shard may repeat.
    found: jax.Array = bind(equation, table, indices, slice_sizes=sizes, unique_indices=False)
    return found


def look_up_own_rows(
    equation: JaxprEqn, info: ShardInfo, table: jax.Array, indices: jax.Array
) -> jax.Array:
    """With the rows split, one device finds each row and the others give zeros."""
    (axis,) = equation.params["dimension_numbers"].start_index_map
    axes, count = info.layout[axis], table.shape[axis]
    if not axes:
        return look_up(equation, table, indices[..., None])
    first = jax.lax.axis_index(axes) * count
    indices = indices.astype(jnp.promote_types(indices.dtype, first.dtype))
    # An index that is out of bounds falls to the first or last device, and is out of bounds there.
    nearest = jnp.clip(indices, 0, count * jax.lax.axis_size(axes) - 1)
    is_own = (first <= nearest) & (nearest < first + count)
    found = look_up(equation, table, jnp.where(is_own, indices - first, 0)[..., None])
    return jnp.where(is_own.reshape(indices.shape + (1,) * (table.ndim - axis - 1)), found, 0)


def unindexed(equation: JaxprEqn, table: Tensor) -> tuple[int, ...]:
    indexed = equation.params["dimension_numbers"].start_index_map
    return tuple(i for i in range(len(table.shape)) if i not in indexed)


def along_axis(
    builder: Builder, equation: JaxprEqn, table: Tensor, indices: Tensor
) -> list[Tensor] | None:
    """Translates `take_along_axis`: each other dimension pairs with the indices', or has size 1."""
    numbers, (result,) = equation.params["dimension_numbers"], results_of(equation)
    single = tuple(numbers.offset_dims)
    positions = [i for i in range(len(result.shape)) if i not in single]
    paired = tuple(positions[i] for i in numbers.start_indices_batching_dims)
    if not (
        len(numbers.start_index_map) == 1
        and len(result.shape) == len(table.shape)
        and paired == tuple(numbers.operand_batching_dims)
        and tuple(sorted(paired + single)) == unindexed(equation, table)
        and all(table.shape[i] == 1 for i in single)
    ):
        return None
    return builder.add_many(
        "GatherElements",
        [table, builder.reshaped(indices, result.shape)],
        [result],
        lambda _, x, chosen: look_up(equation, x, chosen.squeeze(single)[..., None]),
        axis=int(numbers.start_index_map[0]),
    )


def gather_rows(
    builder: Builder, equation: JaxprEqn, table: Tensor, indices: Tensor
) -> list[Tensor] | None:
    """Translates `take` and indexing: the indices' dimensions replace the indexed dimensions."""
    numbers, results = equation.params["dimension_numbers"], results_of(equation)
    indexed, others = tuple(numbers.start_index_map), unindexed(equation, table)
    growth = len(results[0].shape) - len(table.shape)
    if not (
        tuple(numbers.offset_dims) == tuple(i if i < indexed[0] else i + growth for i in others)
        and all(equation.params["slice_sizes"][i] == table.shape[i] for i in others)
        and (len(indexed) == 1 or indexed == tuple(range(len(indexed))))
    ):
        return None
    if table.is_weight and len(table.shape) == 3:
        # Hides the weight, or the solver would plan expert parallelism, which `apply` cannot run.
        table = builder.renamed(table)
    if len(indexed) > 1:
        return builder.add_many(
            "GatherND", [table, indices], results, lambda _, x, rows: look_up(equation, x, rows)
        )
    return builder.add_many(
        "Gather",
        [table, builder.reshaped(indices, indices.shape[:-1])],
        results,
        partial(look_up_own_rows, equation),
        axis=int(indexed[0]),
    )


def gather(builder: Builder, equation: JaxprEqn, inputs: list[Tensor]) -> list[Tensor] | None:
    numbers = equation.params["dimension_numbers"]
    indexed = tuple(numbers.start_index_map)
    if not indexed or indexed != tuple(numbers.collapsed_slice_dims):
        return None
    return (along_axis if numbers.operand_batching_dims else gather_rows)(
        builder, equation, *inputs
    )


TRANSLATIONS: dict[str, Translation] = {"gather": gather}
