"""Seeded plans for a launcher, exported by the program."""

import itertools
import json
import math
import os
import random
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).absolute().parents[2] / "examples"
IS_LONG = "SHARDWRIGHT_LONG_TESTS" in os.environ
REFUSED, DOES_NOT_FIT = 2, 3

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
DEEPSEEK_ROPE = {
    "type": "yarn",
    "factor": 40,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "original_max_position_embeddings": 4096,
}
# The examples hold only what the graph needs. An export also carries these.
SETTINGS = {
    "llama-3-8b": {"rope_theta": 500000.0, "rope_scaling": LLAMA_3_ROPE, "rms_norm_eps": 1e-5},
    "deepseek-v3": {"rope_theta": 10000, "rope_scaling": DEEPSEEK_ROPE, "n_routed_experts": 32},
    "qwen3-8b": {"rope_parameters": {"rope_type": "default", "rope_theta": 1000000}},
    "gpt-oss-120b": {"num_local_experts": 32},
    "gpt2": {"n_positions": 8192},
}


@dataclass
class Launch:
    """An exported plan. The fields from `tp` on are the keys of its recipe."""

    path: Path
    config: dict
    plan: dict
    printed: str
    batch: int
    sequence: int
    tp: int = 1
    pp: int = 1
    cp: int = 1
    dp: int = 1
    ep: int = 1
    etp: int | None = None
    vp: int = 1
    schedule: str = ""
    layers: str = ""
    micro_batch: int = 1
    zero: int = 0
    shard_group: int | None = None
    sequence_parallel: int = 0
    recompute: str = "none"

    @property
    def devices(self):
        return self.tp * self.pp * self.cp * self.dp

    @property
    def micro_batches(self):
        return self.batch // self.dp // self.micro_batch

    @property
    def shards(self):
        return (self.shard_group or self.dp * self.cp) if self.zero else 1

    @property
    def layers_of_parts(self):
        runs = [[*map(int, run.split("*")), 1] for run in self.layers.split(":") if run]
        return [run[0] for run in runs for _ in range(run[1])]

    @property
    def parameter_count(self):
        return sum(math.prod(weight["shape"]) for weight in self.plan["parameters"])

    @property
    def rope_base(self):
        return self.config.get("rope_parameters", self.config).get("rope_theta")


def run_program(*arguments, folder):
    program = os.path.abspath(os.environ["SHARDWRIGHT_PROGRAM"])
    command = [program, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def shortened(model, rng):
    config = json.loads((EXAMPLES / f"{model}.json").read_text()) | SETTINGS.get(model, {})
    key = next(key for key in ("num_hidden_layers", "n_layer", "n_layers") if key in config)
    return config | {key: rng.choice([4, 6, 8, 10, 12])}


def random_recipe(rng, keys):
    """Most of these break a rule of the launcher. `keys` has the values to choose from."""
    recipe = {key: rng.choice(values) for key, values in keys.items()}
    if recipe.get("schedule") == "interleaved":
        recipe["vp"] = 2
    return ",".join(f"{key}={value}" for key, value in recipe.items() if value is not None)


class LauncherCase(unittest.TestCase):
    """A subclass names its launcher, its file and the examples that it can train."""

    launcher: str
    file_name: str
    models: list[str]

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def launch(self, command, config, *options):
        """Plans and exports. Returns None if the layout is illegal, or nothing fits."""
        (self.folder / "config.json").write_text(json.dumps(config))
        arguments = ["config.json", "--for", self.launcher, "-o", "plan.json", *options]
        planned = run_program(command, *arguments, folder=self.folder)
        if planned.returncode in ([DOES_NOT_FIT] + [REFUSED] * (command == "predict")):
            return None
        self.assertEqual(planned.returncode, 0, planned.stderr)
        arguments = ["plan.json", "--to", self.launcher, "-o", self.file_name]
        exported = run_program("export", *arguments, folder=self.folder)
        if command == "predict" and "cannot run this layout" in planned.stderr:
            self.assertEqual(exported.returncode, REFUSED)
            return None
        self.assertEqual(exported.returncode, 0, exported.stderr)
        plan = json.loads((self.folder / "plan.json").read_text())
        stated = plan["launch"]
        pairs = (entry.split("=") for entry in stated["recipe"].split(","))
        recipe = {key: int(text) if text.isdigit() else text for key, text in pairs}
        path = self.folder / self.file_name
        return Launch(
            path, config, plan, exported.stdout, stated["batch"], stated["sequence"], **recipe
        )

    def check_launches(self, check, count, make):
        """Checks `count` launches from `make(config, rng)`, which go through the models in turn."""
        rng = random.Random(self.launcher)
        for index, model in zip(range(count), itertools.cycle(self.models)):
            attempts = (make(shortened(model, rng), rng) for _ in range(400))
            launch = next(filter(None, attempts), None)
            self.assertIsNotNone(launch, f"no layout for {model}")
            with self.subTest(index=index, model=model, recipe=launch.plan["launch"]["recipe"]):
                check(launch)

    def check_solved_launches(self, check):
        def solved(config, rng):
            devices = rng.choice([4, 8, 16, 24, 32])
            batch, sequence = devices * rng.choice([1, 2]), rng.choice([1024, 4096, 8192])
            options = f"--devices {devices} --dim batch={batch},sequence={sequence} --gap 0.5"
            memory = f"{rng.choice([12, 24, 40, 70])}GiB"
            return self.launch("solve", config, *options.split(), "--memory", memory)

        self.check_launches(check, 52 if IS_LONG else 4, solved)

    def check_given_launches(self, check, keys):
        """The fastest layouts are much alike, so these are drawn from all legal ones."""

        def given(config, rng):
            has_experts = any("num_experts" in key for key in config)
            recipe = random_recipe(rng, keys if has_experts else keys | {"ep": [1]})
            options = f"--dim batch=96,sequence={rng.choice([2048, 4096])} --memory 4096GiB"
            return self.launch(
                "predict", config, "--recipe", recipe, "--time-limit", 1e-6, *options.split()
            )

        self.check_launches(check, 52 if IS_LONG else len(self.models), given)

    def assert_divides(self, divisor, number):
        self.assertEqual(number % divisor, 0, f"{divisor} does not divide {number}")
