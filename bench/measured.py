"""The table of published runs, and the commands that read such tables."""

import csv
import subprocess
import tempfile
from pathlib import Path

Row = dict[str, str]


def read_rows(table: Path) -> list[Row]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def published_runs(folder: Path) -> list[Row]:
    """The rows of runs.csv, with paths to their models, so that a copy can lie anywhere."""
    models = folder.absolute() / "models"
    rows = read_rows(folder / "runs.csv")
    return [row | {"model": str(models / f"{row['model']}.json")} for row in rows]


def write_rows(rows: list[Row], table: Path) -> None:
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def predict(build: Path, rows: list[Row], options: list[str]) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder) / "runs.csv", Path(folder) / "predicted.csv"
        write_rows(rows, table)
        run_program(build, ["predict", "--runs", table, "-o", output, *options])
        return read_rows(output)


def run_program(build: Path, arguments: list[str | Path]) -> str:
    command = [build.absolute() / "shardwright", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise SystemExit(process.stderr)
    return process.stdout
