"""What all operators share: the facts known of a result, its evaluation, and the SELECT that is being written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import count
from typing import ClassVar

from .dataset import Dataset
from .lifetimes import Event, Grid, require
from .oracle import Input

STREAMS = ("points", "windows", "intervals")
MOST_EVENTS = 300
LARGEST_DOUBLE = 1e12  # below it, sums stay exact


class Stage(IntEnum):
    """How far a SELECT has got. An operator that comes too late for it needs a subquery first."""

    ITEM = 0
    JOINED = 1
    FILTERED = 2
    PROJECTED = 3
    GROUPED = 4
    LISTED = 5  # the select list is final
    DISTINCT = 6
    CLOSED = 7


@dataclass(frozen=True)
class Shape:
    kind: str
    types: tuple[str, ...]
    stage: Stage = Stage.ITEM
    now: bool | None = False  # whether points have passed a [NOW]; None where that is open to doubt
    order: str = ""  # what settles equal times: "source", "columns", or nothing that the language names
    grid: tuple[Grid, int] | None = None  # of windows, with their shift
    bounds: int | None = None  # where window_start is, followed by window_end, while they are pseudo-columns
    has_pseudo_columns: bool = False
    gap: int = 0  # of a SESSION that awaits its aggregate
    time: int | None = None  # a column that is the event time, or the window's start
    is_source: bool = False  # the columns are still those of a source, under their names
    may_repeat_keys: bool = False  # a GROUP APPLY, which leaves such columns out of `*`
    is_vague: bool = False  # the language leaves the kind in doubt, so only its changes can be checked
    stems: bool = False  # every row stems from the rows of a GROUP APPLY's key


@dataclass(frozen=True, eq=False)
class Node:
    """An operator. Reading `shape` raises Unspecified if it may not follow its inputs."""

    inputs: tuple[Node, ...]
    uses_extent: ClassVar[bool] = False

    def derive(self, *inputs: Shape) -> Shape:
        raise NotImplementedError

    def evaluate(self, world: World) -> list[Event]:
        raise NotImplementedError

    def write(self, writer: Writer) -> Select:
        raise NotImplementedError

    @cached_property
    def shape(self) -> Shape:
        require(not any(node.shape.is_vague for node in self.inputs))
        return self.derive(*(node.shape for node in self.inputs))

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset().union(*(node.sources for node in self.inputs))

    @cached_property
    def free_groups(self) -> frozenset[Node]:
        return frozenset().union(*(node.free_groups for node in self.inputs))

    @cached_property
    def needs_extent(self) -> bool:
        return self.uses_extent or any(node.needs_extent for node in self.inputs)

    @cached_property
    def size(self) -> int:
        return 1 + sum(node.size for node in self.inputs)

    def walk(self) -> Iterator[Node]:
        yield self
        for node in self.inputs:
            yield from node.walk()


@dataclass
class World:
    """The data as one statement sees it. Statements over one data set may share `known`."""

    data: Dataset
    first_time: int
    horizon: int
    known: dict[object, list[Event]]
    groups: dict[Node, list[Event]] = field(default_factory=dict)

    def events(self, node: Node) -> list[Event]:
        key = (node, self.first_time, self.horizon) if node.needs_extent else node
        if key not in self.known:
            events = node.evaluate(self)
            require(len(events) <= MOST_EVENTS)
            require(all(abs(v) < LARGEST_DOUBLE for event in events for v in event.row if type(v) is float))
            self.known[key] = events
        return self.known[key]

    def input(self, node: Node) -> Input:
        return self.events(node), node.shape.types


@dataclass
class Select:
    columns: list[str]
    source: str = ""
    alias: str = ""
    windows_after_alias: str = ""
    where: list[str] = field(default_factory=list)
    group_by: list[str] = field(default_factory=list)
    having: list[str] = field(default_factory=list)
    distinct: bool = False
    order_by: list[tuple[int, str]] = field(default_factory=list)
    limit: str = ""
    implies_bounds: bool = False  # the first two columns are left for Weir to add
    may_add_bounds: bool = False  # an aggregate over a subquery of windows, whose bounds it may or may not show
    whole: tuple[str, list[str]] | None = None  # a query that is no SELECT, and its columns' names

    def from_clause(self) -> str:
        return f"{self.source} AS {self.alias}{self.windows_after_alias}" if self.alias else self.source

    def names(self) -> list[str]:
        return [column.partition(".")[2] for column in self.columns]


def hide_pseudo_columns(names: list[str]) -> bool:
    return "window_start" in names or "valid_from" in names


class Writer:
    """Writes one statement, and gives every alias and column a name of its own."""

    def __init__(self, view_prefix: str) -> None:
        self.view_prefix = view_prefix
        self.numbers = count(1)
        self.views: list[str] = []
        self.withs: list[str] = []
        self.named: dict[Node, tuple[str, list[str]]] = {}

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def item(self, source: str, names: list[str]) -> Select:
        alias = declared = self.fresh("q")
        if hide_pseudo_columns(names):
            names = [self.fresh("c") for _ in names]
            declared += f" ({', '.join(names)})"
        return Select([f"{alias}.{name}" for name in names], source, declared)

    def query(self, node: Node) -> tuple[str, list[str]]:
        return self.finish(node.write(self))

    def finish(self, select: Select) -> tuple[str, list[str]]:
        if select.whole:
            return select.whole
        implied = ["window_start", "window_end"] if select.implies_bounds else []
        listed = {self.fresh("c"): column for column in select.columns[len(implied) :]}
        names = implied + list(listed)
        clauses = {
            "SELECT DISTINCT" if select.distinct else "SELECT": ", ".join(f"{c} AS {n}" for n, c in listed.items()),
            "FROM": select.from_clause(),
            "WHERE": " AND ".join(select.where),
            "GROUP BY": ", ".join(select.group_by),
            "HAVING": " AND ".join(select.having),
            "ORDER BY": ", ".join(names[index] + direction for index, direction in select.order_by),
        }
        sql = " ".join(f"{word} {text}" for word, text in clauses.items() if text) + select.limit
        return f"SELECT {', '.join(names)} FROM ({sql})" if select.may_add_bounds else sql, names

    def statement(self, node: Node) -> tuple[str, list[str]]:
        outer_withs, outer_named = self.withs, self.named
        self.withs, self.named = [], {}
        sql, names = self.query(node)
        sql = f"WITH {', '.join(self.withs)} {sql}" if self.withs else sql
        self.withs, self.named = outer_withs, outer_named
        return sql, names
