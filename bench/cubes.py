"""A roll-up over a ragged range of time: Weir from a cube in its folder, and DuckDB by a scan of its file."""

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
from bench.timing import Comparison, beside_best_peer, race

REGIONS = 20
CUBE = "CREATE CUBE by_day ON sales AS SELECT region, date_trunc('day', ts), avg(amount), max(amount) GROUP BY 1, 2"
ROLL_UP = """
    SELECT region, date_trunc('month', ts) AS month, count(*) AS n, avg(amount) AS mean, max(amount) AS top
    FROM sales WHERE ts >= '2024-01-22 09:30' AND ts < '2025-11-07 16:45' GROUP BY 1, 2
"""
CHECKED = ["n", "mean", "top"]


def make_sales(rows: int, seed: int) -> pa.Table:
    """Two years, in time order."""
    rng = np.random.default_rng(seed)
    start, end = np.array(["2024-01-01", "2026-01-01"], "datetime64[ms]").astype(np.int64)
    names = pa.array(f"region {number}" for number in range(REGIONS))
    return pa.table(
        {
            "ts": pa.array(np.sort(rng.integers(start, end, rows)), pa.timestamp("ms")),
            "region": names.take(rng.integers(REGIONS, size=rows)),
            "amount": rng.integers(100_000, size=rows) / 100,
        }
    )


def cubes(plan: Plan) -> Iterator[Comparison]:
    sales = make_sales(2 * plan.rows, plan.seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        weir.connect(Path(folder, "weir")) as db,
        duckdb.connect(Path(folder, "sales.duckdb")) as peer,
    ):
        db.table("made", sales)
        db.sql("CREATE TABLE sales ORDER BY ts AS SELECT * FROM made")
        db.sql(CUBE)
        peer.from_arrow(sales).create("sales")
        peer.execute("CHECKPOINT")
        contestants = {
            "Weir": lambda: total_result(db.sql(ROLL_UP), CHECKED),
            "DuckDB": lambda: total_in_duckdb(peer, ROLL_UP, CHECKED),
        }
        yield beside_best_peer("cubes", "a ragged range, from a cube", race(contestants, plan.repeats), 20)
