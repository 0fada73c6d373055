"""Small random inputs, crowded so that times, keys and whole rows often coincide."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from random import Random
from typing import Any

from .lifetimes import OPEN_END, OPEN_START, SECOND, Event, Row, alive, latest_rows

EPOCH = datetime(1970, 1, 1)
TYPES = {"k": "int", "s": "text", "x": "double", "v": "int", "ts": "time", "te": "time"}
SQL_TYPES = {"int": "BIGINT", "text": "TEXT", "double": "DOUBLE", "time": "TIMESTAMP"}
TEXTS = ["a", "b", "a text that is long", "a text that is longer"]

# A name's kind, its columns and the rest of its declaration. Columns of one name are in one place in all of them.
SOURCES = {
    "a": ("points", "k s x v ts", "EVENT TIME ts"),
    "b": ("points", "k s x v ts", "EVENT TIME ts"),
    "u": ("intervals", "k s x v ts te", "EVENT TIME ts UNTIL te"),
    "w": ("intervals", "k s x v ts te", "EVENT TIME ts UNTIL te"),
    "p": ("relation", "k s x v ts", "EVENT TIME ts PRIMARY KEY (k) DELETE WHEN v = 0"),
    "t": ("table", "k s x v", ""),
}

# Where the data starts, the step between its times, and the calendar unit that a few steps make.
CLOCKS = [
    ("2026-01-01 10:00:00", SECOND, ""),
    ("2026-01-01 10:00:00", SECOND // 2, ""),
    ("1969-12-31 23:59:54", SECOND, ""),
    ("1931-05-04 00:00:01", SECOND, ""),
    ("2026-03-27 23:00:00", 6 * 3600 * SECOND, "DAY"),
    ("1969-11-01 00:00:00", 240 * 3600 * SECOND, "MONTH"),
]


@lru_cache(maxsize=4096)
def parse_time(text: str) -> int:
    whole, _, fraction = text.partition(".")
    return (datetime.fromisoformat(whole) - EPOCH) // timedelta(seconds=1) * SECOND + int(fraction.ljust(9, "0"))


def format_time(ticks: int) -> str:
    return f"{EPOCH + timedelta(seconds=ticks // SECOND)}" + re.sub(r"\.?0*$", "", f".{ticks % SECOND:09}")


def format_csv(names: list[str], types: list[str], rows: list[Row]) -> str:
    def cell(value: Any, type_name: str) -> str:
        if value is None:
            return ""
        return format_time(value) if type_name == "time" else str(value).lower() if type_name == "bool" else str(value)

    return "".join(",".join(line) + "\n" for line in [names, *(map(cell, row, types) for row in rows)])


@dataclass(frozen=True)
class Dataset:
    rows: dict[str, list[Row]]
    step: int
    calendar: str

    def csv(self, name: str) -> str:
        columns = SOURCES[name][1].split()
        return format_csv(columns, [TYPES[column] for column in columns], self.rows[name])

    def declaration(self, name: str) -> str:
        kind, columns, clauses = SOURCES[name]
        schema = ", ".join(f"{column} {SQL_TYPES[TYPES[column]]}" for column in columns.split())
        return (
            f"CREATE {'TABLE' if kind == 'table' else 'STREAM'} {name} ({schema}) FROM '{name}.csv' {clauses}".strip()
        )

    def events(self, name: str) -> list[Event]:
        kind = SOURCES[name][0]
        if kind == "table":
            return [Event(OPEN_START, OPEN_END, row) for row in self.rows[name]]
        points = [Event(row[4], row[4] + 1, row, (row[4], place)) for place, row in enumerate(self.rows[name])]
        if kind == "intervals":
            return alive([event._replace(end=OPEN_END if event.row[5] is None else event.row[5]) for event in points])
        if kind == "relation":
            return [event for event in latest_rows(points, (0,), 1) if event.row[3] != 0]
        return points

    def extent(self, names: frozenset[str]) -> tuple[int, int]:
        """The first event time and the horizon of these sources."""
        times = [time for name in names for row in self.rows[name] for time in row[4:] if time is not None]
        # A row that holds at no instant is no event.
        starts = [row[4] for name in names for row in self.rows[name] if len(row) > 4 and row[5:] != row[4:5]]
        return min(starts, default=OPEN_END), max(times, default=OPEN_START)


def random_dataset(rng: Random) -> Dataset:
    origin, step, calendar = rng.choice(CLOCKS)
    steps, keys, nulls = rng.choice([3, 8, 12, 16]), rng.randint(1, 4), rng.choice([0, 0.1, 0.25])
    has_stray_ticks = rng.random() < 0.25

    def maybe(value: Any) -> Any:
        return None if rng.random() < nulls else value

    def row(width: int) -> Row:
        start = parse_time(origin) + rng.randrange(steps) * step + has_stray_ticks * rng.choice([0, 0, 1, -1])
        end = None if rng.random() < 0.15 else start + rng.randrange(6) * step
        values = rng.randrange(keys), rng.choice(TEXTS[-keys:]), rng.randint(-4, 8) / 4, rng.randint(-1, 4)
        return (*map(maybe, values), start, end)[:width]

    def rows(width: int) -> list[Row]:
        count = rng.choice([0, 1, 30]) if rng.random() < 0.08 else rng.randint(3, 6 if width == 4 else 12)
        made = [row(width) for _ in range(count)]
        made = [row for row in made if any(value is not None for value in row)]  # CSV skips a row of empty fields
        made += rng.sample(made, min(len(made), rng.randint(0, 2)))
        return sorted(made, key=lambda row: row[4:5]) if rng.random() < 0.5 else made

    return Dataset({name: rows(len(source[1].split())) for name, source in SOURCES.items()}, step, calendar)
