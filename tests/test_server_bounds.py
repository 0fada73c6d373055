"""What waits in a server waits on the disk or is dropped, so its memory stays bounded."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from random import Random
from statistics import median

import psycopg
import pytest

from server import wait_until

MEGABYTE = 1 << 20
START = datetime.fromisoformat("2026-01-01 00:00:00")
WIDE = "CREATE STREAM wide (ts TIMESTAMP, k BIGINT, filler TEXT) WITH (retain = 10);"
ROWS_A_PUSH = 1000


def push_megabytes(server, first, count):
    for number in range(first, first + count):
        line = f"{START + timedelta(seconds=number)},1,{os.urandom(500).hex()}\n"
        server.push("wide", line * ROWS_A_PUSH, header="false")


def growth(server):
    """From 30 MB of rows to 130."""
    push_megabytes(server, 0, 30)
    before = server.resident_bytes()
    push_megabytes(server, 30, 100)
    return server.resident_bytes() - before


def test_a_join_input_that_is_an_hour_ahead_waits_on_the_disk(server):
    server.sql(
        WIDE + "CREATE STREAM slow (ts TIMESTAMP, k BIGINT);"
        "CREATE VIEW met AS SELECT sum(length(filler)) AS n FROM wide JOIN slow [PARTITION BY k ROWS 1] USING (k);"
        f"INSERT INTO slow VALUES ('{START - timedelta(hours=1)}', 1)"
    )
    assert growth(server) < 50 * MEGABYTE
    assert server.sql("SHOW VIEWS")[0]["waiting"] > 120 * ROWS_A_PUSH
    server.restart()
    assert server.resident_bytes() < 50 * MEGABYTE
    rows = server.sql("FLUSH; ADVANCE slow TO '2026-02-01'; SELECT * FROM met")
    assert rows == [{"n": 130 * ROWS_A_PUSH * 1000}]


def test_rows_that_are_kept_do_not_keep_the_pushes_that_they_came_in(server):
    server.sql(
        WIDE + "CREATE VIEW rare AS SELECT * FROM wide WHERE k = 2; CREATE STREAM slow (ts TIMESTAMP, k BIGINT);"
        "CREATE VIEW waits AS SELECT filler FROM rare JOIN slow [ROWS 1] USING (k)"
    )
    before = server.resident_bytes()
    for number in range(12):
        row = f"{START + timedelta(seconds=number)},%d,{'x' * 1000}\n"
        server.push("wide", row % 1 * 15_000 + row % 2, header="false")
    assert server.sql("SELECT count(*) AS n FROM rare") == [{"n": 12}]
    wait_until(lambda: server.resident_bytes() < before + 40 * MEGABYTE, "memory to be given back")


def test_retained_rows_leave_the_clients_their_memory(serve):
    server = serve("--memory", "16MB")
    server.sql("CREATE STREAM s (k TEXT);" + "".join(f"CREATE VIEW v{n} AS SELECT k FROM s;" for n in range(2)))
    for _ in range(50):
        server.push("s", f"{'x' * 5000}\n" * 100, header="false")
    assert server.sql("SELECT count(*) AS n FROM v1") == [{"n": 800}]
    assert server.sql("SHOW STREAMS")[0]["state_bytes"] > 4_000_000


def test_memory_is_given_back_after_a_large_push(server):
    server.sql("CREATE STREAM s (k TEXT); CREATE VIEW counts AS SELECT k, count(*) AS n FROM s GROUP BY k")
    before = server.resident_bytes()
    server.push("s", "".join(f"meter-number-{n}\n" for n in range(100)) * 5000, header="false")
    wait_until(lambda: server.resident_bytes() < before + 25 * MEGABYTE, "memory to be given back")


def test_a_stalled_subscriber_is_dropped_and_slows_no_other(server):
    server.sql(WIDE + "CREATE VIEW seconds AS SELECT count(*) AS n FROM wide [TUMBLE 1 SECOND]")
    with psycopg.connect(server.dsn, autocommit=True) as client, server.subscribe("seconds") as keen:
        stalled = client.cursor().stream("SUBSCRIBE wide")
        with ThreadPoolExecutor() as threads:
            first = threads.submit(next, stalled)
            wait_until(lambda: server.sql(f"INSERT INTO wide VALUES ('{START}', 1, '')") or first.done())
        assert growth(server) < 50 * MEGABYTE
        assert [next(keen)["n"] for _ in range(129)][1:] == [ROWS_A_PUSH] * 128
        with pytest.raises(psycopg.Error, match="fallen more than 32 MB behind"):
            list(stalled)


def disk_bytes(folder):
    sizes = []
    for path in folder.rglob("*"):
        try:
            sizes.append(path.stat().st_blocks * 512)
        except FileNotFoundError:
            continue
    return sum(sizes)


def test_a_soak_shows_flat_memory_disk_and_descriptors(server, request):
    seconds = request.config.getoption("--soak-seconds")
    if not seconds:
        pytest.skip("--soak-seconds 600 runs it")
    server.sql("""
        CREATE STREAM a (k BIGINT, v DOUBLE); CREATE STREAM b (k BIGINT, v DOUBLE); CREATE TABLE t (k BIGINT, w DOUBLE);
        INSERT INTO t VALUES (1, 0);
        CREATE VIEW windows AS SELECT k, avg(v) AS mean FROM a [HOP 10 SECONDS EVERY 1 SECOND] GROUP BY k;
        CREATE VIEW moving AS SELECT k, max(v) AS most FROM a [RANGE 5 SECONDS] GROUP BY k;
        CREATE VIEW met AS SELECT k, a.v * b.v * w AS x
                           FROM a JOIN b [PARTITION BY k ROWS 1] USING (k) JOIN t USING (k);
        CREATE SINK seconds TO 'seconds.csv' AS SELECT count(*) AS n FROM a [TUMBLE 1 SECOND]""")
    rng, done, samples = Random(1), threading.Event(), []

    def sample():
        while not done.wait(seconds / 100):
            samples.append((server.resident_bytes(), disk_bytes(server.directory), server.descriptor_count()))

    watcher = threading.Thread(target=sample)
    watcher.start()
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            with server.subscribe("moving") as changes:
                for name in "ab" * 10:
                    server.push(
                        name, "".join(f"{rng.randrange(500)},{rng.random()}\n" for _ in range(200)), header="false"
                    )
                    time.sleep(0.01)
                next(changes)
            server.sql("UPDATE t SET w = w + 1; SELECT count(*) FROM windows")
    finally:
        done.set()
        watcher.join()
    assert {view["status"] for view in server.sql("SHOW VIEWS")} == {"running"}
    early, late = (tuple(map(median, zip(*part, strict=True))) for part in (samples[15:40], samples[-25:]))
    print(f"median resident bytes, disk bytes and descriptors: early {early}, late {late}")
    assert all(now <= 1.25 * then + 4 for then, now in zip(early, late, strict=True))
