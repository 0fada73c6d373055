"""weir.spark on a cluster of two workers, against one machine.

The cluster is slow to start, so the checks are one test, which no second pytest worker can get a share of.
"""

import warnings
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

import weir as engine
from bench.cluster import load, local_cluster
from bench.data import Shape, make_streams
from bench.workloads import Workloads
from weir.spark import SplitWarning, explain, sql, stream, table

START = datetime(2026, 3, 29, tzinfo=UTC)


def tally(rows):
    def values(column):
        if pa.types.is_timestamp(column.type):
            column = pc.ceil_temporal(column, unit="microsecond").cast(pa.timestamp("us")).cast(pa.int64())
        return column.to_pylist()

    return Counter(zip(*map(values, rows.columns), strict=True))


def agree(query, db, **inputs):
    wanted, got = db.sql(query).to_arrow(), sql(query, partitions=3, **inputs).toArrow()
    assert got.column_names == wanted.column_names
    assert tally(got) == tally(wanted), query
    return got


def check_workloads(spark, folder, names):
    shape, db = Shape(20_000, 50), engine.connect()
    for name, rows in zip("ab", make_streams(shape, 1), strict=True):
        db.stream(name, rows)
    frames = load(spark, folder, shape, 1)
    for name in names:
        assert agree(Workloads(shape, sliding_span=2_000_000).get(name).weir, db, **frames).num_rows


def check_stages_tables_and_ties(spark):
    """Equal times lie in different partitions, and the keys have different widths."""
    events = pa.table(
        {
            "ts": [START + timedelta(minutes=n // 40) for n in range(200)],
            "seen": [START] * 200,
            "k": pa.array([n % 7 or None for n in range(200)], pa.int16()),
            "v": range(200),
        }
    )
    names = pa.table({"k": range(6), "name": ["even", "odd"] * 3})
    db = engine.connect()
    db.stream("e", events, event_time="ts")
    db.table("names", names)
    pieces = [spark.createDataFrame(events.slice(first, 70)) for first in (0, 70, 140)]
    inputs = {
        "e": stream(pieces[0].union(pieces[1]).union(pieces[2]), event_time="ts"),
        "names": table(spark.createDataFrame(names)),
    }
    query = """CREATE VIEW ends AS SELECT k, first(v) + last(v) AS v FROM e [TUMBLE 1 MINUTE] GROUP BY k;
               SELECT name, sum(v) AS v FROM ends LEFT JOIN names USING (k) GROUP BY name ORDER BY v DESC, name"""
    with pytest.warns(SplitWarning, match="(?s)on one worker.*splits by name.*splits by e.k.*broadcasts"):
        ordered = agree(query, db, **inputs)
    assert ordered["v"].to_pylist() == sorted(ordered["v"].to_pylist(), reverse=True)
    executed = sql("SELECT name FROM e JOIN names USING (k)", **inputs)._jdf.queryExecution().executedPlan().toString()
    assert "BroadcastHashJoin" in executed
    assert explain("SELECT v FROM e WHERE v > 5", **inputs) == "reads e"


def check_types_and_zones(spark):
    values = {
        "ts timestamp": START + timedelta(hours=23),
        "local timestamp_ntz": datetime(2026, 3, 29, 2, 30),
        "`a.b` boolean": True,
        "tiny tinyint": -3,
        "small smallint": 300,
        "int int": 70_000,
        "big bigint": 2**62,
        "real float": 1.5,
        "double double": -0.1,
        "money decimal(38,10)": Decimal("1234567890123456789012345678.0123456789"),
        "text string": "ünï, and longer than twelve bytes",
        "day date": date(1900, 1, 2),
        "span interval day to second": timedelta(days=-1, microseconds=1),
        "nothing void": None,
    }
    full = tuple(values.values())
    plain = spark.createDataFrame([full, (START, *[None] * (len(full) - 1))], ", ".join(values))
    frame = plain.selectExpr(
        "*", "INTERVAL '1' YEAR AS year", "array(tiny) AS list", "named_struct('x', text) AS pair", "X'00' AS bytes"
    )
    spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
    columns = ", ".join(map(engine.identifier, plain.columns))
    query = f"""SELECT {columns}, day + year AS later, list, pair->>'x' AS x, extract(hour FROM ts) AS hour,
                       row_number() OVER (PARTITION BY money ORDER BY ts) AS hour FROM f"""
    result = sql(query, f=stream(frame, event_time="ts"))
    assert result.schema.simpleString().startswith(plain.schema.simpleString()[:-1])
    got = result.toArrow()
    assert got["ts"].cast(pa.timestamp("us", "UTC")).sort().to_pylist() == [START, full[0]]
    rows = sorted(zip(*(column.to_pylist() for column in got.columns[1:]), strict=True), key=lambda row: row[-2])
    assert rows[0] == (*[None] * len(full), "[null]", None, 0, 1)
    assert rows[1] == (*full[1:], datetime(1901, 1, 2, tzinfo=UTC), "[-3]", values["text string"], 23, 1)
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    clocks = sql("SELECT ts::TIME AS clock FROM f", f=stream(frame, event_time="ts")).toArrow()
    assert sorted(map(str, clocks["clock"].to_pylist())) == ["00:00:00", "23:00:00"]


def check_empty_inputs(spark):
    nothing = spark.createDataFrame([], "ts timestamp, k int")
    with pytest.warns(SplitWarning, match="on one worker"):
        counted = sql("SELECT count(*) FROM t", t=table(nothing))
    assert counted.collect() == [(0,)]
    one = spark.createDataFrame([(START, 1)], "ts timestamp, k int")
    assert sql("SELECT k FROM a LEFT JOIN b [RANGE 1] USING (k)", a=one, b=nothing).collect() == [(1,)]


def check_errors(spark):
    frame = spark.range(3, numPartitions=1).selectExpr("id", "timestamp_seconds(id) AS ts")
    with pytest.raises(engine.QueryError, match='did you mean "id"'):
        sql("SELECT idd FROM f", f=frame)
    for script in ("CREATE TABLE t AS SELECT 1; SELECT * FROM t", "CREATE VIEW v AS SELECT 1", ""):
        with pytest.raises(engine.UsageError, match="one query"):
            sql(script, f=frame)
    with pytest.raises(TypeError, match="not a Spark DataFrame"):
        sql("SELECT * FROM f", f={"id": [1]})
    with pytest.raises(Exception, match="DataError: division by zero"):
        sql("SELECT 1 / id FROM f", f=frame).collect()


def test_spark_gives_the_rows_of_one_machine(tmp_path, request):
    names = Workloads.NAMES if request.config.getoption("--all-workloads") else ("apply_avg", "asof", "anti")
    with local_cluster(tmp_path, 512) as spark, warnings.catch_warnings():
        warnings.simplefilter("error", SplitWarning)
        check_workloads(spark, tmp_path, names)
        check_stages_tables_and_ties(spark)
        check_types_and_zones(spark)
        check_empty_inputs(spark)
        check_errors(spark)
