#!/usr/bin/env python3
"""Each phase's processor time, memory and traffic on the busiest rank, by the number of ranks.

Time in MPI is left out, so the ranks may outnumber the cores.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from families import FAMILIES, binding_problem
from solver import solve
from tables import format_row, format_table

PHASES = ["reading", "analysis", "search", "checking", "writing"]
PROJECTED_RANKS = 1024

# The seconds, peak bytes and bytes sent of each phase, and of the "total".
Profile = dict[str, list[float]]


def profile_of_rank(path: Path) -> Profile:
    lines = [line.split() for line in path.read_text().splitlines()]
    profile = {name: [float(figure) for figure in figures] for name, *figures in lines}
    seconds, peaks, sent = zip(*profile.values(), strict=True)
    return {**profile, "total": [sum(seconds), max(peaks), sum(sent)]}


def busiest(build: Path, ranks: int, arguments: list[str]) -> Profile:
    """Each figure is the largest of any rank."""
    with tempfile.TemporaryDirectory() as folder:
        profiler = build.absolute() / "libphase_profiler.so"
        variables = {"LD_PRELOAD": str(profiler), "SHARDWRIGHT_PROFILE": f"{folder}/profile"}
        solve(build, ranks, arguments, plan_name="plan.h5", variables=variables)
        profiles = [profile_of_rank(path) for path in Path(folder).iterdir()]
    return {
        phase: [max(figures) for figures in zip(*(one[phase] for one in profiles), strict=True)]
        for phase in profiles[0]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--family", choices=FAMILIES, default="transformer")
    parser.add_argument("--operators", type=int, default=100_000)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 8, 64], help="at least two")
    options = parser.parse_args()
    print(format_table(["Ranks: seconds, peak MB, MB sent", *PHASES, "total"], []), end="")
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        problem = binding_problem(options.family, options.operators, Path(folder), options.build)
        arguments = [*problem, "--gap", "0.02", "--time-limit", "3600"]
        for ranks in options.ranks:
            row = [str(ranks)]
            for phase, (time, peak, sent) in busiest(options.build, ranks, arguments).items():
                seconds[phase].append(time)
                row.append(f"{time:.2f}, {peak / 1e6:.0f}, {sent / 1e6:.0f}")
            print(format_row(row), end="", flush=True)
    # Amdahl's law: a part that every rank does, and a part that they share.
    shares = [1 / ranks for ranks in options.ranks]
    lines = [statistics.linear_regression(shares, times) for times in seconds.values()]
    projected = [f"{line.intercept + line.slope / PROJECTED_RANKS:.2f}" for line in lines]
    print(format_row([f"{PROJECTED_RANKS:,}, projected", *projected]), end="")


if __name__ == "__main__":
    main()
