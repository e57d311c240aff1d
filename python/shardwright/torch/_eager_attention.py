"""Tells attention that is spelt out, and so writes its scores, from a fused kernel."""

import math
import warnings
from collections.abc import Callable, Iterable

from shardwright._errors import SolverWarning
from shardwright._program import depth_of_caller
from shardwright._solve import Options
from shardwright.torch._graph import Graph, Operator, Value

_PRODUCTS = ("MatMul", "Einsum")


def _meets_product(softmax: Operator, neighbours: Callable[[Operator], Iterable[Operator]]) -> bool:
    """Whether tensors of about the size of the scores lead to a product of two activations."""
    least = math.prod(softmax.outputs[0].shape) / 2
    waiting, seen = [softmax], {softmax.name}
    while waiting:
        for other in neighbours(waiting.pop()):
            if other.type in _PRODUCTS and all(one.kind == "result" for one in other.inputs):
                return True
            is_light = other.type not in (*_PRODUCTS, "Gemm", "Conv", "Attention", "Softmax")
            if is_light and other.name not in seen and math.prod(other.outputs[0].shape) >= least:
                seen.add(other.name)
                waiting.append(other)
    return False


def _spelt_out_scores(graph: Graph) -> int:
    makers = {value: one for one in graph.operators for value in one.outputs}
    readers: dict[Value, list[Operator]] = {}
    for operator in graph.operators:
        for value in operator.inputs:
            readers.setdefault(value, []).append(operator)
    return sum(
        math.prod(softmax.outputs[0].shape)
        for softmax in graph.operators
        if softmax.type == "Softmax"
        and _meets_product(softmax, lambda one: [makers[v] for v in one.inputs if v in makers])
        and _meets_product(softmax, lambda one: readers.get(one.outputs[0], []))
    )


def _fused_scores(graph: Graph) -> int:
    operands = [one.inputs for one in graph.operators if one.type == "Attention"]
    return sum(math.prod(query.shape[:3]) * key.shape[2] for query, key, *_ in operands)


def choose_attention(graph: Graph, options: Options) -> None:
    """Sets the option to the kind of attention that computes most of the module's scores."""
    eager, fused = _spelt_out_scores(graph), _fused_scores(graph)
    if not eager and not fused:
        return
    given, own = options.get("attention"), "eager" if eager > fused else "flash"
    options["attention"] = given or ("eager" if eager > fused else "flash")
    if given not in (None, own):
        warnings.warn(
            f"the module's attention is {'spelt out' if eager > fused else 'one fused operator'}, "
            f"but is priced as attention='{given}'; leave that out to price what runs",
            SolverWarning,
            stacklevel=depth_of_caller(),
        )
