"""The tables of a rotary embedding are constants, and learned tables that look alike are not."""

import unittest

import numpy as np
from onnx import TensorProto
from reading import model_of, node, read, value

INPUTS = [value("x", [2, 4, 6, 8]), value("ids", [2, 6], TensorProto.INT64)]
INTEGERS = {name: np.int64([n]) for name, n in {"zero": 0, "one": 1, "six": 6}.items()}
HALVES = [node("Relu", "x", "q"), node("Split", "q", "low high", axis=-1, num_outputs=2)]
ROTATED = [*HALVES, node("Neg", "high", "minus"), node("Concat", "minus low", "turned", axis=-1)]


def looked_up(table):
    rows = node("Gather", f"{table} ids", f"{table}_rows")
    return [rows, node("Unsqueeze", f"{table}_rows one", f"{table}_read")]


def sliced(table):
    return [node("Slice", f"{table} zero six zero", f"{table}_read")]


def sum_of_products(left, right, operation="Add"):
    products = [node("Mul", left, "left"), node("Mul", right, "right")]
    return [*products, node(operation, "left right", "y")]


class RotaryTableTest(unittest.TestCase):
    def weights(self, nodes, **shapes):
        """Their names, which must be the same whether their values are in the file or not."""
        rng = np.random.default_rng(0)
        tables = {name: rng.random(shape, np.float32) for name, shape in shapes.items()}
        model = model_of(nodes, INPUTS, tables | INTEGERS | {"scale": np.float32(2)})
        found = []
        for _ in ("inline", "external"):
            tensors = read(model)["tensors"]
            found.append({name for name in shapes if tensors[name]["parameter"]})
            for tensor in model.graph.initializer[: len(tables)]:
                tensor.ClearField("raw_data")
                tensor.data_location = TensorProto.EXTERNAL
        self.assertEqual(*found)
        return found[0]

    def test_a_rotation_spelt_out(self):
        for reading in (looked_up, sliced):
            tables = [*reading("a"), *reading("b")]
            whole = [*tables, *ROTATED, *sum_of_products("q a_read", "b_read turned")]
            self.assertEqual(self.weights(whole, a=[64, 8], b=[64, 8]), set())
            by_halves = [*tables, *HALVES, *sum_of_products("low a_read", "high b_read", "Sub")]
            self.assertEqual(self.weights(by_halves, a=[64, 4], b=[64, 4]), set())

    def test_one_scaled_table_of_both(self):
        nodes = [*looked_up("a"), node("Mul", "scale a_read", "scaled"), *ROTATED]
        nodes.append(node("Split", "scaled", "first second", axis=-1, num_outputs=2))
        nodes += sum_of_products("q first", "turned second")
        self.assertEqual(self.weights(nodes, a=[64, 16]), set())

    def test_fused_operators(self):
        rows = [node("Gather", f"{table} ids", f"{table}_rows") for table in "ab"]
        for nodes in [
            [*rows, node("RotaryEmbedding", "x a_rows b_rows", "y")],
            [node("RotaryEmbedding", "x ids a b", "y", domain="com.microsoft")],
        ]:
            self.assertEqual(self.weights(nodes, a=[64, 4], b=[64, 4]), set())

    def test_a_lone_table_goes_by_its_name_if_it_is_multiplied(self):
        for name, operation, is_weight in [
            ("rotary.cos_cached", "Mul", False),
            ("rotary.cos_cached", "Add", True),
            ("cost", "Mul", True),
        ]:
            nodes = [*looked_up(name), node(operation, f"x {name}_read", "y")]
            self.assertEqual(bool(self.weights(nodes, **{name: [64, 8]})), is_weight)

    def test_learned_tables_stay_weights(self):
        tables = [*looked_up("a"), *looked_up("b")]
        other = node("Tanh", "x", "z")
        for name, nodes in {
            "positions": [node("Add", "x a_read", "t"), node("Add", "t b_read", "y")],
            "scaled embeddings": sum_of_products("a_read scale", "b_read scale"),
            "masked embeddings": sum_of_products("a_read x", "b_read x"),
            "scale and shift": [node("Mul", "x a_read", "t"), node("Add", "t b_read", "y")],
            "gates on two branches": [
                *ROTATED,
                other,
                *sum_of_products("z a_read", "turned b_read"),
            ],
        }.items():
            with self.subTest(name):
                self.assertEqual(self.weights(tables + nodes, a=[64, 8], b=[64, 8]), {"a", "b"})
        mixing = [*ROTATED, *sum_of_products("q a", "turned b")]
        self.assertEqual(self.weights(mixing, a=[1, 1, 8], b=[1, 1, 8]), {"a", "b"})
