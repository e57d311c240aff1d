#!/usr/bin/env python3
"""The min-plus kernels against their scalar forms, and against what one core can do at most."""

import argparse
import json
import subprocess
from pathlib import Path

from tables import format_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    program = parser.parse_args().build.absolute() / "kernels_bench"
    options = ["--benchmark_format=json", "--benchmark_min_time=0.1", "--benchmark_repetitions=10"]
    # A slow spell of the machine must not fall on all repetitions of one side of a ratio.
    options.append("--benchmark_enable_random_interleaving=true")
    report = json.loads(subprocess.check_output([program, *options]))
    runs = [run for run in report["benchmarks"] if run["run_type"] == "iteration"]
    runs.sort(key=lambda run: (run["family_index"], run["per_family_instance_index"]))

    def best(name: str, unit: str) -> float:
        return float(max(run[f"{unit}_per_second"] for run in runs if run["name"] == name))

    arithmetic, memory = best("arithmetic", "items"), best("memory", "bytes")
    print(
        f"One core with {report['context']['instruction_set']}: "
        f"{arithmetic / 4e9:.0f} billion float operations and {memory / 1e9:.1f} GB per second\n"
    )
    cases = dict.fromkeys(run["name"].rsplit("/", 1)[0] for run in runs if "/" in run["name"])
    rows = [
        [
            *case.split("/"),
            f"{best(f'{case}/cache', 'items') / best(f'{case}/scalar', 'items'):.1f}",
            f"{best(f'{case}/cache', 'items') / arithmetic:.0%}",
            f"{best(f'{case}/memory', 'bytes') / memory:.0%}",
        ]
        for case in cases
    ]
    header = ["Speed against scalar", "Share of vector throughput", "Share of memory throughput"]
    print(format_table(["Kernel", "Strategies", *header], rows), end="")


if __name__ == "__main__":
    main()
