"""Runs the program under mpirun, with one thread on each rank."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any


def solve(build: Path, ranks: int, arguments: list[str]) -> tuple[dict[str, Any], float]:
    """The plan, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder) / "plan.json"
        launcher = ["mpirun", "-n", str(ranks), str(build / "shardwright")]
        command = [*launcher, "solve", *arguments, "--threads", "1", "-o", str(plan)]
        start = time.monotonic()
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.monotonic() - start
        if run.returncode != 0:
            raise SystemExit(run.stderr + run.stdout)
        return json.loads(plan.read_text()), seconds
