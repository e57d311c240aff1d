"""Which tensors count as causal masks."""

import unittest

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from reading import model_of, node, read, value

# The small mask is evaluated; the large one is only scanned as it streams past.
SIDES = (8, 200)


def lower(side):
    return np.tril(np.ones((side, side), bool))


def is_causal(nodes, side, **constants):
    """Whether the last node's result is recognised as a causal mask."""
    inputs = [value("scores", [2, side, side]), value("padding", [2, 1, side], TensorProto.BOOL)]
    constants |= {"zero": np.float32(0), "one": np.float32(1), "low": np.float32(-np.inf)}
    constants |= {f"i{n}": np.int64(n) for n in range(3)} | {"side": np.int64(side)}
    constants = {name: np.asarray(array) for name, array in constants.items()}
    return read(model_of(nodes, inputs, constants))["tensors"][nodes[-1].output[0]]["causal"]


class MaskTest(unittest.TestCase):
    def test_constants(self):
        for side in SIDES:
            triangle = lower(side)
            leaky = triangle.copy()
            leaky[-2, -1] = True
            for name, mask, expected in [
                ("true shows", triangle, True),
                ("true hides", ~triangle, True),
                ("integers", triangle.astype(np.int64)[None, None], True),
                ("added", np.where(triangle, 0, -1e9).astype(np.float32), True),
                ("half precision", np.where(triangle, 0, -np.inf).astype(np.float16), True),
                ("sliding window", triangle & ~np.tril(triangle, -4), True),
                ("one later key", leaky, False),
                ("only the first sample", np.stack([triangle, leaky]), False),
                ("looking ahead", triangle.T, False),
                ("identity", np.eye(side, dtype=bool), False),
                ("a mild bias", np.where(triangle, 0, -5).astype(np.float32), False),
                ("not square", triangle[:-1], False),
            ]:
                copy = node("Identity", "mask", "y")
                constant = node("Constant", "", "mask", value=numpy_helper.from_array(mask))
                with self.subTest(name, side=side):
                    self.assertEqual(is_causal([copy], side, mask=mask), expected)
                    self.assertEqual(is_causal([constant, copy], side), expected)

    def test_a_mask_is_no_parameter_but_an_identity_matrix_is(self):
        for side in SIDES:
            constants = {"mask": np.float32(lower(side)), "w": np.eye(side, dtype=np.float32)}
            tensors = read(model_of([node("Mul", "mask w", "y")], (), constants))["tensors"]
            self.assertEqual([name for name in tensors if tensors[name]["parameter"]], ["w"])

    def test_operators_on_a_mask(self):
        as_real = node("Cast", "mask", "a", to=TensorProto.FLOAT)
        for side in SIDES:
            for expected, *nodes in [
                (True, node("And", "padding mask", "y")),
                (False, node("Or", "padding mask", "y")),
                (False, node("Not", "mask", "a"), node("And", "a padding", "y")),
                (True, node("Where", "mask zero low", "a"), node("Add", "scores a", "y")),
                (True, node("Where", "mask scores low", "y")),
                (False, node("Where", "mask low scores", "y")),
                (True, node("Not", "mask", "a"), node("Where", "a low scores", "y")),
                (True, as_real, node("Sub", "one a", "b"), node("Mul", "b big", "y")),
                (False, as_real, node("Add", "scores a", "y")),
                (True, node("Expand", "mask stacked", "y")),
                (True, node("Unsqueeze", "mask start", "y")),
                (False, node("Transpose", "mask", "y")),
                (True, node("Slice", "mask corner ends", "y")),
                (False, node("Slice", "mask shifted shifted_ends", "y")),
                (False, node("Gather", "mask order", "y")),
                (False, node("Where", "mask scores low", "a"), node("Softmax", "a", "y")),
            ]:
                constants = {
                    "mask": lower(side),
                    "big": np.float32(-1e4),
                    "stacked": [2, 1, 1],
                    "start": [0],
                    "corner": [0, 0],
                    "ends": [6, 6],
                    "shifted": [2, 0],
                    "shifted_ends": [8, 6],
                    "order": np.arange(side)[::-1],
                }
                with self.subTest([one.op_type for one in nodes], side=side):
                    self.assertEqual(is_causal(nodes, side, **constants), expected)

    def test_trilu(self):
        for side in SIDES:
            for filling, offset, upper, expected in [
                (True, "i0", 0, True),
                (True, "i1", 0, False),
                (np.float32(-np.inf), "i1", 1, True),
                (np.float32(-np.inf), "i2", 1, False),
            ]:
                fill = numpy_helper.from_array(np.array([filling]))
                nodes = [
                    node("ConstantOfShape", "shape", "full", value=fill),
                    node("Trilu", f"full {offset}", "y", upper=upper),
                ]
                self.assertEqual(is_causal(nodes, side, shape=[side, side]), expected)

    def test_positions_that_are_looked_up_by_positions(self):
        side = 2000
        nodes = [node("Range", "i0 side i1", "all"), node("Expand", "all two_rows", "table")]
        for name in ("keys", "queries"):
            nodes += [
                node("Reshape", f"all {name}_shape", f"{name}_index"),
                node("Mul", f"{name}_index i0", f"{name}_sample"),
                node("Concat", f"{name}_sample {name}_index", f"{name}_at", axis=-1),
                node("GatherND", f"table {name}_at", name),
            ]
        shapes = {"two_rows": [2, 1], "keys_shape": [1, -1, 1], "queries_shape": [-1, 1, 1]}
        for operands, expected in [("keys queries", True), ("queries keys", False)]:
            comparison = node("LessOrEqual", operands, "y")
            self.assertEqual(is_causal([*nodes, comparison], side, **shapes), expected)

    def test_comparisons_of_positions(self):
        for side in (*SIDES, 3000):
            for positions in (
                node("Range", "i0 side i1", "keys"),
                node("Identity", "stored", "keys"),
                helper.make_node("Constant", [], ["keys"], value_ints=range(side)),
            ):
                for comparison, expected in [
                    (node("LessOrEqual", "keys queries", "y"), True),
                    (node("Less", "queries keys", "y"), True),
                    (node("Less", "keys next", "y"), True),
                    (node("LessOrEqual", "keys next", "y"), False),
                    (node("GreaterOrEqual", "keys queries", "y"), False),
                    (node("LessOrEqual", "keys keys", "y"), False),
                ]:
                    column = [
                        node("Unsqueeze", "keys last", "queries"),
                        node("Add", "queries i1", "next"),
                    ]
                    found = is_causal(
                        [positions, *column, comparison], side, last=[1], stored=np.arange(side)
                    )
                    self.assertEqual(found, expected, (side, comparison))
