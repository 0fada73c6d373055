"""What statements mean in a served database, and what a restart keeps."""

import contextlib
import resource
import shutil
import sqlite3
import subprocess

import pytest

from server import wait_until
from support import ROOT

READINGS = "CREATE STREAM r (ts TIMESTAMP, k TEXT, v BIGINT);"


def at(second):
    return f"2026-01-01 10:{second // 60:02}:{second % 60:02}"


def insert(server, *rows, stream="r"):
    server.sql(f"INSERT INTO {stream} VALUES " + ", ".join(str((at(second), *rest)) for second, *rest in rows))


def table(server, query):
    return sorted((tuple(row.values()) for row in server.sql(query)), key=repr)


def status(server, kind, name):
    return next(row for row in server.sql(f"SHOW {kind}") if row["name"] == name)


@pytest.fixture(params=["running", "stopped", "killed"])
def pause(request):
    """Each test also holds with a restart at the places where it calls this."""
    return lambda server: request.param == "running" or server.restart(kill=request.param == "killed")


def test_select_reads_what_holds_at_the_last_final_instant(server, pause):
    server.sql(READINGS + "CREATE VIEW total AS SELECT k, sum(v) AS s FROM r [RANGE 10 SECONDS] GROUP BY k")
    insert(server, (0, "a", 1), (1, "b", 2), (2, "a", 4))
    pause(server)
    assert table(server, "SELECT * FROM total") == [("a", 1), ("b", 2)]
    server.sql("FLUSH")
    assert table(server, "SELECT * FROM total") == [("a", 5), ("b", 2)]
    pause(server)
    server.sql(f"ADVANCE r TO '{at(12)}'")
    assert table(server, "SELECT * FROM total") == [("a", 4)]
    assert table(server, "SELECT count(*), max(v) FROM r") == [(3, 4)]
    assert table(server, "SELECT valid_from FROM r WHERE v = 2") == [(at(1),)]
    assert table(server, "SELECT sum(v) AS s, window_start FROM r [TUMBLE 2 SECONDS]") == [(3, at(0)), (4, at(2))]


def test_a_view_starts_with_later_rows_and_with_what_a_relation_holds(server, pause):
    server.sql(
        "CREATE STREAM r (ts TIMESTAMP, k TEXT, v BIGINT) PRIMARY KEY (k); CREATE STREAM p (ts TIMESTAMP, k TEXT)"
    )
    insert(server, (0, "a", 1), (1, "b", 2), (2, "a", 4))
    insert(server, (2, "early"), stream="p")
    pause(server)
    server.sql("CREATE VIEW total AS SELECT sum(v) AS s FROM r; CREATE VIEW later AS SELECT k FROM p")
    pause(server)
    insert(server, (3, "c", 10))
    insert(server, (3, "late"), stream="p")
    assert table(server, "FLUSH; SELECT * FROM total") == [(16,)]
    assert table(server, "SELECT * FROM later") == [("late",)]


def test_retain(server, pause):
    server.sql(
        READINGS + "CREATE VIEW two WITH (retain = 2) AS SELECT v FROM r;"
        "CREATE VIEW recent WITH (retain = 5 SECONDS) AS SELECT v FROM r"
    )
    server.push("r", "ts,k,v\n" + "".join(f"{at(n // 1000)},a,{n}\n" for n in range(12_000)))
    pause(server)
    assert table(server, "SELECT count(*), min(v) FROM r") == [(10_000, 2000)]
    assert table(server, "SELECT * FROM two") == [(11998,), (11999,)]
    assert table(server, "SELECT count(*), min(v) FROM recent") == [(6000, 6000)]
    assert "number of rows or a length of time" in server.sql_error("CREATE VIEW v WITH (retain = 'x') AS SELECT 1")


def test_subscribe_starts_with_the_present_rows_of_a_relation(server):
    server.sql(READINGS + "CREATE VIEW total AS SELECT k, sum(v) AS s FROM r GROUP BY k")
    insert(server, (0, "a", 1), (1, "a", 2))
    with server.subscribe("total") as changes, server.subscribe("r") as points:
        insert(server, (2, "a", 4))
        assert [(row["diff"], row["s"]) for row in (next(changes), next(changes), next(changes))] == [
            (1, 1),
            (-1, 1),
            (1, 3),
        ]
        assert next(points) == {"ts": at(2), "k": "a", "v": 4}
        server.sql("DROP VIEW total")
        assert "has been dropped" in next(changes)["error"]["message"]
    assert "nothing to subscribe to" in server.sql_error("SUBSCRIBE SELECT 1")


@pytest.mark.parametrize("names", ["names", "(SELECT k, max(name) AS name FROM names GROUP BY k)"])
def test_a_table_change_reaches_views_at_their_watermark(server, pause, names):
    server.sql(
        READINGS
        + f"""
        CREATE TABLE names (k TEXT, name TEXT); INSERT INTO names VALUES ('a', 'old');
        CREATE VIEW named AS SELECT v, name FROM r LEFT JOIN {names} AS n USING (k);
        CREATE VIEW latest AS SELECT v, name FROM r [PARTITION BY k ROWS 1] JOIN {names} AS n USING (k);
        CREATE SINK changes TO 'changes.csv' AS SELECT * FROM latest"""
    )
    insert(server, (0, "a", 1), (1, "b", 2))
    server.sql("FLUSH; UPDATE names SET name = 'wrong'; UPDATE names SET name = 'new'")
    pause(server)
    server.sql("INSERT INTO names VALUES ('b', 'bee')")
    insert(server, (5, "a", 3))
    pause(server)
    server.sql("FLUSH; DELETE FROM names WHERE k = 'a'")
    insert(server, (7, "a", 4), (8, "b", 5))
    assert table(server, "FLUSH; SELECT * FROM named") == [(1, "old"), (2, None), (3, "new"), (4, None), (5, "bee")]
    assert table(server, "SELECT * FROM latest") == [(5, "bee")]
    changes = [line.split(",") for line in (server.files / "changes.csv").read_text().splitlines()[1:]]
    assert sum(int(diff) for _, diff, *_ in changes) == 1
    assert {name for *_, name in changes} == {"old", "new", "bee"}


def test_replacing_a_view_restarts_its_readers_and_no_other(server, pause):
    script = READINGS + (
        "CREATE OR REPLACE VIEW big AS SELECT * FROM r WHERE v > 0;"
        "CREATE VIEW count_big AS SELECT count(*) AS n FROM big; CREATE VIEW count_all AS SELECT count(*) AS n FROM r;"
        "CREATE SINK kept TO 'big.csv' AS SELECT v FROM big"
    )
    server.sql(script)
    insert(server, (0, "a", 1), (1, "a", 20))
    pause(server)
    server.sql("CREATE OR REPLACE VIEW big AS SELECT * FROM r WHERE v > 10")
    pause(server)
    insert(server, (2, "a", 2), (3, "a", 30))
    assert table(server, "FLUSH; SELECT * FROM count_big, count_all AS c(m)") == [(1, 4)]
    assert (server.files / "big.csv").read_text().split() == ["v", "1", "20", "30"]
    assert 'reads "big"' in server.sql_error("DROP VIEW big")
    server.sql("DROP VIEW big CASCADE")
    pause(server)
    assert [row["name"] for row in server.sql("SHOW VIEWS")] == ["count_all"]


def test_a_script_that_runs_at_each_start_changes_nothing(serve):
    server = serve(script=READINGS + "CREATE OR REPLACE VIEW n AS SELECT count(*) AS n FROM r")
    for second in range(3):
        insert(server, (second, "a", 1))
        server.restart(kill=second == 1)
    assert table(server, "FLUSH; SELECT * FROM n") == [(3,)]


def test_sinks_into_tables_and_files_take_each_row_once(server, pause):
    server.sql(
        READINGS
        + """
        CREATE TABLE history (k TEXT NOT NULL, v TINYINT);
        CREATE SINK keep INTO history AS SELECT nullif(k, 'none'), v FROM r;
        CREATE SINK zipped TO 'all.jsonl.gz' AS SELECT v FROM r"""
    )
    insert(server, (0, "a", 1), (1, "none", 2))
    pause(server)
    insert(server, (2, "a", 300), (3, "b", 4))
    pause(server)
    assert table(server, "SELECT * FROM history") == [("a", 1), ("b", 4)]
    assert table(server, "SELECT * FROM 'all.jsonl.gz'") == [(1,), (2,), (300,), (4,)]
    assert len(table(server, "SELECT DISTINCT reason FROM weir_rejects")) == 2


def test_a_new_sink_moves_an_old_file_aside_and_a_rotated_file_begins_again(server):
    (server.files / "out.csv").write_text("precious\n")
    server.sql(READINGS + "CREATE SINK s TO 'out.csv' AS SELECT v FROM r")
    insert(server, (0, "a", 1))
    wait_until(lambda: (server.files / "out.csv").read_text() == "v\n1\n")
    (server.files / "out.csv").rename(server.files / "rotated.csv")
    insert(server, (1, "a", 2))
    wait_until(lambda: (server.files / "out.csv").exists() and (server.files / "out.csv").read_text() == "v\n2\n")
    assert (server.files / "out.csv.~1~").read_text() == "precious\n"


def test_a_sink_of_a_file_runs_once(server, pause):
    (server.files / "in.csv").write_text(f"ts,v\n{at(1)},2\n{at(0)},1\n")
    server.sql(
        "CREATE STREAM f FROM 'in.csv'; CREATE TABLE t (v BIGINT); CREATE SINK load INTO t AS SELECT v FROM f;"
        "CREATE VIEW total AS SELECT sum(v) AS s FROM f;"
        + READINGS
        + "CREATE VIEW mixed AS SELECT r.v, s FROM r JOIN total ON true"
    )
    pause(server)
    insert(server, (5, "a", 7))
    assert table(server, "SELECT * FROM t") == [(1,), (2,)]
    assert table(server, "SELECT * FROM total") == [(3,)]
    assert table(server, "SELECT * FROM mixed") == [(7, 3)]
    assert status(server, "SINKS", "load")["status"] == "done"


def test_a_running_view_keeps_what_its_files_held(server, pause):
    names, earlier = server.files / "names.csv", server.files / "earlier.csv"
    names.write_text("k,name,blank\na,old,\n")
    earlier.write_text(f"ts,v\n{at(7)},2\n{at(0)},1\n")
    server.sql(
        READINGS
        + """
        CREATE TABLE t (k TEXT); CREATE STREAM e FROM 'earlier.csv';
        CREATE VIEW names AS SELECT k, name, filename LIKE '%names.csv' AS is_named FROM 'names.csv';
        CREATE VIEW v AS SELECT r.v, name, is_named, e.v AS latest
          FROM r JOIN names USING (k) JOIN t USING (k) JOIN e [ROWS 1] ON true"""
    )
    names.write_text("k,name\na,new\n")
    earlier.unlink()
    pause(server)
    server.sql("INSERT INTO t VALUES ('a'); CREATE VIEW w AS SELECT * FROM v")
    insert(server, (5, "a", 5), (9, "a", 9))
    assert table(server, "SELECT v.name AS a, names.name AS b FROM v, names") == [("old", "new")] * 2
    names.unlink()
    pause(server)
    assert table(server, "SELECT * FROM w") == [(5, "old", True, 1), (9, "old", True, 2)]
    server.sql("DROP VIEW v CASCADE")
    with contextlib.closing(sqlite3.connect(server.directory / "catalog.sqlite")) as catalog:
        assert catalog.execute("SELECT name FROM tables").fetchall() == [("t",)]


def test_a_zone_that_is_gone_stops_the_start_and_costs_no_state(serve, weir, tmp_path):
    (tmp_path / "Here").mkdir()
    shutil.copy("/usr/share/zoneinfo/Europe/Berlin", tmp_path / "Here/Town")
    server = serve(env={"TZDIR": str(tmp_path)})
    server.sql(READINGS + "CREATE VIEW v AS SELECT count(utc_to_local(ts, 'Here/Town')) AS n FROM r")
    insert(server, (0, "a", 1))
    server.kill()
    start = subprocess.run([weir, "serve", server.directory], capture_output=True, text=True, timeout=60, check=False)
    assert start.returncode == 1 and "unknown time zone" in start.stderr
    assert table(server.start(), "FLUSH; SELECT * FROM v") == [(1,)]


def test_a_sink_rejects_a_row_once_however_often_its_commit_fails(server):
    """A limit on the size of files lets the server's log grow, and not the catalog's."""
    server.sql(READINGS + "CREATE TABLE t (v BIGINT NOT NULL); CREATE SINK s INTO t AS SELECT nullif(v, 0) FROM r")
    insert(server, (0, "a", 1))
    while (server.directory / "catalog.sqlite-wal").stat().st_size < 300_000:
        server.sql("UPDATE t SET v = 1")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (270_000, resource.RLIM_INFINITY))
    insert(server, (1, "a", 0), (2, "a", 2))
    for _ in range(2):
        assert status(server, "SINKS", "s")["status"].startswith("retrying")
    server.restart(kill=True)
    assert table(server, "SELECT * FROM t") == [(1,), (2,)]
    assert table(server, "SELECT count(*) FROM weir_rejects") == [(1,)]
    assert status(server, "SINKS", "s")["rejects"] == 1


def test_a_row_that_fails_is_rejected_and_a_view_that_fails_stops_no_other(server, pause):
    server.sql(
        READINGS
        + """
        CREATE VIEW inverse AS SELECT 100 / v AS x FROM r;
        CREATE VIEW total AS SELECT sum(v) AS s FROM r;
        CREATE VIEW doubled AS SELECT s / 2 AS h FROM total"""
    )
    insert(server, (0, "a", 0), (1, "a", 2**63 - 1), (2, "a", 5), (3, "a", 10))
    pause(server)
    assert table(server, "SELECT * FROM inverse") == [(0,), (10,), (20,)]
    [(source, reason)] = table(server, "SELECT source, reason FROM weir_rejects")
    assert source == "inverse" and "division by zero" in reason
    assert status(server, "VIEWS", "inverse")["rejects"] == 1
    assert status(server, "VIEWS", "total")["status"].startswith("failed")
    assert 'view "total" has failed' in server.sql_error("SELECT * FROM doubled")
    server.sql("CREATE OR REPLACE VIEW total AS SELECT sum(v) AS s FROM r")
    insert(server, (4, "a", 8))
    assert table(server, "FLUSH; SELECT * FROM doubled") == [(4,)]


def test_a_bad_row_refuses_its_push_whole(server, pause):
    server.sql(READINGS)
    insert(server, (5, "a", 1))
    pause(server)
    assert "is late" in server.sql_error(f"INSERT INTO r VALUES ('{at(9)}', 'a', 2), ('{at(4)}', 'a', 3)")
    insert(server, (6, "a", 4))
    assert table(server, "SELECT v FROM r") == [(1,), (4,)]


def test_an_idempotency_key_counts_once(server, pause):
    server.sql(READINGS)
    rows = [{"ts": at(0), "k": "a", "v": 1}]
    server.push("r", rows, key="one")
    insert(server, (1, "a", 2))
    pause(server)
    server.push("r", rows, key="one")
    assert "other rows" in server.try_push("r", [{"ts": at(2), "k": "a", "v": 9}], key="one").text
    assert table(server, "SELECT v FROM r") == [(1,), (2,)]


def test_show_streams_tells_which_input_holds_time_back(server, pause):
    server.sql(
        "CREATE STREAM r (ts TIMESTAMP, k TEXT, v BIGINT) LATENESS 2 SECONDS; CREATE STREAM q (ts TIMESTAMP, k TEXT);"
        "CREATE STREAM alone (ts TIMESTAMP); CREATE VIEW j AS SELECT v FROM r JOIN q [RANGE 1 HOUR] USING (k)"
    )
    insert(server, (0, "a"), stream="q")
    insert(server, (10, "a", 1), (20, "a", 2))
    pause(server)
    streams = table(server, "SHOW STREAMS")
    assert [(name, waiting, holds) for name, _, _, _, waiting, holds, *_ in streams] == [
        ("alone", 0, False),
        ("q", 0, True),
        ("r", 1, False),
    ]
    server.sql(f"ADVANCE q TO '{at(30)}'")
    assert table(server, "SELECT * FROM j") == [(1,)]


def test_the_clock_closes_windows_and_replay_repeats_it(server):
    server.sql("CREATE STREAM a (v BIGINT); CREATE VIEW n AS SELECT sum(v) AS s FROM a [TUMBLE 100 MS]")
    server.sql("INSERT INTO a VALUES (7)")
    rows = wait_until(lambda: server.sql("SELECT * FROM n"))
    assert server.restart(kill=True).sql("SELECT * FROM n") == rows


def test_a_backup_has_the_running_state(server, serve, tmp_path):
    server.sql(READINGS + "CREATE VIEW n AS SELECT count(*) AS n FROM r")
    insert(server, (0, "a", 1), (1, "a", 1))
    server.sql("BACKUP TO 'copy'")
    insert(server, (2, "a", 1))
    server.stop()
    shutil.move(server.files / "copy", tmp_path / "copy")
    shutil.rmtree(server.directory)
    shutil.move(tmp_path / "copy", server.directory)
    insert(server.start(), (5, "a", 1))
    assert table(server.restart(kill=True), "FLUSH; SELECT * FROM n") == [(3,)]


def test_definitions_wait_for_the_log_to_be_replayed(server, weir):
    server.sql(READINGS + "CREATE VIEW v AS SELECT * FROM r")
    insert(server, (0, "a", 1))
    server.kill()
    command = [weir, "run", "--db", server.directory, "-c", "CREATE OR REPLACE VIEW v AS SELECT k FROM r; SELECT 1"]
    assert "start one first" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    server.start().stop()
    subprocess.run(command, check=True, capture_output=True, timeout=60)
    insert(server.start(), (1, "b", 2))
    assert table(server, "SELECT * FROM v") == [("b",)]


def test_a_stream_takes_no_rows_while_its_server_is_down(server, weir):
    server.sql(READINGS)
    server.stop()
    command = [weir, "run", "--db", server.directory, "-c", f"INSERT INTO r VALUES ('{at(0)}', 'a', 1)"]
    assert "start the server" in subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stderr


def test_a_torn_end_of_the_log_is_dropped_and_damage_is_refused(server, weir):
    server.sql(READINGS)
    for second, word in enumerate(["first-of-the-rows", "second-of-the-rows", "third-of-the-rows"]):
        insert(server, (second, word, 1))
    server.kill()
    [log] = (server.directory / "log").glob("*.log")
    whole = log.read_bytes()
    damaged = whole.replace(b"second-of-the", b"SECOND-of-the")
    log.write_bytes(damaged)
    start = subprocess.run([weir, "serve", server.directory], capture_output=True, text=True, timeout=60, check=False)
    assert start.returncode == 1 and "is damaged" in start.stderr and log.read_bytes() == damaged
    log.write_bytes(whole[: whole.index(b"third-of-the")])
    assert table(server.start(), "SELECT count(*) FROM r") == [(2,)]


def test_a_client_that_replaces_a_table_after_a_restart_loads_it_anew(server, pause):
    for value in (1, 2):
        (server.files / "in.csv").write_text(f"v\n{value}\n")
        assert table(server, "CREATE OR REPLACE TABLE t FROM 'in.csv'; SELECT * FROM t") == [(value,)]
        pause(server)


def test_two_sinks_cannot_share_a_file(server, pause):
    server.sql(READINGS + "CREATE SINK one TO 'out.csv' AS SELECT v FROM r")
    pause(server)
    assert "two sinks write to" in server.sql_error("CREATE SINK two TO './out.csv' AS SELECT k FROM r")
    assert 'sink "one" writes to' in server.sql_error("COPY (SELECT 1) TO './out.csv'")
    server.sql("CREATE OR REPLACE SINK one TO 'out.csv' AS SELECT v FROM r WHERE v > 0")


@pytest.mark.parametrize("rows_after", [0, 1])
def test_a_file_that_is_rotated_before_a_crash_has_no_row_twice(server, rows_after):
    server.sql(READINGS + "CREATE SINK s TO 'out.csv' AS SELECT v FROM r")
    insert(server, (0, "a", 1))
    assert table(server, "SELECT * FROM 'out.csv'") == [(1,)]
    (server.files / "out.csv").rename(server.files / "out-1.csv")
    if rows_after:
        insert(server, (1, "a", 2))
        server.sql("FLUSH")
        assert (server.files / "out.csv").read_text() == "v\n2\n"
    insert(server.restart(kill=True), (2, "a", 3))
    assert table(server, "SELECT * FROM 'out*.csv'") == [(1,), *[(2,)] * rows_after, (3,)]
    server.sql("DROP SINK s")
    assert not list((server.directory / "log").glob("sink-*"))


def test_a_sink_keeps_what_another_adds_to_its_file(server):
    server.sql(READINGS + "CREATE SINK s TO 'out.csv' AS SELECT v FROM r")
    for second in (1, 3):
        with (server.files / "out.csv").open("a") as file:
            file.write(f"{second - 1}\n")
        insert(server.start() if second == 3 else server, (second, "a", second))
        server.stop()
    assert (server.files / "out.csv").read_text() == "v\n0\n1\n2\n3\n"


@pytest.mark.parametrize("failing", ["PARTITION BY 10 / v", "; CREATE CUBE c ON t AS SELECT sum(10 / v)"])
def test_a_row_that_fails_a_partition_or_a_cube_holds_back_no_other(server, failing):
    server.sql(READINGS + f"CREATE TABLE t (v BIGINT) {failing}; CREATE SINK s INTO t AS SELECT v FROM r")
    insert(server, (0, "a", 1), (1, "a", 0), (2, "a", 2))
    assert table(server, "SELECT sum(10 / v), count(*) FROM t") == [(15, 2)]
    assert table(server, "SELECT source, row FROM weir_rejects") == [("s", "0")]


def test_the_latest_rejects_are_kept_when_one_push_has_too_many(server):
    server.sql(READINGS + "CREATE VIEW broken AS SELECT CAST(k AS BIGINT) AS n FROM r")
    server.push("r", "ts,k,v\n" + f"{at(0)},{'x' * 80},1\n" * 140_000)
    [(count,)] = table(server, "SELECT count(*) FROM weir_rejects")
    assert 50_000 < count <= 100_000
    assert len(server.sql("DESCRIBE weir_rejects")) == 5
    assert "keeps bad rows" in server.sql_error("CREATE TABLE weir_rejects (n BIGINT)")


def test_format_1_goes_on_from_its_checkpoint_and_log(serve):
    *before, rest = (ROOT / "tests/formats/1-served.sql").read_text().split("-- then")
    old, anew = serve(), serve()
    old.stop()
    shutil.rmtree(old.directory)
    shutil.copytree(ROOT / "tests/formats/1-served", old.directory)
    old.start().sql(rest)
    anew.sql("".join(before) + rest)
    for name in ["history", *(view["name"] for view in anew.sql("SHOW VIEWS"))]:
        assert table(old, f"SELECT * FROM {name}") == table(anew, f"SELECT * FROM {name}") != []
    assert table(old, "SELECT count(*) FROM weir_rejects") == [(12,)]
