"""Models with lists of several chunks, of which each rank parses only some."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from program_case import ProgramCase

CHUNK = 1024
COUNT = 4 * CHUNK + 7
OPTIONS = ["--mesh", "data=2", "--dim", "batch=4", "--gap", "0.1", "--threads", "1"]


def chain_as_json():
    """Operator i multiplies by weight i, and adds a column to the result every 1,000 steps."""
    tensors = [{"name": "x0", "shape": ["batch", 2]}]
    operators = []
    for i in range(COUNT):
        shape = [2 + i // 1000, 2 + (i + 1) // 1000]
        tensors.append({"name": f"w{i}", "shape": shape[::-1], "parameter": True})
        operators.append(
            {
                "name": f"x{i + 1}",
                "type": "MatMul",
                "inputs": [f"x{i}", f"w{i}"],
                "attrs": {"transpose_b": True},
            }
        )
    return {"tensors": tensors, "operators": operators}


def value(name, shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def chain_as_onnx():
    """Node i adds weight i."""
    weights = [numpy_helper.from_array(np.ones(2, np.float32), f"w{i}") for i in range(COUNT)]
    nodes = [helper.make_node("Add", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(COUNT)]
    graph = helper.make_graph(
        nodes, "chain", [value("x0", ["batch", 2])], [value(f"x{COUNT}", None)], weights
    )
    graph.value_info.extend(value(f"x{i}", ["batch", 2]) for i in range(1, COUNT))
    return helper.make_model(graph)


class SharedReading(ProgramCase):
    def solve_text(self, content, *options, status=0):
        """Returns the plan or the error, which must be the same on one rank and on three."""
        (self.folder / "model").write_bytes(content)
        outcomes = []
        for ranks in None, 3:
            arguments = ["solve", "model", *OPTIONS, *options, "-o", "plan.json"]
            stderr = self.run_program(*arguments, status=status, ranks=ranks).stderr
            errors = [line for line in stderr.splitlines() if "model: " in line]
            outcomes.append(errors[0] if status else {**self.read("plan.json"), "run": None})
        self.assertEqual(*outcomes)
        return outcomes[0]

    def solve_json(self, graph, *options, status=0):
        return self.solve_text(json.dumps(graph).encode(), *options, status=status)

    def solve_onnx(self, model, *options, status=0):
        return self.solve_text(model.SerializeToString(), *options, status=status)

    def test_json_keeps_its_order_attributes_and_declarations(self):
        graph = chain_as_json()
        # Only the share of rank 1 names the dimension "width".
        graph["operators"][CHUNK + 5] |= {"type": "Custom", "shape": ["batch", "width"]}
        del graph["operators"][CHUNK + 5]["attrs"]
        plan = self.solve_json(graph, "--dim", "width=3")
        self.assertEqual(
            [(one["name"], one["outputs"][0]["shape"]) for one in plan["operators"][:COUNT]],
            [(f"x{i}", [4, 2 + i // 1000]) for i in range(1, COUNT + 1)],
        )

    def test_of_two_faults_in_different_shares_the_earlier_is_named(self):
        graph = chain_as_json()
        graph["operators"][2 * CHUNK + 1]["inputs"] = 1
        graph["operators"][3 * CHUNK]["name"] = ""
        self.assertIn("operators[2049].inputs must be", self.solve_json(graph, status=2))

    def test_a_key_given_twice_in_one_share_is_not_taken_for_another_file(self):
        text = json.dumps(chain_as_json()).replace('"x1500", "type"', '"x1500", "name": 1, "type"')
        self.assertIn('gives "name" two values', self.solve_text(text.encode(), status=2))

    def test_one_external_weight_makes_the_large_inline_ones_of_all_shares_constants(self):
        model = chain_as_onnx()
        model.graph.initializer.append(numpy_helper.from_array(np.ones(300, np.float32), "folded"))
        onnx.external_data_helper.set_external_data(model.graph.initializer[2 * CHUNK], "absent")
        model.graph.node.append(helper.make_node("Relu", ["folded"], ["unread"]))
        names = [one["name"] for one in self.solve_onnx(model)["parameters"]]
        self.assertEqual(names, [f"w{i}" for i in range(COUNT)])

    def test_a_branch_in_one_share_is_taken_on_all_ranks(self):
        model, at = chain_as_onnx(), 2 * CHUNK + 3
        model.graph.initializer.append(numpy_helper.from_array(np.array(True), "flag"))
        branches = {
            name: helper.make_graph(
                [helper.make_node(kind, [f"x{at}"], ["y"])], name, [], [value("y", None)]
            )
            for name, kind in [("then_branch", "Relu"), ("else_branch", "Tanh")]
        }
        model.graph.node[at].CopyFrom(helper.make_node("If", ["flag"], [f"x{at + 1}"], **branches))
        types = [one["type"] for one in self.solve_onnx(model)["operators"]]
        self.assertEqual([types.count(kind) for kind in ("Add", "Relu", "Tanh")], [COUNT - 1, 1, 0])

    def test_a_shape_declared_in_one_share_is_checked(self):
        model = chain_as_onnx()
        model.graph.value_info[CHUNK + 1].CopyFrom(value("x3000", [4, 5]))
        self.assertIn("'x3000' is declared as [4, 5]", self.solve_onnx(model, status=2))
