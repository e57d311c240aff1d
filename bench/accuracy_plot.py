"""Predicted against measured, for step times and for peak memory."""

from pathlib import Path

from agreement import grouped
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from measured import Row

MARKERS = "os^D"
BAND = 1.15


def draw_panel(axes: Axes, rows: list[Row], columns: tuple[str, str], unit: float) -> None:
    """`columns` are the measured and the predicted one."""
    values = []
    for number, (source, own) in enumerate(sorted(grouped(rows, "source").items())):
        known = [row for row in own if all(row[column] for column in columns)]
        measured, predicted = ([float(row[one]) / unit for row in known] for one in columns)
        style = f"C{number % 10}{MARKERS[number % len(MARKERS)]}"
        if known:
            axes.plot(measured, predicted, style, markersize=3.5, alpha=0.7, label=source)
        values += measured + predicted
    ends = [min(values) / BAND, max(values) * BAND]
    low, high = [end / BAND for end in ends], [end * BAND for end in ends]
    axes.fill_between(ends, low, high, color="grey", alpha=0.2, linewidth=0, label="within 15%")
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, aspect="equal")
    axes.set(xlabel="Measured", ylabel="Predicted")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)


def write_plot(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    time, memory = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    draw_panel(time, rows, ("step_seconds", "predicted_seconds"), 1)
    draw_panel(memory, rows, ("peak_memory_bytes", "predicted_memory_bytes"), 2**30)
    time.set_title("Step time, in seconds")
    memory.set_title("Peak memory, in GiB")
    figure.legend(*time.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
