"""The package without any framework."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import shardwright
from shardwright._program import program_path

EXAMPLES = Path(__file__).parents[2] / "examples"
LLAMA = EXAMPLES / "llama-3-8b.json"
SIZES = {"batch": 64, "sequence": 4096}
MLP = {
    "tensors": [
        {"name": "x", "shape": [512, 1024]},
        {"name": "w é", "shape": [1024, 4096], "parameter": True},
    ],
    "operators": [{"name": "y", "type": "MatMul", "inputs": ["x", "w é"]}],
}


def without_run(document):
    return {key: value for key, value in document.items() if key != "run"}


class Solving(unittest.TestCase):
    def test_each_rank_of_a_script_under_mpirun_solves_alone(self):
        script = (
            f"import shardwright, sys; plan = shardwright.solve({MLP!a}, mesh='x=2', rounds=1);"
            "sys.exit(plan.document['run']['ranks'] != 1)"
        )
        command = ["mpirun", "-n", "2", "--bind-to", "none", sys.executable, "-B", "-c", script]
        subprocess.run(command, check=True, timeout=120)

    def test_an_error_does_not_name_a_temporary_file(self):
        with self.assertRaisesRegex(shardwright.InputError, "^the model: [^/]*$"):
            shardwright.solve({"model_type": "none"}, mesh="x=2")

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_launcher_gives_the_plan_of_the_command_line(self):
        plan = shardwright.solve(
            LLAMA,
            mesh={"data": 8, "model": 8},
            dims=SIZES,
            memory="30GiB",
            rounds=5,
            launcher="mpirun -n 2 --bind-to none",
            scratch=self.folder,
        )
        self.assertEqual(plan.document["run"]["ranks"], 2)
        self.assertIn("Predicted step time", plan.summary)
        self.assertEqual(list(self.folder.iterdir()), [])

        options = "--mesh data=8,model=8 --dim batch=64,sequence=4096 --memory 30GiB --rounds 5"
        path = self.folder / "plan.json"
        command = [program_path(), "solve", LLAMA, "-o", path, *options.split()]
        subprocess.run(command, check=True, capture_output=True)
        self.assertEqual(without_run(plan.document), without_run(json.loads(path.read_text())))

    def test_a_saved_plan_loads_and_passes_the_check(self):
        plan = shardwright.solve(MLP, mesh="a=2,b=4", pins={"w*": "b,a"}, tie_layers=False)
        self.assertEqual(plan.parameters, {"w é": (("b",), ("a",))})
        self.assertEqual((plan.stages, plan.micro_batches, plan.mesh), (1, 1, {"a": 2, "b": 4}))
        self.assertLessEqual(plan.lower_bound, plan.cost)
        path, graph = self.folder / "a plan.json", self.folder / "graph.json"
        plan.save(path)
        graph.write_text(json.dumps(MLP))
        self.assertEqual(shardwright.Plan.load(path), plan)
        subprocess.run([program_path(), "check", graph, path], check=True, capture_output=True)

    def test_a_plan_with_stages_loads_and_passes_the_check(self):
        choices = {"stages": 2, "schedule": "interleaved", "chunks": 3, "micro_batches": 4}
        plan = shardwright.solve(LLAMA, mesh="data=8", dims=SIZES, rounds=1, **choices)
        self.assertEqual({name: plan.document["pipeline"][name] for name in choices}, choices)
        self.assertEqual((plan.stages, plan.micro_batches, plan.mesh), (2, 4, {"data": 8}))
        path = self.folder / "plan.json"
        plan.save(path)
        self.assertEqual(shardwright.Plan.load(path), plan)
        subprocess.run([program_path(), "check", LLAMA, path], check=True, capture_output=True)

    def test_a_plan_loads_from_any_form_of_its_text(self):
        plan = shardwright.solve(MLP, mesh="a=2,b=4")
        text = json.dumps(plan.document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
        reals = text.replace('"size": 4', '"size": 0.4e1')
        self.assertNotEqual(reals, text)
        path = self.folder / "plan"
        for data in (
            text.encode("utf-8-sig"),
            text.encode("utf-16"),
            gzip.compress(reals.encode()),
        ):
            path.write_bytes(data)
            self.assertEqual(shardwright.Plan.load(path), plan)
            self.assertEqual(str(shardwright.Plan.load(path).mesh), "{'a': 2, 'b': 4}")
        for data, cause in [
            (b"[" * 100_000, "nested too deep"),
            (gzip.compress(b" " * 20_000_000), "100 times its size"),
            (gzip.compress(text.encode())[:50], "damaged"),
            (b'{"cost": 1, "cost": 2}', "two different values"),
        ]:
            path.write_bytes(data)
            with self.assertRaisesRegex(shardwright.InputError, cause):
                shardwright.Plan.load(path)

    def test_saving_to_a_pipe_leaves_it_a_pipe(self):
        plan, path = shardwright.solve(MLP, devices=2), self.folder / "pipe"
        os.mkfifo(path)
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        plan.save(path)
        self.assertEqual(json.loads(os.read(reader, 1 << 16)), plan.document)

    def test_failures_and_warnings_become_those_of_python(self):
        with self.assertRaisesRegex(shardwright.InputError, "matches no"):
            shardwright.solve(MLP, devices=2, pins={"nothing": "_"})
        with self.assertRaisesRegex(shardwright.NoPlanError, "nothing fits"):
            shardwright.solve(MLP, devices=2, memory=1000)
        with self.assertRaisesRegex(shardwright.SolverError, "cannot start"):
            shardwright.solve(MLP, devices=2, launcher=[str(self.folder / "missing")])
        with self.assertRaisesRegex(TypeError, "meshes"):
            shardwright.solve(MLP, meshes=2)
        with self.assertRaisesRegex(shardwright.InputError, "is no shardwright-plan"):
            shardwright.Plan.load(LLAMA)
        with self.assertWarnsRegex(shardwright.SolverWarning, "no effect on inference"):
            shardwright.solve(MLP, devices=2, phase="inference", optimizer="sgd")


class MindSporeOptions(unittest.TestCase):
    def setUp(self):
        self.addCleanup(shardwright.reset_cost_model_context)
        self.addCleanup(shardwright.reset_algo_parameters)

    def test_each_group_is_set_read_and_reset_by_itself(self):
        shardwright.set_cost_model_context(costmodel_beta=50.5, device_memory_capacity=2.0**30)
        shardwright.set_algo_parameters(fully_use_devices=False, algo_approxi_epsilon=0.5)
        self.assertEqual(shardwright.get_cost_model_context("costmodel_beta"), 50.5)
        self.assertIs(shardwright.get_algo_parameters("fully_use_devices"), False)
        with self.assertWarnsRegex(shardwright.SolverWarning, "enable_algo_approxi"):
            plan = shardwright.solve(MLP, devices=8, cost_model="mindspore")
        self.assertEqual(plan.document["options"]["set"]["costmodel_beta"], 50.5)
        self.assertEqual(plan.document["memory_limit"], 2**30)

        shardwright.reset_cost_model_context()
        self.assertEqual(shardwright.get_cost_model_context("costmodel_beta"), 400)
        self.assertEqual(shardwright.get_algo_parameters("algo_approxi_epsilon"), 0.5)
        shardwright.reset_algo_parameters()
        self.assertIs(shardwright.get_algo_parameters("fully_use_devices"), True)

    def test_options_that_go_together_can_be_set_one_by_one(self):
        shardwright.set_cost_model_context(costmodel_allreduce_fusion_algorithm=1)
        shardwright.set_cost_model_context(costmodel_allreduce_fusion_times=2)
        plan = shardwright.solve(MLP, devices=8, cost_model="mindspore")
        self.assertEqual(plan.document["fusion"]["algorithm"], 1)

    def test_a_wrong_option_changes_nothing(self):
        for wrong in ({"costmodel_gamma": 2}, {"costmodel_delta": 1}, {"fully_use_devices": True}):
            with self.assertRaisesRegex(shardwright.InputError, next(iter(wrong))):
                shardwright.set_cost_model_context(costmodel_alpha=3, **wrong)
        self.assertEqual(shardwright.get_cost_model_context("costmodel_alpha"), 1)
        with self.assertRaisesRegex(shardwright.InputError, "no algorithm parameter"):
            shardwright.get_algo_parameters("costmodel_alpha")
