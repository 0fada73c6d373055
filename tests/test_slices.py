"""Input that is long enough for threads to share it of their own accord must give one thread's rows."""

import numpy as np
import pyarrow as pa
import pytest

weir = pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

ROWS = 700_000
RECENT = "[RANGE 2 SECONDS]"
QUERIES = {
    "filter": "SELECT ts, note, v * 2 AS x FROM a WHERE v > 10",
    "tumble": "SELECT key, avg(v), first(v) FROM a [TUMBLE 1 SECOND] GROUP BY key",
    "hop": "SELECT key, max(v) FROM a [HOP 9 SECONDS EVERY 3 SECONDS] GROUP BY key",
    "session": "SELECT key, count(*) FROM a [SESSION 100 MILLISECONDS] GROUP BY key",
    "endless session": "SELECT count(*) FROM a [SESSION 10 MILLISECONDS]",
    "snapshot": f"SELECT key, count(*), sum(v) FROM a {RECENT} GROUP BY key",
    "steady snapshot": f"SELECT key, max(key) FROM a {RECENT} GROUP BY key",
    "over": "SELECT *, max(v) OVER (PARTITION BY key ORDER BY ts RANGE 2 SECONDS PRECEDING) FROM a",
    "join": "SELECT key, a.v, b.v AS w FROM a [RANGE 50 MILLISECONDS] JOIN b [RANGE 50 MILLISECONDS] USING (key)",
    "table": "SELECT ts, v, name FROM a JOIN names USING (key)",
    "running total": "SELECT sum(n) FROM (SELECT count(*) AS n FROM a [TUMBLE 1 SECOND]) [UNBOUNDED]",
}


def make_stream(seed, rows):
    random = np.random.default_rng(seed)
    times = np.sort(random.integers(ROWS, size=rows)).astype("datetime64[ms]")
    values = pa.array(random.integers(100, size=rows) / 4, mask=random.random(rows) < 0.1)
    notes = pa.array(["short", "a note that is too long to lie inline"]).take(random.integers(2, size=rows))
    table = pa.table({"ts": times, "key": random.integers(100, size=rows), "v": values, "note": notes})
    return pa.Table.from_batches(table.to_batches(max_chunksize=50_001))


@pytest.fixture(scope="module")
def streams():
    return {"a": make_stream(1, ROWS), "b": make_stream(2, ROWS // 3)}


def connect(streams, **settings):
    db = weir.connect(**settings)
    for name, table in streams.items():
        db.stream(name, table, event_time="ts")
    db.table("names", pa.table({"key": range(50), "name": [f"sensor {key}" for key in range(50)]}))
    return db


def in_order(table):
    return table.sort_by([(name, "ascending") for name in table.column_names])


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_rows_do_not_depend_on_threads(streams, query):
    expected = connect(streams, threads=1).sql(query).to_arrow()
    assert expected.num_rows
    found = connect(streams, threads=3).sql(query).to_arrow()
    assert found.equals(expected) or in_order(found).equals(in_order(expected))
    for time in {"ts", "window_end"} & set(found.column_names):
        assert found[time].equals(expected[time])


def test_a_small_budget_is_enough(streams):
    query = QUERIES["snapshot"]
    expected = connect(streams, threads=1).sql(query).to_arrow()
    db = connect(streams, threads=4, memory=8_000_000)
    db.sql("SET always_slice = on")
    assert in_order(db.sql(query).to_arrow()).equals(in_order(expected))


def test_only_a_whole_window_can_fail():
    """A slice sees part of its first window, and so counts that a whole run never has."""
    steady = {"a": pa.table({"ts": np.arange(ROWS).astype("datetime64[ms]")})}
    db = connect(steady, threads=3)
    quotients = db.sql("SELECT 1 / (count(*) / 1000) AS x FROM a [TUMBLE 1 SECOND]").to_arrow()
    assert quotients["x"].to_pylist() == [1] * (ROWS // 1000)


@pytest.mark.parametrize("row", [10, ROWS // 2, ROWS - 10])
def test_the_first_failure_is_reported(row):
    counted = {"a": pa.table({"ts": np.arange(ROWS).astype("datetime64[ms]"), "n": np.arange(ROWS)})}
    with pytest.raises(weir.Error, match=f"(?s)division by zero.*n = {row}"):
        connect(counted, threads=3).sql(f"SELECT 1 / ((n - {row}) * (n - {ROWS - 1})) FROM a").to_arrow()


@pytest.mark.parametrize(
    "order", ["v", "v DESC NULLS LAST, key", "v NULLS FIRST", "note DESC, v", "ts DESC", "key = 0"]
)
def test_a_sort_is_stable_on_threads(streams, order):
    def sort(threads):
        db = weir.connect(threads=threads)
        db.table("t", streams["b"])
        return db.sql(f"SELECT * FROM t ORDER BY {order}").to_arrow()

    assert sort(5).equals(sort(1))
