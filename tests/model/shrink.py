"""Makes a failing query and its data as small as they get, and writes them as a SQL test."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .dataset import Dataset, format_csv
from .engine import OUT_OF_ORDER, TIMED_OUT, faults
from .lifetimes import Unspecified, ascending
from .query import Query
from .tree import Node

DROPPABLE = ("conjuncts", "correlation")


def simpler_nodes(node: Node) -> Iterator[Node]:
    """Trees that differ in one place. What is above a node relies on its shape, which therefore stays."""
    for index, child in enumerate(node.inputs):
        for simpler in [*list(child.walk())[1:], *simpler_nodes(child)]:
            try:
                if simpler.shape == child.shape:
                    yield replace(node, inputs=(*node.inputs[:index], simpler, *node.inputs[index + 1 :]))
            except Unspecified:
                continue
    if getattr(node, "style", "inline") != "inline":
        yield replace(node, style="inline")
    for name in DROPPABLE:
        items = getattr(node, name, ()) if getattr(node, "spelling", "ON") in ("ON", ",") else ()
        yield from (replace(node, **{name: items[:at] + items[at + 1 :]}) for at in range(len(items)))


def simpler_roots(node: Node) -> Iterator[Node]:
    """Nothing relies on the columns of the root, so it may lose some."""
    for name in ("calls", "items"):
        items = getattr(node, name, ())
        if len(items) > 1:
            yield from (replace(node, **{name: items[:at] + items[at + 1 :]}) for at in range(len(items)))
    yield from simpler_nodes(node)


def simpler_queries(query: Query, data: Dataset) -> Iterator[tuple[Query, Dataset]]:
    for node in sorted(list(query.node.walk())[1:], key=lambda node: node.size):
        yield replace(query, node=node, emit="" if node.shape.kind == "table" else "INTERVALS"), data
    for at in range(len(query.settings)):
        yield replace(query, settings=query.settings[:at] + query.settings[at + 1 :]), data
    if query.emit:
        yield replace(query, emit=""), data
    for node in simpler_roots(query.node):
        yield replace(query, node=node), data


def smaller_data(query: Query, data: Dataset) -> Iterator[tuple[Query, Dataset]]:
    for parts in (1, 2, 4, 64):
        for name in sorted(query.node.sources):
            rows = data.rows[name]
            count = max(1, len(rows) // parts)
            for at in range(0, len(rows), count):
                yield query, replace(data, rows=data.rows | {name: rows[:at] + rows[at + count :]})


def fault_of(weir: Path, query: Query, data: Dataset) -> str | None:
    try:
        return faults(weir, data, [(query, query.answer(data, {}))])[0]
    except Unspecified:
        return None


def shrink(weir: Path, query: Query, data: Dataset, fault: str) -> tuple[Query, Dataset, str]:
    if fault == TIMED_OUT:  # each try would take as long again
        return query, data, fault
    for candidates in (simpler_queries, smaller_data, simpler_queries, smaller_data):
        while smaller := next(((*c, found) for c in candidates(query, data) if (found := fault_of(weir, *c))), None):
            query, data, fault = smaller
    return query, data, fault


def as_sql_test(query: Query, data: Dataset, fault: str) -> str:
    sources, answer = sorted(query.node.sources), query.answer(data, {})
    statements, names = query.write()
    rows = sorted(answer.rows, key=lambda row: (query.time_of(answer.added, row), ascending(row)))
    script = [
        *(f"SET {name} = {value}" for name, value in query.settings),
        *map(data.declaration, sources),
        *statements,
    ]
    return "".join(
        [
            *(f"# {line}\n" for line in fault.splitlines()),
            *(f"=== file {name}.csv\n{data.csv(name)}" for name in sources),
            "=== run\n",
            *(f"{statement};\n" for statement in script),
            "=== expect ordered\n" if fault == OUT_OF_ORDER else "=== expect\n",
            format_csv(answer.added + names, answer.types, rows),
        ]
    )
