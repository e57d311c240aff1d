"""One solver on one contest problem: what it found, and when."""

import json
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from solver import Outcome, measured, read_peak_bytes

STOPPED_BY_ALARM = 128 + signal.SIGALRM
PROGRESS_LINE = re.compile(
    r" *([\d.]+) s  round \d+  (?:no plan yet|cost ([\d,]+))  bound ([\d,]+)"
)


@dataclass
class Point:
    seconds: float
    cost: float | None = None
    bound: float | None = None
    optimal: bool = False


@dataclass
class Run:
    points: list[Point]  # The last point is the result.
    seconds: float
    peak_bytes: int

    @property
    def result(self) -> Point:
        return self.points[-1]

    @property
    def first_plan_seconds(self) -> float | None:
        return next((point.seconds for point in self.points if point.cost is not None), None)


def run_of(outcome: Outcome) -> Run:
    """Shardwright's run, read from its progress lines. Their times leave out starting MPI."""

    def number(text: str) -> int | None:
        return int(text.replace(",", "")) if text else None

    lines = PROGRESS_LINE.findall(outcome.log)
    points = [Point(float(seconds), number(cost), number(bound)) for seconds, cost, bound in lines]
    plan = outcome.plan
    is_optimal = plan["status"] == "optimal"
    points.append(Point(outcome.seconds, plan.get("cost"), plan.get("lower_bound"), is_optimal))
    return Run(points, outcome.seconds, outcome.peak_bytes)


def run_peer(
    name: str, problem: Path, limit_seconds: float, cores: int, seed: int, gap: float = 0
) -> Run:
    script = Path(__file__).with_name("peers.py")
    options = ["--time-limit", str(limit_seconds), "--cores", str(cores), "--seed", str(seed)]
    options += ["--gap", str(gap)]
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "peak"
        command = measured(
            [sys.executable, "-B", str(script), name, str(problem), *options], record
        )
        process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        (peak_bytes,) = read_peak_bytes(record)
    points = [Point(**json.loads(line)) for line in process.stdout.splitlines()]
    if not points or process.returncode not in (0, STOPPED_BY_ALARM):
        raise SystemExit(f"{name} failed on {problem} with status {process.returncode}")
    return Run(points, points[-1].seconds if points[-1].optimal else limit_seconds, peak_bytes)
