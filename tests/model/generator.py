"""Random queries. Each puts one or two operators on top of earlier queries over the same data, whose answers the
model already has: so nesting grows deep, while a query costs about one call to DuckDB."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from . import expressions as ex
from .dataset import SOURCES, Dataset
from .expressions import Call, Expr
from .lifetimes import Event, Grid, Unspecified, require
from .query import Answer, Query
from .relational import Aggregate, Distinct, Filter, Join, Order, Over, Probe, Project, SetOperation, Top, has_duration
from .sources import Apply, Convert, GridWindow, Group, Session, Source, Subquery, Window
from .tree import Node, Stage

WIDEST, LARGEST = 9, 22  # columns and nodes of a query that others may build on
MOST_ROWS_TO_BUILD_ON = 60


class Generator:
    def __init__(self, rng: Random, data: Dataset, leaves: list[Node], nesting: int = 0) -> None:
        self.rng, self.data, self.leaves, self.nesting = rng, data, leaves, nesting
        self.built: list[Node] = []
        self.grids = [self.grid(), self.grid()]  # few, so that joins meet on the same windows

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def ticks(self) -> int:
        step = self.data.step
        return self.rng.randint(1, 5) * step + self.rng.choice([0] * 8 + [1, step // 2])

    def grid(self) -> Grid:
        rng, step = self.rng, self.data.step
        if self.data.calendar and self.chance(0.5):
            zones = ["Europe/Berlin"] + ["UTC"] * (self.data.calendar == "MONTH")
            return Grid(calendar=self.data.calendar, zone=rng.choice(zones))
        hop = rng.choice([1, 2, 3, 4, 5]) * step
        size = hop + rng.choice([0, 0, 0, hop, 2 * hop, step])
        return Grid(size, hop, step if hop > step and self.chance(0.25) else 0)

    def indexes(self, node: Node, counts: list[int]) -> tuple[int, ...]:
        width = len(node.shape.types)
        picks = [min(self.rng.randrange(width) for _ in range(3)) for _ in range(self.rng.choice(counts))]
        return tuple(dict.fromkeys(picks))

    def order(self, node: Node, is_total: bool) -> Order:
        width = len(node.shape.types)
        indexes = self.rng.sample(range(width), width if is_total else min(width, self.rng.randint(1, 2)))
        return tuple(
            (i, self.rng.choice(["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"])) for i in indexes
        )

    def pick(self) -> Node:
        return self.rng.choice(self.built if self.built and self.chance(0.65) else self.leaves)

    def operand(self) -> Node:
        """Points rarely meet anything without a window."""
        node = self.pick()
        return self.window(node) if node.shape.kind == "points" and self.chance(0.55) else node

    def seal(self, node: Node) -> Node:
        return Subquery((node,), "inline" if node.free_groups else self.rng.choice(["inline"] * 4 + ["with", "view"]))

    def upto(self, stage: Stage, node: Node, is_plain: bool = False) -> Node:
        """Makes it a subquery if it is past the stage, and now and then if it is not."""
        must = node.shape.stage > stage or (is_plain and node.shape.has_pseudo_columns)
        return self.seal(node) if must or (node.shape.stage > Stage.ITEM and self.chance(0.15)) else node

    def item(self, node: Node) -> Node:
        return self.upto(Stage.ITEM, node, is_plain=True)

    def window(self, node: Node, word: str = "") -> Node:
        rng, node = self.rng, self.item(node)
        words = ["NOW", "UNBOUNDED", "FIRST", "UNTIL", "SHIFT", "SHIFT", "AFTER"] + ["RANGE", "ROWS", "GRID"] * 3
        word = word or rng.choice(["SHIFT", "AFTER", "GRID"] if node.shape.kind == "relation" else words)
        if word == "GRID":
            return GridWindow((node,), rng.choice(self.grids), node.shape.kind != "points" and self.chance(0.4))
        window = Window((node,), word, self.ticks(), follows_alias=self.chance(0.3))
        if word == "UNTIL":
            require(not node.free_groups)
            keys = tuple(rng.sample(range(3), rng.choice([1, 1, 2])))
            return replace(window, inputs=(node, Source((), rng.choice("abu"))), keys=keys)
        if word in ("ROWS", "FIRST"):
            window = replace(window, keys=self.indexes(node, [0, 1, 1, 1, 2]), rows=rng.choice([1, 1, 1, 2, 3]))
        if word == "ROWS" and self.chance(0.75):
            return replace(window, ticks=0)
        if word == "SHIFT" and self.chance(0.4):
            return replace(window, ticks=-window.ticks)
        if word == "RANGE" and "int" in node.shape.types and self.chance(0.2):
            return replace(window, times_column=node.shape.types.index("int"))
        return window

    def filter(self, node: Node) -> Node:
        node = node if node.shape.stage == Stage.GROUPED and self.chance(0.7) else self.upto(Stage.FILTERED, node)
        return Filter((node,), ex.value(self.rng, node.shape.types, "bool"))

    def project(self, node: Node, types: tuple[str, ...] = ()) -> Node:
        merges = isinstance(node, Aggregate) and node.keys and not node.shape.has_pseudo_columns
        node = self.upto(Stage.GROUPED if merges else Stage.FILTERED, node)
        given = node.shape.types
        if types:
            require(all(name in given for name in types if name in ("time", "rough")))
            return Project((node,), tuple(Expr(ex.value(self.rng, given, name), name) for name in types))
        items = [ex.key(self.rng, given), *(ex.any_value(self.rng, given) for _ in range(self.rng.randint(0, 3)))]
        return Project((node,), tuple(items), node.shape.stage == Stage.ITEM and self.chance(0.25))

    def summarise(self, node: Node, keys: tuple[Expr, ...], names: list[str]) -> Node:
        shape = node.shape
        is_windowed = shape.bounds is not None
        types = shape.types[: shape.bounds] if is_windowed else shape.types
        names = names + ex.ORDERED * (bool(shape.order) and (shape.order == "source" or shape.stage == Stage.ITEM))
        calls = [ex.aggregate(self.rng, types, names) for _ in range(self.rng.choice([1, 1, 2, 3]))]
        if has_duration(node):
            total = f"sum({ex.column(len(shape.types) - 1)})"
            calls.append(Call(total, total, "double"))
        return Aggregate((node,), tuple(dict.fromkeys(keys)), tuple(calls), self.chance(0.6))

    def aggregate(self, node: Node) -> Node:
        node = self.window(node) if node.shape.kind not in ("table", "windows") and self.chance(0.4) else node
        node = self.upto(Stage.FILTERED, node, is_plain=node.shape.bounds is None)
        types = node.shape.types[: node.shape.bounds]
        keys = tuple(ex.key(self.rng, types) for _ in range(self.rng.choice([0, 1, 1, 1, 2])))
        return self.summarise(node, keys, ex.PLAIN * 2 + ex.RARE + ex.BY_KEY)

    def session(self, node: Node) -> Node:
        item = self.item(node)
        node = Session((item,), self.ticks())
        if self.chance(0.3):
            node = Filter((node,), ex.value(self.rng, item.shape.types, "bool"))
        keys = tuple(Expr(ex.column(index), item.shape.types[index]) for index in self.indexes(item, [0, 1, 1, 2]))
        return self.summarise(node, keys, ex.PLAIN * 2 + ex.RARE)

    def distinct(self, node: Node) -> Node:
        return Distinct((self.project(node) if self.chance(0.7) else self.upto(Stage.LISTED, node),))

    def top(self, node: Node) -> Node:
        node, with_ties = self.upto(Stage.DISTINCT, node), self.chance(0.25)
        order = self.order(node, node.shape.kind == "table" and not with_ties)
        return Top((node,), order, self.rng.choice([1, 1, 2, 3]), int(not with_ties and self.chance(0.2)), with_ties)

    def over(self, node: Node) -> Node:
        rng, node = self.rng, self.item(node)
        types, kind = node.shape.types, node.shape.kind
        index = rng.randrange(len(types))
        lag = f"lag({ex.column(index)}{rng.choice(['', '', ', 2'])})@"
        ranks = [
            Call(lag, lag, types[index]),
            *(Call(f"{name}()@", f"{name}()@", "int") for name in ("row_number", "rank")),
        ]
        calls = tuple(
            rng.choice(ranks) if self.chance(0.5) else ex.aggregate(rng, types, ex.PLAIN)
            for _ in range(rng.randint(1, 2))
        )
        over = Over(
            (node,), self.indexes(node, [0, 1, 1]), (), calls, rng.choice(["", "ROWS", "RANGE"]), rng.randint(0, 3)
        )
        if kind == "points" or (kind == "windows" and self.chance(0.5)):
            return replace(over, extent=self.ticks()) if over.unit == "RANGE" else over
        if over.unit == "RANGE":
            require(kind == "table" and "int" in types)
            return replace(over, order=((types.index("int"), ""),))
        return replace(over, order=self.order(node, any(map(over.counts_rows, calls))))

    def join(self, node: Node) -> Node:
        rng, sides = self.rng, [node, self.operand()]
        if node.shape.grid and self.chance(0.5):
            sides[1] = GridWindow((self.item(self.pick()),), node.shape.grid[0])
        rng.shuffle(sides)
        left = self.upto(Stage.JOINED, sides[0], has_duration(sides[0]))
        right = self.upto(Stage.ITEM, sides[1], has_duration(sides[1]))
        how = rng.choice(["INNER"] * 4 + ["LEFT", "LEFT", "RIGHT", "FULL"])
        if left.shape.is_source and right.shape.is_source and self.chance(0.3):
            keys = rng.sample(range(3), rng.choice([1, 1, 2]))
            equal = tuple(f"{ex.column(key)} = {ex.column(len(left.shape.types) + key)}" for key in keys)
            return Join((left, right), how, equal, ", ".join("ksx"[key] for key in keys))
        conjuncts = tuple(ex.pairing(rng, left.shape.types, right.shape.types))
        return Join((left, right), how, conjuncts, "," if how == "INNER" and self.chance(0.3) else "ON")

    def probe(self, node: Node) -> Node:
        rng, outer = self.rng, self.upto(Stage.FILTERED, node, has_duration(node))
        inner = self.upto(Stage.FILTERED, self.operand(), is_plain=True)
        left, right = outer.shape.types, inner.shape.types
        correlation = tuple(ex.pairing(rng, left, right)) if self.chance(0.75) else ()
        index = min(rng.randrange(len(right)), rng.randrange(len(right)))
        item = Call(ex.column(len(left) + index), ex.column(len(left) + index), right[index])
        form = rng.choice(["EXISTS", "NOT EXISTS", "NOT EXISTS", "IN", "NOT IN", "aggregate", "aggregate", "top"])
        probe = Probe((outer, inner), f"{form} @", item, correlation)
        if form == "aggregate":
            probe = replace(probe, item=ex.aggregate(rng, right, ex.PLAIN, len(left)), summarises=True)
        elif form == "top":
            probe = replace(
                probe, tail=f" ORDER BY 1 {rng.choice(['ASC', 'DESC'])} NULLS LAST LIMIT 1", summarises=True
            )
        if probe.summarises and self.chance(0.6):
            return replace(probe, test="@", column_type=probe.item.type)
        if "EXISTS" not in form:
            require(probe.item.type != "time" or "time" in left)
            operator = rng.choice(["=", "<", ">="]) if probe.summarises else form
            probe = replace(probe, test=f"({ex.value(rng, left, probe.item.type, depth=0)} {operator} @)")
        if self.chance(0.15):
            return replace(probe, test=f"({probe.test} OR {ex.value(rng, left, 'bool')})")
        return replace(probe, column_type="bool") if self.chance(0.15) else probe

    def set_operation(self, node: Node) -> Node:
        left = self.project(node) if self.chance(0.7) else node
        right = self.project(self.operand(), left.shape.types)
        words = ["UNION ALL"] * 4 + ["UNION", "UNION", "EXCEPT", "EXCEPT", "INTERSECT"]
        return SetOperation((left, right), self.rng.choice(words))

    def convert(self, node: Node) -> Node:
        word = self.rng.choice(["ISTREAM", "ISTREAM", "DSTREAM", "RSTREAM", "HISTORY"])
        return Convert((node,), word, self.ticks() if word == "RSTREAM" else 0, self.chance(0.4))

    def apply(self, node: Node, make_branch: Callable[[Group], Node] | None = None) -> Node:
        require(self.nesting < 2)
        node = self.seal(node) if node.shape.may_repeat_keys else self.item(node)
        group = Group((), node.shape)
        branch = make_branch(group) if make_branch else self.branch(group)
        keys = dict.fromkeys(ex.key(self.rng, node.shape.types) for _ in range(self.rng.choice([1, 1, 1, 2])))
        return Apply((node, branch), group, tuple(keys), self.chance(0.5))

    def branch(self, group: Group) -> Node:
        inner = Generator(self.rng, self.data, [group] * 4 + [Source((), "t")], self.nesting + 1)
        node: Node = group
        steps = self.rng.choice([1, 1, 2, 2, 3])
        for _ in range(20):
            try:
                grown = inner.grow(node)
                require(grown.shape.stems and not grown.shape.is_vague)
            except Unspecified:
                continue
            inner.built.append(node := grown)
            if len(inner.built) == steps:
                break
        return node

    def annotate(self, node: Node) -> Node:
        """Each point beside a sliding aggregate of its own key: a shape that has an operator of its own."""

        def branch(group: Group) -> Node:
            summary = self.summarise(
                self.window(group, self.rng.choice(["RANGE"] * 3 + ["ROWS"])), (), ex.PLAIN * 2 + ex.RARE
            )
            joined = Join((group, Subquery((summary,))), "INNER", (), ",")
            return self.project(joined) if self.chance(0.3) else joined

        require(node.shape.kind == "points")
        return self.apply(node, branch)

    def keyed_join(self, node: Node) -> Node:
        """As-of, latest-value, overlap and anti joins on the windows' own keys, which have rewrites of their own."""
        rng, sides = self.rng, [self.item(node), self.item(self.pick())]
        require(all(side.shape.kind == "points" for side in sides))
        left_key = self.indexes(sides[0], [1])[0]
        require(sides[0].shape.types[left_key] in sides[1].shape.types)
        keys = [left_key, sides[1].shape.types.index(sides[0].shape.types[left_key])]
        equal = (f"{ex.column(keys[0])} = {ex.column(len(sides[0].shape.types) + keys[1])}",)
        latest = [Window((side,), "ROWS", keys=(key,), rows=1) for side, key in zip(sides, keys, strict=True)]
        ranges = [Window((side,), "RANGE", self.ticks()) for side in sides]
        if self.chance(0.25):
            return Probe((sides[0], ranges[1]), "NOT EXISTS @", Call("*", "*", ""), equal)
        if self.chance(0.25):
            equal += (ex.match(rng, sides[0].shape.types, sides[1].shape.types, ["<", "<>"]),)
        pair = rng.choice([(sides[0], latest[1]), tuple(latest), tuple(ranges)])
        joined: Node = Join(pair, rng.choice(["INNER", "INNER", "LEFT"]), equal)
        joined = self.project(joined) if self.chance(0.5) else joined
        return Convert((joined,), "ISTREAM", is_statement=True) if pair[0] is latest[0] and self.chance(0.7) else joined

    def grow(self, node: Node) -> Node:
        weights = {
            self.window: 5,
            self.filter: 2,
            self.project: 2,
            self.aggregate: 6,
            self.session: 3,
            self.distinct: 1.5,
            self.top: 2,
            self.over: 4,
            self.join: 6,
            self.probe: 5,
            self.set_operation: 3,
            self.convert: 3,
            self.apply: 2,
            self.annotate: 1.5,
            self.keyed_join: 6,
        }
        return self.rng.choices(list(weights), list(weights.values()))[0](node)

    def query(self) -> Query:
        rng = self.rng
        node = self.grow(self.pick())
        if len(node.shape.types) > WIDEST:
            node = self.project(node)
        emits = {"table": [""], "points": ["", "INTERVALS", "INTERVALS", "CHANGES"]}
        emits["windows"] = emits["points"]
        emit = rng.choice(emits.get(node.shape.kind, ["", "", "", "INTERVALS", "CHANGES", "CHANGES", "FINAL"]))
        slices = self.chance(0.3)
        settings = [
            ("batch_size", str(rng.choice([1, 2, 3, 7])), 0.6),
            ("optimizer", "off", 0.2),
            ("restore_each_batch", "on", 0 if slices else 0.35),
            ("threads", str(rng.choice([2, 3, 5])), 1 if slices else 0.25),
            ("always_slice", "on", 1 if slices else 0),
        ]
        chosen = tuple((name, value) for name, value, probability in settings if self.chance(probability))
        return Query(node, "CHANGES" if node.shape.is_vague else emit, chosen)


def random_queries(rng: Random, data: Dataset) -> Iterator[tuple[Query, Answer]]:
    sources = {name: Source((), name) for name in SOURCES}
    generator = Generator(rng, data, [sources[name] for name in "aaabbbuuwpt"])
    known: dict[object, list[Event]] = {}
    while True:
        try:
            query = generator.query()
            answer = query.answer(data, known)
        except Unspecified:
            continue
        node = query.node
        if 0 < len(answer.rows) <= MOST_ROWS_TO_BUILD_ON and node.size <= LARGEST and not node.shape.is_vague:
            generator.built.append(node)
        if answer.rows or generator.chance(0.3):
            yield query, answer
