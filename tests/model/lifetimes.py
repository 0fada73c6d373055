"""Rows with lifetimes, and what each window does to them. Everything here is as slow and plain as it can be."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

SECOND = 10**9
OPEN_START, OPEN_END = -(2**63) + 1, 2**63 - 2

Row = tuple[Any, ...]


class Unspecified(Exception):
    """The language gives this query no single answer, or its answer is too large to be worth checking."""


def require(condition: object) -> None:
    if not condition:
        raise Unspecified


class Event(NamedTuple):
    start: int
    end: int
    row: Row
    order: Row = ()  # its own time, then what settles equal times


def ascending(row: Row) -> Row:
    return tuple((value is None, value) for value in row)


def in_column_order(events: list[Event]) -> list[Event]:
    return [event._replace(order=(event.start, ascending(event.row))) for event in events]


def alive(events: list[Event]) -> list[Event]:
    return [event for event in events if event.start < event.end]


def moved(time: int, ticks: int) -> int:
    return time if time in (OPEN_START, OPEN_END) else time + ticks


def changes(events: list[Event]) -> list[tuple[int, int, Event]]:
    """(time, 1 or -1, event) in time order, netted within each instant."""
    comings: dict[tuple[int, Row], list[Event]] = defaultdict(list)
    goings: dict[tuple[int, Row], list[Event]] = defaultdict(list)
    for event in events:
        comings[event.start, event.row].append(event)
        if event.end != OPEN_END:
            goings[event.end, event.row].append(event)
    netted = [(at[0], -1, event) for at, gone in goings.items() for event in gone[len(comings.get(at, ())) :]]
    netted += [(at[0], 1, event) for at, come in comings.items() for event in come[len(goings.get(at, ())) :]]
    return sorted(netted, key=lambda change: change[0])


def intervals(events: list[Event]) -> list[Event]:
    """A relation's intervals: each netted removal closes the oldest equal row."""
    waiting: dict[Row, deque[Event]] = defaultdict(deque)
    closed = []
    for time, diff, event in changes(events):
        if diff > 0:
            waiting[event.row].append(event)
        else:
            closed.append(waiting[event.row].popleft()._replace(end=time))
    return closed + [event._replace(end=OPEN_END) for queue in waiting.values() for event in queue]


def partitions(events: list[Event], keys: tuple[int, ...]) -> list[list[Event]]:
    groups = defaultdict(list)
    for event in sorted(events, key=lambda event: (event.start, event.order)):
        groups[tuple(event.row[key] for key in keys)].append(event)
    return list(groups.values())


def latest_rows(events: list[Event], keys: tuple[int, ...], count: int, at_most: int | None = None) -> list[Event]:
    result = []
    for group in partitions(events, keys):
        for place, event in enumerate(group):
            end = group[place + count].start if place + count < len(group) else OPEN_END
            result.append(event._replace(end=end if at_most is None else min(end, event.start + at_most)))
    return alive(result)


def first_within(events: list[Event], keys: tuple[int, ...], ticks: int) -> list[Event]:
    result = []
    for group in partitions(events, keys):
        passed = None
        for event in group:
            if passed is None or event.start - passed >= ticks:
                require(all(other.end == event.end for other in group if other.order == event.order))
                passed = event.start
                result.append(event)
    return result


def until(events: list[Event], others: list[Event], keys: tuple[int, ...]) -> list[Event]:
    def ends(event: Event, other: Event) -> bool:
        same_key = all(event.row[key] is not None and event.row[key] == other.row[key] for key in keys)
        return same_key and other.start >= event.start

    return alive([e._replace(end=min((o.start for o in others if ends(e, o)), default=OPEN_END)) for e in events])


def sessions(events: list[Event], keys: tuple[int, ...], gap: int) -> list[Event]:
    """Each event as a point at the end of its session, with the session's bounds in its last two columns."""
    result = []
    for group in partitions(events, keys):
        runs: list[list[Event]] = []
        for event in group:
            if not runs or event.start - runs[-1][-1].start >= gap:
                runs.append([])
            runs[-1].append(event)
        for run in runs:
            start, end = run[0].start, run[-1].start + gap
            result += [Event(end, end + 1, (*event.row[:-2], start, end), event.order) for event in run]
    return result


@dataclass(frozen=True)
class Grid:
    """Windows of `size` ticks that start every `hop`; or else the local days or months of a zone."""

    size: int = 0
    hop: int = 0
    offset: int = 0
    calendar: str = ""
    zone: str = "UTC"

    def windows(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """(start, when it comes to hold, end) of each window that overlaps [start, end)."""
        if not self.calendar:
            first = (start - self.size - self.offset) // self.hop * self.hop + self.hop + self.offset
            yield from ((at, at + self.size - self.hop, at + self.size) for at in range(first, end, self.hop))
            return
        local = datetime.fromtimestamp(start // SECOND, UTC).astimezone(ZoneInfo(self.zone))
        local = local.replace(hour=0, minute=0, second=0, day=1 if self.calendar == "MONTH" else local.day)
        while (at := int(local.timestamp()) * SECOND) < end:
            local = (local + timedelta(days=31)).replace(day=1) if self.calendar == "MONTH" else local + timedelta(1)
            yield at, at, int(local.timestamp()) * SECOND


def in_windows(events: list[Event], grid: Grid, horizon: int) -> list[Event]:
    """Adds window_start, window_end and the milliseconds of each row's lifetime that lie inside the window."""
    result = []
    for event in events:
        require(event.start != OPEN_START)
        for start, holds, end in grid.windows(event.start, horizon + 1 if event.end == OPEN_END else event.end):
            inside = min(end, event.end) - max(start, event.start)
            result.append(Event(holds, end, (*event.row, start, end, float(round(inside / 10**6))), event.order))
    return result
