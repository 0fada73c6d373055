"""The Python package."""

import gc
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

weir = pytest.importorskip("weir", reason="the package is not built; `make test` builds it")


def at(seconds):
    return datetime(2026, 1, 1) + timedelta(seconds=seconds)


EVENTS = pa.table({"ts": [at(70), at(0), at(10)], "key": ["b", "a", "a"], "v": [4.0, 1.0, None]})
TOTALS = "SELECT window_start, key, sum(v) AS total FROM s [TUMBLE 1 MINUTE] GROUP BY key"
EXPECTED = [(at(0), "a", 1.0), (at(60), "b", 4.0)]
ENDLESS = "SELECT * FROM RSTREAM [1 NANOSECOND] (SELECT key FROM s [ROWS 1]) WHERE key = 'none'"


@pytest.fixture
def db():
    with weir.connect() as connection:
        connection.stream("s", EVENTS, event_time="ts")
        connection.sql("CREATE STREAM live (ts TIMESTAMP, v BIGINT) EVENT TIME ts")
        yield connection


def with_column(name, column):
    return EVENTS.set_column(EVENTS.column_names.index(name), name, column)


SOURCES = {
    "pandas": EVENTS.to_pandas,
    "pandas categories": lambda: EVENTS.to_pandas().astype({"key": "category"}),
    "polars": lambda: pl.DataFrame(EVENTS),
    "polars categories": lambda: pl.DataFrame(EVENTS).cast({"key": pl.Categorical}),
    "duckdb": lambda: duckdb.connect().from_arrow(EVENTS),
    "columns": EVENTS.to_pydict,
    "rows": lambda: [{name: value for name, value in row.items() if value} for row in EVENTS.to_pylist()[::-1]],
    "slices": lambda: pa.concat_tables(EVENTS.slice(start, 1) for start in range(3)),
    "large strings": lambda: with_column("key", EVENTS["key"].cast(pa.large_string())),
    "string views": lambda: with_column("key", EVENTS["key"].cast(pa.string_view())),
    "seconds": lambda: with_column("ts", EVENTS["ts"].cast(pa.timestamp("s"))),
    "milliseconds": lambda: with_column("ts", EVENTS["ts"].cast(pa.timestamp("ms"))),
    "nanoseconds in a zone": lambda: with_column("ts", EVENTS["ts"].cast(pa.timestamp("ns", "Asia/Tokyo"))),
}


@pytest.mark.parametrize("source", SOURCES)
def test_data_in(db, source):
    db.stream("s", SOURCES[source](), event_time="ts")
    assert list(db.sql(TOTALS)) == EXPECTED


def test_data_out(db):
    result = db.sql(TOTALS)
    assert list(result.to_pandas().itertuples(index=False, name=None)) == EXPECTED
    assert result.to_polars().rows() == EXPECTED
    assert pl.DataFrame(result).rows() == EXPECTED
    assert duckdb.connect().from_arrow(result).fetchall() == EXPECTED
    assert pa.table(result) == result.to_arrow() == pa.Table.from_batches(result.batches())


def test_an_empty_result_keeps_its_columns(db):
    assert db.sql("SELECT key, v FROM s WHERE v > 9").to_polars().schema == {"key": pl.String, "v": pl.Float64}


def test_columns_in_order_are_not_copied(db):
    table = pa.table({"ts": pa.array(range(100), pa.timestamp("ns")), "v": pa.array(range(100), pa.float64())})
    db.stream("s", table)
    address = db.sql("SELECT v FROM s").to_arrow()["v"].chunk(0).buffers()[1].address
    assert address == table["v"].chunk(0).buffers()[1].address


def test_a_result_outlives_its_input_and_connection():
    with weir.connect() as db:
        db.table("t", pd.DataFrame({"x": [1, 2]}))
        result = db.sql("SELECT x FROM t")
    with pytest.raises(weir.UsageError, match="closed"):
        db.sql("SELECT 1")
    table = result.to_arrow()
    del db, result
    gc.collect()
    assert table["x"].to_pylist() == [1, 2]


def test_a_query_is_lazy_and_a_statement_is_not(db):
    assert db.sql("CREATE TABLE t (x INTEGER); INSERT INTO t VALUES (1)") is None
    count = db.sql("SELECT count(*) FROM t")
    db.push("t", {"x": [2, 3]})
    assert list(count) == [(3,)]


def test_a_result_can_be_an_input(db):
    db.table("totals", db.sql(TOTALS))
    assert list(db.sql("SELECT sum(total) FROM totals")) == [(5.0,)]


def test_intervals(db):
    db.stream("calls", {"a": [at(0), at(5)], "b": [at(10), at(7)]}, event_time="a", until="b")
    assert list(db.sql("SELECT count(*) FROM calls HAVING count(*) > 1")) == [(at(5), at(7), 2)]


def test_files(db, tmp_path):
    db.sql("SELECT key, v FROM s").write(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "key,v\na,1\na,\nb,4\n"
    db.sql("SELECT * FROM s").write(tmp_path / "out.parquet")
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == 3
    db.stream("s", tmp_path / "out.parquet")
    assert list(db.sql(TOTALS)) == EXPECTED


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_no_file(db, tmp_path, name):
    with pytest.raises(weir.DataError, match="zero"):
        db.sql("SELECT 1 / (v - 4) FROM s").write(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_rejects(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4,5\n6,7\n")
    db = weir.connect(rejects=tmp_path / "bad.csv", threads=1, memory=200_000_000)
    assert list(db.sql(f"SELECT a FROM {weir.literal(str(tmp_path / 't.csv'))}")) == [(1,), (6,)]
    assert db.reject_count == 1


def test_an_error_carries_its_place(db):
    with pytest.raises(weir.QueryError) as caught:
        db.sql("SELECT v,\n  kye FROM s")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column) == (2, 3)
    assert "kye" in error.message and "key" in error.hint and "^^^" in str(error)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (weir.ParseError, lambda db: db.sql("SELECT FROM FROM")),
        (weir.DataError, lambda db: db.sql("SELECT key::INTEGER FROM s").to_pandas()),
        (weir.DataError, lambda db: list(db.sql("SELECT key::INTEGER FROM s"))),
        (weir.FileError, lambda db: db.sql("SELECT * FROM 'absent.csv'")),
        (weir.FileError, lambda db: db.sql("SELECT 1").write("absent/out.parquet")),
        (weir.UsageError, lambda db: db.sql("SELECT 1; SELECT 2")),
        (weir.UsageError, lambda db: weir.connect(threads=-1)),
        (TypeError, lambda db: db.table("t", [1, 2])),
        (ValueError, lambda db: db.table("t", "t.csv")),
    ],
)
def test_kinds_of_error(db, kind, call):
    with pytest.raises(kind):
        call(db)


@pytest.mark.parametrize(
    "value",
    [None, True, -5, 2**63 - 1, 0.1, float("-inf"), Decimal("-1.50"), "'; --\\", date(2026, 2, 3), time(4, 5), at(0.5)],
)
def test_a_literal_comes_back_as_it_was(db, value):
    name = 'a "b"'
    table = db.sql(f"SELECT {weir.literal(value)} AS {weir.identifier(name)}").to_arrow()
    assert table.to_pylist() == [{name: value}]


def test_values_of_other_libraries_and_of_enums(db):
    class Side(str, Enum):  # noqa: UP042, since str() of this kind gives its name
        BUY = "buy"

    values = [Side.BUY, np.int32(7), np.float32(0.5), Decimal("1E+3"), pd.Timedelta(1500), pd.Timestamp(1500)]
    values += [np.timedelta64(-5, "ns"), np.True_, pd.NaT, timedelta(days=-40_000, microseconds=1)]
    wanted = [("buy", *values[1:6], pd.Timedelta(-5), True, None, values[-1])]
    assert list(db.sql("SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10", *values)) == wanted
    assert list(db.sql("SELECT " + ", ".join(map(weir.literal, values)))) == wanted


def test_row_numbers_of_pandas_are_no_column_and_a_dict_of_values_is_one_row(db):
    db.table("t", pd.DataFrame({"v": [1, 1, 2, 1]}).query("v == 1"))
    assert list(db.sql("SELECT DISTINCT * FROM t")) == [(1,)]
    db.table("t", {"name": "abc"})
    assert list(db.sql("SELECT * FROM t")) == [("abc",)]


def test_a_period_of_pandas_is_not_read_as_its_number(db):
    months = pd.period_range("2026-01", periods=2, freq="M")
    db.table("t", pd.DataFrame({"v": [1, 2], "month": months, "kind": pd.Categorical(months)}))
    assert list(db.sql("SELECT sum(v) FROM t")) == [(3,)]
    for column in ("month", "kind"):
        with pytest.raises(weir.Error, match=f'column "{column}".*no type'):
            list(db.sql(f"SELECT {column} FROM t"))


def test_pandas_gets_every_digit_of_integers_with_nulls(db):
    db.table("t", {"id": [2**60 + 1, None]})
    assert db.sql("SELECT id FROM t").to_pandas()["id"].tolist() == [2**60 + 1, pd.NA]


def test_parquet_keeps_links_and_permissions(db, tmp_path):
    (tmp_path / "secret").touch(0o600)
    (tmp_path / "link.parquet").symlink_to("secret")
    db.sql("SELECT * FROM s").write(tmp_path / "link.parquet")
    assert pq.read_metadata(tmp_path / "secret").num_rows == 3
    assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600


def test_time_literals(db):
    noon_in_paris = datetime(2026, 1, 1, 12, tzinfo=timezone(timedelta(hours=1)))
    sql = f"SELECT {weir.literal(noon_in_paris)} + {weir.literal(timedelta(seconds=-1.5))}"
    assert list(db.sql(sql)) == [(at(11 * 3600 - 1.5),)]


def test_display(db):
    db.table("t", {"<i>": ["<b>\x1b"] * 11})
    result = db.sql("SELECT * FROM t")
    assert repr(result) == "<i>\nTEXT\n-------\n" + "<b>\\x1b\n" * 10 + "(first 10 rows)"
    assert "&lt;b&gt;" in result._repr_html_() and "<i>" not in result._repr_html_()
    assert "live" in repr(db.sql("SELECT * FROM live"))


def test_a_subscriber_gets_each_window_when_it_closes(db):
    totals = []
    result = db.sql("SELECT sum(v) AS total FROM live [TUMBLE 1 MINUTE]")
    subscription = result.subscribe(lambda batch: totals.extend(batch["total"].to_pylist()))
    db.push("live", {"ts": [at(0), at(30)], "v": [1, 2]})
    assert totals == []
    db.advance("live", at(60).replace(tzinfo=UTC))
    assert totals == [3]
    with pytest.raises(weir.DataError, match="late"):
        db.push("live", {"ts": [at(61), at(5)], "v": [100, 100]})
    db.push("live", [{"ts": at(61), "v": 7}])
    db.end("live")
    assert totals == [3, 7]
    assert not subscription.is_active


def test_a_subscriber_may_push(db):
    db.sql("CREATE TABLE seen (v BIGINT)")
    with db.sql("SELECT v FROM live").subscribe(lambda batch: db.push("seen", batch)):
        db.push("live", {"ts": [at(0)], "v": [1]})
        db.flush()
    db.push("live", {"ts": [at(1)], "v": [2]})
    db.flush()
    assert list(db.sql("SELECT v FROM seen")) == [(1,)]


def test_one_thread_reads_while_another_pushes(db):
    rows = iter(db.sql("SELECT v FROM live"))
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(list, rows)
        for second in range(50):
            db.push("live", {"ts": [at(second)], "v": [second]})
        db.end("live")
        assert reader.result(30) == [(second,) for second in range(50)]


@pytest.mark.parametrize("sql", [ENDLESS, "SELECT * FROM live"])
def test_another_thread_can_cancel(db, sql):
    result = db.sql(sql)
    threading.Timer(0.1, db.cancel).start()
    with pytest.raises(weir.CancelledError):
        result.to_arrow()
    db.resume()
    assert list(db.sql(TOTALS)) == EXPECTED


@pytest.mark.parametrize("read", ["result.to_arrow()", "pa.table(result)", "result.write('out.csv')"])
def test_ctrl_c(read, tmp_path):
    program = f"""if True:
        import signal, pyarrow as pa, weir
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        db = weir.connect()
        db.stream("s", {{"ts": pa.array([0, 1000], pa.timestamp("s")), "key": ["a", "b"]}})
        result = db.sql({ENDLESS!r})
        try:
            signal.setitimer({signal.ITIMER_REAL}, 0.3)
            try:
                {read}
            finally:
                print(end="")
        except KeyboardInterrupt:
            print(list(db.sql("SELECT 1")))
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("[(1,)]\n", "")


def test_parameters_are_values():
    import datetime as dt
    from decimal import Decimal

    db = weir.connect()
    moment = dt.datetime(2026, 1, 1, 10, 0, 0, 5)
    values = [
        None,
        True,
        2**40,
        0.1,
        Decimal("1.50"),
        "'); --",
        moment,
        moment.date(),
        moment.time(),
        -dt.timedelta(0.5),
    ]
    row = db.sql(f"SELECT {', '.join(f'${n} AS c{n}' for n in range(1, 11))}", *values).to_arrow().to_pylist()
    assert list(row[0].values()) == values
    db.sql("CREATE TABLE t (doc JSON)")
    db.sql("INSERT INTO t VALUES ($1), ($1)", {"a": [7]})
    assert db.sql("SELECT doc -> $1 ->> 0 AS a FROM t LIMIT $2", "a", 1).to_arrow().to_pylist() == [{"a": "7"}]
    with pytest.raises(weir.UsageError, match="takes 1 parameters, and is given 2"):
        db.sql("SELECT $1", 1, 2)
