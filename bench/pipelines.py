#!/usr/bin/env python3
"""Plans three large models with `--stages auto`, each beside the same run without stages."""

import argparse
import statistics
from pathlib import Path

from solver import Outcome, solve
from tables import format_table

EXAMPLES = Path(__file__).absolute().parents[1] / "examples"
CORES = 2
# A model, its devices, its batch and its sequence.
CASES = (
    ("llama-3-70b", 512, 512, 8192),
    ("llama-3.1-405b", 16384, 2048, 8192),
    ("deepseek-v3", 2048, 15360, 4096),
)


def median_run(options: argparse.Namespace, arguments: list[str]) -> Outcome:
    command = [*arguments, "--gap", str(options.gap)]
    runs = [solve(options.build, 0, command, CORES) for _ in range(options.repeats)]
    middle = statistics.median_low(run.seconds for run in runs)
    return next(run for run in runs if run.seconds == middle)


def row_of(name: str, outcome: Outcome, baseline: Outcome) -> list[str]:
    cost, bound = outcome.plan["cost"], outcome.plan["lower_bound"]
    pipeline = outcome.plan.get("pipeline")
    return [
        name,
        "{stages} stages, {schedule}".format(**pipeline) if pipeline else "none",
        f"{cost:.3f} s",
        f"{1 - bound / cost:.2%}",
        f"{outcome.seconds:.1f}",
        f"{outcome.seconds / baseline.seconds:.1f}",
        f"{sum(outcome.peak_bytes_by_rank) / 1e6:,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--gap", type=float, default=0.02)
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is taken")
    options = parser.parse_args()

    rows = []
    for model, devices, batch, sequence in CASES:
        arguments = [str(EXAMPLES / f"{model}.json"), "--devices", str(devices)]
        arguments += ["--dim", f"batch={batch},sequence={sequence}"]
        unstaged = median_run(options, arguments)
        staged = median_run(options, [*arguments, "--stages", "auto"])
        name = f"{model} on {devices:,}, {batch:,} x {sequence:,}"
        rows += [row_of(name, unstaged, unstaged), row_of("with `--stages auto`", staged, unstaged)]
    header = ["Model", "Pipeline", "Predicted step", "Gap", "Seconds", "Ratio", "Peak MB"]
    print(format_table(header, rows), end="")


if __name__ == "__main__":
    main()
