"""From a config.json to a launcher's file, in Python."""

import shlex
import tempfile
import unittest
from pathlib import Path

import shardwright

LLAMA = Path(__file__).absolute().parents[2] / "examples/llama-3-8b.json"
DIMS = {"batch": 16, "sequence": 4096}


class Launching(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_an_export_is_predicted_as_it_was_planned(self):
        options = {"devices": 8, "for_": "megatron", "memory": "30GiB"}
        plan = shardwright.solve(LLAMA, dims=DIMS, **options)
        path = self.folder / "megatron.args"
        self.assertIn("pretrain_gpt.py", plan.export("megatron", path))
        words = shlex.split(path.read_text())
        stages = words[words.index("--pipeline-model-parallel-size") + 1]
        self.assertEqual(int(stages), plan.recipe.get("pp", 1))
        for given in ({"from_file": path}, {"recipe": plan.recipe, "dims": DIMS}):
            again = shardwright.predict(LLAMA, **given, **options, time_limit=0.01)
            self.assertEqual(again.cost, plan.cost)

    def test_a_free_plan_is_not_exported_to_a_launcher(self):
        plan = shardwright.solve(LLAMA, dims=DIMS, mesh="data=8", rounds=1)
        self.assertEqual(plan.recipe, {})
        with self.assertRaisesRegex(shardwright.InputError, "^[^/]*--for megatron"):
            plan.export("megatron", self.folder / "megatron.args")

    def test_a_recipe_that_does_not_fit_is_still_priced(self):
        plan = shardwright.predict(LLAMA, "dp=8", dims=DIMS, time_limit=0.01)
        self.assertEqual(plan.status, "infeasible")
        self.assertGreater(plan.peak_memory_bytes, 18 * 8e9)

    def test_lora_needs_one_device(self):
        options = {"dims": DIMS, "devices": "fewest", "for_": "deepspeed"}
        self.assertEqual(shardwright.solve(LLAMA, lora=16, **options).devices, 1)
        frozen = ["*.embed_tokens.*", "lm_head.*"]
        partly = shardwright.solve(LLAMA, frozen=frozen, **options)
        self.assertGreater(partly.devices, 1)
        self.assertEqual(partly.document["options"]["frozen"], frozen)

    def test_scaling_leaves_out_what_does_not_fit(self):
        plans = shardwright.scaling(
            LLAMA, [1, 4, 8], dims=DIMS, for_="maxtext", tokens="1B", price=2
        )
        self.assertEqual([plan.devices for plan in plans.values()], [4, 8])
        self.assertLess(plans[8].training_run["days"], plans[4].training_run["days"])
        self.assertEqual(plans[8].training_run["cost"], 2 * plans[8].training_run["device_hours"])

    def test_a_warning_names_the_callers_line(self):
        with self.assertWarns(shardwright.SolverWarning) as caught:
            shardwright.predict(LLAMA, "tp=3", dims=DIMS, for_="megatron", time_limit=0.01)
        self.assertEqual(caught.filename, __file__)
