#!/usr/bin/env python3
"""Sets the layouts that published runs were tuned to beside the choice of `solve --for megatron`.

Both are predicted under the run's own stack and cluster.
"""

import argparse
import json
from pathlib import Path

from measured import Row, predict, published_runs
from solver import solve
from tables import format_table

# The other sources are sweeps, or benchmarks of one default layout.
TUNED_SOURCES = ("sc21", "korthikanti", "nemo", "dgxc", "bridge", "llama3", "deepseek")
DEGREES = ("tp", "pp", "cp", "dp", "ep", "vp")
CORES = 2


def completions_of(row: Row) -> list[Row]:
    """What the source leaves unstated was presumably tuned too. DualPipe is priced as zb-v."""
    rows = [row | {"schedule": "zb-v", "vp": "2"} if row["schedule"] == "dualpipe" else row]
    if not row["vp"] and row["schedule"] == "interleaved":
        rows = [one | {"vp": str(chunks)} for one in rows for chunks in (2, 4, 8)]
    if not row["recompute"]:
        rows = [one | {"recompute": choice} for one in rows for choice in ("none", "full")]
    return rows


def their_prediction(build: Path, row: Row) -> Row:
    """The fastest completion that fits, or else the smallest."""
    rows = [one for one in predict(build, completions_of(row), []) if not one["refused"]]
    fitting = [one for one in rows if one["predicted_fits"] == "1"]
    if fitting:
        return min(fitting, key=lambda one: float(one["predicted_seconds"]))
    return min(rows, key=lambda one: float(one["predicted_memory_bytes"]))


def arguments_for(row: Row) -> list[str]:
    arguments = [row["model"], "--for", "megatron", "--devices", row["gpus"]]
    arguments += ["--dim", f"batch={row['global_batch']},sequence={row['sequence']}"]
    arguments += ["--stack", row["stack"], "--cluster", row["gpu"], "--precision", row["precision"]]
    if row["attention"]:
        arguments += ["--attention", row["attention"]]
    if row["node_network_gbit"]:
        arguments += ["--network", f"{row['node_network_gbit']}Gb"]
    return arguments


def layout_text(keys: Row) -> str:
    words = [f"{key} {keys[key]}" for key in DEGREES if keys.get(key, "") not in ("", "1")]
    words.append(f"mb {keys.get('micro_batch') or 1}")
    if keys.get("zero", "") not in ("", "0"):
        words.append(f"zero {keys['zero']}")
    if keys.get("sequence_parallel", "0") != "0" and keys.get("tp", "1") != "1":
        words.append("sp")
    if keys.get("recompute") in ("selective", "full"):
        words.append(keys["recompute"])
    return ", ".join(words)


def compared(options: argparse.Namespace, row: Row, plans: dict[str, Row]) -> list[str]:
    theirs = their_prediction(options.build, row)
    arguments = [*arguments_for(row), "--gap", str(options.gap)]
    key = json.dumps(arguments)
    if key not in plans:
        plan = solve(options.build, 0, arguments, CORES).plan
        entries = plan["launch"]["recipe"].split(",")
        plans[key] = dict(entry.split("=") for entry in entries) | {"cost": str(plan["cost"])}
    seconds = float(theirs["predicted_seconds"])
    gibibytes = float(theirs["predicted_memory_bytes"]) / 2**30
    return [
        row["id"],
        Path(row["model"]).stem.removeprefix("nvidia-").removeprefix("megatron-"),
        f"{int(row['gpus']):,} {row['gpu']}, {row['precision']}",
        layout_text(theirs),
        layout_text(plans[key]),
        f"{seconds / float(plans[key]['cost']) - 1:+z.1%}",
        "yes" if theirs["predicted_fits"] == "1" else f"no: {gibibytes:.0f} GiB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("folder", type=Path, help="with runs.csv and models/")
    parser.add_argument("--sources", nargs="*", default=TUNED_SOURCES)
    parser.add_argument("--gap", type=float, default=0.02)
    options = parser.parse_args()
    runs = published_runs(options.folder)
    header = ["Run", "Model", "GPUs", "Their layout", "Ours", "Theirs is slower by", "Theirs fits"]
    plans: dict[str, Row] = {}
    for source in options.sources:
        rows = [compared(options, row, plans) for row in runs if row["source"] == source]
        print(format_table(header, rows), flush=True)


if __name__ == "__main__":
    main()
