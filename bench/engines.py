"""The contestants, each holding the same two streams in memory in its own form."""

import functools
from collections.abc import Callable

import duckdb
import polars as pl
import pyarrow as pa

import weir
from bench.native import total_result
from bench.timing import Answer
from bench.workloads import Query


def connect_weir(a: pa.Table, b: pa.Table, threads: int | None = None) -> weir.Connection:
    db = weir.connect(threads=threads)
    db.stream("a", a, event_time="ts")
    db.stream("b", b, event_time="ts")
    return db


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    return db


def total_in_weir(db: weir.Connection, query: Query) -> Answer:
    return total_result(db.sql(query.weir), query.checked)


def total_in_duckdb(db: duckdb.DuckDBPyConnection, sql: str, columns: list[str]) -> Answer:
    sums = ", ".join(f"sum({name})::DOUBLE" for name in columns)
    return db.execute(f"SELECT count(*), {sums} FROM ({sql})").fetchall()[0]


def total_in_polars(frames: list[pl.LazyFrame], query: Query) -> Answer:
    return query.polars(*frames).select(pl.len(), pl.col(query.checked).cast(pl.Float64).sum()).collect().row(0)


class Engines:
    def __init__(self, a: pa.Table, b: pa.Table) -> None:
        self.weir = connect_weir(a, b)
        self.duckdb = connect_duckdb()
        self.duckdb.from_arrow(a).create("a")
        self.duckdb.from_arrow(b).create("b")
        self.polars = [pl.DataFrame(table).set_sorted("ts").lazy() for table in (a, b)]

    def contestants(self, query: Query) -> dict[str, Callable[[], Answer]]:
        return {
            "Weir": functools.partial(total_in_weir, self.weir, query),
            "DuckDB": functools.partial(total_in_duckdb, self.duckdb, query.duckdb, query.checked),
            "Polars": functools.partial(total_in_polars, self.polars, query),
        }
