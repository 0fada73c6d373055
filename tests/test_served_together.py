"""Clients and views of a served database at the same time: none holds up the others, and no row is lost."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import psycopg
import pytest

from server import wait_until

NUMBERS = "CREATE TABLE numbers (n BIGINT); INSERT INTO numbers VALUES " + ", ".join(f"({n})" for n in range(2000))
ENDLESS = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n = 7"


def connect(server):
    return psycopg.connect(server.dsn, autocommit=True)


def processor_ticks(server):
    with open(f"/proc/{server.process.pid}/stat") as stat:
        return int(stat.read().rpartition(")")[2].split()[11])


@contextmanager
def running(server, statement):
    """The statement is at work during the block, and is cancelled at its end."""
    with connect(server) as client, ThreadPoolExecutor() as threads:
        before = processor_ticks(server)
        work = threads.submit(client.execute, statement)
        try:
            wait_until(lambda: work.done() or processor_ticks(server) > before + 10, "the statement to start")
            yield
            assert not work.done()
        finally:
            client.cancel()
        assert isinstance(work.exception(), psycopg.errors.QueryCanceled)


@pytest.mark.parametrize(
    "statement",
    [
        f"INSERT INTO numbers {ENDLESS}",
        f"INSERT INTO s {ENDLESS}",
        f"CREATE TABLE made AS {ENDLESS}",
        f"COPY ({ENDLESS}) TO 'out.csv'",
        f"DELETE FROM numbers WHERE n = ({ENDLESS})",
        f"EXPLAIN ANALYZE {ENDLESS}",
    ],
    ids=lambda statement: " ".join(statement.split()[:3]),
)
def test_a_long_statement_holds_up_no_other(server, statement):
    server.sql(f"CREATE STREAM s (n BIGINT); {NUMBERS}")
    with running(server, statement):
        rows = server.sql("CREATE VIEW v AS SELECT n FROM s; INSERT INTO s VALUES (1); SELECT * FROM v")
        assert rows == [{"n": 1}]


def test_those_who_change_one_table_take_turns(server):
    server.sql(
        f"CREATE STREAM s (n BIGINT); CREATE TABLE t (n BIGINT); CREATE SINK keep INTO t AS SELECT n FROM s; {NUMBERS};"
        "INSERT INTO t VALUES (0)"
    )
    with connect(server) as client, ThreadPoolExecutor() as threads:
        with running(server, f"UPDATE t SET n = 0 WHERE n = ({ENDLESS})"):
            server.sql("INSERT INTO s VALUES (1)")
            waiting = [
                threads.submit(server.sql, "SELECT n FROM t WHERE n = 1"),
                threads.submit(client.execute, "INSERT INTO t VALUES (2)"),
            ]
            server.sql("INSERT INTO s VALUES (3)")
        assert waiting[0].result() == [{"n": 1}] and waiting[1].result()
    assert server.sql("SELECT sum(n) AS n FROM t") == [{"n": 6}]


def test_a_select_sees_all_that_a_sink_had_to_hold_back(server):
    server.sql(f"CREATE STREAM s (n BIGINT); {NUMBERS}; CREATE SINK keep INTO numbers AS SELECT n FROM s")
    with ThreadPoolExecutor() as threads:
        with running(server, f"DELETE FROM numbers WHERE n = ({ENDLESS})"):
            for count in (1 << 20, 1):
                server.push("s", "1\n" * count, header="false")
            counted = threads.submit(server.sql, "SELECT count(*) AS n FROM numbers")
        assert counted.result() == [{"n": 2000 + (1 << 20) + 1}]


@pytest.mark.parametrize("fate", ["running", "stopped", "killed"])
def test_a_view_that_would_never_end_fails_and_the_others_go_on(serve, fate):
    """A stop must outwait the time that answers are given to leave."""
    server = serve("--set", f"max_stall={3 if fate == 'stopped' else 1} SECONDS")
    server.sql(
        "CREATE STREAM s (ts TIMESTAMP); CREATE VIEW beats AS RSTREAM [1 MS] (SELECT count(*) AS n FROM s);"
        "CREATE VIEW total AS SELECT count(*) AS n FROM s"
    )
    with ThreadPoolExecutor() as threads:
        before = processor_ticks(server)
        threads.submit(server.push, "s", "ts\n1970-01-01 00:00:00\n2026-01-01 00:00:00\n")
        wait_until(lambda: processor_ticks(server) > before + 10 or "has failed" in server.log, "the view to work")
        if fate != "running":
            server.restart(kill=fate == "killed")
    assert server.sql("FLUSH; SELECT * FROM total") == [{"n": 2}]
    assert "held up all other views" in server.sql_error("SELECT * FROM beats")


def test_pushes_queries_subscribers_and_definitions_at_once(serve, weir):
    server = serve(weir=os.environ.get("WEIR_TSAN", weir))
    server.sql("""
        CREATE STREAM s (k BIGINT, word TEXT); CREATE TABLE names (k BIGINT, name TEXT);
        INSERT INTO names VALUES (0, 'zero'), (1, 'one');
        CREATE VIEW named AS SELECT k, word, name FROM s LEFT JOIN names USING (k);
        CREATE VIEW total AS SELECT count(*) AS n FROM named;
        CREATE TABLE history (k BIGINT, word TEXT, name TEXT); CREATE SINK keep INTO history AS SELECT * FROM named;
        CREATE SINK file TO 'all.csv' AS SELECT * FROM named""")
    done, pushed = threading.Event(), []

    def push(client, rng):
        count = rng.choice([1, 1, 50, 5000])
        with client.cursor().copy("COPY s FROM STDIN") as copy:
            copy.write("".join(f"{n % 3}\ta word that is long {n}\n" for n in range(count)))
        pushed.append(count)

    def read(client, rng):
        known = sum(pushed)
        assert client.execute(f"SELECT count(*) FROM {rng.choice(['history', repr('all.csv')])}").fetchone()[0] >= known
        client.execute("SHOW VIEWS; SHOW SINKS; SELECT * FROM total, weir_rejects")

    def subscribe(client, rng):
        with server.subscribe(rng.choice(["named", "total"])) as events:
            client.execute("INSERT INTO s VALUES (0, 'mine')")
            pushed.append(1)
            assert "error" not in next(events)

    def change(client, rng):
        client.execute("UPDATE names SET name = name || '!' WHERE k = 1; UPDATE history SET name = 'x' WHERE k = 2")
        client.execute(f"CREATE OR REPLACE TABLE latest AS SELECT * FROM named WHERE k = {rng.randrange(3)}")

    def define(client, rng):
        client.execute(f"""
            CREATE OR REPLACE VIEW passing AS SELECT k, count(*) FROM named [ROWS {rng.randrange(1, 99)}] GROUP BY k;
            CREATE SINK changes TO 'changes.csv' AS SELECT * FROM passing;
            CREATE CUBE by_key ON history AS SELECT k, count(*), min(name) GROUP BY k;
            CREATE OR REPLACE VIEW passing AS SELECT k, count(*) FROM s [ROWS 5] GROUP BY k;
            SELECT * FROM passing; DROP VIEW passing CASCADE; DROP CUBE by_key""")

    def repeat(seed, action):
        rng, rounds = Random(seed), 0
        with connect(server) as client:
            while not done.wait(rng.random() / 50) and (action is not define or rounds < 6):
                action(client, rng)
                rounds += 1

    with ThreadPoolExecutor(8) as threads:
        others = [threads.submit(repeat, *each) for each in enumerate([push, push, read, subscribe, change])]
        try:
            repeat(9, define)
        finally:
            done.set()
    assert [other.exception() for other in others] == [None] * 5, server.log
    counts = server.sql(
        "FLUSH; SELECT n FROM total; SELECT count(*) AS n FROM history; SELECT count(*) AS n FROM 'all.csv'"
    )
    assert counts == [{"n": sum(pushed)}] * 3
