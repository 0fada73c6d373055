"""A server that is killed at random moments, or whose disk fills up, ends as `weir run` does on the same rows."""

import http.client
import json
import os
import resource
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from random import Random

from server import wait_until

STREAMS = {"trades": "ts TIMESTAMP, k TEXT, size BIGINT", "quotes": "ts TIMESTAMP, k TEXT, price DOUBLE"}
DEFINITIONS = """
CREATE TABLE sectors (k TEXT, sector TEXT);
INSERT INTO sectors VALUES ('key 0', 'metal'), ('key 1', 'metal'), ('key 2', 'grain');
CREATE VIEW priced WITH (retain = 100000000) AS
  SELECT t.ts, k, sector, size * price AS worth
  FROM trades AS t JOIN quotes [PARTITION BY k ROWS 1] USING (k) LEFT JOIN sectors USING (k);
CREATE VIEW minutes WITH (retain = 100000000) AS
  SELECT k, sum(worth) AS worth, max(worth) AS most FROM priced [HOP 1 MINUTE EVERY 20 SECONDS] GROUP BY k;
CREATE VIEW bursts WITH (retain = 100000000) AS SELECT k, count(*) AS n FROM trades [SESSION 2 SECONDS] GROUP BY k;
CREATE VIEW totals AS SELECT k, count(*) AS n, sum(worth) AS worth FROM priced GROUP BY k;
CREATE VIEW moving AS SELECT k, avg(price) AS mean, median(price) AS middle FROM quotes [RANGE 30 SECONDS] GROUP BY k;
CREATE TABLE history (ts TIMESTAMP, k TEXT, sector TEXT, worth DOUBLE);
CREATE CUBE by_minute ON history AS
  SELECT sector, date_trunc('minute', ts) AS minute, count(*), sum(worth), min(worth) GROUP BY 1, 2;
CREATE SINK keep INTO history AS SELECT * FROM priced;
"""
ROLL_UP = "SELECT sector, count(*) AS n, sum(worth) AS worth, min(worth) AS least FROM history {} GROUP BY sector"
START = datetime.fromisoformat("2026-01-01 00:00:00")


def bag(rows):
    return Counter(json.dumps(row) for row in rows)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def push_until(server, stream, done, rng):
    """Gives the rows that were acknowledged. A push with no answer is sent again under its key."""
    rows, clock = [], 0
    while not done.wait(rng.random() / 100):
        lines = []
        for _ in range(rng.choice([1, 1, 5, 200])):
            clock += rng.randrange(100)
            value = rng.randrange(1, 100) if stream == "trades" else rng.random() * 1e3
            lines.append(
                f"{START + timedelta(milliseconds=clock - rng.randrange(900))},key {rng.randrange(20)},{value}\n"
            )
        while True:
            try:
                answer = server.try_push(stream, "".join(lines), key=str(len(rows)), header="false")
                break
            except (OSError, http.client.HTTPException):
                time.sleep(0.02)
        assert answer.status == 200, answer.text
        rows += lines
    return rows


def kill_while_it_starts(server, delay):
    command = [server.weir, "serve", "db", "--pg", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=server.folder, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        time.sleep(delay)
        process.kill()


def test_kills_at_random_moments_change_nothing(server, weir, kafka, tmp_path, request):
    rng, topic, done = Random(7), kafka.create(2), threading.Event()
    server.sql(
        "".join(f"CREATE STREAM {name} ({columns}) LATENESS 1 SECOND;" for name, columns in STREAMS.items())
        + DEFINITIONS
        + "CREATE SINK file TO 'moving.jsonl' AS SELECT * FROM moving;"
        + f"CREATE SINK topic TO '{kafka.url(topic)}' AS SELECT * FROM minutes"
    )
    with ThreadPoolExecutor() as threads:
        pushers = {name: threads.submit(push_until, server, name, done, Random(name)) for name in STREAMS}
        try:
            for _ in range(request.config.getoption("--kills")):
                time.sleep(rng.random() * rng.choice([0.2, 1, 2]))
                server.kill()
                if rng.random() < 0.3:
                    kill_while_it_starts(server, rng.random() / 10)
                server.start()
        finally:
            done.set()
    for name, pusher in pushers.items():
        header = ",".join(column.split()[0] for column in STREAMS[name].split(","))
        (tmp_path / f"{name}.csv").write_text(f"{header}\n" + "".join(pusher.result()))
    server.sql("ADVANCE trades TO '2026-12-01'; ADVANCE quotes TO '2026-12-01'")

    declared = "".join(f"CREATE STREAM {name} ({columns}) FROM '{name}.csv';" for name, columns in STREAMS.items())

    def batch(query):
        command = [weir, "run", "--format", "jsonl", "-c", declared + DEFINITIONS + query]
        return bag(parsed(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout))

    for name in ("priced", "minutes", "bursts", "history"):
        assert bag(server.sql(f"SELECT * FROM {name}")) == batch(f"SELECT * FROM {name}") != Counter()
    assert bag(server.sql("SELECT * FROM totals")) == batch("SELECT * FROM totals EMIT FINAL")
    assert "cube by_minute" in str(server.sql("EXPLAIN " + ROLL_UP.format("")))
    assert bag(server.sql(ROLL_UP.format(""))) == batch(ROLL_UP.format("USING NO CUBES"))
    assert bag(parsed((server.files / "moving.jsonl").read_text())) == batch("SELECT * FROM moving EMIT CHANGES")
    wait_until(lambda: all(sink["waiting"] == 0 for sink in server.sql("SHOW SINKS")), "the sinks")
    assert bag(kafka.rows(topic)) == batch("SELECT * FROM minutes")


def test_a_full_disk_refuses_pushes_and_loses_nothing(server):
    """A limit on the size of files stands in for the disk."""
    server.sql(
        "CREATE STREAM s (n BIGINT, filler TEXT); CREATE TABLE t (n BIGINT);"
        "CREATE SINK keep INTO t AS SELECT n FROM s;"
        "CREATE SINK file TO 'out.csv' AS SELECT * FROM s; CREATE VIEW total AS SELECT count(*) AS n FROM s"
    )
    kept = []

    def push(number):
        answer = server.try_push("s", [{"n": number, "filler": os.urandom(50_000).hex()}])
        assert answer.status == 200 or "too large" in answer.text, answer.text
        kept.extend([number] * (answer.status == 200))
        return answer.status == 200

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    taken = [push(number) for number in range(30)]
    assert not all(taken)
    assert server.sql("SELECT count(*) AS n FROM s") == [{"n": len(kept)}]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert all(push(number) for number in range(30, 35))
    server.restart(kill=True)
    for source in ("t", "'out.csv'"):
        assert [row["n"] for row in server.sql(f"SELECT n FROM {source}")] == kept
    assert server.sql("FLUSH; SELECT * FROM total") == [{"n": len(kept)}]
