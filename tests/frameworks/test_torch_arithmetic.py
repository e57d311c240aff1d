"""The FLOPs and times of modules' plans, against FlopCounterMode and spelt-out twins."""

import os
import random
import unittest
import warnings

import shardwright
import shardwright.torch
import torch
import torch_products
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode
from torch_products import Call, Recurrent

SEED_COUNT = 5 if os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1" else 1


@torch.library.custom_op("tests::product", mutates_args=())
def custom_product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    return left @ right


custom_product.register_fake(lambda left, right: left @ right)


def solve(module, rows, mesh="data=1", **options):
    return shardwright.torch.solve(module, rows, mesh=mesh, threads=1, rounds=10, **options)


def flops_of(plan):
    return plan.document["breakdown"]["model_flops"]


def counted_flops(module, rows):
    """oneDNN would run a whole LSTM as one operator, which the counter does not know."""
    with torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False) as counter:
        module(rows)
    return counter.get_total_flops()


def blank(*shape):
    return torch.empty(shape, dtype=torch.bfloat16, device="meta")


def after_a_projection(function, shape, **options):
    module = Call(lambda x, weight: function(x @ weight.T, x), blank(shape[-1], shape[-1]))
    with torch.device("meta"):  # A default device must not keep operators from being decomposed.
        return solve(module.requires_grad_(), blank(*shape), **options)


class ProductTest(unittest.TestCase):
    def test_every_product_is_counted_at_random_sizes(self):
        for seed in range(SEED_COUNT):
            size = torch_products.random_sizes(random.Random(seed))
            cases = torch_products.trainable(size) | torch_products.narrow(size)
            for name, (module, rows, flops) in cases.items():
                with self.subTest(name, seed=seed), warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    found = flops_of(solve(module, rows, phase="inference"))
                    self.assertGreater(found, 0)
                    self.assertEqual(found, flops or counted_flops(module, rows))

    def test_layers_at_a_real_size(self):
        with torch.device("meta"):
            upsampling = nn.ConvTranspose2d(256, 256, 4, 2, 1).bfloat16()
            lstm = Recurrent(nn.LSTM(512, 1024, batch_first=True)).bfloat16()
        plan = solve(upsampling, blank(64, 256, 64, 64), phase="inference")
        self.assertEqual(flops_of(plan), 2 * 64 * 64**2 * 256**2 * 4**2)
        plan = solve(lstm, blank(64, 10, 512), phase="inference")
        self.assertEqual(flops_of(plan), 2 * 64 * 10 * 4 * 1024 * (512 + 1024))

    def test_adapters_on_frozen_layers_fit_in_one_gib(self):
        def layer(rows, base, down, up):
            return (rows @ base + rows @ down @ up).relu()

        shapes = (8192, 8192), (8192, 8), (8, 8192)
        module = nn.Sequential(*(Call(layer, *(blank(*one) for one in shapes)) for _ in range(16)))
        for block in module:
            block.weights[1:].requires_grad_()
        with FlopCounterMode(display=False) as counter:
            module(blank(4096, 8192)).sum().backward()
        plan = solve(module, blank(4096, 8192), mesh="data=8", memory="1GiB")
        self.assertEqual(flops_of(plan), counter.get_total_flops())
        self.assertLessEqual(plan.document["breakdown"]["memory"]["optimizer"], 24 * 2**20)

    def test_a_product_of_integer_inputs_and_buffers_is_counted(self):
        module = Call(lambda rows: torch._int_mm(rows, module.codes))
        module.register_buffer("codes", torch.ones(32, 16, dtype=torch.int8))
        plan = solve(module, torch.ones(24, 32, dtype=torch.int8), phase="inference")
        self.assertEqual(flops_of(plan), 2 * 24 * 32 * 16)

    def test_arithmetic_that_is_left_out_is_named(self):
        for name, function in {
            "tests.product": custom_product,
            "solve": torch.linalg.solve,
        }.items():
            with self.subTest(name), warnings.catch_warnings(record=True) as seen:
                warnings.simplefilter("always")
                solve(Call(function, torch.eye(8)), torch.eye(8))
                (warning,) = (one for one in seen if "arithmetic" in str(one.message))
                self.assertIn(name, str(warning.message))
                self.assertEqual(warning.filename, __file__)


class TwinTest(unittest.TestCase):
    def expect_alike(self, plan, twin):
        self.assertEqual(flops_of(plan), flops_of(twin))
        self.assertAlmostEqual(plan.cost / twin.cost, 1, delta=0.01)

    def test_common_operators_take_the_time_of_their_spelt_out_twins(self):
        twins = {
            "mse_loss": (functional.mse_loss, lambda y, x: (y - x).square().mean()),
            "stack": (
                lambda y, _: torch.stack([-y[..., 1::2], y[..., ::2]], -1),
                lambda y, _: torch.cat([-y[..., 1::2, None], y[..., ::2, None]], -1),
            ),
            "normalize": (
                lambda y, _: functional.normalize(y, dim=-1),
                lambda y, _: y / y.square().sum(-1, True).sqrt(),
            ),
            "repeat_interleave": (
                lambda y, _: y.repeat_interleave(2, -1),
                lambda y, _: y[..., None].expand(-1, -1, -1, 2).flatten(2),
            ),
            "unbind": (
                lambda y, _: torch.mul(*y.view(64, 4096, 2, 512).unbind(2)),
                lambda y, _: torch.mul(*y.chunk(2, -1)),
            ),
            "empty slice": (
                lambda y, _: torch.cat([y[..., :1024].sin(), y[..., 1024:]], -1),
                lambda y, _: y.sin(),
            ),
        }
        for name, functions in twins.items():
            with self.subTest(name):
                plans = (
                    after_a_projection(one, (64, 4096, 1024), mesh="data=64") for one in functions
                )
                self.expect_alike(*plans)

    def test_baddbmm_is_a_product_and_an_addition(self):
        functions = lambda x, w, b: torch.baddbmm(b, x, w), lambda x, w, b: x.bmm(w) + b
        modules = (Call(one, blank(2, 8192, 8192), blank(8192)) for one in functions)
        plan, twin = (solve(one.requires_grad_(), blank(2, 65536, 8192)) for one in modules)
        self.assertEqual(flops_of(plan), 2 * 2 * 2 * 65536 * 8192**2)
        self.expect_alike(plan, twin)
