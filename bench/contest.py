#!/usr/bin/env python3
"""Runs Shardwright, CP-SAT and HiGHS on a folder of contest problems, on equal time and cores.

Writes table.md, plot.svg and Shardwright's plans. If the folder has a records.csv, costs are given
as multiples of the records.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from contest_plot import plot
from runs import Run, run_of, run_peer
from solver import solve
from tables import format_table

OURS = "Shardwright"
SOLVERS = [OURS, "CP-SAT", "HiGHS"]
RECORDS = {"contest_best": "contest's best", "published_best": "published best"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time-limit", type=float, default=60, help="in seconds")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--solvers", choices=SOLVERS, nargs="+", default=SOLVERS)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the problems to run")
    parser.add_argument("--judge", type=Path, help="is run as JUDGE PROBLEM PLAN, and must exit 0")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--output", type=Path, default=Path("build/contest"), help="a folder")
    return parser.parse_args()


def find_problems(folder: Path, only: list[str] | None) -> dict[str, Path]:
    paths = sorted([*folder.glob("*.json"), *folder.glob("*.json.gz")])
    names = [path.name.removesuffix(".gz").removesuffix(".json") for path in paths]
    problems = {
        name.removeprefix("asplos-2025-iopddl-"): path
        for name, path in zip(names, paths, strict=True)
    }
    if not problems:
        raise SystemExit(f"{folder} has no .json or .json.gz file; name a folder of problems")
    if missing := [name for name in only or [] if name not in problems]:
        raise SystemExit(f"{folder} has no problem {missing[0]}; it has {', '.join(problems)}")
    return {name: problems[name] for name in only or problems}


def read_records(folder: Path) -> dict[str, dict[str, str]]:
    if not (folder / "records.csv").exists():
        return {}
    with (folder / "records.csv").open() as file:
        return {record["name"]: record for record in csv.DictReader(file)}


def run_ours(name: str, problem: Path, seed: int, options: argparse.Namespace) -> Run:
    limits = ["--gap", "0", "--time-limit", str(options.time_limit), "--seed", str(seed)]
    outcome = solve(options.build, options.cores, [str(problem), *limits])
    plan = options.output / f"{name}.seed-{seed}.plan.json"
    plan.write_text(json.dumps(outcome.plan))
    if options.judge and outcome.plan.get("cost") is not None:
        judge = [options.judge.absolute(), problem, plan]
        if subprocess.run(judge, stdout=sys.stderr, check=False).returncode != 0:
            raise SystemExit(f"{options.judge} rejects {plan}")
    return run_of(outcome)


def run_solver(solver: str, name: str, problem: Path, options: argparse.Namespace) -> list[Run]:
    print(f"{name}: {solver}", file=sys.stderr)
    return [
        run_ours(name, problem, seed, options)
        if solver == OURS
        else run_peer(solver, problem, options.time_limit, options.cores, seed)
        for seed in options.seeds
    ]


def span(runs: list[Run], figure: Callable[[Run], float | None], form: str) -> str:
    """The range of a figure over the seeds, as "least to greatest"."""
    values = [figure(run) for run in runs]
    texts = [format(value, form) for value in sorted(v for v in values if v is not None)]
    texts += ["none"] * values.count(None)
    return texts[0] if texts[0] == texts[-1] else f"{texts[0]} to {texts[-1]}"


def gap_of(run: Run) -> float | None:
    cost, bound = run.result.cost, run.result.bound
    return None if cost is None else 1 - max(bound or 0, 0) / max(cost, 1)


def describe(runs: list[Run], record: dict[str, str] | None) -> dict[str, str]:
    def cost_over(record_cost: str) -> str:
        return span(runs, lambda run: run.result.cost and run.result.cost / int(record_cost), ".5f")

    if record:
        cells = {f"Cost / {title}": cost_over(record[key]) for key, title in RECORDS.items()}
    else:
        cells = {"Cost": span(runs, lambda run: run.result.cost, ",.0f")}
    return cells | {
        "Gap": "optimal" if all(run.result.optimal for run in runs) else span(runs, gap_of, ".4%"),
        "First plan, s": span(runs, lambda run: run.first_plan_seconds, ".1f"),
        "Seconds": span(runs, lambda run: run.seconds, ".1f"),
        "Peak MB": f"{max(run.peak_bytes for run in runs) / 1e6:,.0f}",
    }


def main() -> None:
    options = parse_options()
    problems = find_problems(options.folder, options.only)
    records = read_records(options.folder)
    if not records.keys() >= problems.keys():
        records = {}
    options.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, dict[str, list[Run]]] = {}
    rows: list[dict[str, str]] = []
    table = options.output / "table.md"
    # Written after every problem, so that an interrupted benchmark is not lost.
    for name, problem in problems.items():
        results[name] = {one: run_solver(one, name, problem, options) for one in options.solvers}
        for solver, runs in results[name].items():
            rows.append({"Problem": name, "Solver": solver, **describe(runs, records.get(name))})
        table.write_text(format_table(list(rows[0]), [list(row.values()) for row in rows]))
        plot(results, options.time_limit, options.output / "plot.svg")
    print(table.read_text(), end="")


if __name__ == "__main__":
    main()
