"""ATen's operators under ONNX's names, each with its local form.

A rule returns the value that stands for a node's result, or None for a use that it does not cover.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from shardwright.torch import _indexing
from shardwright.torch._aten import (
    arguments_of,
    by_name,
    example_of,
    is_empty,
    name_of,
    operands_of,
)
from shardwright.torch._attention import attention
from shardwright.torch._builder import Builder, same_on_shards
from shardwright.torch._experts import EXPERT_MATMUL, grouped_product
from shardwright.torch._gelu import decomposed_gelu
from shardwright.torch._graph import Value
from shardwright.torch._layouts import LocalOperator
from shardwright.torch._loss import local_sum_of_losses
from shardwright.torch._recurrence import recurrence
from shardwright.torch._reductions import index_of_extreme, reduction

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
_ALONG_AXIS = _table(
    """softmax _softmax=Softmax log_softmax=LogSoftmax _log_softmax=LogSoftmax cumsum=CumSum
    cumprod=CumProd"""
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
    axis, parts = arguments_of(node)["dim"], builder.new_results(node)

    def run(local: LocalOperator, tensor: Tensor) -> tuple[Tensor, ...]:
        sizes = [local.result_shape(index)[axis] for index in range(len(parts))]
        return tensor.split_with_sizes(sizes, axis)

    sizes = [part.shape[axis] for part in parts]
    return builder.add(node, "Split", run, outputs=parts, axis=axis, split=sizes)


def _pad(builder: Builder, node: fx.Node) -> Value:
    widths = list(arguments_of(node)["pad"])
    widths += [0] * (2 * _rank(node) - len(widths))
    return builder.add(node, "Pad", pads=widths[-2::-2] + widths[::-2])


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


def _expert_matmul(builder: Builder, node: fx.Node) -> Value:
    is_linear = arguments_of(node)["is_linear"]

    def run(
        local: LocalOperator,
        rows: Tensor,
        stack: Tensor,
        counts: Tensor,
        bias: Tensor | None = None,
    ) -> Tensor:
        """The rows have arrived in the order of this device's experts, `counts` for each."""
        products = grouped_product(rows, stack.mT if is_linear else stack, counts.tolist())
        if (biases := local.bias_on_one_device(bias)) is None:
            return products
        return products + biases.repeat_interleave(counts, 0).view_as(products)

    return builder.add(node, EXPERT_MATMUL, run, inputs=operands_of(node), transpose_b=is_linear)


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


def _transposed_convolution(builder: Builder, node: fx.Node) -> Value | None:
    arguments = arguments_of(node)
    stride, padding, extra, dilation = (
        list(arguments[name]) for name in ("stride", "padding", "output_padding", "dilation")
    )

    def run(local: LocalOperator, image: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:  # noqa: ANN401
        assert callable(node.target)
        groups, bias = local.result_shape()[1] // weight.shape[1], local.bias_on_one_device(bias)
        return node.target(image, weight, bias, stride, padding, extra, groups, dilation)

    if not _is_batched(node):
        return None
    window: dict[str, Any] = {"strides": stride, "output_shape": list(example_of(node).shape[2:])}
    return builder.add(node, "ConvTranspose", run, group=arguments["groups"], **window)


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
        own, is_elsewhere = _indexing.local_indices(local, 0, indices)
        rows = functional.embedding(own, table, padding)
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
    axis, dtype = arguments_of(node)["dim"], example_of(node).dtype
    parts = [part for part in operands_of(node) if not is_empty(part)]
    if len(parts) < len(operands_of(node)) and [example_of(one).dtype for one in parts] == [dtype]:
        return builder.value_of(parts[0])
    return builder.add(node, "Concat", lambda _, *tensors: torch.cat(tensors, axis), axis=axis)


def element_by_element(builder: Builder, node: fx.Node) -> Value | None:
    """Any other operator that PyTorch tags as pointwise, under the name of one with its price."""
    if torch.Tag.pointwise not in getattr(node.target, "tags", ()):
        return None
    if not isinstance(node.meta["val"], Tensor):
        return None
    types, result = [example_of(one).dtype for one in operands_of(node)], example_of(node).dtype
    if result == torch.bool and len(types) <= 2:
        return builder.add(node, "Equal", arity=2)
    return builder.add(node, "Max") if result in types else None


def _as(type: str, arity: int = 0) -> Rule:
    return lambda builder, node: builder.add(node, type, arity=arity)


# The rules of release 0.1.0, by which its plans name their operators.
_FIRST_RULES: list[tuple[str, Rule]] = [
    (" ".join(_UNARY), _unary),
    (" ".join(_BINARY), _binary),
    ("sum mean amax amin logsumexp", reduction),
    ("softmax _softmax log_softmax _log_softmax cumsum", _along_axis),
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
FIRST_RULES = by_name(dict(_FIRST_RULES))
RULES: dict[str, Rule] = FIRST_RULES | by_name(
    {
        "mv dot vdot": _as("MatMul"),
        "_int_mm": _as("MatMulInteger"),
        "conv_transpose1d conv_transpose2d conv_transpose3d": _transposed_convolution,
        "expert_matmul": _expert_matmul,
        "recurrence": recurrence,
        "linalg_vector_norm prod": reduction,
        "argmax argmin": index_of_extreme,
        "cumprod": _along_axis,
        **_indexing.RULES,
    }
)
