"""A model with loops or empty tensors gets the plan of its twin that is written without them."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from program_case import REPOSITORY, ProgramCase

BATCH, WIDTH, STEPS = 4096, 2048, 4
FIGURES = ("cost", "peak_memory")


def node(op_type, inputs, outputs, **attributes):
    inputs = ["" if name == "_" else name for name in inputs.split()]
    return helper.make_node(op_type, inputs, outputs.split(), **attributes)


def value(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def weight(name, *shape):
    return TensorProto(
        name=name, data_type=TensorProto.FLOAT, dims=shape, data_location=TensorProto.EXTERNAL
    )


def integers(**named):
    return [numpy_helper.from_array(np.int64(numbers), name) for name, numbers in named.items()]


def graph_of(nodes, inputs, outputs, initializers=()):
    return helper.make_graph(nodes, "graph", inputs, map(value, outputs.split()), initializers)


class TwinCase(ProgramCase):
    def save(self, graph):
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])
        (self.folder / "model.onnx").write_bytes(model.SerializeToString())
        return "model.onnx"

    def figures(self, model, options):
        """Those of the best plan, which must pass `check` and give a report."""
        path = "graph.json" if isinstance(model, dict) else self.save(model)
        plan = self.solve(model if isinstance(model, dict) else path, f"{options} --threads 1")
        self.assertEqual(plan["status"], "optimal")
        self.run_program("check", path, "plan.json")
        self.run_program("report", "plan.json", "-o", "report.html")
        return [plan[key] for key in FIGURES] + [plan["breakdown"]["model_flops"]]

    def compare(self, model, twin, options="", own_options=""):
        for phase in ("training", "inference"):
            with self.subTest(phase):
                shared = f"--mesh data=4 --phase {phase} {options}"
                expected = self.figures(twin, shared)
                self.assertEqual(self.figures(model, f"{shared} {own_options}"), expected)


def layer(prefix, x, w, y):
    return [node("MatMul", f"{x} {w}", f"{prefix}product"), node("Tanh", f"{prefix}product", y)]


class Loops(TwinCase):
    INPUTS = (value("x", [BATCH, WIDTH]),)

    def test_a_loop_over_one_weight(self):
        body = graph_of(layer("", "h", "w", "next"), map(value, ["i", "go", "h"]), "go next")
        weights = [weight("w", WIDTH, WIDTH), *integers(count=STEPS)]
        model = graph_of([node("Loop", "count _ x", "y", body=body)], self.INPUTS, "y", weights)
        states = ["x", *(f"y/{i}/next" for i in range(STEPS))]
        nodes = [n for i in range(STEPS) for n in layer(f"y/{i}/", states[i], "w", states[i + 1])]
        self.compare(model, graph_of(nodes, self.INPUTS, states[-1], weights))
        self.run_program("export", "plan.json", "--to", "dtensor", "-o", "placements.json")
        self.assertEqual(list(self.read("placements.json")["placements"]), ["w"])
        export = ["export", "plan.json", "--to", "onnx", "--model", "model.onnx", "-o", "out.onnx"]
        errors = self.run_program(*export, status=2).stderr
        self.assertRegex(errors, "'y/0/product' lies in .*a loop.*export to dtensor")

    def test_a_scan_over_stacked_weights_can_be_cut_into_stages(self):
        body = graph_of(layer("", "h", "w", "next"), map(value, "hw"), "next")
        scan = node("Scan", "x stack", "y", body=body, num_scan_inputs=1)
        weights = [weight("stack", STEPS, WIDTH, WIDTH), *integers(first=[0])]
        model = graph_of([scan], self.INPUTS, "y", weights)
        states = ["x", *(f"y/{i}/next" for i in range(STEPS))]
        parts = [f"part{i}" for i in range(STEPS)]
        nodes = [node("Split", "stack", " ".join(parts), num_outputs=STEPS)]
        for i in range(STEPS):
            nodes.append(node("Squeeze", f"{parts[i]} first", f"y/{i}/w"))
            nodes += layer(f"y/{i}/", states[i], f"y/{i}/w", states[i + 1])
        self.compare(model, graph_of(nodes, self.INPUTS, states[-1], weights))
        self.solve("model.onnx", "--devices 4 --stages 2 --rounds 2 --threads 1")
        self.run_program("check", "model.onnx", "plan.json")

    def test_a_scripted_module_has_the_flops_that_pytorch_counts(self):
        plan = self.solve(
            REPOSITORY / "tests/data/scripted.onnx.gz", "--devices 1 --phase inference"
        )
        self.assertEqual(plan["breakdown"]["model_flops"], 1344)  # As data/scripted.py prints.
        self.assertEqual(sum(np.prod(weight["shape"]) for weight in plan["parameters"]), 36)


class EmptyTensors(TwinCase):
    HEADS = (8, 16, 512, 128)

    def attention(self, nodes, outputs, inputs=()):
        projections = [node("MatMul", f"x w{name}", name) for name in "qkv"]
        weights = [weight(f"w{name}", 128, 128) for name in "qkv"]
        inputs = [*inputs, value("x", self.HEADS)]
        return graph_of([*projections, *nodes], inputs, outputs, weights)

    def test_an_empty_cache(self):
        past = [value(name, [8, 16, "past", 128]) for name in ("old_k", "old_v")]
        plain = node("Attention", "q k v", "y", is_causal=1)
        joined = [node("Concat", f"old_{name} {name}", f"all_{name}", axis=2) for name in "kv"]
        joined.append(node("Attention", "q all_k all_v", "y", is_causal=1))
        given = node("Attention", "q k v _ old_k old_v", "y", is_causal=1)
        for nodes, outputs, twin_outputs in [
            ([given], "y", "y"),
            (joined, "y all_k all_v", "y k v"),
        ]:
            twin = self.attention([plain], twin_outputs)
            self.compare(self.attention(nodes, outputs, past), twin, own_options="--dim past=0")
        self.run_program(*"export plan.json --to onnx --model model.onnx -o out.onnx".split())
        nodes = onnx.load(self.folder / "out.onnx", load_external_data=False).graph.node
        self.assertEqual([len(one.device_configurations) for one in nodes], [1] * 6)

    def test_empty_initializers_and_parts(self):
        inputs = [value("x", [BATCH, WIDTH])]
        weights = [weight("w", WIDTH, WIDTH), weight("none", WIDTH, 0)]
        weights += integers(sizes=[0, WIDTH])
        nodes = [
            node("MatMul", "x w", "h"),
            node("Split", "h sizes", "passed rotated", axis=1),
            node("MatMul", "x none", "extra"),
            node("Neg", "passed", "negated"),
            node("Tanh", "rotated", "t"),
            node("Concat", "negated t extra", "y", axis=1),
        ]
        twin = graph_of(layer("", "x", "w", "y"), inputs, "y", weights[:1])
        self.compare(graph_of(nodes, inputs, "y extra", weights), twin)

    def json_graph(self, *operators):
        tensors = [
            {"name": "old", "shape": [BATCH, 0]},
            {"name": "x", "shape": ["batch", WIDTH]},
            {"name": "w", "shape": [WIDTH, WIDTH], "parameter": True},
        ]
        first = {"name": "h", "type": "MatMul", "inputs": ["x", "w"]}
        last = {"name": "y", "type": "Relu", "inputs": [[first, *operators][-1]["name"]]}
        return {
            "tensors": tensors if operators else tensors[1:],
            "operators": [first, *operators, last],
        }

    def test_graph_json_with_either_cost_model(self):
        ranges = {"starts": [WIDTH], "ends": [WIDTH], "axes": [1]}
        model = self.json_graph(
            {
                "name": "rest",
                "type": "Slice",
                "inputs": ["h"],
                "attrs": ranges,
                "shape": [BATCH, 0],
            },
            {"name": "all", "type": "Concat", "inputs": ["old", "h", "rest"], "attrs": {"axis": 1}},
        )
        self.compare(model, self.json_graph(), f"--dim batch={BATCH}")
        self.solve(model, f"--dim batch={BATCH} --devices 4 --cost-model mindspore")
        self.run_program("check", "graph.json", "plan.json")

    def test_a_model_that_returns_nothing_is_refused(self):
        config = {"model_type": "llama", "hidden_size": 64, "num_hidden_layers": 1}
        for model, sizes, cause in [
            (self.json_graph(), "batch=0", "no output has any elements: 'y' is [0, 2048]"),
            (config, "batch=1,sequence=0", "--dim sequence must be 1 or more"),
        ]:
            (self.folder / "model.json").write_text(json.dumps(model))
            solve = ["solve", "model.json", "--devices", 2, "--dim", sizes]
            self.assertIn(cause, self.run_program(*solve, status=2).stderr)
