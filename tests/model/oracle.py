"""Asks DuckDB for plain SQL. An operator's inputs are the tables x and y, with these columns:

i     an instant at which the row is alive; an operator's SQL keeps instants apart, and so answers for all at once
f, t  the row's lifetime
n     its place in the order of its input
c0…   its columns, with times as ticks
"""

from bisect import bisect_left
from functools import cache

import duckdb
import pyarrow as pa

from .lifetimes import OPEN_END, OPEN_START, Event, Row, intervals, require

MOST_ROWS = 4000
ARROW_TYPES = {
    "int": pa.int64(),
    "time": pa.int64(),
    "double": pa.float64(),
    "rough": pa.float64(),
    "text": pa.string(),
    "bool": pa.bool_(),
}

Input = tuple[list[Event], tuple[str, ...]]


@cache
def connection() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"threads": 1})
    database.execute("PRAGMA disable_optimizer")  # on so few rows it costs more than it saves
    database.execute("SET error_on_division_by_zero = false")  # it keeps to no order of conjuncts
    return database


def columns(table: str, count: int) -> list[str]:
    return [f"{table}.c{index}" for index in range(count)]


def as_table(rows: list[Row], types: tuple[str, ...]) -> pa.Table:
    require(len(rows) <= MOST_ROWS)
    types = ("int", "int", "int", "int", *types)
    values = zip(*rows, strict=True) if rows else [()] * len(types)
    arrays = [pa.array(column, ARROW_TYPES[name]) for column, name in zip(values, types, strict=True)]
    return pa.table(arrays, names=["i", "f", "t", "n", *(f"c{index}" for index in range(len(types) - 4))])


def fetch(sql: str, x: pa.Table, y: pa.Table | None = None) -> list[Row]:
    """DuckDB finds x and y among this function's variables."""
    rows = connection().execute(sql).fetchmany(MOST_ROWS + 1)
    require(len(rows) <= MOST_ROWS)
    return rows


def in_order(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: event.order)


def for_each_event(items: list[str], condition: str, source: Input) -> list[Event]:
    """SELECT items WHERE condition, on rows that keep their lifetimes and their order."""
    events = in_order(source[0])
    table = as_table([(e.start, e.start, e.end, n, *e.row) for n, e in enumerate(events)], source[1])
    rows = fetch(f"SELECT n, {', '.join(items)} FROM x WHERE {condition}", table)
    return [events[row[0]]._replace(row=row[1:]) for row in rows]


def at_each_instant(sql: str, kind: str, *inputs: Input) -> list[Event]:
    """Runs SQL that selects i, f, t and the result's columns.

    A relation is what holds from each instant to the next. A stream's row is the one seen at its own start f.
    """
    times = {OPEN_START} | {event.start for events, _ in inputs for event in events}
    if kind == "relation":
        times |= {event.end for events, _ in inputs for event in events}
    instants = sorted(times - {OPEN_END})

    def snapshots(events: list[Event]) -> list[Row]:
        return [
            (instant, event.start, event.end, n, *event.row)
            for n, event in enumerate(in_order(events))
            for instant in instants[bisect_left(instants, event.start) : bisect_left(instants, event.end)]
        ]

    rows = fetch(sql, *(as_table(snapshots(events), types) for events, types in inputs))
    if kind == "table":
        return [Event(OPEN_START, OPEN_END, row[3:]) for row in rows]
    if kind == "relation":
        following = dict(zip(instants, [*instants[1:], OPEN_END], strict=True))
        return intervals([Event(row[0], following[row[0]], row[3:]) for row in rows])
    return [Event(row[1], row[2], row[3:]) for row in rows if row[0] == row[1]]
