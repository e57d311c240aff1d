"""Runs the program under mpirun."""

import json
import subprocess
import tempfile
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

NO_PLAN = 3


@dataclass
class Outcome:
    plan: dict[str, Any]  # Its lists of entries are empty.
    plan_bytes: int
    seconds: float  # Wall time of the whole command.
    peak_bytes_by_rank: list[int]  # Resident memory, in no particular order.
    log: str

    @property
    def peak_bytes(self) -> int:
        return max(self.peak_bytes_by_rank)

    @property
    def phase_seconds(self) -> dict[str, float]:
        return dict(self.plan["run"]["phase_seconds"])


def measured(command: list[str], record: Path) -> list[str]:
    """Wraps a command in GNU time, which appends its peak memory to the file `record`.

    A direct child of this script would count the script's memory as its own.
    """
    return ["time", "--quiet", "--format=%M", "--append", f"--output={record}", *command]


def read_peak_bytes(record: Path) -> list[int]:
    return [int(kibibytes) * 1024 for kibibytes in record.read_text().split()]


def read_figures(plan: Path) -> dict[str, Any]:
    """A plan without the entries of its lists, which may be gigabytes."""
    if plan.suffix == ".h5":
        with h5py.File(plan) as file:
            return dict(json.loads(zlib.decompress(file["document"][:])))
    with plan.open() as lines:
        # An entry has a line of its own, and the last one also ends its list.
        kept = [
            line[line.rindex("}") + 1 :].lstrip(",") if line[:2] == "  " else line for line in lines
        ]
    return dict(json.loads("".join(kept)))


def solve(
    build: Path,
    ranks: int,
    arguments: list[str],
    threads: int = 1,
    *,
    plan_name: str = "plan.json",
    variables: dict[str, str] | None = None,
) -> Outcome:
    """Runs `shardwright solve`. With `ranks` of 0, it runs without mpirun."""
    with tempfile.TemporaryDirectory() as folder:
        plan, peaks = Path(folder) / plan_name, Path(folder) / "peaks"
        binding = ["--bind-to", "none"] if threads > 1 else []
        options = ["--threads", str(threads), "-o", str(plan)]
        settings = [f"{name}={value}" for name, value in (variables or {}).items()]
        program = measured(
            [
                "env",
                *settings,
                str(build.absolute() / "shardwright"),
                "solve",
                *arguments,
                *options,
            ],
            peaks,
        )
        start = time.monotonic()
        process = subprocess.run(
            ["mpirun", "-n", str(ranks), *binding, *program] if ranks else program,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.monotonic() - start
        if process.returncode not in (0, NO_PLAN):
            raise SystemExit(process.stderr)
        peak_bytes = read_peak_bytes(peaks)
        return Outcome(read_figures(plan), plan.stat().st_size, seconds, peak_bytes, process.stderr)
