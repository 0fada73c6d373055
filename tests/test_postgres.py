"""PostgreSQL's protocol, through psycopg 3 and psql."""

import datetime as dt
import math
import struct
import subprocess
import threading
from decimal import Decimal

import pexpect
import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from psycopg import errors
from psycopg.types.json import Json, Jsonb

from server import PATIENCE, wait_until

EVERY_TYPE = """CREATE TABLE every (b BOOLEAN, i1 TINYINT, i2 SMALLINT, i4 INTEGER, i8 BIGINT, r REAL, d DOUBLE,
  n DECIMAL(38, 10), t TEXT, day DATE, clock TIME, ts TIMESTAMP, span INTERVAL, j JSON)"""
TYPE_NAMES = [
    "bool",
    "int2",
    "int2",
    "int4",
    "int8",
    "float4",
    "float8",
    "numeric",
    "text",
    "date",
    "time",
    "timestamp",
    "interval",
    "json",
]
READINGS = "CREATE STREAM readings (ts TIMESTAMP, meter TEXT, usage DOUBLE)"
TEN = dt.datetime(2026, 1, 1, 10)

rows_of_every_type = st.tuples(
    *(
        st.none() | values
        for values in [
            st.booleans(),
            *(st.integers(-(2**bits), 2**bits - 1) for bits in (7, 15, 31, 63)),
            st.integers(-999, 999).map(lambda n: n / 4),
            st.floats(allow_nan=False),
            st.integers(1 - 10**38, 10**38 - 1).map(lambda n: Decimal(f"{n}E-10")),
            st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.sampled_from(["\\.", "\\N", "NULL"]),
            st.dates(),
            st.times(),
            st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)),
            st.timedeltas(dt.timedelta(days=-99999), dt.timedelta(days=99999)),
            st.dictionaries(st.text("ab'\"\\é"), st.integers(-9, 9), max_size=2),
        ]
    )
)
seeded = settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture
def db(server):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        yield connection


def rows(db, sql, *values, **options):
    return db.execute(sql, values or None, **options).fetchall()


def sendable(row):
    return [Json(value) if isinstance(value, dict) else value for value in row]


def psql(server, *commands, stdin=None):
    arguments = [f"-c{command}" for command in commands]
    done = subprocess.run(["psql", "-XA", server.dsn, *arguments], input=stdin, capture_output=True, text=True)
    return done.stdout + done.stderr


# ---- Values ----


@pytest.mark.parametrize("mark", ["%t", "%b"])
def test_every_type_comes_back_as_it_went(db, mark):
    db.execute(EVERY_TYPE)

    @seeded
    @given(rows_of_every_type)
    def check(row):
        db.execute("DELETE FROM every")
        db.execute(f"INSERT INTO every VALUES ({', '.join([mark] * len(row))})", sendable(row))
        assert rows(db, "SELECT * FROM every") == rows(db, "SELECT * FROM every", binary=True) == [row]

    check()


@pytest.mark.parametrize("layout", ["text", "csv", "binary"])
def test_every_type_survives_copy_both_ways(db, layout):
    db.execute(EVERY_TYPE)

    @seeded
    @given(st.lists(rows_of_every_type, max_size=5))
    def check(table):
        db.execute("DELETE FROM every")
        with db.cursor().copy(f"COPY every FROM STDIN (FORMAT {'binary' if layout == 'binary' else 'text'})") as copy:
            copy.set_types(TYPE_NAMES)
            for row in table:
                copy.write_row(row)
        with db.cursor().copy(f"COPY every TO STDOUT (FORMAT {layout})") as copy:
            data = b"".join(copy)
        with db.cursor().copy(f"COPY every FROM STDIN (FORMAT {layout})") as copy:
            copy.write(data)
        assert rows(db, "SELECT * FROM every") == table * 2

    check()


@pytest.mark.parametrize("binary", [False, True])
def test_values_at_the_edges(db, binary):
    sql = "SELECT TIMESTAMP '1969-12-31 23:59:59.9999999', 'NaN'::double, 0.00::decimal(5, 2), NULL, 1 MONTH + 2 HOURS"
    cursor = db.execute(sql, binary=binary)
    moment, nan, zero, null, span = cursor.fetchone()
    assert (moment, str(zero), null) == (dt.datetime(1969, 12, 31, 23, 59, 59, 999999), "0.00", None)
    assert math.isnan(nan) and span == dt.timedelta(days=30, hours=2)
    assert (cursor.description[2].precision, cursor.description[2].scale) == (5, 2)


def test_binary_values_that_no_column_can_hold_are_refused(db):
    def echo(oid, layout, number):
        answer = db.pgconn.exec_params(b"SELECT $1", [struct.pack(layout, number)], [oid], [1])
        return answer.error_field(psycopg.pq.DiagnosticField.SQLSTATE) or answer.get_value(0, 0)

    first, last = ((day - dt.date(2000, 1, 1)).days for day in (dt.date.min, dt.date.max))
    assert [echo(1082, "!i", days) for days in (first, last)] == [b"0001-01-01", b"9999-12-31"]
    assert {echo(1082, "!i", days) for days in (first - 1, last + 1, -(2**31), 2**31 - 1)} == {b"22003"}
    assert {echo(1114, "!q", micros) for micros in (-(2**63), 2**63 - 1)} == {b"22003"}
    assert echo(26, "!I", 2**32 - 1) == b"4294967295"


def test_parameters_are_values(db):
    attack = "'); DROP TABLE t; --"
    assert rows(db, "SELECT %s, %s::json ->> 'a', %s", attack, Jsonb({"a": "x"}), Decimal("1E-30")) == [
        (attack, "x", Decimal("1E-30"))
    ]
    assert rows(db, "SELECT %s", TEN.replace(tzinfo=dt.timezone(dt.timedelta(hours=2)))) == [(TEN.replace(hour=8),)]
    assert rows(db, "SELECT * FROM (VALUES (3), (1), (2)) v (n) ORDER BY %s, n LIMIT %s OFFSET %s", 9, 1, 1) == [(2,)]
    zoned = ["2026-03-04 +05:30", "10:00:00-08", "2026-03-04 +09"]
    assert rows(db, "SELECT %s::date, %s::time, %s", *zoned) == [(dt.date(2026, 3, 4), dt.time(10), zoned[2])]
    with pytest.raises(errors.SyntaxError):
        db.execute("SELECT 1 LIMIT %s", ["1; FLUSH"])
    with pytest.raises(errors.NumericValueOutOfRange):
        db.execute("SELECT %s", [dt.datetime(9000, 1, 1)])
    with pytest.raises(errors.ProgrammingError, match="cannot have parameters"):
        db.execute("CREATE VIEW v AS SELECT %s", [1])


@pytest.mark.parametrize(
    ("sql", "parameters", "columns"),
    [
        ("INSERT INTO every (n, ts, j) VALUES ($1, $2, $3), (1 + $4, NULL, NULL)", "numeric timestamp json int4", ""),
        ("INSERT INTO every (day, i8) SELECT $1, i4 FROM every WHERE b = $2", "date bool", ""),
        ("UPDATE every SET d = $2 WHERE t LIKE $1 AND i8 IN ($3, $4)", "text float8 int8 int8", ""),
        ("DELETE FROM every WHERE ts BETWEEN $1 AND ts + $2", "timestamp interval", ""),
        ("SELECT $1, $2::date, d * $3 FROM every LIMIT $4", "text date float8 int8", "text date float8"),
        ("SELECT date_trunc($1, ts), count(*) FROM every GROUP BY 1", "text", "timestamp int8"),
        ("SELECT time_bucket($1, ts), round(n, $2), t ~ $3 FROM every", "interval int4 text", "timestamp numeric bool"),
        ("SELECT quantile(d, $1) FROM every", "float8", "float8"),
        (
            "SELECT lag(d, $1) OVER (ORDER BY ts) + sum(d) OVER (ORDER BY ts ROWS $2 PRECEDING) FROM every",
            "int8 int8",
            "float8",
        ),
        ("SUBSCRIBE SELECT max(usage) FROM readings [TUMBLE $1]", "interval", "timestamp timestamp float8"),
        ("ADVANCE readings TO $1", "timestamp", ""),
        ("DESCRIBE every", "", "text text text"),
    ],
)
def test_a_statement_is_described_without_running(db, sql, parameters, columns):
    db.execute(f"{EVERY_TYPE}; {READINGS}")
    assert not db.pgconn.prepare(b"s", sql.encode()).error_message
    found = db.pgconn.describe_prepared(b"s")
    assert not found.error_message
    types = db.adapters.types
    assert [types[found.param_type(i)].name for i in range(found.nparams)] == parameters.split()
    assert [types[found.ftype(i)].name for i in range(found.nfields)] == columns.split()
    assert rows(db, "SELECT count(*) FROM every") == [(0,)]


# ---- Statements and errors ----


def test_tags_count_the_rows(db):
    for sql, tag in [
        ("CREATE TABLE t (a INTEGER)", "CREATE TABLE"),
        ("INSERT INTO public.t VALUES (1), (2)", "INSERT 0 2"),
        ('INSERT INTO t SELECT a + 2 FROM "public"."t"', "INSERT 0 2"),
        ("UPDATE t SET a = a WHERE a > 1", "UPDATE 3"),
        ("DELETE FROM t WHERE a = 4", "DELETE 1"),
        ("SELECT * FROM t", "SELECT 3"),
        ("DROP TABLE t", "DROP TABLE"),
    ]:
        assert db.execute(sql).statusmessage == tag


def test_constants_are_inserted_as_a_query_would_insert_them(db):
    db.execute("CREATE TABLE t (i SMALLINT, d DOUBLE, n DECIMAL(5, 2), s TEXT)")

    def outcome(sql):
        try:
            return str(rows(db.execute(f"DELETE FROM t; {sql}").connection, "SELECT * FROM t"))
        except psycopg.Error as error:
            return error.sqlstate[:2]

    for value in [
        "1",
        "-0",
        "-0.0",
        "2.5",
        "0.1",
        "1e2",
        "70000",
        "' 7 '",
        "'x'",
        "300::tinyint",
        "'9'::bigint",
        "NULL",
    ]:
        for column in "idns":
            start = f"INSERT INTO t ({column})"
            assert outcome(f"{start} VALUES ({value})") == outcome(f"{start} SELECT {value}"), (column, value)


def test_errors_have_their_codes(db):
    db.execute("CREATE TABLE t (a INTEGER NOT NULL, s TEXT); INSERT INTO t VALUES (0, 'x')")
    for sql, code in {
        "SELECT FROM": "42601",
        "ALTER TABLE t": "0A000",
        "SELECT 1::blob": "42704",
        "SELECT $1": "42P02",
        "SELECT * FROM nowhere": "42P01",
        "SELECT u.a FROM t": "42P01",
        "SELECT b FROM t": "42703",
        "SELECT a FROM t, t AS u": "42702",
        "SELECT a, count(*) FROM t": "42803",
        "SELECT nothing(a) FROM t": "42883",
        "SELECT lower(a) FROM t": "42883",
        "SELECT a = s FROM t": "42883",
        "SELECT coalesce(a, s) FROM t": "42804",
        "SELECT a::date FROM t": "42846",
        "CREATE TABLE t (b TEXT)": "42P07",
        "SET nothing = 1": "42704",
        "SHOW nothing": "42704",
        "SELECT s::date FROM t": "22007",
        "INSERT INTO t VALUES ('x', 'x')": "22P02",
        "SELECT 1 / a FROM t": "22012",
        "SELECT a + 2147483647 + 1 FROM t": "22003",
        "INSERT INTO t (s) VALUES ('x')": "23502",
        "SELECT * FROM 'missing.csv'": "58P01",
        "SELECT * FROM '../password'": "42501",
        "FETCH 1 FROM c": "34000",
        "DEALLOCATE s": "26000",
        "SET TIME ZONE 'Asia/Tokyo'": "22023",
        "BEGIN ISOLATION LEVEL SERIALIZABLE": "0A000",
    }.items():
        with pytest.raises(psycopg.Error) as caught:
            db.execute(sql)
        assert caught.value.sqlstate == code, sql


def test_an_error_has_its_place_and_cure(db):
    db.execute("CREATE TABLE t (usage INTEGER)")
    sql = "SELECT 'é';\nSELECT 'é',\n  useage FROM t"
    with pytest.raises(errors.UndefinedColumn) as caught:
        db.execute(sql)
    assert int(caught.value.diag.statement_position) == sql.index("useage") + 1
    assert caught.value.diag.message_hint == 'did you mean "usage"?'
    with pytest.raises(errors.SyntaxError):
        db.execute("INSERT INTO t VALUES (1); SELECT FROM")
    assert rows(db, "SELECT * FROM t") == []


def test_a_prepared_statement_follows_its_table(db):
    db.execute("CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1)")
    assert rows(db, "SELECT * FROM t", prepare=True) == [(1,)]
    db.pgconn.prepare(b"described", b"SELECT * FROM t")
    db.pgconn.describe_prepared(b"described")
    db.execute("CREATE OR REPLACE TABLE t AS SELECT 'x' AS a")
    assert rows(db, "SELECT * FROM t", prepare=True) == [("x",)]
    assert b"must not change result type" in db.pgconn.exec_prepared(b"described", []).error_message


def test_a_pipeline_stops_at_its_first_error(db):
    db.execute("CREATE TABLE t (a INTEGER)")
    with pytest.raises(errors.InvalidTextRepresentation):
        db.cursor().executemany("INSERT INTO t VALUES (%s)", [["1"], ["x"], ["3"]])
    assert rows(db, "SELECT * FROM t") == [(1,)]


def test_what_a_pipeline_has_acknowledged_survives_a_kill(server, db):
    db.execute(READINGS)
    with db.pipeline():
        db.cursor().executemany("INSERT INTO readings VALUES (%s, 'a', %s)", [(TEN, n) for n in range(1000)])
    db.execute(f"INSERT INTO readings VALUES ('{TEN}', 'b', 0);" * 1000)
    server.restart(kill=True)
    assert server.sql("FLUSH; SELECT count(*) AS n FROM readings") == [{"n": 2000}]


def test_nothing_pretends_to_roll_back(server):
    with psycopg.connect(server.dsn) as db:
        db.execute(READINGS)
        db.cursor().executemany("INSERT INTO readings VALUES (%s, 'a', %s)", [(TEN, n) for n in range(500)])
        db.commit()
        with pytest.raises(errors.UndefinedTable):
            db.execute("INSERT INTO nowhere VALUES (1)")
        db.rollback()
        db.execute("FLUSH")
        with pytest.raises(errors.DivisionByZero), db.transaction():
            db.execute("SELECT 1 / 0")
        with pytest.raises(errors.FeatureNotSupported, match="1 statement has already taken effect"):
            db.rollback()
        assert db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        db.read_only = True
        assert rows(db, "SELECT count(*) FROM readings") == [(500,)]
        with pytest.raises(errors.ReadOnlySqlTransaction):
            db.execute("DROP STREAM readings")


def test_settings(db):
    db.execute("SET application_name TO 'it''s me'; SET extra_float_digits = 3; SET threads = 1; SET TIME ZONE 'UTC'")
    db.execute("SET NAMES 'UTF8'; SET SCHEMA 'public'; BEGIN; SAVEPOINT a; ROLLBACK WORK TO a; END")
    assert db.info.parameter_status("application_name") == "it's me"
    assert rows(db, "SHOW TRANSACTION ISOLATION LEVEL") == [("read committed",)]
    assert rows(db, "SHOW threads") == [("threads", "1")]
    assert rows(db, "SELECT current_schema(), current_user, current_setting('TimeZone')") == [("public", "weir", "UTC")]
    assert rows(db, "SELECT version()")[0][0].startswith("PostgreSQL 15.0 (Weir")
    db.execute("DISCARD ALL")
    assert rows(db, "SHOW application_name") == [("",)]


def test_settings_go_back_to_those_of_the_start(server):
    options = "-c default_transaction_read_only=on --statement_timeout=1min"
    with psycopg.connect(server.dsn, options=options, autocommit=True) as db:
        with db.transaction():
            db.execute("SET LOCAL statement_timeout = 5000")
            assert rows(db, "SHOW statement_timeout") == [("5000",)]
        assert rows(db, "SHOW statement_timeout") == [("1min",)]
        db.execute("SET default_transaction_read_only = off; FLUSH; RESET ALL")
        with pytest.raises(errors.ReadOnlySqlTransaction):
            db.execute("FLUSH")


def test_no_setting_of_the_start_is_passed_over_in_silence(server):
    def shown(options, name):
        with psycopg.connect(server.dsn, options=options, autocommit=True) as db:
            return rows(db, f"SHOW {name}")[0][0]

    assert shown(r" -cstatement_timeout=1.5s -c  application_name=a\ b\\ ", "statement_timeout") == "1.5s"
    assert shown(r"-c search_path=x,\ public", "search_path") == "x, public"
    assert shown("-c default_transaction_read_only=yes", "transaction_read_only") == "on"
    for options, mention in [("-c threads=1", "with SET"), ("-c search_path=x", "honour"), ("-x", "name=value")]:
        with pytest.raises(psycopg.OperationalError, match=mention):
            shown(options, "all")


# ---- COPY ----


def test_copy_reads_json_lines(db):
    db.execute("CREATE TABLE t (a INTEGER, b TEXT)")
    with db.cursor().copy("COPY t FROM STDIN (FORMAT jsonl)") as copy:
        copy.write('{"b": "x", "a": 1}\n')
    assert rows(db, "SELECT * FROM t") == [(1, "x")]


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("DELIMITER '-'", r'\-1-2026\-01\-01-\N-0-a"\\\001'),
        ("FORMAT csv, DELIMITER '-', NULL '0'", '"-1"-"2026-01-01"-0-"0"-"a""\\\x01"'),
        ("FORMAT csv, NULL '0'", '-1,2026-01-01,0,"0","a""\\\x01"'),
    ],
)
def test_copy_guards_any_value_that_looks_like_its_marks(db, options, line):
    query = "SELECT -1, DATE '2026-01-01', NULL::int, 0, 'a\"\\' || chr(1)"
    with db.cursor().copy(f"COPY ({query}) TO STDOUT ({options})") as copy:
        assert b"".join(copy).decode() == line + "\n"


def test_a_long_copy_keeps_its_order_its_end_mark_and_the_line_of_its_first_error(db):
    db.execute("CREATE TABLE long (n BIGINT)")
    lines = [f"{n}\n" for n in range(300_000)]
    with db.cursor().copy("COPY long FROM STDIN") as copy:
        copy.write("".join([*lines[:200_000], "\\.\n", "no number\n" * 100_000]))
    assert db.execute("SELECT n FROM long").fetchall() == [(n,) for n in range(200_000)]
    lines[150_000] = lines[160_000] = "no number\n"
    with pytest.raises(psycopg.Error, match="line 150001:"), db.cursor().copy("COPY long FROM STDIN") as copy:
        copy.write("".join(lines))


def test_a_failed_or_cancelled_copy_stores_nothing(db):
    db.execute("CREATE TABLE t (a INTEGER, b TEXT)")
    good = b"1\tx\n" * 50000
    with pytest.raises(errors.DataError, match="50001"), db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write(good + b"one\tx\n")
    with pytest.raises(KeyError), db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write(good)
        raise KeyError
    with pytest.raises(errors.QueryCanceled), db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write(good)
        db.cancel()
    with pytest.raises(errors.BadCopyFileFormat), db.cursor().copy("COPY t FROM STDIN BINARY") as copy:
        copy.write(good)
    with db.cursor().copy("COPY t (b) FROM STDIN BINARY") as copy:
        copy.write_row(["only"])
    assert rows(db, "SELECT * FROM t") == [(None, "only")]


# ---- Live queries ----


def push(server, usage):
    server.sql(f"INSERT INTO readings VALUES ('{TEN + dt.timedelta(seconds=usage)}', 'a', {usage}); FLUSH")


def test_a_cursor_fetches_rows_as_they_come(server, db):
    db.execute(READINGS)
    with db.cursor("live") as cursor:
        cursor.execute("SUBSCRIBE SELECT usage FROM readings WHERE usage > %s", [1])
        for usage in range(5):
            push(server, usage)
        assert cursor.fetchmany(2) == [(2,), (3,)]
        assert cursor.fetchall() == [(4,)]


def test_a_subscription_streams_until_it_is_cancelled(server, db):
    db.execute(READINGS)
    with (
        pytest.raises(errors.QueryCanceled),
        db.cursor().copy("COPY (SUBSCRIBE readings) TO STDOUT (FORMAT csv)") as copy,
    ):
        push(server, 1)
        assert bytes(copy.read()) == b"2026-01-01 10:00:01,a,1\n"
        db.cancel()
        copy.read()
    assert rows(db, "SELECT 1") == [(1,)]
    db.execute("SET statement_timeout = '0.05s'")
    with pytest.raises(errors.QueryCanceled, match="statement_timeout, after 50 ms"):
        db.execute("SUBSCRIBE readings")


def test_rows_stream_one_by_one(server, db):
    db.execute(f"{READINGS}; CREATE VIEW latest AS SELECT usage FROM readings [ROWS 1]")
    push(server, 1)
    changes = db.cursor().stream("SUBSCRIBE latest")
    assert next(changes)[1:] == (1, 1)
    push(server, 2)
    assert [next(changes)[1:] for _ in range(2)] == [(-1, 1), (1, 2)]
    changes.close()


def test_a_long_query_is_cancelled(db):
    db.execute(f"CREATE TABLE t AS VALUES {', '.join(f'({n})' for n in range(1000))}")
    has_ended = threading.Event()

    def cancel():
        while not has_ended.wait(0.02):
            db.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        with pytest.raises(errors.QueryCanceled):
            db.execute("SELECT count(*) FROM t a, t b, t c, t d")
    finally:
        has_ended.set()
        thread.join()


def test_a_subscriber_that_has_gone_is_noticed(server):
    server.sql(READINGS)
    before = server.idle_descriptor_count()
    db = psycopg.connect(server.dsn, autocommit=True)
    assert db.pgconn.exec_(b"COPY (SUBSCRIBE readings) TO STDOUT").status == psycopg.pq.ExecStatus.COPY_OUT
    db.close()
    wait_until(lambda: server.descriptor_count() <= before, "the session to end")


# ---- psql and the catalog ----


def test_psql_shows_a_subscription_as_it_comes(server):
    server.sql(READINGS)
    terminal = pexpect.spawn("psql", ["-X", server.dsn], encoding="utf-8", timeout=PATIENCE)
    terminal.expect("weir=>")
    terminal.sendline("SUBSCRIBE readings;")
    terminal.expect("ts\tmeter\tusage")
    server.sql(f"INSERT INTO readings VALUES ('{TEN}', E'\\u001b[2J', 1); FLUSH")
    terminal.expect_exact("10:00:00\t\\033[2J\t1")
    terminal.sendintr()
    terminal.expect("cancelled")
    terminal.close()


def test_psql_lists_and_describes(server):
    server.sql(
        f'{READINGS}; CREATE TABLE "Price List" (amount DECIMAL(10, 2)); CREATE VIEW high AS SELECT meter FROM readings'
    )
    assert "public|Price List|table|weir\npublic|readings|table|weir\npublic|weir_rejects|table|" in psql(
        server, r"\dt"
    )
    assert "public|high|view|weir\n(1 row)" in psql(server, r"\dv")
    assert "(4 rows)" in psql(server, r"\d")
    assert "|stream\n(1 row)" in psql(server, r"\dt+ read*")
    assert "amount|numeric(10,2)|||\n" in psql(server, r'\d "Price List"')
    assert "ts|timestamp without time zone|||\nmeter|text|||\nusage|double precision|||" in psql(server, r"\d readings")
    assert "View definition:\nSELECT meter FROM readings" in psql(server, r"\d+ high")
    assert "reason|text|||" in psql(server, r"\d weir_rejects")
    assert "Did not find any relation" in psql(server, r"\d nothing")
    assert "ERROR" not in psql(server, r"\l", r"\dn", r"\di", r"\df", r"\dx", r"\du", r"\dp", r"\d+ readings")


def test_psql_copies_both_ways(server, tmp_path):
    text = 'a,b\n1,"x, ""y"""\n2,\n3,""\n'
    (tmp_path / "in.csv").write_text(text)
    output = psql(
        server,
        "CREATE TABLE t (a INTEGER, b TEXT)",
        rf"\copy t FROM '{tmp_path}/in.csv' CSV HEADER",
        rf"\copy t TO '{tmp_path}/out.csv' WITH (FORMAT csv, HEADER)",
        r"\copy t (b, a) FROM pstdin DELIMITER '|'",
        r"\copy (SELECT * FROM t WHERE a > 1) TO stdout",
        stdin="tab\\there|4\n\\.\n",
    )
    assert output == "CREATE TABLE\nCOPY 3\nCOPY 3\nCOPY 1\n2\t\\N\n3\t\n4\ttab\\there\n"
    assert (tmp_path / "out.csv").read_text() == text


def test_look_ups_of_the_kinds_that_grafana_makes(db):
    db.execute(f"{READINGS}; CREATE TABLE Limits (top DOUBLE)")
    path = "string_to_array(current_setting('search_path'), ',')"
    is_on_path = f"""quote_ident(table_schema) IN (SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
      FROM generate_series(array_lower({path}, 1), array_upper({path}, 1)) AS i, {path} s)"""
    assert rows(db, "SELECT current_setting('server_version_num')::int/100 as version") == [(1500,)]
    assert rows(db, "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'") == []
    tables = f'SELECT quote_ident(table_name) AS "table" FROM information_schema.tables WHERE {is_on_path} ORDER BY 1'
    assert rows(db, tables) == [('"Limits"',), ("readings",), ("weir_rejects",)]
    for name in ["'readings'", "'public.readings'"]:
        columns = f"""SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
          WHERE CASE WHEN array_length(parse_ident({name}), 1) = 2
          THEN quote_ident(table_name) = (parse_ident({name}))[2]
          ELSE quote_ident(table_name) = {name} AND {is_on_path} END"""
        assert rows(db, columns)[1:] == [("meter", "text"), ("usage", "double precision")]
    exists = "SELECT EXISTS (SELECT 1 FROM pg_tables WHERE tablename = %s), count(*) FROM pg_catalog.pg_class"
    assert rows(db, exists, "limits", binary=True) == [(True, 3)]


@pytest.mark.parametrize(
    ("bucket", "first"),
    [
        ("floor(extract(epoch from ts)/60)*60", 1767261600),
        ("floor(extract(epoch from ts)/0.5)*0.5", 1767261601.5),
        ("floor(extract(epoch from ts)/2.592e+06)*2.592e+06", 1765152000),
        ("time_bucket('60.000s',ts)", TEN),
    ],
)
def test_panels_with_grafanas_macros_expanded(db, bucket, first):
    db.execute(f"{READINGS}; INSERT INTO readings VALUES ('{TEN}', 'a', 9), ('{TEN:%F} 10:00:01.7', 'a', 2); FLUSH")
    in_range = "ts BETWEEN '2026-01-01T10:00:00.123Z' AND '2026-01-02T00:00:00Z'"
    panel = f'SELECT {bucket} AS "time", meter AS metric, avg(usage) FROM readings WHERE {in_range}'
    assert rows(db, f'{panel} GROUP BY 1, 2 ORDER BY "time"') == [(first, "a", 2)]


def test_catalog_tables_have_their_rows_however_they_are_joined(db):
    db.execute(READINGS)
    joined = "information_schema.tables t JOIN information_schema.columns USING (table_name)"
    assert rows(db, f"SELECT count(*) FROM {joined} WHERE t.table_name = 'readings'") == [(3,)]
    parents = "SELECT inhrelid, array_agg(inhparent ORDER BY inhseqno) AS found FROM pg_inherits GROUP BY inhrelid"
    sql = f"SELECT relname, found FROM pg_class LEFT JOIN ({parents}) p ON inhrelid = oid ORDER BY relname DESC"
    assert rows(db, sql) == [("weir_rejects", None), ("readings", None)]


@pytest.mark.parametrize(
    "sql",
    [
        "WITH x AS (SELECT 1 FROM pg_class) DELETE FROM pg_class",
        "SELECT load_extension('x') FROM pg_database",
        "SELECT * FROM pg_database, pragma_database_list",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r, pg_database",
        f"SELECT {'to_regclass(' * 30}'x'{')' * 30}",
    ],
)
def test_the_catalog_only_answers_questions(db, sql):
    with pytest.raises((errors.FeatureNotSupported, errors.StatementTooComplex)):
        db.execute(sql)
