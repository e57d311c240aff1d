"""Functions, control flow, symbolic sizes, and operators without a rule."""

import unittest

import numpy as np
from onnx import AttributeProto, TensorProto, helper
from reading import Refused, graph_of, model_of, node, read, value

X = value("x", [2, 3, 4])


def function(name, inputs, outputs, nodes, opset=23, **keywords):
    imports = [helper.make_opsetid("", opset)]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, imports, **keywords
    )


def call(function_name, inputs, outputs, **attributes):
    return node(function_name, inputs, outputs, domain="local", **attributes)


def referring(to_node, attribute, to):
    to_node.attribute.append(
        AttributeProto(name=attribute, ref_attr_name=to, type=AttributeProto.INT)
    )
    return to_node


def shape_of(graph, name):
    return graph["tensors"][name]["shape"]


def types_in(graph):
    return [operator["type"] for operator in graph["operators"]]


class FunctionTest(unittest.TestCase):
    def test_nested_calls_pass_on_attributes_and_defaults(self):
        inner = function(
            "Inner",
            "a",
            "b",
            [node("Relu", "a", "t"), referring(node("Flatten", "t", "b"), "axis", "cut")],
            attribute_protos=[helper.make_attribute("cut", 2)],
        )
        outer = function(
            "Outer", "a", "b", [referring(call("Inner", "a", "b"), "cut", "at")], attributes=["at"]
        )
        calls = [
            call("Outer", "x", "given", at=0, name="f"),
            call("Outer", "x", "default", name="f"),
        ]
        graph = read(model_of(calls, [X], functions=[outer, inner]))
        self.assertEqual(shape_of(graph, "given"), [1, 24])
        self.assertEqual(shape_of(graph, "default"), [6, 4])
        self.assertEqual(types_in(graph), ["Relu", "Flatten"] * 2)
        self.assertEqual(len({operator["name"] for operator in graph["operators"]}), 4)

    def test_left_out_inputs_and_outputs_and_an_input_that_is_returned(self):
        body = function("F", "a low", "b a c", [node("Clip", "a low", "b"), node("Neg", "b", "c")])
        graph = read(model_of([call("F", "x", "_ same y")], [X], functions=[body]))
        self.assertEqual(sorted(types_in(graph)), ["Clip", "Identity", "Neg"])
        self.assertEqual(shape_of(graph, "same"), [2, 3, 4])

    def test_overloads_and_a_function_s_own_version(self):
        old, new = (
            function("F", "a", "b", [node("Softmax", "a", "b")], opset, overload=f"v{opset}")
            for opset in (11, 13)
        )
        calls = [call("F", "x", "y", overload="v11"), call("F", "x", "z", overload="v13")]
        graph = read(model_of(calls, [X], functions=[old, new]))
        splittable = [[can for _, can in operator["factors"]] for operator in graph["operators"]]
        self.assertEqual(splittable, [[True, False, False], [True, True, False]])

    def test_recursion_is_refused(self):
        body = function("F", "a", "b", [call("F", "a", "b")])
        with self.assertRaisesRegex(Refused, r"'top' \(local.F\).*remove the recursion"):
            read(model_of([call("F", "x", "y", name="top")], [X], functions=[body]))

    def test_functions_that_double_at_every_level_are_refused(self):
        levels = [function("F0", "a", "b", [node("Neg", "a", "b")])]
        for i in range(30):
            levels.append(
                function(f"F{i + 1}", "a", "b", [call(f"F{i}", "a", "t"), call(f"F{i}", "t", "b")])
            )
        with self.assertRaisesRegex(Refused, "over a million"):
            read(model_of([call("F30", "x", "y")], [X], functions=levels))


class ControlFlowTest(unittest.TestCase):
    def choice(self, condition):
        then = graph_of(
            [node("Transpose", "h", "t"), node("Mul", "t w", "r")], (), {"w": np.float32([1, 2])}
        )
        otherwise = graph_of([node("Flatten", "h", "t"), node("Neg", "t", "r")])
        return [
            node("Shape", "x", "batch", end=1),
            node("Equal", "batch two", "is_two"),
            node("Relu", "x", "h"),
            node("If", condition, "chosen", name="choice", then_branch=then, else_branch=otherwise),
            node("Abs", "chosen", "y"),
        ]

    def test_a_known_condition_picks_its_branch(self):
        for order in (list, reversed):
            nodes = list(order(self.choice("is_two")))
            model = model_of(nodes, [value("x", ["n", 3, 4])], {"two": np.int64([2])}, ["y"])
            taken, other = read(model, n=2), read(model, n=5)
            self.assertEqual(shape_of(taken, "y"), [4, 3, 2])
            self.assertTrue(taken["tensors"]["choice/w"]["parameter"])
            self.assertEqual(shape_of(other, "y"), [5, 12])
            self.assertNotIn("choice/w", other["tensors"])

    def test_a_condition_from_the_data_is_refused(self):
        inputs = [X, value("flag", [], TensorProto.BOOL)]
        with self.assertRaisesRegex(Refused, r"'choice' \(If\): its condition 'flag'.*by tracing"):
            read(model_of(self.choice("flag"), inputs, {"two": np.int64([2])}))

    def test_a_split_by_way_of_a_sequence(self):
        constants = {"three": np.array(3), "last": np.array(-1)}
        pick = node("SequenceAt", "parts last", "y")
        for split, expected in [
            (node("SplitToSequence", "x three", "parts", axis=2), [2, 3, 1]),
            (node("SplitToSequence", "x", "parts", axis=1, keepdims=0), [2, 4]),
        ]:
            self.assertEqual(shape_of(read(model_of([split, pick], [X], constants)), "y"), expected)
        with self.assertRaisesRegex(Refused, "no part 3 among 3"):
            read(model_of([split, node("SequenceAt", "parts three", "y")], [X], constants))


class SymbolicSizeTest(unittest.TestCase):
    def test_formulas(self):
        sizes = {
            "n": 7,
            "2*n + 1": 15,
            "(n + 1)//2 - -1": 5,
            "floor(n/3 - 1/3) + 1": 3,
            "Min(n**2, 64 % 5)": 4,
        }
        graph = read(model_of([node("Relu", "x", "y")], [value("x", list(sizes))]), n=7)
        self.assertEqual(shape_of(graph, "y"), list(sizes.values()))

    def test_what_is_no_size_is_refused(self):
        for formula in ("n + m", "n/2", "n - 9", "n//0", "n +", "sin(n)", "(" * 5000):
            with self.subTest(formula[:9]), self.assertRaisesRegex(Refused, "input 'x' is unbound"):
                read(model_of([node("Relu", "x", "y")], [value("x", [formula])]), n=7)

    def test_real_arithmetic_on_shapes(self):
        nodes = [
            node("Shape", "x", "sizes"),
            node("Cast", "sizes", "reals", to=TensorProto.FLOAT),
            node("Sqrt", "reals", "roots"),
            node("Floor", "roots", "floors"),
            node("Resize", "x _ floors", "y"),
        ]
        self.assertEqual(shape_of(read(model_of(nodes, [value("x", [2, 5, 9])])), "y"), [2, 10, 27])

    def test_scales_are_no_parameters(self):
        nodes = [node("Concat", "ones twos", "scales", axis=0), node("Resize", "x _ scales", "y")]
        graph = read(model_of(nodes, [X], {"ones": np.float32([1]), "twos": np.float32([2, 2])}))
        self.assertEqual(shape_of(graph, "y"), [2, 6, 8])


class UnknownOperatorTest(unittest.TestCase):
    def test_declared_shapes_let_it_run_whole_with_one_warning(self):
        nodes = [
            node("Flatten", "x", "flat"),
            node("Wiggle", "flat", "a", domain="acme"),
            node("Wiggle", "a", "b", domain="acme"),
            node("NonZero", "b", "c"),
            node("Neg", "c", "y"),
        ]
        declared = [
            value("flat", ["n", "unk__1"]),
            value("a", ["n", "2*unk__1"]),
            value("b", [5, 6], TensorProto.FLOAT16),
            value("c", [2, "found"], TensorProto.INT64),
        ]
        model = model_of(nodes, [value("x", ["n", 3, 4])], declared=declared)
        graph = read(model, n=2, found=9)
        self.assertEqual(shape_of(graph, "a"), [2, 24])
        self.assertEqual(shape_of(graph, "y"), [2, 9])
        self.assertEqual(graph["tensors"]["b"]["type"], TensorProto.FLOAT16)
        self.assertEqual(graph["operators"][1]["factors"], [[n, False] for n in (2, 12, 2, 24)])
        (warning,) = graph["warnings"]
        self.assertIn("NonZero (1), acme.Wiggle (2);", warning)
        with self.assertRaisesRegex(Refused, r"operator 'c' \(NonZero of.*no rule.*value_info"):
            read(model, n=2)

    def test_assigning_a_number_under_a_mask_is_a_where(self):
        def assignment(**attributes):
            nodes = [
                node("Shape", "x", "sizes"),
                node("Expand", "mask sizes", "full"),
                node("NonZero", "full", "found"),
                node("Transpose", "found", "at"),
                node("Shape", "at", "count", end=1),
                node("Expand", "zero count", "updates"),
                node("ScatterND", "x at updates", "y", **attributes),
            ]
            inputs = [X, value("mask", [2, 3, 1], TensorProto.BOOL)]
            return model_of(nodes, inputs, {"zero": np.zeros((), np.float32)})

        graph = read(assignment())
        self.assertEqual(types_in(graph), ["Shape", "Expand", "Where"])
        self.assertEqual(graph["operators"][-1]["inputs"], ["full", "zero", "x"])
        self.assertRaisesRegex(Refused, "NonZero", read, assignment(reduction="add"))

    def test_a_declared_shape_stands_in_for_values_from_the_data(self):
        inputs = [X, value("sizes", [2], TensorProto.INT64)]
        declared = [value("y", [6, 4])]
        graph = read(model_of([node("Reshape", "x sizes", "y")], inputs, declared=declared))
        self.assertEqual((shape_of(graph, "y"), graph["warnings"]), ([6, 4], []))
        sliced = [node("Slice", "x sizes sizes", "y")]
        graph = read(model_of(sliced, inputs, declared=[value("y", [1, 1, 4])]))
        self.assertIn("Slice (1)", graph["warnings"][0])
        with self.assertRaisesRegex(Refused, "depends on the values of 'sizes'"):
            read(model_of(sliced, inputs))


class BadOperatorTest(unittest.TestCase):
    def test_errors_name_the_operator_and_the_cause(self):
        constants = {"huge": np.int64([1, 2**62, 2**62]), "nan": np.float32([1, 1, np.nan])}
        for bad, cause in [
            (node("MaxPool", "x", "y", kernel_shape=[2], auto_pad="ROUND"), "no kind of padding"),
            (node("Constant", "", "y", value_string="text"), "numeric value"),
            (node("Einsum", "x x", "y", equation="abc,acb"), "two sizes"),
            (node("Einsum", "x", "y", equation="ab->a"), "does not suit"),
            (node("Einsum", "x", "y", equation="abc->d"), "new or repeated"),
            (node("Attention", "x x x", "y"), "q_num_heads"),
            (node("Tile", "x huge", "y"), r"more than 2\^52"),
            (node("Resize", "x _ nan", "y"), "size nan"),
            (node("Pad", "x huge", "y"), "two pads"),
            (node("GroupNormalization", "x x x", "y", num_groups=2), "must divide"),
            (node("Relu", "x", "y z"), "2 outputs"),
        ]:
            bad.name = "bad"
            with self.subTest(cause), self.assertRaisesRegex(Refused, f"operator 'bad'.*{cause}"):
                read(model_of([bad], [X], constants))
