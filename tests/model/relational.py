"""The operators of plain SQL. Each is one DuckDB query over the rows alive at each instant."""

from dataclasses import dataclass, replace

from . import lifetimes, oracle
from .expressions import Call, Expr
from .lifetimes import OPEN_END, Event, in_column_order, require
from .oracle import at_each_instant, columns
from .sources import duration
from .tree import STREAMS, Node, Select, Shape, Stage, World, Writer

Order = tuple[tuple[int, str], ...]  # columns, each with a direction such as " DESC NULLS LAST"


def width(node: Node) -> int:
    return len(node.shape.types)


def accumulated(world: World, node: Node) -> oracle.Input:
    events = world.events(node)
    if node.shape.kind == "points" and not node.shape.now:
        events = [event._replace(end=OPEN_END) for event in events]
    return events, node.shape.types


def summary_of(shape: Shape, types: tuple[str, ...], stage: Stage) -> Shape:
    """The result of an aggregate, DISTINCT or top-k."""
    require(shape.kind != "points" or shape.now is not None)
    kind = shape.kind if shape.kind in ("table", "windows") else "relation"
    return Shape(kind, types, stage, now=shape.now, grid=shape.grid, stems=shape.stems)


def order_by(order: Order) -> list[str]:
    """NULL is the greatest value, as in PostgreSQL."""
    return [f"x.c{index}{' DESC NULLS FIRST' if direction == ' DESC' else direction}" for index, direction in order]


@dataclass(frozen=True, eq=False)
class Filter(Node):
    """WHERE, or HAVING."""

    condition: str

    def derive(self, shape: Shape) -> Shape:
        require(shape.stage <= Stage.FILTERED or shape.stage == Stage.GROUPED)
        return replace(shape, stage=max(shape.stage, Stage.FILTERED))

    def evaluate(self, world: World) -> list[Event]:
        x = columns("x", width(self))
        return oracle.for_each_event(x, self.condition.format(*x), world.input(self.inputs[0]))

    def write(self, writer: Writer) -> Select:
        select = self.inputs[0].write(writer)
        clause = select.having if self.shape.stage == Stage.GROUPED else select.where
        clause.append(self.condition.format(*select.columns))
        return select


@dataclass(frozen=True, eq=False)
class Project(Node):
    items: tuple[Expr, ...]
    adds_lifetime: bool = False

    def derive(self, shape: Shape) -> Shape:
        require(shape.stage <= Stage.GROUPED and not shape.gap)
        if shape.stage == Stage.GROUPED:  # it must still aggregate, and name its bounds if it did
            require(isinstance(self.inputs[0], Aggregate) and self.inputs[0].keys and not shape.has_pseudo_columns)
        require(not self.adds_lifetime or (shape.stage == Stage.ITEM and shape.kind in STREAMS))
        return replace(
            shape,
            types=(*(item.type for item in self.items), *["time", "time"] * self.adds_lifetime),
            stage=Stage.LISTED,
            order=shape.order if shape.order == "source" or shape.stage == Stage.JOINED else "",
            time=None,
            is_source=False,
        )

    def evaluate(self, world: World) -> list[Event]:
        items = [item.sql.format(*columns("x", width(self.inputs[0]))) for item in self.items]
        items += ["x.f", f"nullif(x.t, {OPEN_END})"] * self.adds_lifetime
        events = oracle.for_each_event(items, "true", world.input(self.inputs[0]))
        return in_column_order(events) if self.shape.order == "columns" else events

    def write(self, writer: Writer) -> Select:
        select = self.inputs[0].write(writer)
        select.columns = [item.sql.format(*select.columns) for item in self.items]
        select.columns += ["valid_from", "valid_to"] * self.adds_lifetime
        return select


@dataclass(frozen=True, eq=False)
class Aggregate(Node):
    keys: tuple[Expr, ...]
    calls: tuple[Call, ...]
    implies_bounds: bool = False

    def derive(self, shape: Shape) -> Shape:
        require(shape.stage <= Stage.FILTERED and shape.has_pseudo_columns == (shape.bounds is not None))
        bounds = ["time", "time"] * shape.has_pseudo_columns
        types = (*bounds, *(key.type for key in self.keys), *(call.type for call in self.calls))
        if shape.gap:
            now = None if shape.now is not False else False
            return Shape("points", types, Stage.GROUPED, now, "columns", has_pseudo_columns=True, stems=shape.stems)
        summary = summary_of(shape, types, Stage.GROUPED)
        if shape.kind == "windows":
            summary = replace(summary, order="columns", has_pseudo_columns=bool(bounds), time=0 if bounds else None)
        return replace(summary, stems=shape.stems and (shape.kind != "table" or bool(self.keys)))

    def evaluate(self, world: World) -> list[Event]:
        shape = self.inputs[0].shape
        source = accumulated(world, self.inputs[0])
        if shape.gap:
            keys = tuple(int(key.sql.strip("{}")) for key in self.keys)
            source = lifetimes.sessions(world.events(self.inputs[0]), keys, shape.gap), shape.types
        x = columns("x", len(shape.types))
        keys = [] if shape.bounds is None else x[shape.bounds : shape.bounds + 2]
        keys += [key.sql.format(*x) for key in self.keys]
        items = ", ".join(keys + [call.duckdb.format(*x).replace("@", "") for call in self.calls])
        groups = ", ".join(keys if shape.kind == "table" else ["x.i", *keys])
        sql = f"SELECT min(x.i), min(x.f), min(x.t), {items} FROM x" + (f" GROUP BY {groups}" if groups else "")
        return in_column_order(at_each_instant(sql, self.shape.kind, source))

    def write(self, writer: Writer) -> Select:
        select, at = self.inputs[0].write(writer), self.inputs[0].shape.bounds
        bounds = [] if at is None else select.columns[at : at + 2]
        select.group_by = [key.sql.format(*select.columns) for key in self.keys]
        calls = [call.weir.format(*select.columns).replace("@", "") for call in self.calls]
        select.columns = bounds + select.group_by + calls
        select.implies_bounds = self.implies_bounds and bool(bounds)
        select.may_add_bounds = self.shape.kind == "windows" and not bounds
        return select


@dataclass(frozen=True, eq=False)
class Distinct(Node):
    def derive(self, shape: Shape) -> Shape:
        require(shape.stage < Stage.DISTINCT and not shape.gap)
        summary = summary_of(shape, shape.types, Stage.DISTINCT)
        return replace(summary, kind="relation", is_vague=True) if shape.kind == "windows" else summary

    def evaluate(self, world: World) -> list[Event]:
        sql = f"SELECT DISTINCT x.i, 0, 0, {', '.join(columns('x', width(self)))} FROM x"
        return at_each_instant(sql, self.shape.kind, accumulated(world, self.inputs[0]))

    def write(self, writer: Writer) -> Select:
        return replace(self.inputs[0].write(writer), distinct=True)


@dataclass(frozen=True, eq=False)
class Top(Node):
    order: Order
    limit: int
    offset: int = 0
    with_ties: bool = False

    def derive(self, shape: Shape) -> Shape:
        require(shape.stage < Stage.CLOSED and not shape.gap)
        require(shape.kind != "points" or not shape.has_pseudo_columns)  # "per window" or accumulated?
        require(shape.kind != "table" or self.with_ties or len(self.order) == len(shape.types))
        require(not self.offset or (not self.with_ties and shape.kind in ("table", "windows")))
        return summary_of(shape, shape.types, Stage.CLOSED)

    def evaluate(self, world: World) -> list[Event]:
        x = columns("x", width(self))
        place = "rank" if self.with_ties else "row_number"
        order = ", ".join(order_by(self.order) + ([] if self.with_ties else x))
        sql = f"""SELECT x.i, x.f, x.t, {", ".join(x)} FROM x
            QUALIFY {place}() OVER (PARTITION BY x.i ORDER BY {order}) - {self.offset} BETWEEN 1 AND {self.limit}"""
        return at_each_instant(sql, self.shape.kind, accumulated(world, self.inputs[0]))

    def write(self, writer: Writer) -> Select:
        limit = f" FETCH FIRST {self.limit} ROWS WITH TIES" if self.with_ties else f" LIMIT {self.limit}"
        limit += f" OFFSET {self.offset}" if self.offset else ""
        return replace(self.inputs[0].write(writer), order_by=list(self.order), limit=limit)


@dataclass(frozen=True, eq=False)
class Over(Node):
    """Adds the calls as columns. With no `order` it goes by time; with one, windows are partitioned by their start."""

    keys: tuple[int, ...]
    order: Order
    calls: tuple[Call, ...]
    unit: str = ""
    extent: int = 0  # rows, ticks or the difference in value

    def derive(self, shape: Shape) -> Shape:
        require(shape.stage == Stage.ITEM and not shape.gap)
        require(shape.kind in (("table", "windows") if self.order else ("points", "windows")))
        require(shape.kind != "windows" or shape.time is not None)
        require(shape.kind != "windows" or not {shape.time, (shape.time or 0) + 1} & set(self.keys))  # the bounds
        if any(map(self.counts_rows, self.calls)):
            require(len(self.order) == len(shape.types) if self.order else shape.order)
        types = (*shape.types, *(call.type for call in self.calls))
        order = shape.order if shape.order == "source" else ""
        return replace(shape, types=types, stage=Stage.LISTED, order=order, is_source=False)

    def counts_rows(self, call: Call) -> bool:
        return call.weir.startswith(("lag", "row_number")) or (self.unit == "ROWS" and not call.weir.startswith("rank"))

    def clause(self, names: list[str], order: list[str], extent: str) -> str:
        keys = [names[key] for key in self.keys]
        time = self.inputs[0].shape.time
        if self.order and time is not None:
            keys.insert(0, names[time])
        partition = f"PARTITION BY {', '.join(keys)} " if keys else ""
        frame = f" {self.unit} BETWEEN {extent} PRECEDING AND CURRENT ROW" if self.unit else ""
        return f" OVER ({partition}ORDER BY {', '.join(order)}{frame})"

    def evaluate(self, world: World) -> list[Event]:
        x = columns("x", width(self.inputs[0]))
        items = list(x)
        for call in self.calls:
            over = replace(self, unit="") if call.weir.startswith(("lag", "row_number", "rank")) else self
            order = (order_by(self.order) or ["x.f"]) + ["x.n"] * self.counts_rows(call)
            items.append(call.duckdb.format(*x).replace("@", over.clause(x, order, str(self.extent))))
        return oracle.for_each_event(items, "true", world.input(self.inputs[0]))

    def write(self, writer: Writer) -> Select:
        select, time = self.inputs[0].write(writer), self.inputs[0].shape.time
        names = list(select.columns)
        order = [names[index] + direction for index, direction in self.order]
        extent = duration(self.extent) if self.unit == "RANGE" and not order else str(self.extent)
        clause = self.clause(names, order or ["valid_from" if time is None else names[time]], extent)
        select.columns += [call.weir.format(*names).replace("@", clause) for call in self.calls]
        return select


def combined(how: str, left: Shape, right: Shape) -> Shape:
    """The kind of a join. A subquery combines as a LEFT JOIN does."""
    require(not left.gap and not right.gap)
    if how == "RIGHT":
        return combined("LEFT", right, left)
    kinds = {left.kind, right.kind}
    require(kinds != {"points"} or left.now or right.now)
    if len(kinds) == 1 and (left.kind == "table" or (left.kind == "windows" and left.grid == right.grid)):
        kind = left.kind
    elif how == "FULL":
        kind = "relation"
    elif left.kind == "points" or (how == "INNER" and right.kind == "points"):
        kind = "points"
    elif right.kind == "table" or (how == "INNER" and left.kind == "table"):
        (kind,) = kinds - {"table"}
    else:
        kind = "intervals" if how == "INNER" and "relation" not in kinds else "relation"
    is_vague = kind not in ("windows", "table") and (kinds == {"windows"} or (how == "FULL" and kinds == {"points"}))
    nows = {side.now for side in (left, right) if side.kind == "points" or side.now is not False}
    passed_now = nows == {True} and all(side.kind == "points" for side in (left, right) if side.now)
    return Shape(
        "relation" if is_vague else kind,
        (),
        now=False if nows <= {False} else passed_now or None,
        grid=(left.grid or right.grid) if kind == "windows" else None,
        is_vague=is_vague,
        stems={"INNER": left.stems or right.stems, "LEFT": left.stems, "FULL": left.stems and right.stems}[how],
    )


def has_duration(node: Node) -> bool:
    return node.shape.bounds is not None and node.shape.bounds + 2 < width(node)


@dataclass(frozen=True, eq=False)
class Join(Node):
    how: str
    conjuncts: tuple[str, ...]
    spelling: str = "ON"  # or "," or the columns of USING

    def derive(self, left: Shape, right: Shape) -> Shape:
        require(left.stage <= Stage.JOINED and right.stage == Stage.ITEM and not any(map(has_duration, self.inputs)))
        require(self.spelling in ("ON", ",") or (left.is_source and right.is_source))
        require(self.spelling != "," or self.how == "INNER")
        shape = combined(self.how, left, right)
        return replace(
            shape,
            types=left.types + right.types,
            stage=Stage.FILTERED if self.spelling == "," else Stage.JOINED,
            order="columns" if shape.kind in STREAMS else "",
            has_pseudo_columns=left.has_pseudo_columns or right.has_pseudo_columns,
        )

    def evaluate(self, world: World) -> list[Event]:
        both = columns("x", width(self.inputs[0])) + columns("y", width(self.inputs[1]))
        condition = " AND ".join(["x.i = y.i", *self.conjuncts]).format(*both)
        sql = f"""SELECT coalesce(x.i, y.i), greatest(x.f, y.f), least(x.t, y.t), {", ".join(both)}
            FROM x {self.how} JOIN y ON {condition}"""
        return in_column_order(at_each_instant(sql, self.shape.kind, *map(world.input, self.inputs)))

    def write(self, writer: Writer) -> Select:
        left, right = (node.write(writer) for node in self.inputs)
        both = left.columns + right.columns
        conjuncts = [conjunct.format(*both) for conjunct in self.conjuncts]
        if self.spelling == ",":
            return Select(both, f"{left.from_clause()}, {right.from_clause()}", where=conjuncts)
        condition = f"ON {' AND '.join(conjuncts) or 'true'}" if self.spelling == "ON" else f"USING ({self.spelling})"
        return Select(both, f"{left.from_clause()} {self.how} JOIN {right.from_clause()} {condition}")


@dataclass(frozen=True, eq=False)
class Probe(Node):
    """A subquery in an expression. `test` has @ in its place, and is a conjunct of WHERE or else a new column."""

    test: str
    item: Call  # what the subquery selects
    correlation: tuple[str, ...]
    tail: str = ""
    summarises: bool = False
    column_type: str = ""
    uses_extent = True

    def derive(self, outer: Shape, inner: Shape) -> Shape:
        require(outer.stage <= Stage.FILTERED and inner.stage <= Stage.FILTERED and not inner.has_pseudo_columns)
        require(not has_duration(self.inputs[0]))
        shape = combined("LEFT", outer, summary_of(inner, (), Stage.ITEM) if self.summarises else inner)
        return replace(
            shape,
            types=(*outer.types, self.column_type) if self.column_type else outer.types,
            stage=Stage.LISTED if self.column_type else Stage.FILTERED,
            bounds=outer.bounds if shape.kind == "windows" else None,
            has_pseudo_columns=outer.has_pseudo_columns,
        )

    def evaluate(self, world: World) -> list[Event]:
        outer, inner = self.inputs
        x = columns("x", width(outer))
        where = " AND ".join(["x.i = y.i", *self.correlation])
        subquery = f"(SELECT {self.item.duckdb.replace('@', '')} FROM y WHERE {where}{self.tail})"
        test = self.test.replace("@", subquery).format(*x, *columns("y", width(inner)))
        sql = f"SELECT x.i, x.f, x.t, {', '.join(x)}" + (
            f", {test} FROM x" if self.column_type else f" FROM x WHERE {test}"
        )
        rows = accumulated(world, inner) if self.summarises else world.input(inner)
        events = at_each_instant(sql, self.shape.kind, world.input(outer), rows)
        if outer.shape.kind != "points" or inner.shape.kind == "table" or self.summarises:
            return events
        # The end of the input raises no alarm. The language says so only of a plain NOT EXISTS or NOT IN.
        if self.column_type or " OR " in self.test:
            require(all(event.start <= world.horizon for event in world.events(outer)))
        return [event for event in events if "NOT " not in self.test or event.start <= world.horizon]

    def write(self, writer: Writer) -> Select:
        select, inner = (node.write(writer) for node in self.inputs)
        both = select.columns + inner.columns
        where = " AND ".join(inner.where + [conjunct.format(*both) for conjunct in self.correlation])
        item = self.item.weir.replace("@", "").format(*both)
        subquery = f"(SELECT {item} FROM {inner.from_clause()}{' WHERE ' + where if where else ''}{self.tail})"
        (select.columns if self.column_type else select.where).append(self.test.format(*both).replace("@", subquery))
        return select


@dataclass(frozen=True, eq=False)
class SetOperation(Node):
    word: str  # UNION, EXCEPT or INTERSECT, perhaps with ALL

    def union_all(self) -> Shape:
        left, right = (node.shape for node in self.inputs)
        require(left.types == right.types and not left.gap and not right.gap)
        kinds = {left.kind, right.kind}
        if len(kinds) == 1 and left.grid == right.grid:
            kind = left.kind
        else:
            kind = "intervals" if kinds <= set(STREAMS) else "relation"
        is_vague = kinds == {"windows"} and kind != "windows"
        return Shape(
            "relation" if is_vague else kind,
            left.types,
            Stage.CLOSED,
            now=left.now if left.now == right.now else None,
            order="columns" if kind in STREAMS else "",
            grid=left.grid if kind == "windows" else None,
            is_vague=is_vague,
            stems=left.stems and right.stems,
        )

    def derive(self, left: Shape, right: Shape) -> Shape:
        union = self.union_all()
        require(not self.free_groups or union.stems)
        if self.word == "UNION ALL":
            return union
        # Of the set operations, only a UNION of points clearly reaches a DISTINCT.
        require(
            (self.word == "UNION" and union.kind == "points") or all(s.now for s in (left, right) if s.kind == "points")
        )
        summary = summary_of(union, union.types, Stage.CLOSED)
        return (
            replace(summary, kind="relation", is_vague=True) if union.is_vague or union.kind == "windows" else summary
        )

    def evaluate(self, world: World) -> list[Event]:
        inputs = [world.input(node) for node in self.inputs]
        if self.word == "UNION ALL":
            return in_column_order(inputs[0][0] + inputs[1][0])
        if self.word == "UNION" and self.union_all().kind == "points":
            inputs = [accumulated(world, node) for node in self.inputs]
        sides = [f"SELECT i, 0, 0, {', '.join(columns(side, width(self)))} FROM {side}" for side in "xy"]
        return at_each_instant(f" {self.word} ".join(sides), self.shape.kind, *inputs)

    def write(self, writer: Writer) -> Select:
        (left, names), (right, _) = (writer.query(node) for node in self.inputs)
        return Select([], whole=(f"({left}) {self.word} ({right})", names))
