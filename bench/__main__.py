"""Measures Weir beside its peers, checks that their answers agree, and prints the ratios, worst first."""

import argparse
import dataclasses
import json
import os
import platform
import re
import sys
from pathlib import Path

import duckdb
import polars as pl

import weir
from bench import file_suites, memory_suites, native
from bench.breadth.cases import FAMILIES
from bench.breadth.clients import clients
from bench.breadth.suite import breadth
from bench.cluster import cluster
from bench.cubes import cubes
from bench.data import VARIANTS
from bench.kafka_suite import kafka
from bench.nexmark.queries import QUERIES
from bench.nexmark.suite import nexmark
from bench.plan import Plan
from bench.postgres_suite import postgres
from bench.scaling import OPERATORS, scaling
from bench.store import store
from bench.timing import Comparison
from bench.upkeep import upkeep
from bench.workloads import Workloads

SUITES = {
    "peers": (memory_suites.peers, "ten workloads in memory, beside DuckDB and Polars"),
    "loops": (memory_suites.loops, "four of them on one thread, beside a plain C loop"),
    "shapes": (memory_suites.shapes, "the ten with other keys, NULLs and payload columns"),
    "files": (file_suites.files, "CSV to CSV and JSON Lines to JSON Lines, through the command"),
    "small": (file_suites.small, "1,000 rows, through the command and through Python"),
    "threads": (memory_suites.threads, "two threads beside one"),
    "live": (file_suites.live, "a pipe, beside a tenth of its rows"),
    "store": (store, "a stored table of twice --rows, beside DuckDB: loading, size and scans"),
    "upkeep": (upkeep, "an idle server, and a restart after kill -9 beside one with a tenth of the history"),
    "kafka": (kafka, "a fifth of --rows from and to a Kafka broker, beside Confluent's client"),
    "server": (postgres, "COPY, INSERT and SUBSCRIBE, beside PostgreSQL"),
    "cubes": (cubes, "a roll-up of twice --rows from a cube, beside DuckDB's scan"),
    "cluster": (cluster, "three workloads on two Spark workers, beside Spark SQL"),
    "scaling": (scaling, "each operator on a tenth of --rows, beside a hundredth"),
    "breadth": (breadth, "every operator, aggregate, function family and type on a fifth of --rows, beside DuckDB"),
    "clients": (clients, "each type and family on a twentieth, through the command, Python and the server"),
    "nexmark": (nexmark, "Nexmark on a tenth of --rows, on one thread, beside Flink, which Maven fetches"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:9}{purpose}" for name, (_, purpose) in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    workloads = sorted({*Workloads.NAMES, *OPERATORS, *FAMILIES, *QUERIES, "filter", "types"})
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all")
    parser.add_argument("--only", nargs="+", default=[], choices=workloads, metavar="WORKLOAD", help="%(choices)s")
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=VARIANTS, help="for shapes")
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each stream (%(default)s)")
    parser.add_argument("--keys", type=int, nargs="+", default=[1000, 1_000_000], help="%(default)s")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--save", type=Path, default=Path("build/bench.json"), help="%(default)s")
    parser.add_argument("--strict", action="store_true", help="exit with status 1 if a target is missed")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    return arguments


def describe_setting() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    return f"Weir {weir.__version__}, DuckDB {duckdb.__version__}, Polars {pl.__version__}; {machine}"


def main() -> int:
    arguments = parse_arguments()
    plan = Plan(**{field.name: getattr(arguments, field.name) for field in dataclasses.fields(Plan)})
    native.library()  # Compiled now, off the clock.
    arguments.save.parent.mkdir(parents=True, exist_ok=True)
    comparisons: list[Comparison] = []
    for suite in arguments.suites or SUITES:
        for comparison in SUITES[suite][0](plan):
            print(comparison, file=sys.stderr)
            comparisons.append(comparison)
            saved = {"setting": describe_setting(), "plan": plan, "comparisons": comparisons}
            arguments.save.write_text(json.dumps(saved, default=dataclasses.asdict, indent=1) + "\n")

    print(f"\n{describe_setting()}; {plan.rows:,} rows; seed {plan.seed}")
    print(f"{'suite':8} {'worst first':36} {'Weir':>9}     {'beside':22} {'ratio':>8}  target")
    for comparison in sorted(comparisons, key=lambda each: each.margin):
        print(comparison)
    missed = sum(comparison.margin < 1 for comparison in comparisons)
    print(f"{len(comparisons) - missed} met, {missed} missed")
    return int(arguments.strict and (missed > 0 or not comparisons))


if __name__ == "__main__":
    sys.exit(main())
