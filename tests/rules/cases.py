"""Models with inputs and expected outputs: ONNX's own node tests, and some of ours."""

import functools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from reading import OPSET, model_of, node

DEBIAN_FOLDER = Path("/usr/share/libonnx-testdata/data/node")


@dataclass
class Case:
    name: str
    nodes: list
    opset: int
    inputs: dict
    outputs: dict

    def model(self):
        """A model whose inputs are Constant nodes, so their values are known."""
        constants = [
            node("Constant", "", name, value=numpy_helper.from_array(array))
            for name, array in self.inputs.items()
        ]
        return model_of(constants + self.nodes, outputs=list(self.outputs), opset=self.opset)


def as_array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else np.asarray(data)


def is_of_numeric_tensors(model):
    values = [*model.graph.input, *model.graph.output]
    return all(v.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for v in values)


def case_of(name, model, inputs, outputs):
    graph = model.graph
    constants = {tensor.name: as_array(tensor) for tensor in graph.initializer}
    return Case(
        name,
        list(graph.node),
        max((opset.version for opset in model.opset_import if not opset.domain), default=OPSET),
        constants | {v.name: as_array(data) for v, data in zip(graph.input, inputs, strict=False)},
        {v.name: as_array(data) for v, data in zip(graph.output, outputs, strict=True)},
    )


@functools.cache
def node_tests():
    """The node tests of the onnx package, which has the newest operators."""
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


@functools.cache
def package_cases():
    return [
        case_of(test.name, test.model, *test.data_sets[0])
        for test in node_tests()
        if is_of_numeric_tensors(test.model)
    ]


def debian_cases():
    """The node tests of Debian's ONNX 1.12, whose operators have older forms."""
    for folder in sorted(DEBIAN_FOLDER.iterdir()):
        model = onnx.load(folder / "model.onnx")
        if is_of_numeric_tensors(model):
            inputs, outputs = (
                [onnx.load_tensor(path) for path in sorted(folder.glob(f"*_0/{kind}_*.pb"))]
                for kind in ("input", "output")
            )
            yield case_of(folder.name, model, inputs, outputs)


def wide_cases():
    """ONNX's cases often have one sample and one channel, which leaves nothing to split."""
    rng = np.random.default_rng(0)

    def real(*shape):
        return rng.uniform(-1, 1, shape).astype(np.float32)

    def index(limit, *shape, dtype=np.int64):
        return rng.integers(0, limit, shape).astype(dtype)

    def case(op_type, *arrays, outputs="y", opset=OPSET, **attributes):
        names = ["_" if array is None else f"x{i}" for i, array in enumerate(arrays)]
        inputs = {n: np.asarray(a) for n, a in zip(names, arrays, strict=True) if a is not None}
        one = node(op_type, " ".join(names), outputs, **attributes)
        return Case(
            f"{op_type} {attributes}", [one], opset, inputs, dict.fromkeys(filter(None, one.output))
        )

    image = real(2, 4, 4, 4)
    octets = functools.partial(index, 9, dtype=np.uint8)
    doubled = np.float32([1, 1, 2, 1.5])
    return [
        case("Conv", image, real(8, 2, 3, 3), real(8), group=2, pads=[1, 0, 1, 0]),
        case("Conv", real(3, 5, 6), real(3, 5, 2), real(3), strides=[2]),
        case("ConvInteger", octets(2, 4, 3, 3), octets(4, 4, 2, 2), octets()),
        case("ConvTranspose", real(2, 4, 3), real(4, 3, 4), real(3), strides=[2], pads=[1, 1]),
        case("ConvTranspose", real(2, 2, 3, 3), real(2, 1, 2, 2), group=2),
        case(
            "QLinearConv",
            *(octets(2, 4, 3, 3), np.float32(0.5), octets()),
            *(octets(4, 2, 2, 2), real(4) + 2, octets(4)),
            *(np.float32(4), octets(), index(9, 4, dtype=np.int32)),
            group=2,
        ),
        case("DeformConv", real(2, 2, 3, 3), real(4, 2, 2, 2), real(2, 8, 2, 2), real(4)),
        case("MatMulInteger", octets(4, 6), octets(6, 4), octets(), octets(4)),
        case("Einsum", real(2, 4, 3), real(1, 4, 5), equation="bij,bik->bkj"),
        case("Einsum", real(2, 3), real(3, 4), real(4, 2), equation="ab,bc,cd"),
        case("MaxPool", image, outputs="y i", kernel_shape=[2, 2], strides=[2, 2]),
        case("AveragePool", image, kernel_shape=[3, 3]),
        case("LpPool", image, kernel_shape=[2, 2]),
        *(case(f"Global{kind}Pool", image) for kind in ("Average", "Lp", "Max")),
        case("Col2Im", real(2, 8, 4), [3, 3], [2, 2]),
        case("Pad", image, [0, 0, 1, 0, 0, 0, -1, 0], mode="edge"),
        case("Resize", image, None, doubled, mode="linear"),
        case("Resize", image, None, np.float32([1, 1, 1.2, 1]), mode="linear"),
        case("Resize", image, None, None, [2, 4, 3, 4], mode="cubic"),
        case("Upsample", image, np.float32([1, 1, 2, 2]), opset=9),
        *(case("DepthToSpace", real(2, 8, 2, 3), blocksize=2, mode=m) for m in ("DCR", "CRD")),
        case("SpaceToDepth", image, blocksize=2),
        case("GridSample", real(2, 2, 3, 3), real(2, 2, 3, 2)),
        case("RoiAlign", image, np.float32([[0, 0, 2, 3], [1, 1, 3, 3]]), [1, 0]),
        case("InstanceNormalization", image, real(4), real(4)),
        case("LRN", real(4, 4, 2, 2)[:, :1], size=3),
        case(
            "RNN",
            real(3, 4, 2),
            real(1, 5, 2),
            real(1, 5, 5),
            real(1, 10),
            None,
            real(1, 4, 5),
            outputs="y h",
            hidden_size=5,
        ),
        case("GRU", real(3, 4, 2), real(1, 6, 2), real(1, 6, 2), outputs="_ h", hidden_size=2),
        case(
            "LSTM",
            real(3, 4, 2),
            real(1, 8, 2),
            real(1, 8, 2),
            None,
            None,
            real(1, 4, 2),
            real(1, 4, 2),
            outputs="y h",
            hidden_size=2,
        ),
        case("DFT", real(2, 3, 6, 1), onesided=1),
        case("STFT", real(4, 16, 1), 4, real(8)),
        case(
            "Attention",
            real(2, 4, 4, 3),
            real(2, 2, 4, 3),
            real(2, 2, 4, 2),
            real(4, 4),
            is_causal=1,
        ),
        case(
            "Attention", real(2, 4, 12), real(2, 5, 6), real(2, 5, 4), q_num_heads=4, kv_num_heads=2
        ),
        case("RotaryEmbedding", real(2, 4, 16), real(2, 4, 2), real(2, 4, 2), num_heads=4),
        case("Gather", real(5, 4), index(10, 2, 3) - 5),
        case("GatherElements", real(4, 3, 4), index(3, 4, 5, 4), axis=1),
        case("GatherND", real(2, 3, 4), index(3, 2, 4, 1), batch_dims=1),
        case(
            "ScatterElements",
            real(4, 3, 4),
            index(3, 4, 2, 3),
            real(4, 2, 3),
            axis=1,
            reduction="add",
        ),
        case("Scatter", real(4, 3), index(3, 4, 1), real(4, 1), axis=1, opset=11),
        case("Erf", image),
        case("Mish", image),
        case("Tile", real(4, 1, 2), [1, 4, 2]),
        case("Split", real(2, 12), outputs="a b c", axis=1, num_outputs=3),
        case("Reshape", real(4, 6, 2), [2, 12, 2]),
        case("Trilu", real(4, 3, 3), 1),
        case("Range", 3, 19, 2),
        case("RandomNormal", shape=[4, 2], scale=0.0, mean=3.0),
        case("RandomUniform", shape=[4, 2], low=2.0, high=2.0),
        case("RandomNormalLike", image, scale=0.0, mean=3.0),
        case("RandomUniformLike", image, low=2.0, high=2.0),
        case("Bernoulli", index(2, 4, 3, dtype=np.float32)),
    ]
