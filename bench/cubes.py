"""A roll-up over a ragged range of time: Weir from a cube in its folder, and DuckDB by a scan of its file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

import weir
from bench.engines import total_in_duckdb
from bench.native import total_result
from bench.plan import Plan
from bench.store import CHECKED, ROLL_UP, make_sales
from bench.timing import Comparison, beside_best_peer, race

CUBE = "CREATE CUBE by_day ON sales AS SELECT region, date_trunc('day', ts), avg(amount), max(amount) GROUP BY 1, 2"
QUERY = ROLL_UP.format(cubes="")


def cubes(plan: Plan) -> Iterator[Comparison]:
    sales = make_sales(2 * plan.rows, plan.seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        weir.connect(Path(folder, "weir")) as db,
        duckdb.connect(Path(folder, "sales.duckdb")) as peer,
    ):
        db.table("made", sales)
        db.sql("CREATE TABLE sales AS SELECT * FROM made")
        db.sql(CUBE)
        peer.from_arrow(sales).create("sales")
        peer.execute("CHECKPOINT")
        contestants = {
            "Weir": lambda: total_result(db.sql(QUERY), CHECKED),
            "DuckDB": lambda: total_in_duckdb(peer, QUERY, CHECKED),
        }
        yield beside_best_peer("cubes", "a ragged range, from a cube", race(contestants, plan.repeats), 20)
