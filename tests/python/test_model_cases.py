"""Small models that other solvers get wrong, each against a closed form or a twin."""

import json
import math

import onnx
from program_case import REPOSITORY, ProgramCase

CASES = REPOSITORY / "tests/data/cases"
ONCE = "--mesh data=1 --phase inference"
ON_EIGHT = "--mesh data=8 --phase inference"
MIB = 2**20
NO_PLAN = 3


def graph(inputs, *operators):
    """`inputs` maps names to shapes, and an operator is (name, type, inputs, further fields)."""
    return {
        "tensors": [{"name": name, "shape": shape} for name, shape in inputs.items()],
        "operators": [
            {"name": name, "type": kind, "inputs": reads.split(), **more}
            for name, kind, reads, more in operators
        ],
    }


class ModelCase(ProgramCase):
    def plan(self, model, options):
        """Solves, and checks the plan."""
        if isinstance(model, str):
            model = CASES / model
        plan = self.solve(model, f"--threads 1 --rounds 10 {options}")
        self.run_program("check", "graph.json" if isinstance(model, dict) else model, "plan.json")
        return plan

    def summary(self, model, options, status=0):
        (self.folder / "graph.json").write_text(json.dumps(model))
        return self.run_program("solve", "graph.json", *options.split(), status=status).stdout

    def assert_weights(self, plan, count):
        sizes = (math.prod(weight["shape"]) for weight in plan["parameters"])
        self.assertEqual(sum(sizes), count)


class Arithmetic(ModelCase):
    def test_each_case_has_the_flops_of_its_closed_form(self):
        per_pair = 4 * 8 * 128
        for name, dimensions, flops in [
            ("shared-query-key.graph.json", "", per_pair * 16384**2),
            ("past-keys.graph.json", "--dim past=31744", per_pair * 1024 * 32768),
            ("causal.graph.json", "--dim queries=32768,keys=1024", per_pair * 33_030_656),
            ("window.onnx", "", per_pair * 1_040_448),
            ("lstm.graph.json", "", 2 * 100 * 4096 * 4096 * (512 + 1024)),
            ("transposed-convolution.graph.json", "", 2 * 4096 * 512 * 1024 * 16),
            ("matmul-nbits.onnx", "", 2 * 4096 * 16384**2),
        ]:
            with self.subTest(name):
                plan = self.plan(name, f"{ONCE} {dimensions}")
                self.assertEqual(plan["breakdown"]["model_flops"], flops)

    def test_a_recurrence_waits_for_each_step(self):
        def seconds(steps, batch):
            shapes = {"x": [steps, batch, 16], "w": [1, 48, 16], "r": [1, 48, 16]}
            return self.plan(graph(shapes, ("y", "GRU", "x w r", {})), ONCE)["cost"]

        self.assertGreater(seconds(4096, 1), 50 * seconds(1, 4096))


class Reductions(ModelCase):
    def test_the_largest_element_costs_what_the_sum_does(self):
        model = json.loads((CASES / "largest-element.graph.json").read_text())
        largest = self.plan(model, f"{ON_EIGHT} --memory 1GiB")
        model["operators"][0]["type"] = "ReduceSum"
        total = self.plan(model, f"{ON_EIGHT} --memory 1GiB")
        self.assertAlmostEqual(largest["cost"], total["cost"], 9)
        self.assertEqual(largest["peak_memory"] // MIB, 512)
        self.assertEqual(largest["breakdown"]["bytes_sent"], total["breakdown"]["bytes_sent"])

    def test_every_reduction_splits_a_long_row(self):
        along_axes = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
        attributes = {f"Reduce{name}": {"axes": [2]} for name in along_axes}
        attributes |= {name: {"axis": 2} for name in ("ArgMax", "ArgMin")}
        attributes |= {f"Global{name}Pool": {} for name in ("Average", "Lp", "Max")}
        for name, attrs in attributes.items():
            with self.subTest(name):
                model = graph(
                    {"x": [3, 1, 2**26]}, ("r", name, "x", {"attrs": attrs}), ("y", "Neg", "r", {})
                )
                plan = self.plan(model, f"{ON_EIGHT} --memory 100MiB")
                self.assertEqual(plan["operators"][0]["strategy"], [[1, 1, 8]])
                self.assertGreater(sum(plan["breakdown"]["bytes_sent"].values()), 0)

    def test_dynamic_quantisation_splits_its_rows(self):
        plan = self.plan("dynamic-quantize.onnx", f"{ON_EIGHT} --dim batch=65536 --memory 128MiB")
        self.assertEqual(plan["peak_memory"] // MIB, 97)
        # A scale of 4 bytes and a zero point of 1 go round a ring twice.
        self.assertAlmostEqual(
            plan["breakdown"]["bytes_sent"]["all-reduce"], 5 * 2 * 7 / 8, delta=1
        )


class QuantisedWeights(ModelCase):
    def test_integers_are_planned_as_real_numbers_of_their_width_are(self):
        options = f"{ON_EIGHT} --dim batch=65536 --memory 2GiB"
        integers = self.plan("int8-weights.onnx", options)
        model = onnx.load(CASES / "int8-weights.onnx", load_external_data=False)
        for weight in model.graph.initializer:
            if weight.data_type == onnx.TensorProto.INT8:
                weight.data_type = onnx.TensorProto.FLOAT8E4M3FN
        (self.folder / "reals.onnx").write_bytes(model.SerializeToString())
        reals = self.plan(self.folder / "reals.onnx", options)
        self.assert_weights(integers, 8 * 16384**2)
        for field in "cost", "peak_memory", "parameters", "baselines":
            self.assertEqual(integers[field], reals[field])
        self.assertTrue(any("FSDP" in one["name"] and one["fits"] for one in integers["baselines"]))

    def test_four_bits_are_half_a_byte(self):
        plan = self.plan("int4-weights.onnx", f"{ONCE} --memory 700MiB")
        self.assertEqual(plan["breakdown"]["memory"]["weights"], 16384**2 // 2)
        self.assertEqual(plan["peak_memory"] // MIB, 641)

    def test_packed_weights_are_counted_and_split(self):
        plan = self.plan("matmul-nbits.onnx", f"{ON_EIGHT} --pin w=data,_,_")
        self.assert_weights(plan, 16384**2)
        self.assertEqual(plan["breakdown"]["memory"]["weights"], 16384**2 // 2 // 8)
        command = ("export", "plan.json", "--to", "onnx", "--model", CASES / "matmul-nbits.onnx")
        self.run_program(*command, "-o", "sharded.onnx")

    def test_integer_weights_are_not_trained(self):
        plan = self.plan("int4-weights.onnx", "--mesh data=2")
        self.assertEqual(plan["breakdown"]["memory"]["optimizer"], 0)


class Choices(ModelCase):
    def test_one_axis_splits_query_heads_that_share_a_key_head(self):
        options = "--dim batch=1,sequence=32768 --portable"
        plan = self.plan("two-key-heads.config.json", f"--mesh model=8 {options}")
        attention = next(one for one in plan["operators"] if one["type"] == "Attention")
        self.assertEqual(attention["strategy"], [[1, 8, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1]])
        two_axes = self.plan("two-key-heads.config.json", f"--mesh a=2,b=4 {options}")
        self.assertLess(plan["cost"], 1.01 * two_axes["cost"])

    def test_experts_whose_weights_are_reshaped_or_scaled_are_split(self):
        model = graph(
            {"x": [4096, 512], "flat": [8 * 512, 512], "chosen": [4096, 2]},
            ("stack", "Reshape", "flat", {"shape": [8, 512, 512]}),
            ("negated", "Neg", "stack", {}),
            ("up", "GroupedMatMul", "x stack chosen", {}),
            ("down", "shardwright.ExpertMatMul", "up negated chosen", {}),
        )
        plan = self.plan(model, f"{ON_EIGHT} --pin stack=data,_,_")
        self.assertEqual(plan["breakdown"]["model_flops"], 2 * 2 * 4096 * 2 * 512**2)
        self.assertNotIn("whole_operators", plan)

    def test_a_tie_in_time_goes_to_less_memory(self):
        plan = self.plan("whole-input.graph.json", "--mesh data=8")
        pinned = self.plan("whole-input.graph.json", "--mesh data=8 --pin x=data,_")
        self.assertEqual(plan["cost"], pinned["cost"])
        self.assertEqual(plan["peak_memory"], pinned["peak_memory"])
        self.assertLess(plan["peak_memory"], 263 * MIB)

    def test_such_a_tie_is_settled_through_views(self):
        model = graph(
            {"x": [4096, 8, 512]},
            ("rows", "Reshape", "x", {"shape": [32768, 512]}),
            ("same", "Identity", "rows", {}),
            ("w", "Relu", "same", {}),
            ("y", "Exp", "same", {}),
        )
        plan = self.plan(model, ON_EIGHT)
        self.assertEqual(plan["breakdown"]["memory"]["inputs"], 4 * 4096 * 512)


class WholeOperators(ModelCase):
    SHAPE = (16384, 16384)

    def model(self, kind, **more):
        inputs = {"x": list(self.SHAPE)}
        return graph(inputs, ("r", "Relu", "x", {}), ("odd", kind, "r", more))

    def test_they_are_named_with_their_share_of_the_step(self):
        for kind, more in ("Mystery", {"shape": self.SHAPE}), ("Det", {}):
            with self.subTest(kind):
                plan = self.plan(self.model(kind, **more), ON_EIGHT)
                (whole,) = plan["whole_operators"]
                self.assertEqual((whole["first"], whole["has_rule"]), ("odd", kind == "Det"))
                share = 100 * whole["seconds"] / plan["cost"]
                self.assertTrue(25 < share < 100)
                summary = self.summary(self.model(kind, **more), ON_EIGHT)
                self.assertRegex(summary, rf"\nodd +{kind} .* {share:.0f}%")
                self.assertEqual("arithmetic is not counted" in summary, kind == "Mystery")

    def test_a_model_that_splits_has_none(self):
        self.assertNotIn("whole_operators", self.plan(self.model("Exp"), ON_EIGHT))

    def test_infeasible_says_when_one_is_a_cause(self):
        options = f"{ON_EIGHT} --memory 1GiB"
        summary = self.summary(self.model("Mystery", shape=self.SHAPE), options, NO_PLAN)
        self.assertRegex(" ".join(summary.split()), "operator 'odd', which runs whole .* 2.00 GiB")

    def test_a_small_one_is_not_blamed(self):
        model = graph(
            {"x": list(self.SHAPE), "z": [8]},
            ("odd", "Mystery", "z", {"shape": [1]}),
            ("y", "Mul", "x odd", {}),
        )
        self.assertNotIn("runs whole", self.summary(model, f"{ON_EIGHT} --memory 100MiB", NO_PLAN))
