"""Draws saved results: python -m bench.chart build/bench.json docs/performance.svg"""

import argparse
import json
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument(
        "--suites", nargs="+", default=["peers", "files"], choices=["peers", "shapes", "files", "small"]
    )
    arguments = parser.parse_args()
    saved = json.loads(arguments.results.read_text())
    comparisons = [Comparison(**each) for each in saved["comparisons"] if each["suite"] in arguments.suites]
    if not comparisons:
        parser.error(f"{arguments.results} holds no result of {' or '.join(arguments.suites)}")
    mpl.rcParams["svg.fonttype"] = "none"
    draw(comparisons, f"{saved['plan']['rows']:,} rows a stream\n{saved['setting']}").savefig(arguments.picture)


if __name__ == "__main__":
    main()
