"""A whole statement with its settings, and the model's answer to it."""

from dataclasses import dataclass
from typing import NamedTuple

from . import lifetimes
from .dataset import Dataset
from .lifetimes import OPEN_START, Event, Row, require
from .sources import bound
from .tree import Node, World, Writer

DEFAULT_SETTINGS = {
    "batch_size": "2048",
    "optimizer": "on",
    "restore_each_batch": "off",
    "threads": "1",
    "always_slice": "off",
}


class Answer(NamedTuple):
    added: list[str]  # the columns that come before the query's own
    types: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Query:
    node: Node
    emit: str = ""
    settings: tuple[tuple[str, str], ...] = ()

    def write(self, view_prefix: str = "view") -> tuple[list[str], list[str]]:
        """Its statements, and the names of its own columns."""
        writer = Writer(view_prefix)
        sql, names = writer.statement(self.node)
        return [*writer.views, f"{sql} EMIT {self.emit}" if self.emit else sql], names

    def answer(self, data: Dataset, known: dict[object, list[Event]]) -> Answer:
        shape = self.node.shape
        require(not shape.gap and not self.node.free_groups and (self.emit == "CHANGES" or not shape.is_vague))
        require(shape.kind != "table" or not self.emit)
        world = World(data, *data.extent(self.node.sources), known)
        events = world.events(self.node)
        if self.emit == "FINAL":
            require(shape.kind in ("intervals", "relation") and world.horizon != OPEN_START)
            return Answer([], [*shape.types], [e.row for e in events if e.start <= world.horizon < e.end])
        if self.emit == "CHANGES":
            rows = [(bound(at), diff, *event.row) for at, diff, event in lifetimes.changes(events)]
            return Answer(["event_time", "diff"], ["time", "int", *shape.types], rows)
        if self.emit or shape.kind in ("intervals", "relation"):
            events = lifetimes.intervals(events) if shape.kind == "relation" else events
            rows = [(bound(event.start), bound(event.end), *event.row) for event in events]
            return Answer(["valid_from", "valid_to"], ["time", "time", *shape.types], rows)
        return Answer([], [*shape.types], [event.row for event in events])

    def time_of(self, added: list[str], row: Row) -> Row:
        """What the output is ordered by, as far as it shows its times."""
        if not added:
            return ()
        if added[0] == "event_time":
            return row[0] is not None, row[0], row[1]
        return (row[1] is None, row[1]) if self.node.shape.kind == "relation" else (row[0] is not None, row[0])
