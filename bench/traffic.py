#!/usr/bin/env python3
"""Messages and bytes that a rank sends in a round, as Open MPI's own monitor counts them.

The ranks may outnumber the cores, since nothing is timed.
"""

import argparse
import os
import re
import tempfile
from pathlib import Path

from families import binding_problem
from solver import solve
from tables import format_row, format_table

# Matches the monitor's lines for the program's own messages (E), and for those in collectives (I).
COUNT = re.compile(r"^[EI]\s+\d+\s+\d+\s+(\d+) bytes\s+(\d+) msgs sent", re.MULTILINE)


def sent_by_rank(build: Path, ranks: int, arguments: list[str]) -> list[tuple[int, int]]:
    """The messages and bytes that each rank sends in a whole run."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"enable": "2", "enable_output": "3", "filename": f"{folder}/sent"}
        os.environ.update({f"OMPI_MCA_pml_monitoring_{key}": settings[key] for key in settings})
        solve(build, ranks, arguments)
        counts = [
            COUNT.findall(Path(folder, f"sent.{rank}.prof").read_text()) for rank in range(ranks)
        ]
    return [(sum(int(m) for _, m in lines), sum(int(b) for b, _ in lines)) for lines in counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--operators", type=int, default=100_000, help="in the transformer")
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8, 16, 32])
    options = parser.parse_args()
    header = ["Ranks", "Messages: mean", "rank 0", "most", "MB: mean", "rank 0", "most"]
    print(format_table(header, []), end="")
    with tempfile.TemporaryDirectory() as folder:
        problem = binding_problem("transformer", options.operators, Path(folder), options.build)
        for ranks in options.ranks:
            # Subtracting a short run from a long one leaves only the traffic of the rounds.
            first, last = 1, 5
            short, long = (
                sent_by_rank(
                    options.build, ranks, [*problem, "--gap", "0", "--rounds", str(rounds)]
                )
                for rounds in (first, last)
            )
            row = [str(ranks)]
            for i, unit, form in [(0, 1, ".0f"), (1, 1e6, ".2f")]:
                sent = [
                    (b[i] - a[i]) / (last - first) / unit for a, b in zip(short, long, strict=True)
                ]
                row += [format(value, form) for value in (sum(sent) / ranks, sent[0], max(sent))]
            print(format_row(row), end="", flush=True)


if __name__ == "__main__":
    main()
