#!/usr/bin/env python3
"""Solves a folder of contest problems, beside its records.csv. Other arguments go to `solve`."""

import argparse
import csv
from pathlib import Path

from solver import solve
from tables import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--ranks", type=int, default=2)
    options, arguments = parser.parse_known_args()

    with (options.folder / "records.csv").open() as file:
        records = list(csv.DictReader(file))
    rows = []
    for record in records:
        problem = options.folder / f"asplos-2025-iopddl-{record['name']}.json.gz"
        plan, seconds = solve(options.build, options.ranks, [str(problem), *arguments])
        gap = 1 - plan["lower_bound"] / plan["cost"]
        rows.append(
            [
                record["name"],
                f"{plan['cost'] / int(record['contest_best']):.5f}",
                f"{plan['cost'] / int(record['published_best']):.5f}",
                "optimal" if plan["status"] == "optimal" else f"{gap:.2%}",
                f"{seconds:.1f}",
            ]
        )
    print_table(
        ["Problem", "Cost / contest's best", "Cost / published best", "Gap", "Seconds"], rows
    )


if __name__ == "__main__":
    main()
