#!/usr/bin/env python3
"""Time, memory and plan quality on the generated families, under a memory limit that binds."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from families import binding_problem
from solver import Outcome, solve
from tables import format_row, format_table

Rows = Iterator[list[str]]

FORMS = ("transformer", "transformer-json", "transformer-onnx")


def gigabytes(count: int) -> str:
    return f"{count / 1e9:.2f} GB"


def solve_to_gap(problem: list[str], build: Path, ranks: int, plan_name: str) -> Outcome:
    """Uses two cores."""
    arguments = [*problem, "--gap", "0.02", "--time-limit", "3600"]
    return solve(build, ranks, arguments, threads=2 // ranks, plan_name=plan_name)


def describe(outcome: Outcome) -> str:
    gap = 1 - outcome.plan["lower_bound"] / outcome.plan["cost"]
    ram = gigabytes(sum(outcome.peak_bytes_by_rank))
    return (
        f"gap {gap:.2%} in {outcome.seconds:.0f} s and {ram}; "
        f"a plan of {outcome.plan_bytes / 1e6:,.0f} MB"
    )


def forms(folder: Path, options: argparse.Namespace) -> Rows:
    for family in FORMS:
        problem = binding_problem(family, options.operators, folder, options.build)
        for plan_name in ("plan.json", "plan.h5") if family == "transformer" else ("plan.h5",):
            yield [
                f"{family}, {options.operators:,} operators, 2 ranks, to {plan_name}",
                describe(solve_to_gap(problem, options.build, 2, plan_name)),
            ]


def deepest(folder: Path, options: argparse.Namespace) -> Rows:
    for family in FORMS:
        problem = binding_problem(family, 10 * options.operators, folder, options.build)
        yield [
            f"{family}, {10 * options.operators:,} operators, 2 ranks, to plan.h5",
            describe(solve_to_gap(problem, options.build, 2, "plan.h5")),
        ]
        Path(problem[0]).unlink()  # It may take gigabytes.


def different(folder: Path, options: argparse.Namespace) -> Rows:
    problem = binding_problem("different", options.different, folder, options.build)
    yield [
        f"different, {options.different:,} operators, 2 threads, to plan.h5",
        describe(solve_to_gap(problem, options.build, 1, "plan.h5")),
    ]


def speed_ups(folder: Path, options: argparse.Namespace) -> Rows:
    for family, size in [
        ("different", options.different // 20),
        ("transformer", options.operators // 10),
    ]:
        problem = binding_problem(family, size, folder, options.build)
        arguments = [*problem, "--gap", "0", "--rounds", "6"]
        cases = {"one": (1, 1), "2 ranks": (2, 1), "2 threads": (1, 2)}
        runs = [
            {
                case: solve(options.build, ranks, arguments, threads).phase_seconds
                for case, (ranks, threads) in cases.items()
            }
            for _ in range(options.repeats)
        ]
        for case in ("2 ranks", "2 threads"):
            ratios = {
                phase: statistics.median(run["one"][phase] / run[case][phase] for run in runs)
                for phase in ("cutting", "costing", "presolve", "search")
            }
            yield [
                f"{case} against 1: {family}, {size:,} operators",
                ", ".join(f"{phase} {ratio:.2f}" for phase, ratio in ratios.items()),
            ]


def cutting(folder: Path, options: argparse.Namespace) -> Rows:
    """The cost of cutting into regions. With fewer rounds, the seed would matter more than that."""
    cases = [
        ("different", options.different // 80, 60),
        ("transformer", options.operators // 10, 8),
    ]
    for family, size, rounds in cases:
        problem = binding_problem(family, size, folder, options.build)
        command = [
            str(options.build.absolute() / "regions_bench"),
            "solve",
            *problem,
            "--rounds",
            str(rounds),
        ]
        cut, whole = map(json.loads, subprocess.check_output(command).splitlines())
        yield [
            f"Cost in {cut['regions']} regions against one: {family}, {size:,} operators",
            f"{cut['cost'] / whole['cost'] - 1:+.4%}",
        ]


def main() -> None:
    parts = {part.__name__: part for part in (forms, deepest, different, speed_ups, cutting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--operators", type=int, default=1_000_000, help="in the transformer")
    parser.add_argument(
        "--different", type=int, default=50_000, help="operators in the other graph"
    )
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is taken")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    options = parser.parse_args()
    print(format_table(["", "Measured"], []), end="")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            for row in parts[name](Path(folder), options):
                print(format_row(row), end="", flush=True)


if __name__ == "__main__":
    main()
