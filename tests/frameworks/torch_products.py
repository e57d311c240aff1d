"""Each of PyTorch's operators that multiplies matrices, at random sizes."""

import random
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.nn import functional
from torch_functions import ramp_like
from torch_models import Case

aten = torch.ops.aten


@dataclass
class Product:
    """`function` takes an input and weights. `flops` is given where FlopCounterMode has none."""

    function: object
    tensors: list
    flops: int | None = None


class Call(nn.Module):
    def __init__(self, function, *weights):
        super().__init__()
        self.function = function
        self.weights = nn.ParameterList(
            nn.Parameter(one, one.dtype == torch.float32) for one in weights
        )

    def forward(self, rows):
        return self.function(rows, *self.weights)


def random_sizes(chance):
    """They are even, so that two devices can split them."""
    return lambda: 2 * chance.randint(1, 4)


def of_shapes(function, *shapes, flops=None):
    return Product(function, [torch.randn(shape) for shape in shapes], flops)


def plain(size):
    b, m, k, n, j = (size() for _ in range(5))
    batches = (b, m, k), (b, k, n)
    return {
        "addbmm": of_shapes(lambda x, w, c: c.addbmm(x, w), *batches, n, flops=2 * b * m * k * n),
        "baddbmm": of_shapes(lambda x, w, c: c.baddbmm(x, w, beta=2, alpha=3), *batches, n),
        "addmv": of_shapes(lambda x, w, c: c.addmv(x, w), (m, k), k, m, flops=2 * m * k),
        "mv": of_shapes(torch.mv, (m, k), k, flops=2 * m * k),
        "dot": of_shapes(lambda x, w: x * x.dot(w), k, k, flops=2 * k),
        "inner": of_shapes(torch.inner, (b, m, k), (n, k)),
        "tensordot": of_shapes(partial(torch.tensordot, dims=2), (m, b, k), (b, k, n)),
        "multi_dot": of_shapes(lambda *all: torch.linalg.multi_dot(all), (m, k), (k, n), (n, j)),
        "matrix_power": of_shapes(lambda x, w: (x + w).matrix_power(5), (b, k, k), k),
        "einsum_of_three": of_shapes(partial(torch.einsum, "bmk,bkn,nj->bmj"), *batches, (n, j)),
        "einsum_with_a_sum": of_shapes(partial(torch.einsum, "bmk,bkn->bn"), *batches),
        "einsum_of_one_row": of_shapes(partial(torch.einsum, "bmk,kn->bmn"), (b, 1, k), (k, n)),
        "bilinear": of_shapes(
            lambda x, w, c: functional.bilinear(x, x.sin(), w, c),
            *((m, k), (n, k, k), n),
            flops=2 * m * n * k * (k + 1),
        ),
    }


def convolutions(size):
    b, k, n, groups = size(), size(), size(), size() // 2
    found = {}
    for rank in (1, 2, 3):
        image, kernel = (groups * k, *(size() + 3 for _ in range(rank))), (3, 2, 1)[:rank]
        window = {"stride": size() // 2, "padding": 1, "dilation": 2, "groups": groups}
        forwards = partial(getattr(functional, f"conv{rank}d"), **window)
        backwards = partial(getattr(functional, f"conv_transpose{rank}d"), **window)
        found[f"conv{rank}d"] = of_shapes(forwards, image, (groups * n, k, *kernel))
        found[f"conv_transpose{rank}d"] = of_shapes(
            partial(backwards, output_padding=1), (b, *image), (groups * k, n, *kernel), groups * n
        )
    flops = 2 * 5 * b * 3 * k * n
    found["conv_tbc"] = of_shapes(torch.conv_tbc, (7, b, k), (3, k, n), n, flops=flops)
    return found


def attention(size):
    b, h, s, d = (size() for _ in range(4))

    def attend(function, *leading):
        flops = 4 * torch.Size(leading).numel() * s * s * d
        return of_shapes(lambda x, w: function(x * w, x, x.sin()), (*leading, s, d), d, flops=flops)

    return {
        "sdpa_2d": attend(functional.scaled_dot_product_attention),
        "sdpa_3d": attend(functional.scaled_dot_product_attention, h),
        "sdpa_5d": attend(functional.scaled_dot_product_attention, b, 2, h),
        "flash": attend(
            lambda *all: aten._scaled_dot_product_flash_attention_for_cpu(*all)[0], b, h
        ),
        "math": attend(lambda *all: aten._scaled_dot_product_attention_math(*all)[0], b, h),
    }


def narrow(size):
    """Products of 16 bits or fewer."""
    m, k, n = (32 * size() for _ in range(3))
    rows, flops = torch.randn(m, k), 2 * m * k * n
    codes = torch.randint(16, (n, k), dtype=torch.int8)
    packed = aten._convert_weight_to_int4pack_for_cpu(codes.int(), 1)
    scales = torch.rand(n), torch.rand(k // 32, n, 2)

    def scaled_mm(rows, weight):
        left, right = (one.to(torch.float8_e4m3fn) for one in (rows, weight.T))
        scale = torch.full((), 0.5, device=rows.device)
        return torch._scaled_mm(left, right, scale, scale, out_dtype=torch.float32)

    def int4_mm(rows, packed, scales):
        return aten._weight_int4pack_mm_for_cpu(rows, packed, 32, scales)

    def grouped_mm(rows, stack):
        ends = torch.arange(4, device=rows.device).square().cumsum(0) * m // 14
        return torch._grouped_mm(rows, stack, ends.int())

    products = {
        "grouped_mm": Product(
            grouped_mm, [rows.bfloat16(), torch.randn(4, k, n).bfloat16()], flops
        ),
        "int_mm": Product(torch._int_mm, [rows.to(torch.int8), codes.T.contiguous()], flops),
        "scaled_mm": Product(scaled_mm, [rows, torch.randn(n, k)]),
        "int8pack": Product(aten._weight_int8pack_mm, [rows, codes, scales[0]], flops),
        "int4pack": Product(int4_mm, [rows, packed, scales[1]], flops),
    }
    return as_modules(products)


class Recurrent(nn.Module):
    """Returns every result of a recurrent layer or cell, in one tensor."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, rows):
        results = torch.utils._pytree.tree_leaves(self.layer(rows))
        return torch.cat([result.flatten() for result in results])


def recurrent(size):
    """Modules and their inputs."""
    b, t, k, n = size(), size(), size(), size() + 2
    layers = {
        "rnn": nn.RNN(k, n, nonlinearity="relu", bias=False),
        "gru": nn.GRU(k, n, bidirectional=True),
        "lstm": nn.LSTM(k, n, num_layers=2, bidirectional=True, batch_first=True),
        "projected_lstm": nn.LSTM(k, n, proj_size=2),
    }
    cells = {"rnn_cell": nn.RNNCell(k, n), "gru_cell": nn.GRUCell(k, n)}
    cells["lstm_cell"] = nn.LSTMCell(k, n)
    found = {name: (Recurrent(one), torch.randn(t, b, k)) for name, one in layers.items()}
    return found | {name: (Recurrent(one), torch.randn(b, k)) for name, one in cells.items()}


def trainable(size):
    """For each name, a module, its input, and its FLOPs if FlopCounterMode does not know them."""
    products = plain(size) | convolutions(size) | attention(size)
    return as_modules(products) | {name: (*pair, None) for name, pair in recurrent(size).items()}


def with_own_local_forms(size):
    """Those that have a rule, where the others are written in terms of plain products."""
    names = ("conv_transpose1d", "conv_transpose2d", "rnn", "gru", "lstm")
    return {name: case for name, case in trainable(size).items() if name in names}


class Together(nn.Module):
    """Modules that each have an input of their own, with one loss."""

    def __init__(self, cases):
        super().__init__()
        self.parts = nn.ModuleDict({f"for_{name}": one[0] for name, one in cases.items()})

    def forward(self, rows):
        results = [part(own) for part, own in zip(self.parts.values(), rows, strict=True)]
        loss = sum((one.square() * ramp_like(one)).mean() for one in results)
        return {"loss": loss, "results": results}


def together(kind):
    cases = kind(random_sizes(random.Random(0)))
    return Case(Together(cases), {"rows": [rows for _, rows, _ in cases.values()]})


def as_modules(products):
    return {
        name: (Call(one.function, *one.tensors[1:]), one.tensors[0], one.flops)
        for name, one in products.items()
    }
