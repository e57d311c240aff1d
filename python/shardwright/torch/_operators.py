"""ATen's operators under ONNX's names, each with its local form.

A rule returns the value that stands for a node's result, or None for a use that it does not cover.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from shardwright.torch._aten import arguments_of, example_of, name_of, operands_of
from shardwright.torch._attention import attention
from shardwright.torch._builder import Builder, same_on_shards
from shardwright.torch._gelu import decomposed_gelu
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator
from shardwright.torch._loss import local_sum_of_losses

Rule = Callable[[Builder, fx.Node], Value | None]


def _table(text: str) -> dict[str, str]:
    """Maps ATen's names to ONNX's, from words such as `rsub=Sub`. A bare name is capitalised."""
    pairs = (word.partition("=") for word in text.split())
    return {aten: onnx or aten.capitalize() for aten, _, onnx in pairs}


_UNARY = _table(
    """abs acos acosh asin asinh atan atanh ceil celu cos cosh dropout elu erf erfc exp expm1 floor
    gelu log log1p mish neg reciprocal relu round rsqrt selu sigmoid sign sin sinh softplus sqrt
    square tan tanh silu=Swish leaky_relu=LeakyRelu hardsigmoid=HardSigmoid hardswish=HardSwish
    relu6=Clip hardtanh=Clip clamp=Clip clamp_min=Clip clamp_max=Clip clip=Clip detach=Identity
    logical_not=Not bitwise_not=BitwiseNot isnan=IsNaN isinf=IsInf"""
)
_BINARY = _table(
    """add sub mul div pow atan2 rsub=Sub true_divide=Div remainder=Mod maximum=Max minimum=Min
    eq=Equal ne=NotEqual lt=Less le=LessOrEqual gt=Greater ge=GreaterOrEqual logical_and=And
    logical_or=Or __and__=BitwiseAnd __or__=BitwiseOr bitwise_and=BitwiseAnd bitwise_or=BitwiseOr"""
)
_REDUCTIONS = _table(
    "sum=ReduceSum mean=ReduceMean amax=ReduceMax amin=ReduceMin logsumexp=ReduceLogSumExp"
)
_ALONG_AXIS = _table(
    "softmax _softmax=Softmax log_softmax=LogSoftmax _log_softmax=LogSoftmax cumsum=CumSum"
)
_POOLS = _table(
    """max_pool1d=MaxPool max_pool2d=MaxPool max_pool3d=MaxPool avg_pool1d=AveragePool
    avg_pool2d=AveragePool avg_pool3d=AveragePool adaptive_avg_pool1d=AveragePool
    adaptive_avg_pool2d=AveragePool adaptive_avg_pool3d=AveragePool"""
)


def _first(node: fx.Node) -> fx.Node:
    return operands_of(node)[0]


def _rank(node: fx.Node) -> int:
    return example_of(node).dim()


def _is_batched(node: fx.Node) -> bool:
    """Whether an operator such as `conv2d` has a batch dimension."""
    return _rank(node) == int(name_of(node)[-2]) + 2


def _cast(builder: Builder, node: fx.Node) -> Value:
    dtype = example_of(node).dtype
    return builder.add(node, "Cast", lambda _, tensor: tensor.to(dtype), inputs=[_first(node)])


def _reshaped(local: LocalOperator, tensor: Tensor) -> Tensor:
    return tensor.reshape(local.result_shape())


def _reshape(builder: Builder, node: fx.Node) -> Value | None:
    if example_of(node).dtype != example_of(_first(node)).dtype:
        return None
    return builder.add(node, "Reshape", _reshaped, inputs=[_first(node)])


def _expand(builder: Builder, node: fx.Node) -> Value:
    def run(local: LocalOperator, tensor: Tensor) -> Tensor:
        return tensor.expand(local.result_shape())

    return builder.add(node, "Expand", run, inputs=[_first(node)])


def _transpose(builder: Builder, node: fx.Node) -> Value:
    arguments, order = arguments_of(node), list(range(_rank(node)))
    if len(order) < 2:
        return builder.value_of(_first(node))
    if "dims" in arguments:
        order = [order[dimension] for dimension in arguments["dims"]]
    elif name_of(node) == "numpy_T":
        order.reverse()
    else:
        one, other = arguments.get("dim0", -2), arguments.get("dim1", -1)
        order[one], order[other] = order[other], order[one]
    return builder.add(node, "Transpose", perm=order)


def _slice(builder: Builder, node: fx.Node) -> Value:
    arguments = arguments_of(node)
    axis, step = arguments["dim"], arguments["step"]
    size = example_of(_first(node)).shape[axis]
    start, end, _ = slice(arguments["start"], arguments["end"]).indices(size)
    return builder.add(node, "Slice", axes=[axis], starts=[start], ends=[end], steps=[step])


def _select(builder: Builder, node: fx.Node) -> Value:
    arguments, source = arguments_of(node), builder.value_of(_first(node))
    axis, shape = arguments["dim"], list(source.shape)
    start, shape[axis] = arguments["index"] % shape[axis], 1
    row = builder.add(
        node,
        "Slice",
        lambda _, tensor: tensor.narrow(axis, start, 1),
        outputs=[builder.new_value(f"{node.name}.slice", shape, source.dtype)],
        axes=[axis],
        starts=[start],
        ends=[start + 1],
    )
    return builder.add(node, "Reshape", _reshaped, inputs=[row])


def _split(builder: Builder, node: fx.Node) -> Value:
    axis = arguments_of(node)["dim"]
    examples = [example_of(node, index) for index in range(len(node.meta["val"]))]
    parts = [
        builder.new_value(f"{node.name}.{index}", example.shape, example.dtype)
        for index, example in enumerate(examples)
    ]

    def run(local: LocalOperator, tensor: Tensor) -> tuple[Tensor, ...]:
        sizes = [local.result_shape(index)[axis] for index in range(len(parts))]
        return tensor.split_with_sizes(sizes, axis)

    builder.lists[node] = parts
    sizes = [part.shape[axis] for part in parts]
    return builder.add(node, "Split", run, outputs=parts, axis=axis, split=sizes)


def _pad(builder: Builder, node: fx.Node) -> Value:
    widths = list(arguments_of(node)["pad"])
    widths += [0] * (2 * _rank(node) - len(widths))
    return builder.add(node, "Pad", pads=widths[-2::-2] + widths[::-2])


def _reduce(builder: Builder, node: fx.Node) -> Value | None:
    arguments, rank = arguments_of(node), _rank(_first(node))
    if rank == 0:
        return None
    axes = list(arguments.get("dim") or range(rank))
    reduce = same_on_shards(node)

    def mean(local: LocalOperator, tensor: Tensor) -> Tensor:
        result, count = (
            reduce(local, tensor),
            math.prod(local.shard_count(0, axis) for axis in axes),
        )
        assert isinstance(result, Tensor)
        return result if count == 1 else result / count

    run = mean if name_of(node) == "mean" else reduce
    keeps = bool(arguments.get("keepdim"))
    return builder.add(node, _REDUCTIONS[name_of(node)], run, axes=axes, keepdims=keeps)


def _linear(builder: Builder, node: fx.Node) -> Value | None:
    def run(
        local: LocalOperator, rows: Tensor, weight: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        return functional.linear(rows, weight, local.bias_on_one_device(bias))

    is_matrix = _rank(arguments_of(node)["weight"]) == 2
    return builder.add(node, "Gemm", run, transB=1) if is_matrix else None


def _addmm(builder: Builder, node: fx.Node) -> Value:
    def run(local: LocalOperator, left: Tensor, right: Tensor, bias: Tensor) -> Any:  # noqa: ANN401
        return same_on_shards(node)(local, local.bias_on_one_device(bias), left, right)

    bias, left, right = operands_of(node)
    return builder.add(
        node, "Gemm", run, inputs=[left, right, bias], alpha=arguments_of(node)["alpha"]
    )


def _einsum(builder: Builder, node: fx.Node) -> Value | None:
    """Covers only products: a sum within one operand would make the other's gradient partial."""
    equation = arguments_of(node)["equation"]
    is_product = all(equation.count(letter) > 1 for letter in equation if letter.isalpha())
    shapes = [example_of(operand).shape for operand in operands_of(node)]
    if not is_product or len(shapes) != 2 or any(1 in shape for shape in shapes):
        return None
    return builder.add(node, "Einsum", equation=equation)


def _convolution(builder: Builder, node: fx.Node) -> Value | None:
    arguments = arguments_of(node)
    window = [arguments[name] for name in ("stride", "padding", "dilation")]

    def run(local: LocalOperator, image: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:  # noqa: ANN401
        assert callable(node.target)
        groups = image.shape[1] // weight.shape[1]
        return node.target(image, weight, local.bias_on_one_device(bias), *window, groups)

    return builder.add(node, "Conv", run, group=arguments["groups"]) if _is_batched(node) else None


def _embedding(builder: Builder, node: fx.Node) -> Value | None:
    arguments = arguments_of(node)
    if arguments["scale_grad_by_freq"] or arguments["sparse"]:
        return None

    def run(local: LocalOperator, table: Tensor, indices: Tensor) -> Tensor:
        start, count = local.start(0, 0), table.shape[0]
        padding = arguments["padding_idx"] - start
        padding = padding if 0 <= padding < count else None
        if local.shard_count(0, 0) == 1:
            return functional.embedding(indices, table, padding)
        # An index outside the whole table stays out of range here, so that it fails as usual.
        is_valid = (indices >= 0) & (indices < local.inputs[0].shape[0])
        is_elsewhere = is_valid & ((indices < start) | (indices >= start + count))
        rows = functional.embedding((indices - start).masked_fill(is_elsewhere, 0), table, padding)
        return rows.masked_fill_(is_elsewhere.unsqueeze(-1), 0)

    return builder.add(node, "Gather", run, axis=0)


def _layer_norm(builder: Builder, node: fx.Node) -> Value:
    type = "LayerNormalization" if name_of(node) == "layer_norm" else "RMSNormalization"
    return builder.add(node, type, axis=-len(arguments_of(node)["normalized_shape"]))


def _group_norm(builder: Builder, node: fx.Node) -> Value | None:
    arguments = arguments_of(node)
    groups, epsilon = arguments["num_groups"], arguments["eps"]

    def run(
        local: LocalOperator, image: Tensor, weight: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        return functional.group_norm(
            image, groups // local.shard_count(0, 1), weight, bias, epsilon
        )

    if arguments["weight"] is None:
        return None
    return builder.add(node, "GroupNormalization", run, num_groups=groups)


def _batch_norm(builder: Builder, node: fx.Node) -> Value | None:
    return None if arguments_of(node)["training"] else builder.add(node, "BatchNormalization")


def _count_of_labels(builder: Builder, node: fx.Node) -> Value:
    """Counts the labels that are not ignored, over all devices and micro-batches."""
    labels, ignored = arguments_of(node)["target"], arguments_of(node)["ignore_index"]
    marks = builder.new_value(f"{node.name}.marks", example_of(labels).shape, torch.bool)
    count = builder.new_value(f"{node.name}.count", (), torch.int64)
    builder.add(
        node,
        "NotEqual",
        lambda _, one: one != ignored,
        inputs=[labels],
        outputs=[marks],
        arity=2,
        reads_whole_batch=True,
    )
    return builder.add(
        node, "ReduceSum", lambda _, one: one.sum(), inputs=[marks], outputs=[count], keepdims=0
    )


def _cross_entropy(builder: Builder, node: fx.Node) -> Value | None:
    arguments = arguments_of(node)
    reduction = ("none", "mean", "sum")[arguments["reduction"]]
    if arguments["weight"] is not None or not 0 < _rank(arguments["target"]) < _rank(_first(node)):
        return None
    if reduction == "none":
        return builder.add(node, "SoftmaxCrossEntropyLoss", reduction=reduction)

    def run(local: LocalOperator, scores: Tensor, labels: Tensor) -> Tensor:
        if scores.dim() == 2 and not arguments["label_smoothing"]:
            return local_sum_of_losses(scores, labels, arguments["ignore_index"], local.devices)
        settings = {name: arguments[name] for name in ("ignore_index", "label_smoothing")}
        return functional.cross_entropy(scores, labels, reduction="sum", **settings)

    if reduction == "sum":
        return builder.add(node, "SoftmaxCrossEntropyLoss", run, reduction=reduction)
    total = builder.new_value(f"{node.name}.sum", (), example_of(node).dtype)
    builder.add(node, "SoftmaxCrossEntropyLoss", run, outputs=[total], reduction="sum")
    count = _count_of_labels(builder, node)
    return builder.add(node, "Div", lambda _, one, other: one / other, inputs=[total, count])


def _unary(builder: Builder, node: fx.Node) -> Value:
    return builder.add(node, _UNARY[name_of(node)])


def _binary(builder: Builder, node: fx.Node) -> Value:
    return decomposed_gelu(builder, node) or builder.add(node, _BINARY[name_of(node)], arity=2)


def _along_axis(builder: Builder, node: fx.Node) -> Value:
    return builder.add(node, _ALONG_AXIS[name_of(node)], axis=arguments_of(node)["dim"])


def _pool(builder: Builder, node: fx.Node) -> Value | None:
    return builder.add(node, _POOLS[name_of(node)]) if _is_batched(node) else None


def _concat(builder: Builder, node: fx.Node) -> Value:
    return builder.add(node, "Concat", axis=arguments_of(node)["dim"])


def _as(type: str, arity: int = 0) -> Rule:
    return lambda builder, node: builder.add(node, type, arity=arity)


_RULES: list[tuple[str, Rule]] = [
    (" ".join(_UNARY), _unary),
    (" ".join(_BINARY), _binary),
    (" ".join(_REDUCTIONS), _reduce),
    (" ".join(_ALONG_AXIS), _along_axis),
    (" ".join(_POOLS), _pool),
    ("where masked_fill", _as("Where", arity=3)),
    ("to _to_copy type_as", _cast),
    ("view _unsafe_view view_as reshape reshape_as flatten unflatten squeeze unsqueeze", _reshape),
    ("expand expand_as", _expand),
    ("permute transpose t mT numpy_T", _transpose),
    ("slice", _slice),
    ("select", _select),
    ("split split_with_sizes chunk", _split),
    ("cat concat", _concat),
    ("pad constant_pad_nd", _pad),
    ("tril triu", _as("Trilu")),
    ("matmul mm bmm", _as("MatMul")),
    ("linear", _linear),
    ("addmm", _addmm),
    ("einsum", _einsum),
    ("conv1d conv2d conv3d", _convolution),
    ("scaled_dot_product_attention", attention),
    ("embedding", _embedding),
    ("layer_norm rms_norm", _layer_norm),
    ("group_norm", _group_norm),
    ("batch_norm", _batch_norm),
    ("cross_entropy_loss", _cross_entropy),
]
RULES = {name: rule for names, rule in _RULES for name in names.split()}
