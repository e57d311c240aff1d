"""The operators of ONNX Runtime's domain, by running them there, whole and on shards."""

import math
import unittest

import numpy as np
import onnxruntime
import reading
from onnx import TensorProto, helper, numpy_helper
from reading import node, read, types_with_rules, value
from shards import Rule, run_sharded

DOMAIN = "com.microsoft"
# ONNX Runtime has no kernels for these on a CPU. Each shares its rule with one that it has.
WITHOUT_KERNEL = {"GemmFastGelu", "GemmFloat8"}

RNG = np.random.default_rng(0)


def real(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def scale(*shape):
    return RNG.uniform(0.01, 0.02, shape).astype(np.float32)


def octets(*shape, dtype=np.uint8):
    return RNG.integers(0, 100, shape).astype(dtype)


def signed(*shape):
    return octets(*shape, dtype=np.int8)


def model_of(one, inputs, weights=()):
    """The inputs whose numbers are in `weights` are initializers."""
    given = [
        (i, name, array)
        for i, (name, array) in enumerate(zip(one.input, inputs, strict=True))
        if name
    ]
    graph = helper.make_graph(
        [one],
        "graph",
        [
            value(name, array.shape, helper.np_dtype_to_tensor_dtype(array.dtype))
            for i, name, array in given
            if i not in weights
        ],
        [helper.make_empty_tensor_value_info(name) for name in one.output if name],
        [numpy_helper.from_array(array, name) for i, name, array in given if i in weights],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run(one, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    weights = range(1, len(inputs)) if one.op_type == "MatMulNBits" else ()
    session = onnxruntime.InferenceSession(
        model_of(one, inputs, weights).SerializeToString(), options
    )
    arrays = dict(zip(one.input, inputs, strict=True))
    return session.run(None, {one.name: arrays[one.name] for one in session.get_inputs()})


class Case:
    def __init__(self, op_type, *inputs, flops=0, outputs="y", **attributes):
        self.inputs = [None if array is None else np.asarray(array) for array in inputs]
        names = " ".join("_" if array is None else f"x{i}" for i, array in enumerate(inputs))
        domain = "" if op_type == "SimplifiedLayerNormalization" else DOMAIN
        self.node = node(op_type, names, outputs, domain=domain, **attributes)
        self.flops = flops


def products():
    """Each multiplies [4, 32] by [32, 6]."""
    flops = {"flops": 2 * 4 * 32 * 6}
    x, w, bias = real(4, 32), real(32, 6), real(6)
    a, b = (octets(4, 32), scale(), octets()), (signed(32, 6), scale(6), np.zeros(6, np.int8))
    blocks = {"K": 32, "N": 6, "block_size": 16}
    return [
        Case("FusedMatMul", real(2, 32, 2), real(6, 32), transA=1, transB=1, alpha=0.5, **flops),
        Case("TransposeMatMul", x, w, **flops),
        Case("FusedGemm", x, w, bias, activation="Relu", **flops),
        Case("MatMulInteger16", *(one.astype(np.int16) for one in (a[0], b[0])), **flops),
        Case("QGemm", *a, *b, octets(6, dtype=np.int32), scale() * 50, octets(), **flops),
        Case("QGemm", *a, *b, **flops),
        Case("MatMulIntegerToFloat", a[0], b[0], a[1], b[1], a[2], b[2], bias, **flops),
        # Every row has the least and the largest number, so all shards have the same scale.
        Case(
            "DynamicQuantizeMatMul",
            np.sign(real(4, 1)) * np.tile(np.float32([1, -1]), (4, 16)),
            *b,
            bias,
            **flops,
        ),
        Case("MatMulNBits", x, octets(6, 2, 8), scale(6, 2), bits=4, **blocks, **flops),
        Case(
            "MatMulNBits",
            x,
            octets(6, 2, 16),
            scale(6, 2),
            octets(6, 2),
            None,
            bias,
            bits=8,
            **blocks,
            **flops,
        ),
        Case("MatMulBnb4", x, octets(96), scale(12), quant_type=1, **blocks, **flops),
    ]


def attentions():
    """Each has 2 samples, 4 query heads of width 8, and 3 queries."""

    def flops(pairs):
        return 4 * 2 * 4 * 8 * pairs

    q, kv, past = real(2, 3, 32), real(2, 3, 16), real(2, 2, 0, 8)
    lengths = np.int32([2, 2]), np.int32(3)
    grouped = {"outputs": "y k v", "num_heads": 4, "kv_num_heads": 2}
    projection = 2 * 6 * 16 * 96
    return [
        Case("GroupQueryAttention", q, kv, -kv, past, past, *lengths, flops=flops(6), **grouped),
        Case(
            "GroupQueryAttention",
            real(2, 3, 64),
            None,
            None,
            past,
            past,
            *lengths,
            flops=flops(5),
            local_window_size=2,
            **grouped,
        ),
        Case("MultiHeadAttention", q, real(2, 5, 32), real(2, 5, 32), flops=flops(15), num_heads=4),
        Case(
            "MultiHeadAttention",
            *(q, -q, q, None, None, real(1, 4, 3, 5), real(2, 4, 2, 8), real(2, 4, 2, 8)),
            flops=flops(12),
            outputs="y k v",
            num_heads=4,
            unidirectional=1,
        ),
        Case(
            "Attention",
            real(2, 3, 16),
            real(16, 96),
            real(96),
            np.int32([3, 2]),
            flops=projection + flops(9),
            num_heads=4,
        ),
        Case(
            "QAttention",
            octets(2, 3, 16),
            signed(16, 96),
            real(96),
            scale(),
            scale(),
            flops=projection + flops(9),
            num_heads=4,
        ),
    ]


def others():
    x, table = real(2, 4, 16), real(8, 4)
    experts = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1}
    experts["flops"] = 2 * 2 * 8 * (64 * 16 + 16 * 32)
    zeros, tokens = np.zeros(1, np.int8), octets(2, 3, dtype=np.int32) % 8
    return [
        Case(
            "FusedConv",
            real(2, 4, 3),
            real(6, 4, 2),
            real(6),
            activation="Relu",
            flops=2 * 2 * 2 * 48,
        ),
        Case("MoE", x, real(8, 4), real(4, 64, 16), None, real(4, 16, 32), **experts),
        Case(
            "QMoE",
            x,
            real(8, 4),
            octets(4, 64, 16),
            scale(4, 64),
            None,
            octets(4, 16, 32),
            scale(4, 16),
            expert_weight_bits=8,
            **experts,
        ),
        Case(
            "DynamicQuantizeLSTM",
            *(
                np.sign(real(3, 2, 1)) * np.float32([1, -1]),
                signed(1, 2, 16),
                np.zeros((1, 4, 16), np.int8),
            ),
            *(None, None, None, None, None, scale(1), zeros, scale(1), zeros),
            flops=2 * 3 * 2 * 16 * (2 + 4),
            outputs="y h",
            hidden_size=4,
        ),
        Case(
            "GatherBlockQuantized",
            octets(6, 32),
            octets(2, 4, dtype=np.int64) % 6,
            scale(6, 2),
            bits=8,
            block_size=16,
        ),
        Case("RotaryEmbedding", x, octets(2, 4, dtype=np.int64) % 8, table, -table),
        Case("SimplifiedLayerNormalization", x, real(16)),
        Case("SkipSimplifiedLayerNormalization", x, real(2, 4, 16), real(16), outputs="y _ _ s"),
        Case("SkipLayerNormalization", x, real(2, 4, 16), real(16), real(16)),
        Case(
            "EmbedLayerNormalization",
            tokens,
            tokens % 2,
            table,
            -table,
            real(2, 4),
            real(4),
            real(4),
            np.ones_like(tokens),
            outputs="y n",
        ),
        Case("BiasGelu", x, real(16)),
        Case("FastGelu", x, real(16)),
        Case("Gelu", x),
        Case("QuickGelu", x),
        Case("QuantizeLinear", x, scale(), octets()),
        Case("DequantizeLinear", octets(2, 4), scale(), octets()),
    ]


CASES = products() + attentions() + others()
# Which input is a bias that only one term of a partial sum may add.
BIASES = {"DynamicQuantizeMatMul": 4, "MatMulIntegerToFloat": 6, "MatMulNBits": 5}


def local_form(shard):
    op_type, inputs, whole = shard.node.op_type, shard.inputs, shard.whole_inputs
    is_first = all(shard.ranges[factor].start == 0 for factor in shard.summed_factors())
    if op_type in BIASES and shard.input(BIASES[op_type]) is not None and not is_first:
        inputs[BIASES[op_type]] = np.zeros_like(inputs[BIASES[op_type]])
    if shard.attribute("K"):
        shard.set_attribute("K", inputs[0].shape[-1])
        shard.set_attribute("N", shard.size(shard.rule.outputs[0][-1]))
    for heads in filter(shard.attribute, ("num_heads", "kv_num_heads")):
        shard.set_attribute(heads, shard.attribute(heads) * inputs[0].shape[2] // whole[0].shape[2])
    # A device routes to all experts, but those that it lacks, like rows of a table, give zeros.
    stacked = {"MoE": (2, 4), "QMoE": (2, 3, 5, 6), "GatherBlockQuantized": (0, 2)}
    for i in stacked.get(op_type, ()):
        padded = np.zeros_like(whole[i])
        padded[shard.index(shard.rule.inputs[i])] = inputs[i]
        inputs[i] = padded
    return run(shard.node, inputs)


def flops_of(operator):
    sizes = [size for size, _ in operator["factors"]]
    products = operator["products"]
    if not products and operator["is_contraction"]:
        factors = operator["input_factors"][1] + operator["output_factors"][0]
        products = [[1, {factor for dimension in factors for factor in dimension}]]
    return sum(2 * share * math.prod(sizes[f] for f in loops) for share, loops in products)


class OnnxRuntimeTest(unittest.TestCase):
    def test_every_type_has_a_case(self):
        with_rules = {name for name in types_with_rules() if name.startswith(DOMAIN)}
        tested = {f"{DOMAIN}.{name}" for name in WITHOUT_KERNEL}
        tested |= {f"{DOMAIN}.{case.node.op_type}" for case in CASES if case.node.domain}
        self.assertEqual(with_rules, tested)

    def test_shapes_types_and_arithmetic(self):
        for case in CASES:
            with self.subTest(case.node.op_type):
                graph = read(model_of(case.node, case.inputs))
                names = filter(None, case.node.output)
                for name, expected in zip(names, run(case.node, case.inputs), strict=True):
                    tensor = graph["tensors"][name]
                    self.assertEqual(tuple(tensor["shape"]), expected.shape)
                    self.assertEqual(
                        tensor["type"], helper.np_dtype_to_tensor_dtype(expected.dtype)
                    )
                self.assertAlmostEqual(flops_of(graph["operators"][0]), case.flops, 6)

    def test_shards_add_up_to_the_whole(self):
        for case in CASES:
            with self.subTest(case.node.op_type):
                rule = Rule(read(model_of(case.node, case.inputs))["operators"][0], case.node)
                expected = run(case.node, case.inputs)
                strategies = list(rule.strategies(1))
                self.assertTrue(strategies)
                for strategy in strategies:
                    outputs = run_sharded(case.node, case.inputs, 21, rule, strategy, local_form)
                    for actual, desired in zip(outputs, expected, strict=True):
                        np.testing.assert_allclose(
                            actual, desired, 1e-3, 1e-3, err_msg=str(strategy)
                        )

    def weights_of(self, model):
        tensors = read(model)["tensors"].values()
        return {one["name"]: (one["shape"], one["type"]) for one in tensors if one["parameter"]}

    def test_packed_weights_count_by_their_elements_and_scales_not_at_all(self):
        case = Case(
            "MatMulNBits",
            real(4, 32),
            octets(6, 2, 8),
            scale(12),
            octets(6),
            None,
            real(6),
            K=32,
            N=6,
            block_size=16,
            bits=4,
        )
        self.assertEqual(
            self.weights_of(model_of(case.node, case.inputs, range(1, 6))),
            {"x1": ([6, 2, 16], TensorProto.UINT4), "x5": ([6], TensorProto.FLOAT)},
        )

    def test_the_scales_of_a_dynamically_quantised_product_are_no_weights(self):
        nodes = [
            node("DynamicQuantizeLinear", "x", "q s z"),
            node("Mul", "s w_scale", "both"),
            node("MatMulInteger", "q w z w_zero", "sums"),
            node("Cast", "sums", "reals", to=TensorProto.FLOAT),
            node("Mul", "reals both", "y"),
        ]
        constants = {"w": signed(8, 6), "w_scale": scale(6), "w_zero": signed(6)}
        model = reading.model_of(nodes, [value("x", [4, 8])], constants)
        self.assertEqual(self.weights_of(model), {"w": ([8, 6], TensorProto.INT8)})

    def test_packed_experts_have_the_arithmetic_of_their_elements(self):
        case = Case(
            "QMoE",
            real(8, 16),
            real(8, 4),
            octets(4, 32, 8),
            scale(4, 32),
            None,
            octets(4, 16, 16),
            scale(4, 16),
            k=1,
        )
        operator = read(model_of(case.node, case.inputs, range(2, 7)))["operators"][0]
        self.assertEqual(flops_of(operator), 2 * 8 * 2 * 32 * 16)
