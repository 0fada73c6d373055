"""What stands in FROM: sources, subqueries, windows, conversions and GROUP APPLY."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from . import lifetimes, oracle
from .dataset import SOURCES, TYPES
from .expressions import Expr
from .lifetimes import OPEN_END, OPEN_START, SECOND, Event, Grid, alive, moved, require
from .tree import STREAMS, Node, Select, Shape, Stage, World, Writer, hide_pseudo_columns


def duration(ticks: int) -> str:
    units = {"HOURS": 3600 * SECOND, "SECONDS": SECOND, "MILLISECONDS": 10**6, "NANOSECONDS": 1}
    return next(f"{ticks // length} {unit}" for unit, length in units.items() if ticks % length == 0)


def bound(time: int) -> int | None:
    return None if time in (OPEN_START, OPEN_END) else time


@dataclass(frozen=True, eq=False)
class Source(Node):
    name: str

    def derive(self) -> Shape:
        kind, columns, _ = SOURCES[self.name]
        order, time = ("" if kind == "table" else "source"), (4 if kind == "points" else None)
        return Shape(kind, tuple(TYPES[name] for name in columns.split()), order=order, time=time, is_source=True)

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset([self.name])

    def evaluate(self, world: World) -> list[Event]:
        return world.data.events(self.name)

    def write(self, writer: Writer) -> Select:
        return writer.item(self.name, SOURCES[self.name][1].split())


@dataclass(frozen=True, eq=False)
class Subquery(Node):
    style: str = "inline"  # or "with" or "view", which a statement may then read twice

    def derive(self, shape: Shape) -> Shape:
        require(not shape.gap and (self.style == "inline" or not self.free_groups))
        return replace(
            shape, stage=Stage.ITEM, bounds=None, has_pseudo_columns=False, is_source=False, may_repeat_keys=False
        )

    def evaluate(self, world: World) -> list[Event]:
        return world.events(self.inputs[0])

    def write(self, writer: Writer) -> Select:
        if self.style == "inline":
            sql, names = writer.query(self.inputs[0])
            return writer.item(f"({sql})", names)
        if self not in writer.named and self.style == "with":
            (sql, names), name = writer.query(self.inputs[0]), writer.fresh("with")
            writer.withs.append(f"{name} AS ({sql})")
            writer.named[self] = name, names
        elif self not in writer.named:
            (sql, names), name = writer.statement(self.inputs[0]), writer.fresh(writer.view_prefix)
            writer.views.append(f"CREATE VIEW {name} AS {sql}")
            writer.named[self] = name, names
        return writer.item(*writer.named[self])


def require_plain_item(shape: Shape) -> None:
    require(shape.stage == Stage.ITEM and not shape.has_pseudo_columns and shape.kind != "table")


@dataclass(frozen=True, eq=False)
class Window(Node):
    """Every window that adds no column. UNTIL has the other stream as its second input."""

    word: str
    ticks: int = 0
    keys: tuple[int, ...] = ()
    rows: int = 0
    times_column: int | None = None  # RANGE lasts `ticks` times this column, modulo 4
    follows_alias: bool = False

    def derive(self, shape: Shape, other: Shape | None = None) -> Shape:
        require_plain_item(shape)
        if self.word == "SHIFT":
            grid = shape.grid and (shape.grid[0], shape.grid[1] + self.ticks)
            return replace(shape, grid=grid, time=None)
        if self.word == "AFTER":
            require(shape.kind in ("intervals", "relation"))
            return replace(shape, order=shape.order if shape.is_source or shape.kind == "intervals" else "")
        require(shape.kind in STREAMS)
        # In a window, a row has both its own time and the window's.
        order = "" if shape.kind == "windows" and shape.order == "source" else shape.order
        require(order or self.word not in ("ROWS", "FIRST"))
        if self.word == "FIRST":
            return shape
        require(other is None or (shape.is_source and other.is_source and other.kind in STREAMS))
        kind = {"NOW": "points", "RANGE": "intervals", "UNBOUNDED": "intervals"}.get(self.word, "relation")
        time = shape.time if kind == shape.kind == "points" else None
        return replace(shape, kind=kind, order=order, now=kind == "points" or shape.now, grid=None, time=time)

    def length(self, event: Event) -> int:
        if self.times_column is None:
            return self.ticks
        return abs(event.row[self.times_column] or 0) % 4 * self.ticks

    def evaluate(self, world: World) -> list[Event]:
        events = world.events(self.inputs[0])
        match self.word:
            case "NOW":
                return [event._replace(end=event.start + 1) for event in events]
            case "RANGE":
                return alive([event._replace(end=event.start + self.length(event)) for event in events])
            case "UNBOUNDED":
                return [event._replace(end=OPEN_END) for event in events]
            case "ROWS":
                return lifetimes.latest_rows(events, self.keys, self.rows, self.ticks or None)
            case "FIRST":
                return lifetimes.first_within(events, self.keys, self.ticks)
            case "UNTIL":
                return lifetimes.until(events, world.events(self.inputs[1]), self.keys)
            case "SHIFT":
                return [e._replace(start=moved(e.start, self.ticks), end=moved(e.end, self.ticks)) for e in events]
        events = lifetimes.intervals(events) if self.shape.kind == "relation" else events
        return alive([event._replace(start=moved(event.start, self.ticks)) for event in events])

    def write(self, writer: Writer) -> Select:
        select = self.inputs[0].write(writer)
        names = select.names()
        keys, length = ", ".join(names[key] for key in self.keys), duration(self.ticks)
        if self.times_column is not None:
            length = f"abs(coalesce({names[self.times_column]}, 0)) % 4 * {length}"
        partition = f"PARTITION BY {keys} " if keys else ""
        text = {
            "NOW": "NOW",
            "UNBOUNDED": "UNBOUNDED",
            "ROWS": f"{partition}ROWS {self.rows}" + (f" RANGE {length}" if self.ticks else ""),
            "FIRST": f"{partition}FIRST WITHIN {length}",
            "UNTIL": f"UNTIL {''.join(self.inputs[-1].sources)} USING ({keys})",
        }.get(self.word, f"{self.word} {length}")
        return add_window(select, text, self.follows_alias)


def add_window(select: Select, text: str, follows_alias: bool = False) -> Select:
    # Names in a window are the aliased ones only once the alias has been given.
    if follows_alias or select.windows_after_alias or "(" in select.alias:
        select.windows_after_alias += f" [{text}]"
    else:
        select.source += f" [{text}]"
    return select


def add_bounds(select: Select) -> Select:
    alias = select.alias.split()[0]
    select.columns += [f"{alias}.window_start", f"{alias}.window_end"]
    return select


@dataclass(frozen=True, eq=False)
class GridWindow(Node):
    """TUMBLE and HOP. They add window_start, window_end and, if asked, duration() in milliseconds."""

    grid: Grid
    has_duration: bool = False
    uses_extent = True

    def derive(self, shape: Shape) -> Shape:
        require_plain_item(shape)
        has_order = {"windows": shape.order == "columns", "relation": shape.is_source}.get(shape.kind, True)
        width = len(shape.types)
        return Shape(
            "windows",
            (*shape.types, "time", "time", *["double"] * self.has_duration),
            order="source" if shape.order and has_order else "",
            grid=(self.grid, 0),
            bounds=width,
            has_pseudo_columns=True,
            time=width,
            now=None if shape.now is not False else False,
            stems=shape.stems,
        )

    def evaluate(self, world: World) -> list[Event]:
        events = world.events(self.inputs[0])
        events = lifetimes.intervals(events) if self.inputs[0].shape.kind == "relation" else events
        width = len(self.shape.types)
        return [e._replace(row=e.row[:width]) for e in lifetimes.in_windows(events, self.grid, world.horizon)]

    def write(self, writer: Writer) -> Select:
        grid = self.grid
        if grid.calendar:
            text = f"TUMBLE 1 {grid.calendar}" + (f" TIME ZONE '{grid.zone}'" if grid.zone != "UTC" else "")
        elif grid.hop == grid.size:
            text = f"TUMBLE {duration(grid.size)}"
        else:
            text = f"HOP {duration(grid.size)} EVERY {duration(grid.hop)}"
        text += f" OFFSET {duration(grid.offset)}" if grid.offset else ""
        select = add_bounds(add_window(self.inputs[0].write(writer), text))
        select.columns += ["round(duration() * 1000)"] * self.has_duration
        return select


@dataclass(frozen=True, eq=False)
class Session(Node):
    """Only makes room for the bounds: the aggregate that follows knows the keys, and finds the sessions."""

    gap: int

    def derive(self, shape: Shape) -> Shape:
        require_plain_item(shape)
        require(shape.kind == "points")
        types = (*shape.types, "time", "time")
        return replace(shape, types=types, bounds=len(shape.types), has_pseudo_columns=True, gap=self.gap)

    def evaluate(self, world: World) -> list[Event]:
        return [event._replace(row=(*event.row, None, None)) for event in world.events(self.inputs[0])]

    def write(self, writer: Writer) -> Select:
        select = add_window(self.inputs[0].write(writer), f"SESSION {duration(self.gap)}")
        select.columns += ["window_start", "window_end"]
        return select


@dataclass(frozen=True, eq=False)
class Convert(Node):
    word: str  # ISTREAM, DSTREAM, RSTREAM or HISTORY
    period: int = 0
    is_statement: bool = False
    uses_extent = True

    def derive(self, shape: Shape) -> Shape:
        require(shape.kind != "table" and not shape.gap)
        stage = Stage.CLOSED if self.is_statement else Stage.ITEM
        if self.word == "HISTORY":
            return Shape("table", ("time", "time", *shape.types), stage, stems=shape.stems)
        return Shape("points", shape.types, stage, now=None if shape.now is not False else False, stems=shape.stems)

    def evaluate(self, world: World) -> list[Event]:
        events, is_relation = world.events(self.inputs[0]), self.inputs[0].shape.kind == "relation"
        if self.word == "HISTORY":
            events = lifetimes.intervals(events) if is_relation else events
            return [Event(OPEN_START, OPEN_END, (bound(e.start), bound(e.end), *e.row)) for e in events]
        if self.word == "RSTREAM":
            times = range(-(-world.first_time // self.period) * self.period, world.horizon + 1, self.period)
            return [Event(at, at + 1, e.row) for at in times for e in events if e.start <= at < e.end]
        wanted = 1 if self.word == "ISTREAM" else -1
        points = [Event(at, at + 1, event.row) for at, diff, event in lifetimes.changes(events) if diff == wanted]
        require(all(point.start != OPEN_START for point in points))
        return [point for point in points if not is_relation or point.start <= world.horizon]

    def write(self, writer: Writer) -> Select:
        sql, names = writer.query(self.inputs[0])
        sql = f"{self.word} [{duration(self.period)}] ({sql})" if self.period else f"{self.word} ({sql})"
        names = ["valid_from", "valid_to", *names] if self.word == "HISTORY" else names
        return Select([], whole=(sql, names)) if self.is_statement else writer.item(sql, names)


@dataclass(frozen=True, eq=False)
class Group(Node):
    """The rows of one key, inside a branch."""

    source_shape: Shape

    def derive(self) -> Shape:
        return replace(self.source_shape, stems=True)

    @cached_property
    def free_groups(self) -> frozenset[Node]:
        return frozenset([self])

    def evaluate(self, world: World) -> list[Event]:
        return world.groups[self]

    def write(self, writer: Writer) -> Select:
        return writer.item(*writer.named[self])


@dataclass(frozen=True, eq=False)
class Apply(Node):
    """Really runs the branch once for each key."""

    group: Group
    keys: tuple[Expr, ...]
    names_keys: bool = True

    def derive(self, source: Shape, branch: Shape) -> Shape:
        require(source.stage == Stage.ITEM and not source.has_pseudo_columns and branch.stems and not branch.gap)
        require(not source.may_repeat_keys)
        if source.kind == "windows" and any(key.type == "time" for key in self.keys):  # it may be a window's bound
            require(all(getattr(node, "unit", "") != "RANGE" for node in self.inputs[1].walk()))
        types = (*(key.type for key in self.keys), *branch.types)
        return Shape(branch.kind, types, now=branch.now, grid=branch.grid, may_repeat_keys=True, stems=source.stems)

    @cached_property
    def free_groups(self) -> frozenset[Node]:
        return (self.inputs[0].free_groups | self.inputs[1].free_groups) - {self.group}

    def evaluate(self, world: World) -> list[Event]:
        columns = oracle.columns("x", len(self.group.shape.types))
        items = [key.sql.format(*columns) for key in self.keys] + columns
        groups = defaultdict(list)
        for event in oracle.for_each_event(items, "true", world.input(self.inputs[0])):
            groups[event.row[: len(self.keys)]].append(event._replace(row=event.row[len(self.keys) :]))
        require(len(groups) <= 6)
        result = []
        for key, events in groups.items():
            branch = replace(world, known={}, groups={self.group: events})
            result += [event._replace(row=key + event.row) for event in branch.events(self.inputs[1])]
        return result

    def write(self, writer: Writer) -> Select:
        source, name = self.inputs[0].write(writer), writer.fresh("g")
        writer.named[self.group] = name, source.names()
        sql, names = writer.query(self.inputs[1])
        if hide_pseudo_columns(names):  # renamed here, since outside the columns that repeat a key are not counted
            sql, names = writer.finish(writer.item(f"({sql})", names))
        keys = [key.sql.format(*source.names()) for key in self.keys]
        key_names = [key if key in source.names() and not self.names_keys else writer.fresh("key") for key in keys]
        listed = [key if key == alias else f"{key} AS {alias}" for key, alias in zip(keys, key_names, strict=True)]
        return writer.item(
            f"{source.from_clause()} GROUP APPLY ({', '.join(listed)}) AS {name} ({sql})", key_names + names
        )
