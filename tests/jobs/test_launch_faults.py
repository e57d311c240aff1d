"""Jobs that are started wrongly end with a message, and neither hang nor crash."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = str(Path(os.environ["SHARDWRIGHT_BUILD_DIR"]).absolute() / "shardwright")
MODEL = json.loads((ROOT / "examples/gpt2.json").read_text())
FILES = {
    "model.json": MODEL,
    "cluster.json": {"base": "h100"},
    "stack.json": {"base": "megatron"},
    "options.json": {"fully_use_devices": False},
}
OTHERS = {
    "model.json": MODEL | {"n_layer": 3},
    "cluster.json": {"base": "a100"},
    "stack.json": {"base": "torchtitan"},
    "options.json": {"fully_use_devices": True},
}
SOLVE = [
    *[PROGRAM, "solve", "model.json", "--mesh", "data=2", "--dim", "batch=2,sequence=64"],
    *["--cluster", "cluster.json", "--stack", "stack.json", "--config", "options.json"],
    *["--rounds", "1", "--threads", "1"],
]


class LaunchFaults(unittest.TestCase):
    def folder_with(self, files):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, content in files.items():
            if content is not None:
                (folder / name).write_text(json.dumps(content))
        return folder

    def on_two_ranks(self, second_files):
        """Each rank has a folder of its own, as on hosts without a shared file system."""
        first, second = (
            ["-n", "1", "-wdir", self.folder_with(files), *SOLVE] for files in (FILES, second_files)
        )
        command = ["mpirun", "--bind-to", "none", *first, ":", *second]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def test_copies_of_the_same_files_will_do(self):
        run = self.on_two_ranks(FILES)
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertIn("on 2 ranks", run.stdout)

    def test_a_file_that_differs_or_is_missing_on_one_rank_is_named_with_the_host(self):
        for name, content in [*OTHERS.items(), ("model.json", None), ("cluster.json", None)]:
            with self.subTest(name, is_missing=content is None):
                run = self.on_two_ranks(FILES | {name: content})
                self.assertEqual(run.returncode, 2, run.stderr)
                self.assertIn(f"{name}: the ranks do not see the same file", run.stderr)
                outcome = "fails (cannot open" if content is None else "reads"
                self.assertIn(f"rank 1 on {socket.gethostname()} {outcome}", run.stderr)

    def alone_with(self, **variables):
        folder, environment = self.folder_with(FILES), os.environ | variables
        return subprocess.run(SOLVE, cwd=folder, env=environment, capture_output=True, text=True)

    def test_a_lone_copy_from_another_launcher_says_so(self):
        for variable in "PMI_SIZE", "SLURM_STEP_NUM_TASKS":
            run = self.alone_with(**{variable: "4"})
            self.assertEqual(run.returncode, 2)
            self.assertRegex(run.stderr, f"4 lone copies .*MPI.* unset {variable}")

    def test_one_rank_inside_a_larger_step_is_no_lone_copy(self):
        run = self.alone_with(OMPI_COMM_WORLD_SIZE="1", SLURM_STEP_NUM_TASKS="4")
        self.assertEqual(run.returncode, 0, run.stderr)
