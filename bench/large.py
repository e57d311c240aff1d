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


def gigabytes(count: int) -> str:
    return f"{count / 1e9:.2f} GB"


def depth(folder: Path, options: argparse.Namespace) -> Rows:
    def run(operators: int, *more: str) -> Outcome:
        problem = binding_problem("transformer", operators, folder, options.build)
        return solve(options.build, 2, [*problem, "--gap", "0.02", "--time-limit", "3600", *more])

    small, large = run(options.operators // 10), run(options.operators)
    memory = [sum(one.peak_bytes_by_rank) for one in (small, large)]
    gap = 1 - large.plan["lower_bound"] / large.plan["cost"]
    rounds = large.plan["run"]["rounds"]
    yield [
        f"Transformer of {options.operators:,} operators on 2 ranks",
        f"gap {gap:.2%} after {rounds} rounds; {large.seconds:.0f} s and {gigabytes(memory[1])}",
    ]
    phases = {**large.phase_seconds, "writing": large.seconds - large.plan["run"]["seconds"]}
    yield ["Its seconds", ", ".join(f"{name} {seconds:.0f}" for name, seconds in phases.items())]
    yield [
        "Against a tenth of the operators",
        f"{large.seconds / small.seconds:.1f} times the time, "
        f"{memory[1] / memory[0]:.1f} times the memory",
    ]
    checkpoint = folder / "search.h5"
    saving = run(options.operators, "--checkpoint", str(checkpoint)).phase_seconds["saving"]
    yield [
        "Saving its checkpoint",
        f"{gigabytes(checkpoint.stat().st_size)} in {saving:.1f} s, {saving / 300:.1%} of 300 s",
    ]


def spreading(folder: Path, options: argparse.Namespace) -> Rows:
    problem = binding_problem("different", options.different, folder, options.build)
    one, four = (solve(options.build, ranks, [*problem, "--rounds", "3"]) for ranks in (1, 4))
    yield [
        f"All-different graph of {options.different:,} operators",
        f"{gigabytes(one.peak_bytes)} on one rank; "
        f"{four.peak_bytes / one.peak_bytes:.2f} of that on the largest of 4",
    ]


def speed_ups(folder: Path, options: argparse.Namespace) -> Rows:
    for family, size in [
        ("different", options.different),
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
    cases = [("different", options.different // 4, 60), ("transformer", options.operators // 10, 8)]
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
    parts = {part.__name__: part for part in (depth, spreading, speed_ups, cutting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--operators", type=int, default=1_000_000, help="in the transformer")
    parser.add_argument("--different", type=int, default=2500, help="operators in the other graph")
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
