#!/usr/bin/env python3
"""How a contest problem's search grows with cores, and its first plan with the problem's size."""

import argparse
import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from contest_problem import read_json
from solver import Outcome, solve
from tables import format_table


def write_tiled(problem: Path, copies: int, path: Path) -> None:
    """Writes a problem whose copies of `problem` follow each other in time, under its limit."""
    source = read_json(problem)["problem"]
    nodes, edges = source["nodes"], source["edges"]
    duration = max(end for _, end in nodes["intervals"])

    def shifted(pairs: list[list[int]], step: int) -> list[list[int]]:
        return [[a + i * step, b + i * step] for i in range(copies) for a, b in pairs]

    source["nodes"] = {
        "intervals": shifted(nodes["intervals"], duration),
        "costs": nodes["costs"] * copies,
        "usages": nodes["usages"] * copies,
    }
    source["edges"] = {
        "nodes": shifted(edges["nodes"], len(nodes["costs"])),
        "costs": edges["costs"] * copies,
    }
    path.write_text(json.dumps({"problem": source}, separators=(",", ":")))


def speed_ups(problem: Path, options: argparse.Namespace) -> dict[str, str]:
    """Speed-ups at equal rounds, so that every run does the same work."""
    arguments = [str(problem), "--gap", "0", "--rounds", str(options.rounds)]

    def seconds(ranks: int, threads: int) -> float:
        return solve(options.build, ranks, arguments, threads).phase_seconds["search"]

    def side_by_side() -> float:
        """Runs that share nothing show what the machine's cores can give at best."""
        with ThreadPoolExecutor(options.cores) as pool:
            return statistics.mean(pool.map(lambda _: seconds(0, 1), range(options.cores)))

    runs = [
        (seconds(1, 1), seconds(1, options.cores), seconds(options.cores, 1), side_by_side())
        for _ in range(options.repeats)
    ]
    alone, by_threads, by_ranks, apart = map(statistics.median, zip(*runs, strict=True))
    return {
        "Rounds per second on one core": f"{options.rounds / alone:.1f}",
        f"{options.cores} threads against 1": f"{alone / by_threads:.2f}",
        f"{options.cores} ranks against 1": f"{alone / by_ranks:.2f}",
        f"{options.cores} separate runs against 1": f"{options.cores * alone / apart:.2f}",
    }


def first_plan(problem: Path, options: argparse.Namespace) -> Outcome:
    return solve(options.build, options.cores, [str(problem), "--gap", "0.999999"])


def growth(problem: Path, options: argparse.Namespace) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder) / "small.json", Path(folder) / "large.json"
        write_tiled(problem, 1, small)
        write_tiled(problem, options.copies, large)
        megabytes = large.stat().st_size / 1e6
        runs = [
            (first_plan(small, options), first_plan(large, options)) for _ in range(options.repeats)
        ]
    reading = statistics.median(many.phase_seconds["reading"] for _, many in runs)
    slowdown = statistics.median(
        many.plan["run"]["seconds"] / one.plan["run"]["seconds"] for one, many in runs
    )
    memory = statistics.median(many.peak_bytes / one.peak_bytes for one, many in runs)
    return {
        f"{options.copies} copies: MB of JSON": f"{megabytes:.0f}",
        f"{options.copies} copies: MB read per second": f"{megabytes / reading:.0f}",
        f"{options.copies} copies against 1: time to a first plan": f"{slowdown:.1f}",
        f"{options.copies} copies against 1: memory of a rank": f"{memory:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is taken")
    options = parser.parse_args()

    columns = [speed_ups(path, options) | growth(path, options) for path in options.problems]
    rows = [[figure, *(column[figure] for column in columns)] for figure in columns[0]]
    print(format_table(["", *(path.name for path in options.problems)], rows), end="")


if __name__ == "__main__":
    main()
