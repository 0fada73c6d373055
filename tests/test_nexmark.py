"""Nexmark's queries give the rows that DuckDB gives."""

from collections import Counter

import pytest

pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

import pyarrow as pa

import weir
from bench.engines import connect_duckdb
from bench.nexmark.events import make_tables
from bench.nexmark.queries import QUERIES
from bench.nexmark.suite import connect_weir, run_in_weir


@pytest.fixture(scope="module", params=[100, 3000], ids="{} a second".format)
def tables(request):
    """At the slower rate sessions end and the hour turns; at the faster, events share instants."""
    return make_tables(8000, seed=request.param, per_second=request.param)


def net_rows(table, columns):
    signs = table["diff"].to_pylist() if "diff" in table.column_names else [1] * table.num_rows
    net = Counter()
    for sign, *row in zip(signs, *(table[name].to_pylist() for name in columns), strict=True):
        net[tuple(f"{value:.10g}" if isinstance(value, float) else value for value in row)] += sign
    return {row: count for row, count in net.items() if count}


@pytest.mark.parametrize("name", QUERIES)
def test_query(name, tables):
    duck = connect_duckdb()
    for table_name, table in tables.items():
        duck.from_arrow(table).create(table_name)
    expected = pa.table(duck.sql(QUERIES[name].duckdb))
    db = connect_weir(tables)
    actual = db.sql(QUERIES[name].weir).to_arrow()
    assert expected.num_rows > 0
    assert net_rows(actual, expected.column_names) == net_rows(expected, expected.column_names)
    assert run_in_weir(db, QUERIES[name].weir).answer[0] == expected.num_rows


def test_q12_by_the_clock(tables):
    db, counted = weir.connect(), Counter()
    db.sql("CREATE STREAM bid (bidder BIGINT) EVENT TIME ARRIVAL")

    def count(batch):
        counted.update(dict(zip(batch["bidder"].to_pylist(), batch["bids"].to_pylist(), strict=True)))

    with db.sql(QUERIES["q12"].weir).subscribe(count):
        db.push("bid", tables["bid"].select(["bidder"]))
        db.end("bid")
    assert counted == Counter(tables["bid"]["bidder"].to_pylist())
