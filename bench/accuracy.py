"""Compares predictions with the published runs, always on rows that were left out of the fit."""

import argparse
import json
import subprocess
import time
from pathlib import Path

from accuracy_plot import write_plot
from agreement import HEADER, figures, grouped, table_by_source
from calculon_peer import predict_with_calculon
from fit_stacks import committed_stacks, fit, rows_of, starting_point
from measured import Row, predict, published_runs
from tables import format_table

FOLDS = 5
# Cost model version 1 had these flat shares, and took the advertised GB as GiB of free memory.
FIRST_VERSION = {"efficiency": 0.75, "exposed_share": 0.25}
ADVERTISED_GIGABYTES = {"a100-40": 40, "h100-96": 96, "h200": 141, "b200": 180, "gb200": 186}


def cross_validated(build: Path, rows: list[Row], unit: str) -> list[Row]:
    """Each fold is predicted by a fit to the other folds. Rows of one `unit` share a fold."""
    committed = committed_stacks()
    predicted = []
    for name, own in grouped(rows, "stack").items():
        groups = list(grouped(own, unit).values())
        for fold in range(min(FOLDS, len(groups))):
            left_out = [row for group in groups[fold::FOLDS] for row in group]
            kept = [row for row in own if row not in left_out]
            stack, _ = fit(build, starting_point(name, committed), kept)
            predicted += predict(build, left_out, ["--stack", json.dumps(stack)])
    return predicted


def as_unknown_software(build: Path, rows: list[Row]) -> list[Row]:
    """Each source under the default stack, fitted anew without that source."""
    predicted = []
    for source, own in grouped(rows, "source").items():
        others = [row for row in rows if row["source"] != source]
        stacks = committed_stacks()
        for name in ["megatron-core", "megatron"]:
            if rows_of(name, own) or rows_of("megatron-core", own):
                start = starting_point(name, stacks)
                stacks[name], _ = fit(build, start, rows_of(name, others))
        predicted += predict(build, own, ["--stack", json.dumps(stacks["megatron"])])
    return predicted


def with_flat_efficiency(build: Path, rows: list[Row]) -> list[Row]:
    """The baseline: the numbers of cost model version 1, in today's formulas for pipelines."""
    predicted = []
    for gpu, own in grouped(rows, "gpu").items():
        memory = {"memory_bytes": ADVERTISED_GIGABYTES.get(gpu, 80) << 30}
        latencies = [
            {"name": "node", "latency_seconds": 2e-6},
            {"name": "network", "latency_seconds": 5e-6},
        ]
        cluster = {"base": gpu, "levels": latencies, "launch_seconds": 5e-6}
        flat = json.dumps(cluster | memory | FIRST_VERSION)
        as_then = [row | {"attention": "flash"} for row in own]
        predicted += predict(build, as_then, ["--stack", "plain", "--cluster", flat])
    return predicted


def beside_calculon(archive: Path, ours: list[Row]) -> str:
    theirs = [row for row in predict_with_calculon(archive, ours) if row["predicted_seconds"]]
    ids = {row["id"] for row in theirs}
    both = [row for row in ours if row["id"] in ids]
    lines = []
    for source in [*sorted(grouped(both, "source")), "All"]:
        own, peer = (
            figures(source, [row for row in rows if source in (row["source"], "All")])
            for rows in (both, theirs)
        )
        lines.append([source, own[1], own[3], peer[3], own[4], peer[4], own[8], peer[8]])
    measures = ["Time: median", "90th percentile", "Loss of the predicted best"]
    header = ["Source", "Rows", *(cell for name in measures for cell in (name, "Calculon's"))]
    return format_table(header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("folder", type=Path, help="with runs.csv and models/")
    parser.add_argument("--quick", action="store_true", help="only cross-validate by sweep")
    parser.add_argument("--calculon", type=Path, help="the archive of its repository")
    parser.add_argument("--plot", type=Path, help="write predicted against measured, as PNG")
    arguments = parser.parse_args()
    build, rows = arguments.build, published_runs(arguments.folder)

    by_sweep = cross_validated(build, rows, "sweep")
    print(f"Cross-validated by sweep:\n\n{table_by_source(by_sweep)}", flush=True)
    if arguments.plot:
        write_plot(by_sweep, arguments.plot)
    if arguments.calculon:
        print(f"Beside Calculon:\n\n{beside_calculon(arguments.calculon, by_sweep)}", flush=True)
    if arguments.quick:
        return
    subprocess.run([build.absolute() / "hardware_bench", arguments.folder], check=True)
    unknown = as_unknown_software(build, rows)
    print(f"Each source as unknown software:\n\n{table_by_source(unknown)}", flush=True)
    flat = with_flat_efficiency(build, rows)
    print(f"The baseline:\n\n{table_by_source(flat)}", flush=True)
    start = time.monotonic()
    fitted = predict(build, rows, [])
    print(f"{len(rows) / (time.monotonic() - start):.0f} rows a second.\n")
    ways = {
        "Fitted to these rows": fitted,
        "Cross-validated by sweep": by_sweep,
        "Cross-validated by model": cross_validated(build, rows, "model"),
        "As unknown software": unknown,
        "Flat efficiency of 75%": flat,
    }
    print(format_table(["", *HEADER[1:]], [figures(*way) for way in ways.items()]))


if __name__ == "__main__":
    main()
