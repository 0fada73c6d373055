"""Stored databases, through the command and through Python. tests/c/durability_test.c has the crashes."""

import contextlib
import hashlib
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import threading

import pytest

from support import ROOT

package = pytest.importorskip("weir", reason="the package is not built; `make test` builds it")
pa = pytest.importorskip("pyarrow")

OBEYING = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


@pytest.fixture
def run(weir, tmp_path):
    """Runs SQL on the database `db`, and gives its output, or with `fails` its error."""

    def run_sql(sql, *flags, db="db", cwd=tmp_path, command="run", fails=False, stdin=""):
        words = [weir, command, "--db", tmp_path / db, "-c", sql, *flags]
        done = subprocess.run(words, cwd=cwd, input=stdin, capture_output=True, text=True, timeout=120)
        assert done.returncode == int(fails), done.stderr
        return done.stderr if fails else done.stdout

    return run_sql


@pytest.fixture
def db(tmp_path):
    with package.connect(tmp_path / "db") as connection:
        yield connection


def rows(db, sql):
    return list(zip(*db.sql(sql).to_arrow().to_pydict().values(), strict=True))


def load(db, count, layout=""):
    """The table t, in which id counts from 0 and noise does not compress."""
    db.table("numbers", pa.table({"id": range(count)}))
    db.sql(
        f"CREATE TABLE t {layout} AS SELECT id, id % 7 AS k, sqrt(id) AS noise, 'name ' || id / 1000 AS name,"
        " epoch_ms(1767225600000 + id * 60000) AS ts FROM numbers"
    )


def fingerprint(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*")}


def data_bytes(folder):
    return sum(path.stat().st_size for path in (folder / "data").iterdir())


# Rows


@pytest.mark.parametrize("layout", ["", "ORDER BY k, id", "PARTITION BY k", "PARTITION BY id % 3 ORDER BY name"])
@pytest.mark.parametrize("is_stored", [True, False])
def test_random_changes_match_sqlite(layout, is_stored, tmp_path):
    draw = random.Random(layout)
    oracle = sqlite3.connect(":memory:")
    columns = "(id BIGINT, k BIGINT, name TEXT, v DOUBLE)"
    oracle.execute(f"CREATE TABLE t {columns}")

    def connect():
        # This budget makes segments of a few hundred rows.
        return package.connect(tmp_path / "db" if is_stored else None, memory="2MB", threads=draw.randint(1, 3))

    def condition():
        low = draw.randrange(3000)
        simple = [
            f"id {draw.choice(['<', '<=', '=', '>', '>=', '<>'])} {low}",
            f"id BETWEEN {low} AND {low + draw.randrange(600)}",
            f"{low}.5 > id",
            f"k IN ({draw.randrange(5)}, {draw.randrange(9)})",
            f"k IS {draw.choice(['', 'NOT'])} NULL",
            f"id % 3 = {draw.randrange(3)}",
            f"name {draw.choice('<=>')} '{'long ' * draw.choice([0, 15])}{low // 100}'",
            f"v > {low / 8}",
            f"id IN (SELECT max(id) FROM t WHERE id < {low} GROUP BY k)",
        ]
        return draw.choice([" AND ", " AND ", " OR "]).join(draw.sample(simple, draw.randint(1, 2)))

    def insertion():
        first, k = draw.randrange(3000), draw.choice(["NULL", 0, 1, 2, 3, 4])
        prefix = "long " * draw.choice([0, 15])
        ids = range(first, first + draw.choice([1, 1, 3, 40, 500]))
        return "INSERT INTO t VALUES " + ", ".join(f"({i}, {k}, '{prefix}{i // 100}', {i / 8})" for i in ids)

    db = connect()
    db.sql(f"CREATE TABLE t {columns} {layout}")
    for step in range(120):
        assignment = draw.choice(["v = v + 1", "k = id % 5, v = NULL", "id = id + 1", "name = name || 'x'"])
        changes = [insertion(), f"UPDATE t SET {assignment} WHERE {condition()}", f"DELETE FROM t WHERE {condition()}"]
        (change,) = draw.choices(changes, [8, 2, 1])
        db.sql(change)
        oracle.execute(change)
        if is_stored and step % 10 == 0:
            db.close()
            db = connect()
        query = f"SELECT * FROM t WHERE {condition() if step % 8 else 'true'}"
        order = list if not layout and "SELECT max" not in query else lambda found: sorted(found, key=repr)
        assert order(rows(db, query)) == order(oracle.execute(query).fetchall()), (change, query)
    db.close()


def test_every_type_is_kept(run):
    query = (
        "SELECT true AS b, 1::TINYINT AS i, 0.1::REAL AS r, 'NaN'::DOUBLE AS d, -1.25::DECIMAL(38,10) AS m, 'é' AS s,"
        " DATE '0001-01-01' AS day, TIME '23:59:59.5' AS t, TIMESTAMP '2026-01-01 00:00:00.000000001' AS ts,"
        " INTERVAL '-1 month 2 days' AS span, '{\"a\": 1}'::JSON AS j, NULL AS nothing"
    )
    run(f"CREATE TABLE t AS {query}")
    assert run("SELECT * FROM t") == run(query)


@pytest.mark.parametrize(
    ("layout", "condition", "most"),
    [
        ("", "id BETWEEN 70000 AND 70010", 32768),
        ("", "ts::DATE = '2026-01-03' OR id = 5", 32768),
        ("", "date_trunc('day', ts) > '2027-01-01'", 0),
        ("", "name IS NULL", 0),
        ("", "id / 1000 = 70 AND year(ts) = 2026", 32768),
        (
            "PARTITION BY date_trunc('week', ts, 'Asia/Tokyo')",
            "date_trunc('week', ts, 'Asia/Tokyo') = '2026-01-11 15:00'",
            10080,
        ),
        ("ORDER BY k", "k = 0", 32768),
        ("PARTITION BY k", "k IN (1, 2)", 28572),
        ("PARTITION BY id % 10", "id % 10 = 3", 10000),
        ("PARTITION BY date_trunc('week', ts) ORDER BY k", "ts >= '2026-01-12' AND ts < '2026-01-13'", 10080),
    ],
)
def test_a_filter_skips_segments(layout, condition, most, db):
    load(db, 100_000, layout)
    query = f"SELECT count(*) AS n, sum(id) AS total FROM t WHERE {condition}"
    plan = "\n".join(line for (line,) in rows(db, f"EXPLAIN ANALYZE {query}"))
    assert int(re.search(r"scan t.*\(rows (\d+)", plan)[1]) <= most
    answer = rows(db, query)
    db.sql("SET optimizer = off")
    assert rows(db, query) == answer


@pytest.mark.parametrize("layout", ["PARTITION BY id % 3 ORDER BY k", "PARTITION BY id % 5000", "ORDER BY remark"])
def test_the_order_of_rows_depends_on_no_setting(layout):
    made = "SELECT id, id % 7 AS k, repeat('remark ', id % 20) AS remark FROM numbers"
    orders = []
    for threads, batch_size, memory in [(1, 4096, "2GB"), (3, 97, "12MB")]:
        with package.connect(threads=threads, memory=memory) as db:
            db.sql(f"SET batch_size = {batch_size}")
            db.table("numbers", pa.table({"id": range(150_000)}))
            db.sql(f"CREATE TABLE t {layout} AS {made}")
            db.sql(f"INSERT INTO t {made} WHERE id < 9000; UPDATE t SET k = 2, remark = '' WHERE id % 11 = 0")
            orders.append(db.sql("SELECT id FROM t").to_arrow())
    assert orders[0].num_rows == 159_000 and orders[0].equals(orders[1])


def test_rows_of_a_partition_keep_the_order_they_came_in(db):
    db.table("numbers", pa.table({"id": range(3000)}))
    db.sql("CREATE TABLE t (p BIGINT, turn BIGINT) PARTITION BY p")
    for turn, count in enumerate([3, 3000, 3, 3, 3000, 1500, 40, 3000, 3, 3]):
        db.sql(f"INSERT INTO t SELECT nullif(id, 1), {turn} FROM numbers WHERE id < {count}")
    latest = {}
    for p, turn in rows(db, "SELECT * FROM t"):
        assert turn > latest.get(p, -1)
        latest[p] = turn


@pytest.mark.parametrize(("count", "partitions"), [(2_000_000, 300), (5000, 5000)])
def test_many_partitions_waste_little_room(count, partitions, db, tmp_path):
    db.table("numbers", pa.table({"id": range(count)}))
    db.sql(f"CREATE TABLE t PARTITION BY id % {partitions} AS SELECT id, sqrt(id) FROM numbers")
    size = rows(db, "SHOW TABLES")[-1][3]
    assert size < 16 * count and data_bytes(tmp_path / "db") <= 2 * size


def test_a_table_in_time_order_replays_without_a_copy(db, tmp_path, monkeypatch):
    load(db, 400_000)
    days = "SELECT count(*), sum(noise), last(name) FROM t [TUMBLE 1 DAY]"
    db.sql("CREATE TABLE mixed ORDER BY k AS SELECT * FROM t")
    expected = rows(db, days.replace(" t ", " mixed "))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    db.sql("SET memory = '12MB'")
    assert rows(db, days) == expected
    with pytest.raises(package.Error, match="missing"):
        rows(db, days.replace(" t ", " mixed "))


def test_columns_may_have_the_names_of_hidden_ones(run):
    run('CREATE TABLE t ("(partition)" INTEGER, "(ROW of the table)" INTEGER) PARTITION BY "(partition)" + 1')
    run('CREATE TABLE u AS SELECT 1 AS a, 5 AS "(row of the table)"; INSERT INTO t VALUES (1, 2), (3, 4)')
    run('UPDATE t SET "(partition)" = 9 WHERE "(row of the table)" = 2; UPDATE u SET a = 2')
    assert run("SELECT * FROM t UNION ALL SELECT * FROM u ORDER BY 1").split()[-3:] == ["2,5", "3,4", "9,2"]


def test_a_table_replays_as_a_stream_with_ties_in_row_order(run):
    run("CREATE TABLE t (ts TIMESTAMP, v INTEGER); CREATE STREAM s FROM TABLE t")
    for values in ["('2026-01-01 10:01', 1)", "('2026-01-01 10:00', 2)", "('2026-01-01 10:00', 3)"]:
        run(f"INSERT INTO t VALUES {values}")
    for source in "st":
        days = f"SELECT first(v) AS a, last(v) AS z FROM {source} [TUMBLE 1 DAY]"
        assert run(f"SELECT a, z FROM HISTORY ({days})") == "a,z\n2,1\n"


def test_a_failed_statement_changes_nothing(db, tmp_path):
    load(db, 70_000)
    before = rows(db, "SELECT count(*), sum(noise) FROM t"), data_bytes(tmp_path / "db")
    for change in [
        "UPDATE t SET noise = 1 / (id - 69999)",
        "INSERT INTO t (id, noise) SELECT id, noise + 1 / (id - 69999) FROM t",
        "CREATE OR REPLACE TABLE t AS SELECT noise, 1 / (id - 69999) AS x FROM t",
    ]:
        with pytest.raises(package.DataError, match="zero"):
            db.sql(change)
        assert (rows(db, "SELECT count(*), sum(noise) FROM t"), data_bytes(tmp_path / "db")) == before


def test_not_null_outlasts_the_run(run):
    run("CREATE TABLE t (a INTEGER NOT NULL, b INTEGER); INSERT INTO t VALUES (1, 1)")
    for change in ["INSERT INTO t VALUES (2, 2), (NULL, 3)", "UPDATE t SET a = NULL"]:
        assert "NULL" in run(change, fails=True)
    assert run("SELECT * FROM t") == "a,b\n1,1\n"


def test_small_segments_are_merged(db):
    db.sql("CREATE TABLE t (a BIGINT, b BIGINT) PARTITION BY b")
    for a in range(300):
        db.sql(f"INSERT INTO t VALUES ({a}, {a % 2})")
    ((_, _, count, size),) = rows(db, "SHOW TABLES")
    assert count == 300 and size < 4000


@pytest.mark.parametrize("folder", [None, "db"])
@pytest.mark.parametrize("layout", ["", "PARTITION BY k"])
def test_text_that_grows_splits_its_segment_and_keeps_its_order(folder, layout, tmp_path):
    with package.connect(folder and tmp_path / folder) as db:
        load(db, 70_000, layout)
        before = rows(db, "SELECT id FROM t")
        db.sql("SET memory = '512MB'; UPDATE t SET name = repeat(id::TEXT, 600) WHERE id BETWEEN 10000 AND 25000")
        db.sql("DELETE FROM t WHERE id = 20000")
        db.sql("SET memory = '32MB'; SET threads = 1")
        assert rows(db, "SELECT id FROM t WHERE length(name) > 0") == [row for row in before if row != (20000,)]
    if folder:
        with package.connect(tmp_path / folder) as db:
            assert rows(db, "SELECT id FROM t") == [row for row in before if row != (20000,)]


def test_room_comes_back(db, tmp_path):
    load(db, 200_000)
    full = data_bytes(tmp_path / "db")
    db.sql("DELETE FROM t WHERE id < 150000")
    assert data_bytes(tmp_path / "db") < full / 3
    assert rows(db, "SELECT count(*), min(id) FROM t") == [(50_000, 150_000)]
    db.sql("DROP TABLE t")
    assert data_bytes(tmp_path / "db") == 0


@pytest.mark.parametrize("folder", [None, "db"])
def test_a_table_may_be_larger_than_memory(folder, tmp_path):
    with package.connect(folder and tmp_path / folder, memory="3MB") as db:
        load(db, 800_000)
        db.sql("UPDATE t SET name = 'a much longer name than before' WHERE id % 2 = 0")
        assert rows(db, "SELECT count(*) FROM t WHERE length(name) > 20") == [(400_000,)]
        assert rows(db, "SHOW TABLES")[-1][3] > 3 << 20


# Definitions

SCRIPT = """
CREATE TABLE meters FROM 'm.csv';
CREATE STREAM s FROM 's.csv';
CREATE VIEW v AS SELECT meters.name, x FROM s JOIN meters USING (id) JOIN 'm.csv' USING (id);
CREATE TABLE kept (name TEXT, x INTEGER);
CREATE SINK keep INTO kept AS SELECT * FROM v;
"""


def make_inputs(folder, x=5):
    folder.mkdir(exist_ok=True)
    (folder / "m.csv").write_text("id,name\n1,one\n")
    (folder / "s.csv").write_text(f"ts,id,x\n2026-01-01 10:00,1,{x}\n")


def test_a_script_runs_again(run, tmp_path):
    make_inputs(tmp_path)
    run(SCRIPT)
    assert run("INSERT INTO meters VALUES (2, 'two'); SELECT * FROM kept") == "name,x\none,5\n"
    run(SCRIPT.replace("CREATE", "-- again\ncreate  "))
    assert run("SELECT count(*) AS n FROM meters; SELECT count(*) AS n FROM kept").split() == ["n", "2", "n", "2"]
    assert "already exists" in run("CREATE TABLE kept (name TEXT, x BIGINT)", fails=True)
    assert "already exists" in run("CREATE TABLE twice (a INT); CREATE TABLE twice (a INT)", fails=True)
    assert run("CREATE OR REPLACE TABLE meters FROM 'm.csv'; SELECT id FROM meters") == "id\n1\n"


def test_relative_paths_start_where_they_were_declared(run, tmp_path):
    make_inputs(tmp_path / "here", 5)
    make_inputs(tmp_path / "there", 6)
    run(SCRIPT, cwd=tmp_path / "here")
    assert run("SELECT * FROM v") == run("SELECT * FROM v", cwd=tmp_path / "there") == "name,x\none,5\n"
    run(SCRIPT, cwd=tmp_path / "there")
    assert run("SELECT * FROM v") == "name,x\none,6\n"
    shutil.rmtree(tmp_path / "there")
    assert "there/s.csv" in run("SELECT * FROM v", fails=True)
    assert run("SELECT name FROM meters") == "name\none\n"


def test_an_input_feeds_a_kept_name(run, tmp_path):
    make_inputs(tmp_path / "a", 1)
    make_inputs(tmp_path / "b", 2)
    script = "CREATE STREAM s EVENT TIME ts; SELECT x FROM s"
    assert [run(script, "--input", f"s={day}/s.csv") for day in "ab"] == ["x\n1\n", "x\n2\n"]
    assert "--input s=" in run("SELECT x FROM s", fails=True)
    run("CREATE TABLE t", "--input", "t=a/s.csv")
    for sql in ["CREATE TABLE t", "SELECT x FROM t"]:
        assert "would not be read" in run(sql, "--input", "t=b/s.csv", fails=True)
    assert run("CREATE OR REPLACE TABLE t; SELECT x FROM t", "--input", "t=b/s.csv") == "x\n2\n"
    assert run("DROP TABLE t; CREATE TABLE t; SELECT x FROM t", "--input", "t=a/s.csv") == "x\n1\n"


def test_drop_minds_readers_in_a_later_run(run, tmp_path):
    make_inputs(tmp_path)
    run(SCRIPT)
    assert 'view "v" reads "meters"' in run("DROP TABLE meters", fails=True)
    run("DROP TABLE meters CASCADE")
    assert [line.split(",")[0] for line in run("SHOW TABLES; SHOW VIEWS; SHOW SINKS").split()] == [
        "name",
        "kept",
        "name",
        "name",
    ]


def test_a_sink_that_fails_is_not_kept(run):
    run("CREATE TABLE t (a INTEGER); CREATE SINK k INTO t AS SELECT 1 / (a - 1) FROM (VALUES (1)) v(a)", fails=True)
    assert run("CREATE SINK k INTO t AS SELECT 2; SELECT * FROM t") == "a\n2\n"


def test_sinks_from_a_pipe_share_a_table(run):
    script = "CREATE TABLE t (v BIGINT); CREATE STREAM s FROM '-';"
    sinks = "CREATE SINK a INTO t AS SELECT v FROM s; CREATE SINK b INTO t AS SELECT 10 * v FROM s"
    run(script + sinks, stdin="ts,v\n2026-01-01 10:00,1\n2026-01-01 10:01,2\n")
    assert run("SELECT sum(v) AS v FROM t") == "v\n33\n"


def test_check_changes_nothing(run, tmp_path):
    run("CREATE TABLE t AS SELECT 1 AS a")
    before = fingerprint(tmp_path / "db")
    run(
        "DELETE FROM t; DROP TABLE t; CREATE TABLE u (b TEXT); INSERT INTO u VALUES ('x'); UPDATE u SET b = 'y'",
        command="check",
    )
    assert "no column" in run("UPDATE t SET b = 1", command="check", fails=True)
    assert fingerprint(tmp_path / "db") == before


def test_frames_are_not_kept_until_they_are_changed(tmp_path):
    frame = pa.table({"a": [1]})
    with package.connect(tmp_path / "db") as db:
        db.table("given", frame)
        db.table("changed", frame)
        db.sql("CREATE VIEW v AS SELECT * FROM given; INSERT INTO changed VALUES (2)")
    with package.connect(tmp_path / "db") as db:
        assert rows(db, "SELECT * FROM changed") == [(1,), (2,)]
        with pytest.raises(package.QueryError, match="given"):
            rows(db, "SELECT * FROM v")
        db.table("given", frame)
        assert rows(db, "SELECT * FROM v") == [(1,)]
        with pytest.raises(package.QueryError, match="stored in the database"):
            db.table("changed", frame)


# Several connections


def test_one_writes_and_others_read(db, run, tmp_path):
    with package.connect(tmp_path / "db") as reader:
        db.sql("CREATE TABLE t AS SELECT 1 AS a")
        assert run("SELECT * FROM t") == "a\n1\n"
        assert "another process" in run("INSERT INTO t VALUES (2)", fails=True)
        db.sql("CREATE STREAM s (v INTEGER); INSERT INTO t VALUES (3)")
        assert "another process" in run("INSERT INTO s VALUES (2)", fails=True)
        assert rows(reader, "SELECT sum(a) FROM t") == [(4,)]
        db.sql("INSERT INTO t VALUES (5)")
        db.close()
        reader.sql("INSERT INTO t VALUES (7)")
    assert run("SELECT sum(a) AS a FROM t") == "a\n16\n"


def test_closing_lets_another_write_while_results_stay_usable(db, run):
    load(db, 300_000)
    total = db.sql("SELECT count(*) AS n FROM t")
    batches = db.sql("SELECT noise FROM t").batches()
    first = next(batches)
    db.sql("DELETE FROM t")
    db.close()
    run("INSERT INTO t (id) VALUES (1)")
    assert list(total) == [(1,)]
    assert first.num_rows + sum(batch.num_rows for batch in batches) == 300_000


@pytest.mark.parametrize("is_same_connection", [True, False])
def test_a_reader_keeps_its_version(is_same_connection, db, tmp_path):
    load(db, 300_000)
    with contextlib.nullcontext(db) if is_same_connection else package.connect(tmp_path / "db") as reader:
        batches = pa.RecordBatchReader.from_stream(reader.sql("SELECT noise FROM t"))
        first = batches.read_next_batch()
        db.sql("DELETE FROM t WHERE k = 0; DROP TABLE t")
        assert first.num_rows + batches.read_all().num_rows == 300_000
        del batches
    db.sql("CREATE VIEW anything AS SELECT 1")
    assert data_bytes(tmp_path / "db") == 0


def test_readers_and_backups_see_whole_changes(db, run):
    load(db, 40_000)
    stop = threading.Event()

    def change():
        while not stop.is_set():
            db.sql("UPDATE t SET k = k + 1")

    writer = threading.Thread(target=change)
    writer.start()
    try:
        query = "SELECT count(*) AS n, count(DISTINCT k - id % 7) AS versions FROM t"
        for copy in range(4):
            assert run(f"BACKUP TO 'copy{copy}'; {query}") == run(query, db=f"copy{copy}") == "n,versions\n40000,1\n"
    finally:
        stop.set()
        writer.join()


def test_a_backup_overwrites_nothing(run, tmp_path):
    (tmp_path / "empty").mkdir()
    run("CREATE TABLE t AS SELECT 1 AS a; BACKUP TO 'empty/'; INSERT INTO t VALUES (2)")
    for target in ["empty", "db", "db/weir-format", "no/parent"]:
        assert "cannot back up" in run(f"BACKUP TO '{target}'", fails=True)
    assert run("SELECT * FROM t", db="empty") == "a\n1\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["db", "empty"]


# Folders that are not as they should be


def flip_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x40
    path.write_bytes(data)


def edit_catalog(folder, sql):
    with contextlib.closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog, catalog:
        catalog.execute(sql)


def pack(folder):
    return next((folder / "data").iterdir())


DAMAGE = {
    "newer": (lambda db: (db / "weir-format").write_text("weir database, format 2\n"), "has format 2"),
    "no format": (lambda db: (db / "weir-format").unlink(), "not a Weir database"),
    "odd format": (lambda db: (db / "weir-format").write_text("hello"), "not a Weir database"),
    "empty format": (lambda db: (db / "weir-format").write_text(""), "damaged"),
    "only data": (lambda db: ((db / "weir-format").write_text(""), (db / "catalog.sqlite").unlink()), "damaged"),
    "other words": (lambda db: edit_catalog(db, "UPDATE definitions SET sql = replace(sql, '7', '8')"), "checksum"),
    "no catalog": (lambda db: (db / "catalog.sqlite").unlink(), "damaged"),
    "empty catalog": (lambda db: (db / "catalog.sqlite").write_bytes(b""), "damaged"),
    "odd catalog": (lambda db: flip_byte(db / "catalog.sqlite", 3), "damaged"),
    "lost segment": (lambda db: edit_catalog(db, "DELETE FROM segments WHERE position = 1"), "damaged"),
    "other type": (lambda db: edit_catalog(db, "UPDATE columns SET type = 9"), "damaged"),
    "odd definition": (lambda db: edit_catalog(db, "UPDATE definitions SET sql = 'SELECT 1'"), "damaged"),
    "flipped bit": (lambda db: flip_byte(pack(db), 50_000), r"damaged.*checksum.*\.seg"),
    "short file": (lambda db: pack(db).write_bytes(pack(db).read_bytes()[:-100]), r"damaged.*\.seg"),
    "no file": (lambda db: pack(db).unlink(), r"No such file.*\.seg"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_told_and_left_alone(kind, db, run, tmp_path):
    load(db, 40_000)
    db.close()
    damage, message = DAMAGE[kind]
    damage(tmp_path / "db")
    before = fingerprint(tmp_path / "db")
    for sql in ["SELECT sum(id), sum(k), sum(noise), max(name), max(ts) FROM t", "UPDATE t SET k = 1"]:
        assert re.search(message, run(sql, fails=True))
    assert fingerprint(tmp_path / "db") == before


def test_a_catalog_that_has_lost_its_log_is_refused(db, run, tmp_path):
    run("CREATE TABLE early AS SELECT 1 AS a")
    db.close()
    run("SELECT 1")
    with package.connect(tmp_path / "db") as writer:
        load(writer, 40_000)
        shutil.copytree(tmp_path / "db", tmp_path / "copy", ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    before = fingerprint(tmp_path / "copy")
    assert "catalog.sqlite-wal" in run("DROP TABLE early", db="copy", fails=True)
    assert fingerprint(tmp_path / "copy") == before
    (tmp_path / "copy/last-commit").unlink()
    assert run("SELECT * FROM early", db="copy") == "a\n1\n"


def test_a_damaged_table_is_not_backed_up(db, run, tmp_path):
    load(db, 40_000)
    db.close()
    flip_byte(pack(tmp_path / "db"), 50_000)
    assert '"t" is damaged' in run("BACKUP TO 'copy'", fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["db"]
    run("DROP TABLE t; BACKUP TO 'copy'")


@pytest.mark.parametrize("locked", [".", "catalog.sqlite", "weir-format"])
def test_a_database_that_cannot_be_written_is_read(locked, weir, run, tmp_path):
    run("CREATE TABLE t AS SELECT 1 AS a")
    path = tmp_path / "db" / locked
    path.chmod(path.stat().st_mode & ~0o222)
    before = fingerprint(tmp_path / "db")
    words = [*OBEYING, weir, "run", "--db", tmp_path / "db", "-c", "SELECT * FROM t; DELETE FROM t"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.stdout == "a\n1\n" and "Permission denied" in done.stderr
    assert fingerprint(tmp_path / "db") == before


def test_a_reader_that_may_not_write_sees_later_commits(run, tmp_path):
    run("CREATE TABLE t AS SELECT 1 AS a")
    (tmp_path / "db").chmod(0o500)
    code = "import sys, weir; db = weir.connect('db')\n"
    code += "for sql in sys.stdin: print(db.sql(sql).to_arrow()[0][0], flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*OBEYING, sys.executable, "-c", code], cwd=tmp_path, **pipes) as reader:
        reader.stdin.write("SELECT count(*) FROM t\n")
        assert reader.stdout.readline() == "1\n"
        (tmp_path / "db").chmod(0o700)
        run("INSERT INTO t VALUES (2)")
        (tmp_path / "db").chmod(0o500)
        assert reader.communicate("SELECT count(*) FROM t\n", timeout=60)[0] == "2\n"


def test_cubes_and_partitions_follow_a_change_of_tzdata(run, tmp_path, monkeypatch):
    (tmp_path / "Here").mkdir()
    monkeypatch.setenv("TZDIR", str(tmp_path))
    shutil.copy("/usr/share/zoneinfo/Europe/Berlin", tmp_path / "Here/Town")
    day, since = "utc_to_local(ts, 'Here/Town')::DATE", "ts >= local_to_utc('2026-01-02', 'Here/Town')"
    run(
        f"CREATE TABLE t (ts TIMESTAMP) PARTITION BY {day};"
        "INSERT INTO t VALUES ('2026-01-01 10:00'), ('2026-01-01 20:00');"
        f"CREATE CUBE days ON t AS SELECT {day}, count(*) GROUP BY 1;"
        f"CREATE CUBE late ON t AS SELECT count(*) WHERE {since}"
    )
    days = f"SELECT {day} AS day, count(*) FROM t GROUP BY 1 ORDER BY 1"
    assert "cube days" in run(f"EXPLAIN {days}")
    assert "from its rows" in run("CREATE CUBE c ON t AS SELECT max(utc_to_local(ts, ts::TEXT))", fails=True)
    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", tmp_path / "Here/Town")
    assert run(days) == "day,count\n2026-01-01,1\n2026-01-02,1\n"
    assert run(f"SELECT count(*) FROM t WHERE {since}") == "count\n1\n"
    assert run(f"SELECT ts FROM t WHERE {day} = '2026-01-02'") == "ts\n2026-01-01 20:00:00\n"
    assert "time zone have changed" in run(f"EXPLAIN {days}")
    run("INSERT INTO t VALUES ('2026-01-01 21:00')")
    assert "cube days" in run(f"EXPLAIN {days}")
    assert run(days) == "day,count\n2026-01-01,1\n2026-01-02,2\n"
    (tmp_path / "Here/Town").unlink()
    assert "unknown time zone" in run(days, fails=True)
    assert run("SELECT count(*) FROM t") == "count\n3\n"
    assert re.search('table "t" does not work.*unknown time zone', run("DELETE FROM t", fails=True))
    assert run("CREATE OR REPLACE TABLE t AS SELECT * FROM t; DELETE FROM t; SHOW CUBES").count("\n") == 1


def test_a_zone_that_is_gone_troubles_only_what_names_it(run, tmp_path, monkeypatch):
    (tmp_path / "Here").mkdir()
    monkeypatch.setenv("TZDIR", str(tmp_path))
    shutil.copy("/usr/share/zoneinfo/Europe/Berlin", tmp_path / "Here/Town")
    run(
        "CREATE STREAM s (ts TIMESTAMP) EVENT TIME local_to_utc(ts, 'Here/Town'); CREATE TABLE t (ts TIMESTAMP);"
        "CREATE CUBE c ON t AS SELECT max(utc_to_local(ts, 'Here/Town'))"
    )
    (tmp_path / "Here/Town").unlink()
    for sql in ["SELECT * FROM s", "DESCRIBE s", "INSERT INTO s VALUES (now())", "INSERT INTO t VALUES (now())"]:
        assert re.search('"[sc]" does not work.*unknown time zone', run(sql, fails=True))
    run("SHOW STREAMS; SHOW CUBES; SELECT max(ts) FROM t; DROP STREAM s; DROP CUBE c; INSERT INTO t VALUES (now())")


def test_only_a_new_folder_becomes_a_database(run, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/cat.jpg").write_text("cat")
    assert "not a Weir database" in run("SELECT 1", db="photos", fails=True)
    assert "is a file" in run("SELECT 1", db="photos/cat.jpg", fails=True)
    assert [path.name for path in (tmp_path / "photos").iterdir()] == ["cat.jpg"]
    (tmp_path / "odd ?#%41/files").mkdir(parents=True)
    run("CREATE TABLE t AS SELECT 1 AS a", db="odd ?#%41")
    assert run("SELECT * FROM t", db="odd ?#%41") == "a\n1\n"
    assert (tmp_path / "odd ?#%41").stat().st_mode & 0o077 == 0


def test_a_database_is_made_in_a_folder_that_cannot_be_listed(weir, tmp_path):
    (tmp_path / "drop").mkdir(0o300)
    words = [*OBEYING, weir, "run", "--db", tmp_path / "drop/db", "-c", "CREATE TABLE t AS SELECT 1 AS a"]
    subprocess.run(words, check=True, timeout=60)
    (tmp_path / "drop").chmod(0o700)


def test_format_1_still_opens(run, tmp_path):
    """tests/formats/1.sql made the folder, and makes the same rows anew."""
    shutil.copytree(ROOT / "tests/formats/1", tmp_path / "db")
    run((ROOT / "tests/formats/1.sql").read_text(), db="anew")
    questions = (ROOT / "tests/formats/questions.sql").read_text()
    assert run(questions) == run(questions, db="anew")
    assert "cube by_kind" in run("EXPLAIN SELECT kind, avg(amount) FROM sales GROUP BY kind")
    changes = "DELETE FROM sales WHERE id % 5 = 0; INSERT INTO sales (id, kind, ts) VALUES (0, 'new', '2026-01-01');"
    assert run(changes + questions) == run(changes + questions, db="anew")


# Threads

ROLL_UPS = [
    "SELECT count(*), sum(noise), min(name), var_pop(noise) FROM {}",
    "SELECT count(*), max(id) FROM {} WHERE noise < 0",
    "SELECT k, avg(noise), arg_max(name, noise), count(*) FILTER (WHERE id < 7e4) FROM {} WHERE id > 40000 GROUP BY k",
    "SELECT name, k > 3 AS high, count(*) FROM {} GROUP BY 1, 2 HAVING sum(id) % 2 = 0",
    "SELECT DISTINCT k, k AS again FROM {}",
    "SELECT * FROM (SELECT k, sum(id) FROM {0} GROUP BY k) a JOIN (SELECT k, max(ts) FROM {0} GROUP BY k) b USING (k)",
]


@pytest.mark.parametrize("table", ["t", "frame"])
def test_portions_of_a_table_add_up_to_one_threads_rows(table, db):
    load(db, 100_000, "PARTITION BY id % 3")
    db.table("frame", db.sql("SELECT * FROM t").to_arrow())
    answers = []
    for threads in [1, 3]:
        db.sql(f"SET threads = {threads}; SET batch_size = 300")
        answers.append([rows(db, query.format(table)) for query in ROLL_UPS])
        with pytest.raises(package.DataError, match="id = 60000"):
            rows(db, f"SELECT k, sum(1 / ((id - 60000) * (id - 60001))) FROM {table} GROUP BY k")
    assert answers[0] == answers[1]
