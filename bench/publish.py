"""Writes saved results into docs/performance.md, its chart and the README: python -m bench.publish build/bench.json"""

import argparse
import json
import statistics
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bench.chart import save_chart
from bench.data import VARIANTS
from bench.timing import Comparison
from bench.workloads import Workloads

BEGIN, END = "<!-- written by make figures -->", "<!-- end of figures -->"


class Results:
    def __init__(self, path: Path) -> None:
        saved = json.loads(path.read_text())
        self.setting, self.plan = saved["setting"], saved["plan"]
        self.all = [Comparison(**each) for each in saved["comparisons"]]
        self.keys = [f"{count:,} keys" for count in self.plan["keys"]]

    def of(self, *suites: str) -> list[Comparison]:
        return [each for each in self.all if each.suite in suites]

    def find(self, suite: str, name: str) -> Comparison | None:
        return next((each for each in self.of(suite) if each.name == name), None)


def ratio(comparison: Comparison | None) -> str:
    if not comparison:
        return ""
    digits = 2 if abs(comparison.ratio - comparison.target) < 0.06 or comparison.ratio < 1 else 1
    text = f"{comparison.ratio:.{digits}f}x"
    return text if comparison.margin >= 1 else f"**{text}**"


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    filled = [row for row in rows if any(row[1:])]
    lines = [f"| {' | '.join(row)} |" for row in [header, *filled]]
    return "\n".join([caption, "", lines[0], "|---" * len(header) + "|", *lines[1:]]) if filled else ""


def peers(results: Results) -> str:
    def cells(found: Comparison | None) -> list[str]:
        return [f"{found.cost:.3f}", f"{found.peer} {found.peer_cost:.2f}", ratio(found)] if found else [""] * 3

    return table(
        "Seconds, and Weir's lead over the quicker peer:",
        ["workload", *(title for keys in results.keys for title in (f"Weir, {keys}", "peer", "lead"))],
        (
            [f"`{name}`", *(cell for keys in results.keys for cell in cells(results.find("peers", f"{name}, {keys}")))]
            for name in Workloads.NAMES
        ),
    )


def loops_and_threads(results: Results) -> str:
    titles = {"loops": "to the loop", "threads": "two threads"}
    columns = [(suite, keys) for suite in titles for keys in results.keys]
    return table(
        "One thread's time as a multiple of the plain C loop's, and the gain from a second thread:",
        ["workload", *(f"{titles[suite]}, {keys}" for suite, keys in columns)],
        (
            [f"`{name}`", *(ratio(results.find(suite, f"{name}, {keys}")) for suite, keys in columns)]
            for name in Workloads.NAMES
        ),
    )


def summary(label: str, group: Sequence[Comparison]) -> list[str]:
    if not group:
        return [label]
    worst = min(group, key=lambda each: each.margin)
    met = sum(each.margin >= 1 for each in group)
    median = statistics.median(each.ratio for each in group)
    return [label, f"{met} of {len(group)}", f"{median:.1f}x", f"{ratio(worst)}: {worst.name}"]


def many_cases(results: Results) -> str:
    shapes = {name: [each for each in results.of("shapes") if each.name.endswith(name)] for name in VARIANTS}
    return table(
        "The suites with many cases. For `live` and `scaling` the figure is Weir's growth, and else its lead:",
        ["suite", "met", "median", "worst"],
        [
            *(summary(f"`shapes`: {name}", group) for name, group in shapes.items()),
            *(summary(f"`{suite}`", results.of(suite)) for suite in ("breadth", "clients", "live", "scaling")),
        ],
    )


def worst_of_sweep(results: Results) -> str:
    worst = sorted(results.of("breadth", "clients"), key=lambda each: each.margin)[:10]
    return table(
        "The ten worst cases of `breadth` and `clients`:",
        ["case", "Weir, s", "DuckDB, s", "ratio"],
        (
            [f"`{each.name}`".replace("|", r"\|"), f"{each.cost:.3g}", f"{each.peer_cost:.3g}", ratio(each)]
            for each in worst
        ),
    )


def nexmark(results: Results) -> str:
    def cells(found: Comparison) -> list[str]:
        return [f"{found.cost:.3f}", f"{found.peer_cost:.2f}", ratio(found)]

    rows = results.of("nexmark")
    caption = f"Seconds for {results.plan['rows'] // 10:,} events. {results.setting}. **Bold** is under 20x."
    return table(
        textwrap.fill(caption, 120),
        ["query", "Weir, CPU", "Flink, CPU", "lead", "Weir, wall", "Flink, wall", "lead"],
        (
            [cpu.name.removesuffix(", CPU"), *cells(cpu), *cells(wall)]
            for cpu, wall in zip(rows[::2], rows[1::2], strict=True)
        ),
    )


def other_suites(results: Results) -> str:
    shown = results.of("peers", "loops", "threads", "shapes", "live", "scaling", "breadth", "clients", "nexmark")
    return table(
        "All other rows:",
        ["suite", "work", "Weir", "beside", "ratio", "target"],
        (
            [
                f"`{each.suite}`",
                each.name,
                f"{each.cost:.3g} {each.unit}",
                f"{each.peer} {each.peer_cost:.3g} {each.unit}",
                ratio(each),
                f"at most {each.target:g}x its cost" if each.is_ceiling else f"{each.target:g}x as fast",
            ]
            for each in results.all
            if each not in shown
        ),
    )


def figures(results: Results) -> str:
    opening = (
        f"{results.setting}. Each stream has {results.plan['rows']:,} rows, and the seed is {results.plan['seed']}."
        " Figures in **bold** miss their target."
    )
    chart = "![How many times as fast Weir is as the quicker of DuckDB and Polars](performance.svg)"
    tables: list[Callable[[Results], str]] = [peers, loops_and_threads, many_cases, worst_of_sweep, other_suites]
    return "\n\n".join(filter(None, [textwrap.fill(opening, 120), chart, *(make(results) for make in tables)]))


def headline(results: Results) -> str:
    leads, files = ([each.ratio for each in results.of(suite)] for suite in ("peers", "files"))
    text = (
        f"On ten workloads over {results.plan['rows']:,} rows in memory, Weir is {min(leads):.1f} to {max(leads):.0f}"
        f" times as fast as the quicker of DuckDB and Polars, with a median of {statistics.median(leads):.1f}."
    )
    if files:
        text += f" From file to file it is {min(files):.1f} to {max(files):.1f} times as fast."
    return textwrap.fill(text, 120)


def rewrite(page: Path, text: str) -> None:
    before, rest = page.read_text().split(BEGIN)
    page.write_text(f"{before}{BEGIN}\n{text}\n{END}{rest.split(END)[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--root", type=Path, default=Path(), help="the folder that has README.md and docs")
    arguments = parser.parse_args()
    results = Results(arguments.results)
    if not results.of("peers"):
        parser.error(f"{arguments.results} holds no result of the suite peers")
    caption = f"{results.plan['rows']:,} rows a stream\n{results.setting}"
    save_chart(results.of("peers", "files"), caption, arguments.root / "docs/performance.svg")
    rewrite(arguments.root / "docs/performance.md", figures(results))
    rewrite(arguments.root / "README.md", headline(results))
    if results.of("nexmark"):
        rewrite(arguments.root / "docs/nexmark.md", nexmark(results))


if __name__ == "__main__":
    main()
