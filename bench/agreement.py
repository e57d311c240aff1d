"""How well rows with predictions agree with what was measured."""

import statistics
from collections import defaultdict

from measured import Row
from tables import format_table

HEADER = [
    "Source",
    "Rows",
    "Expressed",
    "Time: median",
    "90th percentile",
    "Memory: median",
    "Out of memory, predicted to fit",
    "Ran, predicted not to fit",
    "Loss of the predicted best",
]


def grouped(rows: list[Row], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return dict(groups)


def errors(rows: list[Row], predicted: str, measured: str) -> list[float]:
    pairs = [(row[predicted], row[measured]) for row in rows]
    return [abs(float(one) / float(other) - 1) for one, other in pairs if one and other]


def time_errors(rows: list[Row]) -> list[float]:
    return errors(rows, "predicted_seconds", "step_seconds")


def losses(rows: list[Row]) -> list[float]:
    """For each sweep with a choice: how much slower the layout that is predicted fastest ran."""
    timed = [row for row in rows if row["step_seconds"] and row["predicted_seconds"]]
    found = []
    for sweep in grouped(timed, "sweep").values():
        if len(sweep) > 1:
            chosen = min(sweep, key=lambda row: float(row["predicted_seconds"]))
            least = min(float(row["step_seconds"]) for row in sweep)
            found.append(float(chosen["step_seconds"]) / least - 1)
    return found


def percentile_text(values: list[float], percent: int) -> str:
    if len(values) < 2:
        return f"{values[0]:.1%}" if values else ""
    return f"{statistics.quantiles(values, n=100, method='inclusive')[percent - 1]:.1%}"


def wrong_verdicts(rows: list[Row], *, ran: bool) -> str:
    judged = [row for row in rows if row["predicted_fits"] and (row["out_of_memory"] != "1") == ran]
    wrong = sum((row["predicted_fits"] == "1") != ran for row in judged)
    return f"{wrong} of {len(judged)}" if judged else ""


def figures(name: str, rows: list[Row]) -> list[str]:
    lost = losses(rows)
    return [
        name,
        str(len(rows)),
        str(sum(bool(row["predicted_seconds"]) for row in rows)),
        percentile_text(time_errors(rows), 50),
        percentile_text(time_errors(rows), 90),
        percentile_text(errors(rows, "predicted_memory_bytes", "peak_memory_bytes"), 50),
        wrong_verdicts(rows, ran=False),
        wrong_verdicts(rows, ran=True),
        f"{statistics.mean(lost):.1%} in {len(lost)}" if lost else "",
    ]


def table_by_source(rows: list[Row]) -> str:
    lines = [figures(source, own) for source, own in sorted(grouped(rows, "source").items())]
    return format_table(HEADER, [*lines, figures("All", rows)])
