#!/usr/bin/env python3
"""How many times faster each vector kernel is than its scalar form, in the same run."""

import argparse
import json
import subprocess
from pathlib import Path

from tables import print_table


def measure_nanoseconds(program: Path) -> dict[str, dict[str, float]]:
    """The best of several timings, by "kernel/strategies" and then by instruction set."""
    output = subprocess.check_output(
        [
            program,
            "--benchmark_format=json",
            "--benchmark_min_time=0.05",
            "--benchmark_repetitions=5",
        ]
    )
    times: dict[str, dict[str, float]] = {}
    for run in json.loads(output)["benchmarks"]:
        if run["run_type"] == "iteration":
            case, instruction_set = run["name"].rsplit("/", 1)
            best = times.setdefault(case, {})
            best[instruction_set] = min(run["cpu_time"], best.get(instruction_set, float("inf")))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    times = measure_nanoseconds(parser.parse_args().build / "kernels_bench")

    vector_sets = [name for name in next(iter(times.values())) if name != "scalar"]
    rows = [
        [
            *case.split("/"),
            f"{by_set['scalar']:.0f}",
            *(f"{by_set['scalar'] / by_set[name]:.1f}" for name in vector_sets),
        ]
        for case, by_set in times.items()
    ]
    print_table(["Kernel", "Strategies", "Scalar, ns", *vector_sets], rows)


if __name__ == "__main__":
    main()
