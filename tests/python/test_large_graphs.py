"""Graphs so large that their plans come from relaxations, and those too large for the RAM."""

import shardwright
from families import FAMILIES, different
from program_case import ProgramCase

PROBLEM = ["--mesh", "data=4,model=2", "--dim", "batch=8,sequence=8192"]


class LargeGraphs(ProgramCase):
    def solve_family(self, family, operators, *options, gap=0.02, **how):
        FAMILIES[family].write(operators, self.folder / "model")
        self.run_program("solve", "model", *PROBLEM, *options, "--gap", gap, "-o", "plan.h5", **how)
        return shardwright.Plan.load(self.folder / "plan.h5")

    def test_the_three_forms_of_a_decoder_have_one_step(self):
        plans = [
            self.solve_family(family, 240, gap=0)
            for family in ("transformer", "transformer-json", "transformer-onnx")
        ]
        for plan in plans:
            self.assertAlmostEqual(plan.cost / plans[0].cost, 1, places=9)

    def test_a_deep_decoder_recomputes_and_has_baselines(self):
        # The same layers at a twentieth of the depth are solved by the search, and nearly all of
        # their time and memory is in proportion to the depth.
        small = self.solve_family("transformer", 2_640, "--memory", "120GiB")
        large = self.solve_family("transformer", 52_800, "--memory", "2400GiB", ranks=2)
        self.assertLess(large.cost, 1.02 * large.lower_bound)
        self.assertAlmostEqual(large.cost / small.cost, 20, delta=1)
        self.assertTrue(0 < large.document["pace"]["layers_recomputed"] < 2_200)
        fitting = [one["cost"] for one in large.document["baselines"] if one["fits"]]
        self.assertGreaterEqual(min(fitting), large.cost)
        self.run_program("check", "model", "plan.h5", ranks=2)

    def test_a_deep_decoder_gets_one_plan_on_any_number_of_ranks(self):
        alone = self.solve_family("transformer-onnx", 52_800, "--memory", "2400GiB")
        together = self.solve_family("transformer-onnx", 52_800, "--memory", "2400GiB", ranks=3)
        self.assertEqual({**alone.document, "run": 0}, {**together.document, "run": 0})

    def test_a_deep_decoder_has_stages(self):
        options = ["--stages", "4", "--micro-batches", "2", "--schedule", "1f1b"]
        plan = self.solve_family("transformer", 52_800, *options, "--memory", "1PiB", gap=0.1)
        layers = [part["layers"] for part in plan.document["pipeline"]["parts"]]
        self.assertEqual((len(layers), sum(layers)), (4, 2_200))
        self.assertIn("uniform pipeline", [one["name"] for one in plan.document["baselines"]])

    def test_layers_that_all_differ_get_one_plan_on_any_number_of_ranks(self):
        fastest = self.solve_family("different", 3_000, "--memory", "1PiB")
        limit = ["--memory", str(int(0.9 * fastest.peak_memory_bytes))]
        alone = self.solve_family("different", 3_000, *limit)
        together = self.solve_family("different", 3_000, *limit, ranks=3)
        self.assertLess(alone.cost, 1.02 * alone.lower_bound)
        self.assertGreater(alone.cost, fastest.cost)
        self.assertEqual({**alone.document, "run": 0}, {**together.document, "run": 0})
        self.run_program("check", "model", "plan.h5")

    def test_a_graph_that_is_one_layer_is_searched_as_a_whole(self):
        graph = different(1_000)
        for operator in graph["operators"]:
            operator["scope"] = "layers.0.all"
        plan = self.solve(graph, "--mesh a=2 --dim batch=8,sequence=64 --memory 1PiB --gap 0.02")
        self.assertGreater(plan["run"]["regions"], 1)
        self.assertLess(plan["cost"], 1.02 * plan["lower_bound"])
        self.assertIn("baselines", plan)


class TooLittleRam(ProgramCase):
    def test_a_graph_is_refused_with_an_estimate(self):
        for family in ("transformer", "transformer-json", "transformer-onnx"):
            FAMILIES[family].write(48_000, self.folder / "model")
            error = self.run_program(
                "solve", "model", *PROBLEM, status=2, ranks=2, SHARDWRIGHT_RAM_GB="0.01"
            ).stderr
            self.assertRegex(
                error,
                r"model: its graph needs about 0.0096 GB of RAM on each rank, but "
                "the 2 on a host each have 0.005 GB; start fewer ranks",
            )

    def test_a_search_is_left_out_and_the_plan_so_far_is_kept(self):
        FAMILIES["transformer"].write(2_640, self.folder / "model")
        options = [*PROBLEM, "--gap", "0", "--memory", "120GiB", "-o", "plan.json"]
        process = self.run_program("solve", "model", *options, SHARDWRIGHT_RAM_GB="0.004")
        self.assertRegex(process.stderr, "gap is not narrowed further.* needs about .* more hosts")
        self.assertEqual(self.read("plan.json")["status"], "feasible")

    def test_the_variable_must_be_a_number(self):
        FAMILIES["transformer"].write(24, self.folder / "model")
        process = self.run_program("solve", "model", *PROBLEM, status=2, SHARDWRIGHT_RAM_GB="lots")
        self.assertIn("SHARDWRIGHT_RAM_GB is 'lots'", process.stderr)
