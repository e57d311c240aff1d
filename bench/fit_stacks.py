"""Fits the built-in stacks to the published runs, and writes them to stacks/.

stacks/priors.json says what is known of each software before any run is looked at.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from measured import Row, published_runs, run_program, write_rows

Stack = dict[str, Any]

STACKS = Path(__file__).parent.parent / "stacks"
LEAST_RUNS = 5
MEMORY_NUMBERS = ["activation_factor", "loss_bytes_per_logit", "extra_bytes_per_weight"]


def read_priors() -> dict[str, Any]:
    return dict(json.loads((STACKS / "priors.json").read_text()))


def starting_point(name: str, fitted: dict[str, Stack]) -> Stack:
    """`base` and `memory_of` name stacks that were fitted before, to other software's runs."""
    priors = read_priors()
    own = dict(priors["stacks"][name])
    own.pop("runs", None)
    own.pop("hold", None)
    stack = dict(fitted[own.pop("base")] if "base" in own else priors["usual"])
    if source := own.pop("memory_of", None):
        stack |= {key: value for key, value in fitted[source].items() if key in MEMORY_NUMBERS}
    stack.pop("error", None)
    return stack | own | {"name": name}


def rows_of(name: str, rows: list[Row]) -> list[Row]:
    wanted = read_priors()["stacks"][name].get("runs", {"stack": [name]})
    return [row for row in rows if all(row[column] in wanted[column] for column in wanted)]


def fit(build: Path, start: Stack, rows: list[Row]) -> tuple[Stack, str]:
    """Returns the stack, and the program's summary. With too few runs, the stack is `start`."""
    if len(rows) < LEAST_RUNS:
        return start, "Too few runs for a fit.\n"
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder) / "runs.csv", Path(folder) / "stack.json"
        write_rows(rows, table)
        held = read_priors()["stacks"][start["name"]].get("hold", [])
        options = ["--stack", json.dumps(start), *(f"--hold={key}" for key in held)]
        summary = run_program(build, ["fit", table, "-o", output, *options])
        return json.loads(output.read_text()) | {"name": start["name"]}, summary


def committed_stacks() -> dict[str, Stack]:
    stacks = [json.loads(path.read_text()) for path in STACKS.glob("*.stack.json")]
    return {stack["name"]: stack for stack in stacks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("folder", type=Path, help="with runs.csv and models/")
    parser.add_argument("names", nargs="*", help="the stacks to fit; all by default")
    arguments = parser.parse_args()
    rows = published_runs(arguments.folder)
    fitted = committed_stacks()
    for name in arguments.names or read_priors()["stacks"]:
        start = starting_point(name, fitted)
        fitted[name], summary = fit(arguments.build, start, rows_of(name, rows))
        (STACKS / f"{name}.stack.json").write_text(json.dumps(fitted[name], indent=2) + "\n")
        print(f"== {name}\n{summary}", flush=True)


if __name__ == "__main__":
    main()
