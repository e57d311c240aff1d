"""Loops, sequences, optionals and sparse tensors, against ONNX's evaluator and node tests.

Small constants are evaluated while a model is read, so the results' values show whether each
iteration got the right slices, in the right order.
"""

import unittest

import numpy as np
from cases import node_tests
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from reading import Refused, graph_of, model_of, node, read, value

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
CONSTANTS = {
    **{name: np.array(n) for n, name in enumerate(["zero", "one", "two", "three", "four"])},
    "minus_two": np.array(-2),
    "many": np.array(2000),
    "endless": np.array(2**63 - 1),
    "yes": np.array(True),
    "no": np.array(False),
    "row": np.float32([1, 2, 3]),
    "block": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
}


def typed(name):
    """A body's input. Its type follows from its name."""
    if name.startswith("list"):
        return helper.make_tensor_sequence_value_info(name, FLOAT, None)
    scalar_type = {"i": INT64, "n": INT64, "g": BOOL}.get(name[0])
    return value(name, [], scalar_type) if scalar_type else value(name, None)


def body(inputs, nodes, outputs, constants=None):
    return graph_of(nodes, map(typed, inputs.split()), constants, outputs.split())


def loop(inputs, outputs, *of_body, **keywords):
    return node("Loop", inputs, outputs, body=body(*of_body, **keywords), name=outputs.split()[0])


def counting(inputs, outputs, *condition):
    """Adds its counter to a row in each iteration, and keeps each sum."""
    nodes = [
        node("Cast", "i", "real", to=FLOAT),
        node("Add", "a real", "b"),
        node("Neg", "b", "kept"),
        *(condition or [node("Identity", "go", "again")]),
    ]
    return loop(inputs, outputs, "i go a", nodes, "again b kept")


def branch(*nodes):
    return graph_of(nodes)


def tensors_of(results):
    return [a for result in results for a in (result if isinstance(result, list) else [result])]


def outputs_of(graph):
    tensors = list(graph["tensors"].values())
    return [tensors[index] for index in graph["outputs"]]


def defining(name, data, is_optional=False):
    """Nodes that give a name a constant value."""
    if is_optional:
        given = [] if data is None else defining(f"{name}.given", data)
        return [*given, node("Optional", f"{name}.given" if given else "", name)]
    if not isinstance(data, list):
        return [node("Constant", "", name, value=numpy_helper.from_array(np.asarray(data)))]
    parts = [defining(f"{name}.{i}", part)[0] for i, part in enumerate(data)]
    return [*parts, node("SequenceConstruct", " ".join(part.output[0] for part in parts), name)]


def with_constants(nodes, inputs=(), outputs=None):
    """As initializers, the real numbers would be weights, whose values are not known."""
    constants = [defining(name, array)[0] for name, array in CONSTANTS.items()]
    return model_of([*constants, *nodes], inputs, outputs=outputs and outputs.split())


class EvaluatingCase(unittest.TestCase):
    def compare(self, *nodes, outputs=None):
        model = with_constants(nodes, outputs=outputs)
        self.expect(model, tensors_of(ReferenceEvaluator(model).run(None, {})))

    def expect(self, model, arrays):
        found = [
            (tuple(tensor["shape"]), [float(number) for number in tensor["values"]])
            for tensor in outputs_of(read(model))
        ]
        self.assertEqual(found, [(array.shape, array.ravel().tolist()) for array in arrays])


class LoopTest(EvaluatingCase):
    def test_trip_counts_and_conditions(self):
        by_counter = node("Less", "i two", "again")
        by_value = [node("ReduceSum", "b", "sum", keepdims=0), node("Cast", "sum", "n", to=INT64)]
        by_value += [node("Mod", "n four", "rest"), node("Greater", "rest zero", "again")]
        for nodes in [
            [counting("four yes row", "y ys")],
            [node("Size", "row", "size"), counting("size yes row", "y ys")],
            [counting("_ yes row", "y ys", by_counter)],
            [counting("endless yes row", "y ys", by_counter)],
            [counting("two yes row", "y ys", by_counter)],
            [counting("endless yes row", "y ys", *by_value)],
        ]:
            with self.subTest(nodes[-1].input):
                self.compare(*nodes)

    def test_without_a_condition_only_the_count_decides(self):
        model = with_constants([counting("three _ row", "y ys", node("Not", "yes", "again"))])
        sums = CONSTANTS["row"] + np.float32([[0], [1], [3]])
        self.expect(model, [sums[-1], -sums])

    def test_a_loop_that_never_runs(self):
        never = counting("four no row", "y ys")
        with self.assertRaisesRegex(Refused, "'y' .*never runs.*declare that of 'y/kept'"):
            read(with_constants([never]))
        never.attribute[0].g.output[2].CopyFrom(value("kept", [3]))
        last, kept = outputs_of(read(with_constants([never])))
        self.assertEqual((last["values"], kept["shape"]), (["1", "2", "3"], [0, 3]))

    def test_nested_loops_with_a_branch_and_values_that_grow_or_swap(self):
        choice = node(
            "If",
            "is_odd",
            "longer",
            then_branch=branch(node("Concat", "c row", "t", axis=0)),
            else_branch=branch(node("Concat", "b c", "t", axis=0)),
        )
        parity = [node("Add", "i i2", "n"), node("Mod", "n two", "rest")]
        parity += [node("Equal", "rest one", "is_odd"), node("Identity", "go2", "again2")]
        inner = loop("i yes a", "grown", "i2 go2 c", [*parity, choice], "again2 longer")
        nodes = [inner, node("Identity", "go", "again"), node("Neg", "b", "swapped")]
        self.compare(loop("four yes row row", "y z", "i go a b", nodes, "again swapped grown"))

    def test_scans_along_any_axis_in_either_direction(self):
        nodes = [node("Add", "s s", "t"), node("Sub", "t a", "u"), node("Mul", "u b", "kept")]
        nodes += [node("Neg", "u", "other")]
        for axis, direction in [(0, 0), (1, 1), (-1, 0), (2, 1)]:
            # ONNX's evaluator knows no axes and directions.
            slices = np.moveaxis(CONSTANTS["block"], axis, 0)
            states = [slices[0]]
            for a in slices[:: -1 if direction else 1]:
                states.append(2 * states[-1] - a)
            kept, other = np.array(states[1:]) * slices[::-1], -np.array(states[1:])
            kept, other = (kept, other[::-1]) if direction else (kept[::-1], other)
            scan = node(
                "Scan",
                "start block block",
                "y ys zs",
                body=body("s a b", nodes, "u kept other"),
                num_scan_inputs=2,
                scan_input_axes=[axis, axis],
                scan_input_directions=[direction, 1],
                scan_output_axes=[axis, 0],
                scan_output_directions=[1 - direction, direction],
            )
            with self.subTest(axis):
                model = with_constants([*defining("start", slices[0]), scan])
                self.expect(model, [states[-1], np.moveaxis(kept, 0, axis), other])

    def test_weights_count_once_and_iterations_are_numbered(self):
        nodes = [node("Mul", "a outer", "b"), node("Mul", "b own", "c", name="mul")]
        steps = loop("three _ h", "y", "i go a", nodes, "go c", {"own": np.float32([1, 2])})
        # The loop comes before what it reads, by its inputs and from inside.
        nodes = [steps, node("Relu", "x", "h"), node("Neg", "w", "outer")]
        constants = {"three": np.array(3), "w": np.float32([3, 4])}
        graph = read(model_of(nodes, [value("x", [2])], constants, ["y"]))
        weights = [name for name, tensor in graph["tensors"].items() if tensor["parameter"]]
        self.assertEqual(weights, ["w", "y/own"])
        products = {op["name"]: op["inputs"] for op in graph["operators"] if "mul" in op["name"]}
        self.assertEqual(products, {f"y/{i}/mul": [f"y/{i}/b", "y/own"] for i in range(3)})

    def test_what_cannot_be_unrolled_is_refused_by_name(self):
        inputs = [value("x", [3]), value("n", [], INT64), value("long", [20_000, 1])]
        from_data = [node("ReduceMax", "b", "top"), node("Cast", "top", "again", to=BOOL)]
        always = node("GreaterOrEqual", "i zero", "again")
        square = loop("many _ x", "y", "i2 go2 c", [counting("many _ c", "d")], "go2 d")
        copy = body("a", [node("Neg", "a", "b")], "b")
        pair = body("a b", [node("Add", "a b", "c")], "c")
        for bad, cause in [
            (counting("n _ x", "y"), "trip count 'n' is not known.*unrolled"),
            (counting("four yes x", "y", *from_data), "condition 'y/0/again' is not known"),
            (counting("_ _ x", "y"), "never ends"),
            (counting("endless yes x", "y"), "more than 16384 times.*shorten"),
            (counting("_ yes x", "y", always), "more than 16384 times"),
            (square, "over a million operators"),
            (counting("four _ x x", "y"), "body needs 4 inputs"),
            (node("Scan", "long", "y", body=copy, num_scan_inputs=1), "more than 16384"),
            (node("Scan", "x", "y", body=copy, num_scan_inputs=2), "num_scan_inputs"),
            (node("Scan", "x block", "y", body=pair, num_scan_inputs=2), "'block' has length 2"),
            (node("Search", "x", "y", domain="acme", decoder=copy), "only If, Loop"),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(Refused, f"^operator 'y' .*{cause}"):
                read(with_constants([bad], inputs))


class SequenceTest(EvaluatingCase):
    def test_every_operator_on_a_sequence(self):
        self.compare(
            node("SplitToSequence", "block", "parts", axis=-1, keepdims=0),
            node("SequenceErase", "parts minus_two", "fewer"),
            node("SequenceAt", "parts two", "third"),
            node("SequenceInsert", "fewer third zero", "more"),
            node("SequenceErase", "more", "last"),
            node("SequenceLength", "last", "length"),
            node("ConcatFromSequence", "last", "stack", axis=-2, new_axis=1),
            node("SequenceConstruct", "third third", "pair"),
            node("ConcatFromSequence", "pair", "joined", axis=1),
            node(
                "SequenceMap",
                "last last",
                "mapped",
                body=body("a b", [node("Mul", "a b", "c")], "c"),
            ),
            outputs="length stack joined mapped more",
        )

    def test_a_loop_carries_one_and_a_branch_returns_one(self):
        choice = node(
            "If",
            "is_third",
            "list2",
            then_branch=branch(node("SequenceErase", "list zero", "list3")),
            else_branch=branch(node("SequenceInsert", "list part", "list3")),
        )
        nodes = [
            node("Gather", "block i", "part", axis=2),
            node("Equal", "i two", "is_third"),
            choice,
            node("SequenceLength", "list2", "length"),
            node("LessOrEqual", "length two", "again"),
        ]
        steps = loop("four yes none", "y", "i go list", nodes, "again list2")
        self.compare(node("SequenceEmpty", "", "none"), steps)

    def test_an_input_has_the_length_that_dim_gives(self):
        caches = helper.make_tensor_sequence_value_info("caches", FLOAT, ["n", 4])
        model = model_of([node("ConcatFromSequence", "caches", "y", axis=0)], [caches])
        self.assertEqual(read(model, caches=3, n=2)["tensors"]["y"]["shape"], [6, 4])
        self.assertRaisesRegex(Refused, "sequence.*--dim caches=N", read, model, n=2)

    def test_faults_are_named(self):
        inputs = [value("x", [3]), value("n", [], INT64)]
        for bad, cause in [
            (node("SequenceAt", "pair n", "y"), "position 'n' is not known.*Gather"),
            (node("SequenceInsert", "pair x three", "y"), "no part 3 among 2"),
            (node("SequenceErase", "none", "y"), "among 0"),
            (node("ConcatFromSequence", "none", "y", axis=0), "sequence is empty"),
            (node("SequenceLength", "x", "y"), "needs a sequence"),
            (node("Relu", "pair", "y"), "'pair' is a sequence"),
            (node("OptionalGetElement", "nothing", "y"), "optional is empty"),
        ]:
            made = [node("SequenceConstruct", "x x", "pair"), node("SequenceEmpty", "", "none")]
            with self.subTest(cause), self.assertRaisesRegex(Refused, f"^operator 'y' .*{cause}"):
                read(with_constants([*made, node("Optional", "", "nothing"), bad], inputs))


class NodeTest(unittest.TestCase):
    def test_the_cases_of_onnx_with_sequences_and_optionals(self):
        count = 0
        for test in node_tests():
            graph = test.model.graph
            kinds = {v.type.WhichOneof("value") for v in [*graph.input, *graph.output]}
            if not kinds & {"sequence_type", "optional_type"}:
                continue
            inputs, outputs = test.data_sets[0]
            nodes = [
                made
                for v, data in zip(graph.input, inputs, strict=True)
                for made in defining(v.name, data, v.type.HasField("optional_type"))
            ]
            # A graph needs an operator, and some of these have none but those on sequences.
            nodes += [*graph.node, node("Neg", "spare", "unread")]
            model = model_of(nodes, [value("spare", [])], outputs=[v.name for v in graph.output])
            with self.subTest(test.name):
                found = outputs_of(read(model))
                for tensor, expected in zip(found, tensors_of(outputs), strict=True):
                    self.assertEqual(tuple(tensor["shape"]), np.shape(expected))
                    np.testing.assert_allclose(np.float64(tensor["values"]), np.ravel(expected))
            count += 1
        self.assertGreater(count, 20)


def sparse(name, values, indices, shape):
    values, indices = numpy_helper.from_array(values, name), numpy_helper.from_array(indices)
    return helper.make_sparse_tensor(values, indices, shape)


class SparseTest(EvaluatingCase):
    def test_small_ones_have_their_values(self):
        sizes = sparse("sizes", np.int64([-1]), np.int64([1]), [2])
        grid = sparse("grid", np.float32([5, 7]), np.int64([[0, 2], [1, 1]]), [2, 3])
        nodes = [
            node("Reshape", "block sizes", "flat"),
            node("Constant", "", "grid", sparse_value=grid),
            node("Mul", "grid row", "product"),
        ]
        model = with_constants(nodes, outputs="flat product")
        model.graph.sparse_initializer.append(sizes)
        self.expect(
            model, [CONSTANTS["block"].reshape(2, 12), np.float32([[0, 0, 15], [0, 14, 0]])]
        )

    def test_a_large_one_is_a_weight_of_its_dense_size(self):
        count = 100_000
        weight = sparse("w", np.ones(count, np.float32), np.arange(count) * 3, [512, 1024])
        model = model_of([node("MatMul", "x w", "y")], [value("x", [2, 512])])
        model.graph.sparse_initializer.append(weight)
        external = model.graph.initializer.add(name="other", data_type=FLOAT, dims=[64, 64])
        external.data_location = TensorProto.EXTERNAL
        tensor = read(model)["tensors"]["w"]
        self.assertEqual((tensor["shape"], tensor["parameter"]), ([512, 1024], True))

    def test_an_index_out_of_range_is_refused(self):
        model = model_of([node("Neg", "w", "y")])
        model.graph.sparse_initializer.append(sparse("w", np.float32([1]), np.int64([6]), [2, 3]))
        self.assertRaisesRegex(Refused, "tensor 'w': index 6 is out of range", read, model)
