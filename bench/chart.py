"""The chart of Weir's lead over its peers."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.timing import Comparison

MET, MISSED = "#2a6f97", "#d9822b"


def draw(comparisons: list[Comparison], caption: str) -> Figure:
    comparisons = sorted(comparisons, key=lambda each: each.ratio)
    figure = Figure(figsize=(8, 1.4 + 0.26 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{each.name} ({each.peer})" for each in comparisons]
    colors = [MET if each.margin >= 1 else MISSED for each in comparisons]
    bars = axes.barh(labels, [each.ratio for each in comparisons], color=colors, height=0.7)
    axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(
        "Times as fast as the quicker peer. The line is level with it; orange misses the target.", fontsize=9
    )
    axes.tick_params(labelsize=9)
    axes.margins(x=0.08, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(caption, fontsize=9)
    return figure


def save_chart(comparisons: list[Comparison], caption: str, picture: Path) -> None:
    mpl.rcParams["svg.fonttype"] = "none"
    draw(comparisons, caption).savefig(picture)
