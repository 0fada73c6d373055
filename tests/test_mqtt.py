import json
import os
import re
import resource
import threading
from datetime import UTC, datetime

import pytest

from brokers import PASSWORD, USER, tls_gateway
from server import wait_until
from support.links import COLUMNS, await_rows, await_state, events, numbers, stamp, with_clause


def stream(url, columns=COLUMNS, **options):
    return f"CREATE STREAM s {columns} FROM '{url}' EVENT TIME ARRIVAL {with_clause(**options)};"


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_the_topic_is_a_column(weir_run, mosquitto, version):
    mosquitto.send("plant/old/t", [{"n": 0}], retain=True)
    with weir_run.live(stream(mosquitto.url("plant/+/#"), "(n INT)", version=version) + "SELECT * FROM s") as process:
        mosquitto.await_subscriber("plant/+/#")
        mosquitto.send("other/a/t", [{"n": 9}])
        mosquitto.send("plant/küche/a/long/name", [{"n": 1, "topic": "forged"}, ""])
        assert process.rows(2) == [{"n": 0, "topic": "plant/old/t"}, {"n": 1, "topic": "plant/küche/a/long/name"}]


def test_retained_messages_may_be_skipped(weir_run, mosquitto):
    mosquitto.send("a", ["0"], retain=True)
    script = stream(mosquitto.url("a"), "(topic TEXT, n INT)", retained="false", format="csv")
    with weir_run.live(script + "SELECT * FROM s") as process:
        mosquitto.await_subscriber("a")
        mosquitto.send("a", ["1"], retain=True)
        assert process.rows(1) == [{"topic": "a", "n": 1}]


def test_a_bad_or_huge_message_is_set_aside(weir_run, mosquitto):
    with weir_run.live(stream(mosquitto.url("a")) + "SELECT n FROM s", "--rejects", "bad.csv") as process:
        mosquitto.await_subscriber("a")
        mosquitto.send("a", [b"\xff\0", {"n": 1, "padding": "x" * (17 << 20)}, {"n": 2}])
        assert process.rows(1) == [{"n": 2}]
    assert [bad["source"] for bad in weir_run.rejects()] == ["topic a", "topic a"]
    assert "larger than 16 MiB" in weir_run.rejects()[1]["reason"]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_sink_publishes_every_row_in_order(weir_run, mosquitto, version):
    with mosquitto.listen("out") as payloads:
        target = f"'{mosquitto.url('out')}' {with_clause(version=version)}"
        weir_run(weir_run.counting(2000) + f"CREATE SINK o TO {target} AS SELECT * FROM s")
        wait_until(lambda: len(payloads) >= 2000)
    assert [json.loads(payload) for payload in payloads] == events(range(2000))


def test_tls_and_passwords(weir_run, mosquitto, certificates):
    url = f"mqtts://127.0.0.1:{mosquitto.secure_port}/a"
    good = {"tls_ca": certificates.cert, "tls_cert": certificates.cert, "tls_key": certificates.key}
    good |= {"username": USER, "password": PASSWORD}

    def first_row(url=url, **changes):
        return stream(url, **good | changes) + "SELECT n FROM s LIMIT 1"

    weir_run(f"CREATE SINK o TO '{url}' {with_clause(**good, retained='true')} AS SELECT 7 AS n")
    assert weir_run(first_row()).rows == [{"n": 7}]
    with weir_run.live(stream(url[:-1] + "burst", **good) + "SELECT n FROM s") as process:
        mosquitto.await_subscriber("burst")
        mosquitto.send("burst", events(range(2000)))
        assert numbers(process.rows(2000)) == list(range(2000))
    assert "refuses the connection" in weir_run.error(first_row(password="wrong"))
    assert "certificate" in weir_run.error(first_row(tls_ca=certificates.stranger))
    assert "host name" in weir_run.error(first_row(url.replace("127.0.0.1", "localhost")))


def test_packets_that_share_a_record_of_tls_are_all_read(weir_run, mosquitto, certificates):
    with mosquitto.client() as client:
        for sent in [client.publish(f"a/{n}", json.dumps({"n": n}), qos=1, retain=True) for n in range(500)]:
            sent.wait_for_publish(60)
    with tls_gateway(mosquitto.port, certificates) as port:
        script = stream(f"mqtts://127.0.0.1:{port}/a/+", tls_ca=certificates.cert) + "SELECT n FROM s LIMIT 500"
        assert sorted(numbers(weir_run(script).rows)) == list(range(500))


def test_a_row_that_the_broker_finds_too_large_is_a_bad_row(weir_run, mosquitto):
    query = "SELECT n, repeat('x', n % 2 * 18000000) FROM s"
    with mosquitto.listen("out") as payloads:
        weir_run(weir_run.counting(3) + f"CREATE SINK o TO '{mosquitto.url('out')}' AS {query}", "--rejects", "bad.csv")
        wait_until(lambda: len(payloads) >= 2)
    assert numbers(map(json.loads, payloads)) == [0, 2]
    with open(weir_run.folder / "bad.csv") as rejects:
        assert "too large" in rejects.read(1000)


def test_a_run_does_not_pass_over_a_lost_session(weir_run, mosquitto):
    with weir_run.live(stream(mosquitto.url("a"), version="3.1.1") + "SELECT n FROM s", check=False) as process:
        mosquitto.await_subscriber("a")
        with mosquitto.away():
            pass
        assert process.wait(60) == 1


def test_a_run_outlasts_a_restart_of_the_broker(weir_run, mosquitto):
    with weir_run.live(stream(mosquitto.url("a")) + "SELECT n FROM s") as process:
        mosquitto.await_subscriber("a")
        with mosquitto.away():
            pass
        mosquitto.send("a", events([1]))
        assert process.rows(1) == [{"n": 1}]


def test_idle_does_not_pass_over_messages_that_wait_behind_a_slow_sink(weir_run, mosquitto, receiver):
    """The sink holds the run up for longer than IDLE, and a message comes meanwhile."""
    sent = threading.Event()
    receiver.answer = lambda _: 200 if sent.is_set() else (503, {"Retry-After": "3"})
    script = f"""
        CREATE STREAM s {COLUMNS} FROM '{mosquitto.url("a")}' LATENESS 0 SECONDS IDLE 1 SECOND;
        CREATE SINK o TO '{receiver.url}' AS SELECT n, repeat('x', 9000000) FROM s WHERE n < 2;
        SELECT n FROM s"""

    def send_now(n):
        mosquitto.send("a", [{"ts": datetime.now(UTC).isoformat(), "n": n}])

    with weir_run.live(script) as process:
        mosquitto.await_subscriber("a")
        send_now(0)
        wait_until(lambda: receiver.requests)
        send_now(1)
        wait_until(lambda: len(receiver.requests) > 1)
        send_now(2)
        sent.set()
        assert numbers(process.rows(3)) == [0, 1, 2]


# ---- In the server ----

KEEP = "CREATE TABLE kept (n BIGINT); CREATE SINK keep INTO kept AS SELECT n FROM s;"


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_kills_lose_no_message_and_repeat_no_retained_one(serve, mosquitto, version):
    mosquitto.send("a", [{"ts": stamp(0), "n": -1}], retain=True)
    server = serve(script=stream(mosquitto.url("a"), version=version) + KEEP)
    await_rows(server, "SELECT * FROM kept", 1)
    mosquitto.send("a", events([0]))
    await_rows(server, "SELECT * FROM kept", 2)
    server.kill()
    count = 6000
    last = f"SELECT * FROM kept WHERE n = {count - 1}"
    mosquitto.send("a", events(range(1, count)))
    for _ in range(2):
        # Each kill falls in the middle of the backlog.
        with open(mosquitto.folder / "output.log") as log:
            log.seek(0, os.SEEK_END)
            server.start()
            wait_until(lambda log=log: "Received PUBACK" in log.read() or server.sql(last))
        server.kill()
    await_rows(server.start(), last, 1)
    kept = numbers(server.sql("SELECT n FROM kept"))
    assert set(kept) == set(range(-1, count))
    assert kept.count(-1) == 1


def test_a_message_that_cannot_be_stored_is_not_acknowledged(serve, mosquitto):
    server = serve(script=stream(mosquitto.url("a")) + KEEP)
    await_state(server, "STREAMS", "s", "running")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    mosquitto.send("a", events([1]))
    wait_until(lambda: re.search("weir.* closed its connection", (mosquitto.folder / "output.log").read_text()))
    server.restart(kill=True)
    mosquitto.send("a", events([2]))
    await_rows(server, "SELECT * FROM kept WHERE n = 2", 1)
    assert set(numbers(server.sql("SELECT n FROM kept"))) == {1, 2}


def test_a_sink_delivers_what_came_while_the_broker_was_away(serve, mosquitto):
    server = serve(script=f"CREATE STREAM s {COLUMNS}; CREATE SINK o TO '{mosquitto.url('out')}' AS SELECT * FROM s;")
    with mosquitto.listen("out") as payloads:
        await_state(server, "SINKS", "o", "running")
        with mosquitto.away():
            server.push("s", events(range(100)))
            server.sql("FLUSH")
            assert await_state(server, "SINKS", "o", "retrying")
            server.restart(kill=True)
        wait_until(lambda: len(set(payloads)) == 100)


def test_a_lost_session_is_reported(serve, mosquitto):
    server = serve(script=stream(mosquitto.url("a")))
    await_state(server, "STREAMS", "s", "running")
    with mosquitto.away():
        await_state(server, "STREAMS", "s", "retrying")
        (mosquitto.folder / "mosquitto.db").unlink()
    [bad] = await_rows(server, "SELECT * FROM weir_rejects", 1)
    assert "lost the session" in bad["reason"]


@pytest.mark.parametrize(("version", "trace"), [("5", b"the-session"), ("3.1.1", b"the/topic")])
def test_the_broker_gathers_nothing_for_a_dropped_stream(serve, mosquitto, version, trace):
    server = serve(script=stream(mosquitto.url("the/topic"), client_id="the-session", version=version))
    await_state(server, "STREAMS", "s", "running")
    server.sql("DROP STREAM s")
    server.stop()
    with mosquitto.away():
        assert trace not in (mosquitto.folder / "mosquitto.db").read_bytes()


def test_a_stream_gets_no_messages_of_an_earlier_one_with_its_client_id(serve, mosquitto):
    old = serve(script=stream(mosquitto.url("old"), client_id="same"))
    await_state(old, "STREAMS", "s", "running")
    old.stop()
    mosquitto.send("old", events([1]))
    new = serve(script=stream(mosquitto.url("new"), client_id="same"))
    await_state(new, "STREAMS", "s", "running")
    mosquitto.send("new", events([2]))
    assert numbers(await_rows(new, "SELECT n FROM s", 1)) == [2]
