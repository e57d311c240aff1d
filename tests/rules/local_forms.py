"""The operators that a device cannot run on its shards unchanged. docs/inputs.md lists them."""

import numpy as np
from shards import Shard, evaluate


def with_local_shape(input_index):
    def local_form(shard):
        shard.inputs[input_index] = shard.shape(shard.rule.outputs[0])
        return shard.run()

    return local_form


def random_filling(shard):
    shard.set_attribute("shape", shard.shape(shard.rule.outputs[0]).tolist())
    return shard.run()


def squeeze(shard):
    """Without axes, a Squeeze would also drop dimensions that sharding has left at size 1."""
    if shard.input(1) is None:
        shard.inputs[1:] = [np.flatnonzero(np.array(shard.whole_inputs[0].shape) == 1)]
    return shard.run()


def tile(shard):
    shard.inputs[1] = shard.shape(shard.rule.outputs[0]) // shard.inputs[0].shape
    return shard.run()


def split(shard):
    if shard.input(1) is not None:
        axis = shard.attribute("axis", 0)
        shard.inputs[1] = np.array([shard.size(output[axis]) for output in shard.rule.outputs])
    return shard.run()


def with_local_sizes(input_index):
    def local_form(shard):
        if shard.input(input_index) is not None:
            shape = shard.shape(shard.rule.outputs[0])
            is_cut = np.array(shard.inputs[0].shape) != shard.whole_inputs[0].shape
            axes = shard.attribute("axes", list(range(len(shape))))
            shard.inputs[input_index] = np.where(
                is_cut[axes], shape[axes], shard.inputs[input_index]
            )
        return shard.run()

    return local_form


def affine_grid(shard):
    shard.inputs[1] = np.array([len(shard.inputs[0]), *shard.inputs[1][1:]])
    return shard.run()


def own_range(shard):
    start, _, step = shard.inputs
    own = shard.positions(shard.rule.outputs[0][0])
    shard.inputs[:2] = [np.array(start + step * i, start.dtype) for i in (own[0], own[-1] + 1)]
    return shard.run()


def bias_once(shard, bias=2):
    is_first = all(shard.ranges[factor].start == 0 for factor in shard.summed_factors())
    if shard.input(bias) is not None and not is_first:
        shard.inputs[bias] = np.zeros_like(shard.inputs[bias])
    return shard.run()


def with_local_groups(shard):
    if shard.attribute("group", 1) > 1:
        shard.set_attribute("group", shard.size(shard.rule.inputs[0][1][:1]))
    return shard.run() if shard.node.op_type in ("ConvInteger", "QLinearConv") else bias_once(shard)


def group_norm(shard):
    group_size = shard.whole_inputs[0].shape[1] // shard.attribute("num_groups")
    shard.set_attribute("num_groups", shard.inputs[0].shape[1] // group_size)
    return shard.run()


def mean(shard):
    summed = shard.summed_factors()
    return [shard.run()[0] * shard.size(summed) / shard.whole_size(summed)]


def loss(shard):
    if shard.attribute("reduction", b"mean") != b"mean":
        return shard.run()
    labels = shard.whole_inputs[1]
    counted = labels[labels != shard.attribute("ignore_index")]
    whole_weight = counted.size if shard.input(2) is None else shard.inputs[2][counted].sum()
    shard.set_attribute("reduction", "sum")
    total, *others = shard.run()
    return [total / whole_weight, *others]


def batch_norm(shard):
    """In training mode, devices normalise with the statistics of the whole batch."""
    if not shard.attribute("training_mode"):
        return shard.run()
    data = shard.whole_inputs[0].swapaxes(0, 1)[shard.positions(shard.rule.inputs[0][1])]
    statistics = [f(data.reshape(len(data), -1), axis=1) for f in (np.mean, np.var)]
    momentum = shard.attribute("momentum", 0.9)
    share = shard.size(shard.summed_factors(1)) / shard.whole_size(shard.summed_factors(1))
    running = [
        share * (momentum * old + (1 - momentum) * new)
        for old, new in zip(shard.inputs[3:], statistics, strict=True)
    ]
    shard.inputs[3:] = statistics
    shard.set_attribute("training_mode", 0)
    del shard.node.output[1:]
    return shard.run() + running


def gather(shard):
    axis = shard.attribute("axis", 0)
    rows = np.zeros(shard.whole_inputs[0].shape[axis], np.int64)
    own = shard.positions(shard.rule.inputs[0][axis])
    rows[own] = 1 + np.arange(len(own))
    zeros = np.zeros_like(shard.inputs[0].take([0], axis))
    shard.inputs = [
        np.concatenate([zeros, shard.inputs[0]], axis),
        np.asarray(rows[shard.inputs[1]]),
    ]
    return shard.run()


def max_pool(shard):
    """Indices count through the whole input."""
    values, *indices = shard.run()
    whole = shard.whole_inputs[0]
    numbers = np.arange(whole.size).reshape(whole.shape)[shard.index(shard.rule.inputs[0])]
    return [values, *(numbers.ravel()[own] for own in indices)]


def count_local_heads(shard, attribute, input_index):
    data, whole = shard.inputs[input_index], shard.whole_inputs[input_index]
    if data.ndim == 3:
        shard.set_attribute(attribute, shard.attribute(attribute) * data.shape[2] // whole.shape[2])


def rotary_embedding(shard):
    count_local_heads(shard, "num_heads", 0)
    return shard.run()


def attention(shard):
    count_local_heads(shard, "q_num_heads", 0)
    count_local_heads(shard, "kv_num_heads", 1)
    queries = shard.rule.inputs[0][-2]
    own, count = shard.positions(queries), shard.whole_size(queries)
    by_position = [a for a in shard.node.attribute if a.name == "is_causal" or "window" in a.name]
    if len(own) == count or not by_position:
        return shard.run()
    # The mask is shifted by putting the device's queries in their places, among zeros.
    inputs = list(shard.inputs)
    for i in (0, 3):
        if shard.input(i) is not None and queries in shard.rule.inputs[i]:
            padding = [(0, 0)] * (inputs[i].ndim - 2) + [(own[0], count - 1 - own[-1]), (0, 0)]
            inputs[i] = np.pad(inputs[i], padding)
    return [evaluate(shard.node, inputs, shard.opset)[0].take(own, -2)]


def combined_by(combine):
    """`combine` makes one result of the devices' own, which are stacked."""

    def local_form(shard):
        with np.errstate(all="ignore"):
            own = np.stack([other.run()[0] for other in shard.group()])
            return [np.asarray(combine(own, shard), own.dtype)]

    return local_form


def norm_of_norms(own, shard):
    power = shard.attribute("p", 2)
    return (own.astype(float) ** power).sum(0) ** (1 / power)


def log_of_sum(shard):
    """A device's own sum may be negative, so the logarithm comes last."""
    shard.node.op_type = "ReduceSum"
    return [np.log(sum(other.run()[0] for other in shard.group()))]


def global_mean(shard):
    summed = shard.summed_factors()
    sums = [other.run()[0] * other.size(summed) for other in shard.group()]
    return [sum(sums) / shard.whole_size(summed)]


def index_of_extreme(shard):
    """Each device offers its extreme with that one's index, and the best offer wins."""
    axis = shard.attribute("axis", 0)
    keeps = shard.attribute("keepdims", 1)
    shard.set_attribute("keepdims", 1)
    values, indices = [], []
    for other in shard.group():
        own = other.run()[0]
        values.append(np.take_along_axis(other.inputs[0], own, axis))
        indices.append(other.positions(shard.rule.inputs[0][axis])[own])
    winner = evaluate(shard.node, [np.concatenate(values, axis)], shard.opset)[0]
    index = np.take_along_axis(np.concatenate(indices, axis), winner, axis)
    return [index if keeps else index.squeeze(axis)]


def dynamic_quantisation(shard):
    extremes = [f(other.inputs[0]) for other in shard.group(1) for f in (np.min, np.max)]
    own = shard.inputs[0]
    octets, *settings = evaluate(shard.node, [np.append(own, extremes)], shard.opset)
    return [octets[: own.size].reshape(own.shape), *settings]


def linear_attention(shard):
    share = shard.inputs[1].shape[2] / shard.whole_inputs[1].shape[2]
    for name in ("q_num_heads", "kv_num_heads", "v_num_heads"):
        if shard.attribute(name):
            shard.set_attribute(name, round(shard.attribute(name) * share))
    return shard.run()


def grouped_matmul(shard):
    return bias_once(shard, 3)


LOCAL_FORMS = {
    "AffineGrid": affine_grid,
    "ArgMax": index_of_extreme,
    "ArgMin": index_of_extreme,
    "Attention": attention,
    "BatchNormalization": batch_norm,
    "CenterCropPad": with_local_sizes(1),
    "ConstantOfShape": with_local_shape(0),
    "Conv": with_local_groups,
    "ConvInteger": with_local_groups,
    "ConvTranspose": with_local_groups,
    "DynamicQuantizeLinear": dynamic_quantisation,
    "Expand": with_local_shape(1),
    "Gather": gather,
    "Gemm": bias_once,
    "GlobalAveragePool": global_mean,
    "GlobalLpPool": combined_by(norm_of_norms),
    "GlobalMaxPool": combined_by(lambda own, _: own.max(0)),
    "GroupNormalization": group_norm,
    "GroupedMatMul": grouped_matmul,
    "LinearAttention": linear_attention,
    "MaxPool": max_pool,
    "NegativeLogLikelihoodLoss": loss,
    "QLinearConv": with_local_groups,
    "RandomNormal": random_filling,
    "RandomUniform": random_filling,
    "Range": own_range,
    "ReduceL2": combined_by(norm_of_norms),
    "ReduceLogSum": log_of_sum,
    "ReduceLogSumExp": combined_by(lambda own, _: np.logaddexp.reduce(own)),
    "ReduceMax": combined_by(lambda own, _: own.max(0)),
    "ReduceMean": mean,
    "ReduceMin": combined_by(lambda own, _: own.min(0)),
    "ReduceProd": combined_by(lambda own, _: own.prod(0)),
    "Reshape": with_local_shape(1),
    "Resize": with_local_sizes(3),
    "RotaryEmbedding": rotary_embedding,
    "SoftmaxCrossEntropyLoss": loss,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
}


def local_form_of(op_type):
    return LOCAL_FORMS.get(op_type, Shard.run)
