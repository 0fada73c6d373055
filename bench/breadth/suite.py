"""Every case on a large table through the C API's Arrow stream, and on a small one through Python."""

import itertools
from collections.abc import Iterator
from functools import partial

import duckdb
import pyarrow as pa

import weir
from bench.breadth.cases import CASES, FAMILIES, Case
from bench.breadth.table import make_table
from bench.engines import connect_duckdb, total_in_duckdb
from bench.native import total_result
from bench.plan import Plan
from bench.timing import Answer, Comparison, beside_best_peer, race

SMALL_ROWS = 1000
TOTALS = "SELECT count(*) AS n, sum(x)::DOUBLE AS total FROM ({})"
# A number that stands for a value of each type, as Weir and as DuckDB write it. Other types are numbers.
DIGESTS = {
    "BOOLEAN": ("x::INTEGER::BIGINT", "x::INTEGER"),
    "VARCHAR": ("octet_length(x)::BIGINT", "strlen(x)"),
    "DATE": ("(x - DATE '1970-01-01')::BIGINT", "x - DATE '1970-01-01'"),
    "TIME": ("epoch(x)", "epoch(x)"),
    "TIMESTAMP": ("epoch_ms(x)::DOUBLE", "epoch_ms(x::TIMESTAMP)"),
    "BIGINT": ("x::BIGINT", "x"),
    "INTEGER": ("x::BIGINT", "x"),
}


class Contest:
    """Both engines, with the same rows as `t` and `s`."""

    def __init__(self, table: pa.Table) -> None:
        self.weir, self.duckdb = weir.connect(), connect_duckdb()
        self.weir.table("t", table)
        self.weir.stream("s", table, event_time="ts")
        self.duckdb.from_arrow(table).create("t")
        self.duckdb.execute("CREATE VIEW s AS FROM t")

    def on_whole_results(self, case: Case, repeats: int) -> dict[str, float]:
        """Each engine hands over an Arrow table."""
        results: list[pa.Table] = []
        contestants = {
            "Weir": lambda: results.append(self.weir.sql(case.weir).to_arrow()),
            "DuckDB": lambda: results.append(pa.table(self.duckdb.sql(case.duckdb))),
        }
        is_ordered = case.family == "order"
        return race(contestants, repeats, lambda: total_of(self.duckdb.from_arrow(results.pop()), is_ordered))

    def on_totals(self, case: Case, repeats: int) -> dict[str, float]:
        """Each engine gives the number of rows and the sum of their digests."""
        ours, theirs = digested(self.duckdb, case)

        def in_weir() -> Answer:
            if case.reads_stream:  # An aggregate would give a running total, so the rows are summed as they leave.
                return total_result(self.weir.sql(ours), ["x"])
            return total_result(self.weir.sql(TOTALS.format(ours)), ["n", "total"])[1:]

        return race({"Weir": in_weir, "DuckDB": partial(total_in_duckdb, self.duckdb, theirs, ["x"])}, repeats)


def digests(relation: duckdb.DuckDBPyRelation) -> tuple[str, str]:
    name = str(relation.select("x").types[0]).removesuffix("_NS")
    return DIGESTS.get(name, ("x", "x"))


def total_of(relation: duckdb.DuckDBPyRelation, is_ordered: bool = False) -> Answer:
    digest = digests(relation)[1]
    if is_ordered:
        relation, digest = relation.select("x, row_number() OVER () AS place"), f"({digest}) * place::DOUBLE"
    return relation.aggregate(f"count(*), sum({digest})::DOUBLE").fetchall()[0]


def digested(db: duckdb.DuckDBPyConnection, case: Case) -> tuple[str, str]:
    ours, theirs = digests(db.sql(case.duckdb))
    if case.reads_stream and ours == "x":  # Its rows are summed outside the engine, as integers or doubles.
        ours = "x::DOUBLE"
    query, emit, form = case.weir.partition(" EMIT ")
    return f"SELECT {ours} AS x FROM ({query}){emit}{form}", f"SELECT {theirs} AS x FROM ({case.duckdb})"


def chosen_families(plan: Plan) -> Iterator[tuple[str, list[Case]]]:
    for family, cases in itertools.groupby(CASES, lambda case: case.family):
        if family in plan.chosen(FAMILIES):
            yield family, list(cases)


def breadth(plan: Plan) -> Iterator[Comparison]:
    large, small = (Contest(make_table(rows, plan.seed)) for rows in (plan.rows // 5, SMALL_ROWS))
    for family, cases in chosen_families(plan):
        # DuckDB does not sort rows that are only summed.
        on_large = large.on_whole_results if family == "order" else large.on_totals
        on_small = []
        for case in cases:
            name = f"{family}: {case.name}"
            yield beside_best_peer("breadth", name, on_large(case, plan.repeats), 1)
            seconds = small.on_whole_results(case, 2 * plan.repeats - 1)
            on_small.append(beside_best_peer("breadth", f"small, worst of {name}", seconds, 1))
        yield min(on_small, key=lambda each: each.ratio)
