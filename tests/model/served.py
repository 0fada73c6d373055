"""Runs queries as the views and sinks of a server that gets its rows one push at a time and is restarted between them.
Live inputs have no end, so the changes are compared with the model's up to the horizon."""

import json
from random import Random

from server import Server

from .dataset import SOURCES, SQL_TYPES, TYPES, Dataset, format_csv, format_time, parse_time
from .engine import difference
from .lifetimes import OPEN_START, Unspecified
from .query import Answer, Query

STREAMS = [name for name, (kind, _, _) in SOURCES.items() if kind != "table"]
STEPS_PAST_THE_DATA = 60
NEEDS_AN_END = "finite"


def declare(server: Server, data: Dataset) -> None:
    (server.files / "t.csv").write_text(data.csv("t"))
    server.sql(data.declaration("t"))
    for name in STREAMS:
        _, columns, clauses = SOURCES[name]
        schema = ", ".join(f"{column} {SQL_TYPES[TYPES[column]]}" for column in columns.split())
        server.sql(f"CREATE STREAM {name} ({schema}) {clauses}")


def create_sink(server: Server, number: int, query: Query) -> list[str] | None:
    """The names of its columns, or None if the query needs a finite input."""
    (*views, select), names = Query(query.node).write(f"view{number}_")
    sink = f"CREATE SINK sink{number} TO '{number}.jsonl' AS {select} EMIT CHANGES"
    answer = server.request("POST", "/api/sql", ";\n".join([*views, sink]))
    assert answer.status == 200 or NEEDS_AN_END in answer.text, f"{views} {sink}\n{answer.text}"
    return names if answer.status == 200 else None


def feed(server: Server, data: Dataset, rng: Random) -> None:
    waiting = {name: sorted(data.rows[name], key=lambda row: row[4]) for name in STREAMS}
    last = max((row[4] for rows in waiting.values() for row in rows), default=0)
    while names := [name for name in STREAMS if waiting[name]]:
        name, count = rng.choice(names), rng.randint(1, 3)
        columns = SOURCES[name][1].split()
        server.push(name, format_csv(columns, [TYPES[column] for column in columns], waiting[name][:count]))
        del waiting[name][:count]
        if rng.random() < 0.2:
            server.restart(kill=rng.random() < 0.5)
    end = format_time(last + STEPS_PAST_THE_DATA * data.step)
    server.sql("".join(f"ADVANCE {name} TO '{end}';" for name in STREAMS) + "SELECT 1")


def up_to(horizon: int, output: str) -> str:
    times = [(line, json.loads(line)["event_time"]) for line in output.splitlines(keepends=True)]
    return "".join(line for line, time in times if time is None or parse_time(time) <= horizon)


def served_faults(server: Server, data: Dataset, queries: list[Query], rng: Random) -> dict[str, str | None]:
    """What is wrong with each query that a server can run, under its SQL."""
    declare(server, data)
    running: list[tuple[int, Query, Answer, list[str]]] = []
    for number, given in enumerate(queries):
        query = Query(given.node, "CHANGES")
        try:
            answer = query.answer(data, {})
        except Unspecified:
            continue
        if data.extent(query.node.sources)[1] != OPEN_START and (names := create_sink(server, number, query)):
            running.append((number, query, answer, names))
    feed(server, data, rng)
    failures = {row["name"]: row["status"] for row in server.sql("SHOW SINKS") if row["status"].startswith("failed")}
    found = {}
    for number, query, answer, names in running:
        horizon = data.extent(query.node.sources)[1]
        wanted = answer._replace(rows=[row for row in answer.rows if row[0] is None or row[0] <= horizon])
        output = up_to(horizon, (server.files / f"{number}.jsonl").read_text())
        found[";\n".join(query.write()[0])] = failures.get(f"sink{number}") or difference(
            (query, wanted), names, output
        )
    return found
