"""The arithmetic of ONNX's operators on seeded random shapes, against PyTorch's FlopCounterMode."""

import json
import random
import tempfile
import unittest
from pathlib import Path

import shardwright
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

DRAWS = 5


def sizes(rng, count):
    return [rng.randint(2, 6) for _ in range(count)]


def matmul(rng):
    a, b, m, k, n = sizes(rng, 5)
    return "MatMul", [[a, 1, m, k], [b, k, n]], {}, torch.matmul


def gemm(rng):
    m, k, n = sizes(rng, 3)
    attributes = {"transA": 1, "transB": 1}
    return "Gemm", [[k, m], [n, k], [n]], attributes, lambda x, w, b: b.addmm(x.T, w.T)


def einsum(rng):
    equation = rng.choice(["bmk,kn->bmn", "ab,bc,cd->ad", "bi,oij,bj->bo", "ab,bc,cd,de->ea"])
    size = dict(zip("abcdeijkmno", sizes(rng, 11), strict=True))
    shapes = [[size[letter] for letter in term] for term in equation.split("->")[0].split(",")]
    return "Einsum", shapes, {"equation": equation}, lambda *xs: torch.einsum(equation, *xs)


def convolution(rng, is_transposed=False):
    rank, groups = rng.randint(1, 3), rng.randint(1, 3)
    batch, read, written = sizes(rng, 3)
    kernel, strides, dilations, pads = ([rng.randint(1, 3) for _ in range(rank)] for _ in range(4))
    filters = [groups * read, written] if is_transposed else [groups * written, read]
    shapes = [[batch, groups * read, *(7 + n for n in sizes(rng, rank))], filters + kernel]
    attributes = {"group": groups, "strides": strides, "dilations": dilations, "pads": 2 * pads}
    function = getattr(F, f"conv{'_transpose' * is_transposed}{rank}d")
    options = {"stride": strides, "padding": pads, "dilation": dilations, "groups": groups}
    name = "ConvTranspose" if is_transposed else "Conv"
    return name, shapes, attributes, lambda x, w: function(x, w, **options)


def transposed_convolution(rng):
    return convolution(rng, is_transposed=True)


def recurrence(rng):
    name, gates = rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    steps, batch, width, hidden = sizes(rng, 4)
    directions = rng.randint(1, 2)

    def function(x, w, r):
        layer = getattr(torch.nn, name)(width, hidden, bias=False, bidirectional=directions == 2)
        return layer.to("meta")(x)

    weights = [[directions, gates * hidden, size] for size in (width, hidden)]
    attributes = {"direction": "bidirectional" if directions == 2 else "forward"}
    return name, [[steps, batch, width], *weights], attributes, function


def attention(rng):
    batch, heads, queries, keys, width, value_width = sizes(rng, 6)
    shapes = [
        [batch, heads, n, d] for n, d in ((queries, width), (keys, width), (keys, value_width))
    ]
    return "Attention", shapes, {}, F.scaled_dot_product_attention


def grouped_matmul(rng):
    tokens, k, n, experts, chosen = sizes(rng, 5)
    shapes = [[tokens, k], [experts, k, n], [tokens, chosen]]
    return "GroupedMatMul", shapes, {}, lambda x, w, i: x[:, None, None] @ w[i.long()]


def causal_convolution(rng):
    batch, channels, length, kernel = sizes(rng, 4)
    shapes = [[batch, channels, length], [channels, 1, kernel]]

    def function(x, w):
        return F.conv1d(F.pad(x, (kernel - 1, 0)), w, groups=channels)

    return "CausalConvWithState", shapes, {}, function


def linear_attention(rng):
    batch, length, heads, group, width, value_width = sizes(rng, 6)
    widths = heads * group * width, heads * width, heads * value_width
    attributes = {"q_num_heads": heads * group, "kv_num_heads": heads, "update_rule": "linear"}

    def function(q, k, v):
        q = q.view(batch, length, heads, group, width)
        k, v = k.view(batch, length, heads, width, 1), v.view(batch, length, heads, 1, value_width)
        return q @ (k @ v).cumsum(1)

    return "LinearAttention", [[batch, length, n] for n in widths], attributes, function


def planned_flops(name, shapes, attributes):
    tensors = [{"name": f"x{i}", "shape": shape} for i, shape in enumerate(shapes)]
    inputs = [tensor["name"] for tensor in tensors]
    operator = {"name": "y", "type": name, "inputs": inputs, "attrs": attributes}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.json"
        path.write_text(json.dumps({"tensors": tensors, "operators": [operator]}))
        plan = shardwright.solve(path, mesh="data=1", phase="inference", threads=1)
    return plan.document["breakdown"]["model_flops"]


class OperatorFlopsTest(unittest.TestCase):
    def test_every_kind_of_product(self):
        rng = random.Random(1)
        self.enterContext(torch.backends.opt_einsum.flags(enabled=False))
        for draw in DRAWS * (
            matmul,
            gemm,
            einsum,
            convolution,
            transposed_convolution,
            recurrence,
            attention,
            grouped_matmul,
            causal_convolution,
            linear_attention,
        ):
            name, shapes, attributes, function = draw(rng)
            with self.subTest(name, shapes=shapes, attributes=attributes):
                with FlopCounterMode(display=False) as counter:
                    function(*(torch.empty(shape, device="meta") for shape in shapes))
                self.assertGreater(counter.get_total_flops(), 0)
                self.assertEqual(planned_flops(name, shapes, attributes), counter.get_total_flops())
