import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).absolute().parents[2]
LLAMA = REPOSITORY / "examples/llama-3-8b.json"


class ProgramCase(unittest.TestCase):
    """Runs the program in a folder of its own."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_program(self, *arguments, status=0, ranks=None, **variables):
        command = [os.path.abspath(os.environ["SHARDWRIGHT_PROGRAM"]), *map(str, arguments)]
        if ranks:
            command = ["mpirun", "-n", str(ranks), "--bind-to", "none", *command]
        process = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, env=os.environ | variables
        )
        if status is not None:
            self.assertEqual(process.returncode, status, process.stderr)
        return process

    def solve(self, model, options, status=0):
        if isinstance(model, dict):
            (self.folder / "graph.json").write_text(json.dumps(model))
            model = "graph.json"
        self.run_program("solve", model, "-o", "plan.json", *options.split(), status=status)
        return self.read("plan.json")

    def read(self, name):
        return json.loads((self.folder / name).read_text())
