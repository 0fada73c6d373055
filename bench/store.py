"""A stored table beside DuckDB's database file: loading, size and scanning, and a table made by one-row INSERTs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

import weir
from bench.engines import total_in_duckdb
from bench.native import total_result
from bench.plan import Plan
from bench.timing import Answer, Comparison, beside_best_peer, race

REGIONS, CUSTOMERS = 20, 1_000_000
ROLL_UP = """
    SELECT region, date_trunc('month', ts) AS month, count(*) AS n, avg(amount) AS mean, max(amount) AS top
    FROM sales {cubes} WHERE ts >= '2024-01-22 09:30' AND ts < '2025-11-07 16:45' GROUP BY 1, 2
"""
CHECKED = ["n", "mean", "top"]
SCAN = ROLL_UP.format(cubes="USING NO CUBES")


def make_sales(rows: int, seed: int) -> pa.Table:
    """Two years, in time order."""
    random = np.random.default_rng(seed)
    start, end = np.array(["2024-01-01", "2026-01-01"], "datetime64[ms]").astype(np.int64)
    names = pa.array(f"region {number}" for number in range(REGIONS))
    return pa.table(
        {
            "ts": pa.array(np.sort(random.integers(start, end, rows)) * 1000, pa.timestamp("us")),
            "region": names.take(random.integers(REGIONS, size=rows)),
            "customer": random.integers(CUSTOMERS, size=rows),
            "quantity": pa.array(random.integers(1, 20, size=rows), mask=random.random(rows) < 0.05),
            "amount": random.integers(100_000, size=rows) / 100,
        }
    )


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def load_weir(folder: Path, sales: pa.Table) -> Answer:
    with weir.connect(folder) as db:
        db.table("made", sales)
        db.sql("CREATE TABLE sales AS SELECT * FROM made")
        return total_result(db.sql("SELECT count(*) AS n FROM sales"), ["n"])


def load_duckdb(folder: Path, sales: pa.Table) -> Answer:
    folder.mkdir()
    with duckdb.connect(folder / "db") as db:
        db.from_arrow(sales).create("sales")
        return total_in_duckdb(db, "SELECT count(*) AS n FROM sales", ["n"])


def bulk(plan: Plan, folder: Path) -> Iterator[Comparison]:
    sales = make_sales(2 * plan.rows, plan.seed)
    ours, theirs = ([folder / f"{name}{turn}" for turn in range(plan.repeats)] for name in ("weir", "duckdb"))
    next_ours, next_theirs = iter(ours), iter(theirs)
    loads = {"Weir": lambda: load_weir(next(next_ours), sales), "DuckDB": lambda: load_duckdb(next(next_theirs), sales)}
    yield beside_best_peer("store", "loading, durably", race(loads, plan.repeats), 1)
    sizes = megabytes(ours[0]), megabytes(theirs[0])
    yield Comparison("store", "size on disk", sizes[0], "DuckDB", sizes[1], 1.2, is_ceiling=True, unit="MB")
    with weir.connect(ours[0]) as db, duckdb.connect(theirs[0] / "db") as peer:
        scans = {
            "Weir": lambda: total_result(db.sql(SCAN), CHECKED),
            "DuckDB": lambda: total_in_duckdb(peer, ROLL_UP.format(cubes=""), CHECKED),
        }
        yield beside_best_peer("store", "a ragged range, with no cubes", race(scans, 3 * plan.repeats), 1)


def row_by_row(plan: Plan, folder: Path) -> Comparison:
    sales = make_sales(plan.rows // 100, plan.seed)
    load_weir(folder / "whole", sales)
    with weir.connect(folder / "whole") as whole, weir.connect(folder / "singly") as singly:
        singly.sql("CREATE TABLE sales (ts TIMESTAMP, region TEXT, customer BIGINT, quantity BIGINT, amount DOUBLE)")
        for row in sales.to_pylist():
            values = ", ".join("NULL" if value is None else f"'{value}'" for value in row.values())
            singly.sql(f"INSERT INTO sales VALUES ({values})")
        scans = {
            "singly": lambda: total_result(singly.sql(SCAN), CHECKED),
            "at once": lambda: total_result(whole.sql(SCAN), CHECKED),
        }
        seconds = race(scans, 10 * plan.repeats)
    name = f"scan after {sales.num_rows:,} one-row INSERTs"
    return Comparison("store", name, seconds["singly"], "at once", seconds["at once"], 2, is_ceiling=True)


def store(plan: Plan) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        yield from bulk(plan, Path(folder))
        yield row_by_row(plan, Path(folder))
