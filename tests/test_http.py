"""The HTTP API: SQL, pushes, subscriptions and metrics."""

import gzip
import http.client
import json
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from server import wait_until

READINGS = "CREATE STREAM readings (ts TIMESTAMP, meter TEXT, usage DOUBLE);"
NOTES = "CREATE TABLE notes (id INTEGER, note TEXT);"
MANY_ROWS = "SELECT a.id, b.note FROM notes a, notes b"


def reading(second, meter="a", usage=1.5):
    return {"ts": f"2026-01-01 10:00:{second:02}", "meter": meter, "usage": usage}


def fill_notes(server, count):
    server.push("notes", "".join(f"{i},{'x' * 100}\n" for i in range(count)))


def ticks_used(server):
    return int(Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11])


def is_asleep(server):
    threads = Path(f"/proc/{server.process.pid}/task").glob("*/stat")
    with suppress(FileNotFoundError, ProcessLookupError):
        return all(thread.read_text().rpartition(")")[2].split()[0] == "S" for thread in threads)


def open_http_connections(server):
    return server.metrics()['weir_connections{port="http"}'] - 1


@pytest.fixture(params=["plain", "tls", "asan", "tsan"])
def any_server(request, serve):
    build = request.getfixturevalue("weir" if request.param in ("plain", "tls") else f"weir_{request.param}")
    return serve(script=READINGS + NOTES, tls=request.param == "tls", weir=build)


# ---- SQL


def test_rows_are_json_lines(server):
    answer = server.request("POST", "/api/sql", "SELECT 1 AS n, 'é\"\n' AS t, NULL AS x; SELECT 2.5 AS d")
    assert answer.headers["Content-Type"] == "application/x-ndjson"
    assert answer.lines == [{"n": 1, "t": 'é"\n', "x": None}, {"d": 2.5}]


def test_an_error_has_its_place_and_stops_the_script(serve):
    server = serve(script=NOTES)
    answer = server.request("POST", "/api/sql", "SELECT 1;\nSELECT nate FROM notes;\nINSERT INTO notes VALUES (1, 'a')")
    assert answer.status == 400
    assert [answer.error[key] for key in ("kind", "line", "column")] == ["query", 2, 8]
    assert '"note"' in answer.error["hint"]
    assert server.sql("SELECT * FROM notes") == []


@pytest.mark.parametrize("sql", [b"SELECT '\xff'", b"SELECT 1\0", b"SELECT " + b"(" * 100_000])
def test_bytes_that_are_not_sql_get_an_error_in_json(server, sql):
    assert server.request("POST", "/api/sql", sql).error["kind"] == "syntax"


def test_frames_give_columns_outcomes_and_the_error(serve):
    sql = "SELECT * FROM notes;\nINSERT INTO notes VALUES (1, 'a\t'), (2, NULL);\nSELECT * FROM notes;\n\nSELECT x"
    answer = serve(script=NOTES).request("POST", "/api/sql?frames=true", sql)
    columns = [{"name": "id", "type": "INTEGER"}, {"name": "note", "type": "TEXT"}]
    assert answer.status == 200
    assert answer.lines[:-1] == [
        {"columns": columns, "live": False, "text": False},
        {"done": {"command": "SELECT", "rows": 0, "line": 1}},
        {"done": {"command": "INSERT", "rows": 2, "line": 2}},
        {"columns": columns, "live": False, "text": False},
        {"rows": [["1", "a\t"], ["2", None]]},
        {"done": {"command": "SELECT", "rows": 2, "line": 3}},
    ]
    assert answer.error["line"] == 5


def test_a_long_answer_comes_whole_on_a_connection_that_is_used_again(any_server):
    fill_notes(any_server, 150)
    connection = any_server.connect()
    for _ in range(2):
        _, response = any_server.send("POST", "/api/sql", MANY_ROWS, connection=connection)
        assert response.headers["Transfer-Encoding"] == "chunked"
        assert response.read().count(b"\n") == 150 * 150
    connection.close()


def test_a_failure_after_rows_have_left_cuts_the_connection(any_server):
    fill_notes(any_server, 100)
    connection, response = any_server.send("POST", "/api/sql", f"{MANY_ROWS}; SELECT nothing")
    with pytest.raises(http.client.IncompleteRead) as cut:
        response.read()
    connection.close()
    assert "nothing" in json.loads(cut.value.partial.splitlines()[-1])["error"]["message"]


@pytest.mark.parametrize("tls", [False, True])
def test_a_stalled_reader_costs_little_and_is_dropped(serve, tls):
    server = serve("--max-idle", 2, script=NOTES, tls=tls)
    fill_notes(server, 5000)  # The answer would be 3 GB.
    before = server.resident_bytes()
    connection, response = server.send("POST", "/api/sql", MANY_ROWS)
    sizes = []
    wait_until(lambda: sizes.append(server.resident_bytes()) or open_http_connections(server) == 0)
    assert max(sizes) - before < 40 << 20
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        response.read()
    connection.close()


def test_leaving_cancels_the_statement(any_server):
    fill_notes(any_server, 5000)
    before = ticks_used(any_server)
    connection = any_server.connect()
    endless = "SELECT count(*) FROM notes a, notes b, notes c WHERE a.id * b.id + c.id < 0"
    connection.request("POST", "/api/sql", endless, {"Authorization": f"Bearer {any_server.password}"})
    wait_until(lambda: ticks_used(any_server) > before + 20)
    assert any_server.sql("SELECT 1 AS n") == [{"n": 1}]
    connection.close()
    wait_until(lambda: all(is_asleep(any_server) for _ in range(100)), "the statement to end")


# ---- Pushes


@pytest.mark.parametrize(
    ("body", "more"),
    [
        ("id,note\n1,né\n2,\n", {"content_type": "text/csv"}),
        ("1,né\n2,", {"content_type": "application/x-www-form-urlencoded"}),
        ("\ufeffNote;ID\r\nné;1\r\n;2\r\n\r\n", {}),
        ("id\tnote\n1\tné\n2\t\n", {"content_type": "text/tab-separated-values"}),
        ("id,note\n1,né\n2,\n".encode("cp1252"), {"content_type": 'text/csv; charset="windows-1252"'}),
        ("né|1\n-|2\n", {"columns": "note,id", "delimiter": "|", "null": "-"}),
        ('{"id":1,"note":"né"}\n{"id":2}\n', {"content_type": "application/x-ndjson"}),
        ('[\n {"id": 1,\n  "note": "né"},\n {"id": 2}\n]', {"content_type": "application/json"}),
        (gzip.compress("id,note\n1,né\n2,\n".encode(), mtime=0), {}),
        ("1\tn\\303\\xa9\r\n2\t\\N\r\n\\.\r\nnot data", {"format": "text"}),
        ("1\tné\n2\t\\N".encode("utf-16"), {"format": "text", "encoding": "utf-16"}),
    ],
)
def test_forms_of_a_push(serve, body, more):
    server = serve(script=NOTES)
    assert server.push("notes", body, **more) == {"rows": 2, "repeated": False}
    assert server.sql("SELECT * FROM notes ORDER BY id") == [{"id": 1, "note": "né"}, {"id": 2, "note": None}]


def test_any_text_survives_the_format_of_copy(any_server):
    generator = random.Random(1)
    notes = ["".join(generator.choices(' \t\n\r\\"N.é,', k=generator.randrange(60))) for _ in range(30_000)]
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\\t", "\n": "\\n", "\r": "\\r"})
    any_server.push(
        "notes", "".join(f"{i}\t{note.translate(escapes)}\n" for i, note in enumerate(notes)), format="text"
    )
    assert [row["note"] for row in any_server.sql("SELECT note FROM notes ORDER BY id")] == notes


@pytest.mark.parametrize(("form", "separator"), [("csv", ","), ("text", "\t")])
def test_a_bad_row_is_named_and_nothing_is_pushed(any_server, form, separator):
    good = "".join(f"{i}{separator}some note\n" for i in range(60_000))
    answer = any_server.try_push("notes", f"{good}seven{separator}x\n1{separator}y\n", format=form)
    assert answer.status == 400
    assert answer.error["message"] == 'the body, line 60001: "seven" in column 1 (id) is not a valid INTEGER'
    assert any_server.sql("SELECT count(*) AS n FROM notes") == [{"n": 0}]


def test_pushes_that_are_refused(serve):
    server = serve(script=NOTES + READINGS + "CREATE VIEW v AS SELECT * FROM readings")
    for name, body, more, message in [
        ("notse", "1,a", {}, "notes"),
        ("v", "1,a", {}, "is a view"),
        ("notes", "1", {"columns": "idd"}, 'no column "idd"'),
        ("notes", "1,1", {"columns": "id,id"}, "listed twice"),
        ("notes", "1,a", {"delimeter": ";"}, "delimiter"),
        ("notes", "1\t\\xff", {"format": "text"}, "not valid UTF-8"),
        ("notes", "1\ta\tb", {"format": "text"}, "3 columns"),
        ("notes", '{"id":1}\n{"id":', {}, "line 2"),
        ("notes", b"PK\x03\x04", {}, "workbook"),
        ("readings", [reading(1)], {"key": "k" * 256}, "Idempotency-Key"),
    ]:
        answer = server.try_push(name, body, **more)
        assert answer.status == 400
        assert message in answer.error["text"]
    assert server.push("notes", "") == {"rows": 0, "repeated": False}
    assert server.sql("SELECT * FROM notes") == []


def test_a_name_stays_a_name(serve):
    name = 'a "b"/é; DROP\n\\'
    quoted = name.replace('"', '""')
    server = serve(script=f'CREATE STREAM "{quoted}" (ts TIMESTAMP, meter TEXT, usage DOUBLE)')
    with server.subscribe(name) as events:
        server.push(name, [reading(1)])
        server.sql("FLUSH")
        assert next(events)["meter"] == "a"
    assert server.metrics()['weir_stream_rows_total{stream="a \\"b\\"/é; DROP\\n\\\\"}'] == 1


def test_a_retried_push_counts_once(serve):
    server = serve(script=READINGS)
    assert server.push("readings", [reading(1)], key="first") == {"rows": 1, "repeated": False}
    assert server.push("readings", [reading(1)], key="first") == {"rows": 1, "repeated": True}
    server.restart(kill=True)
    assert server.push("readings", [reading(1)], key="first")["repeated"]
    assert not server.push("readings", [reading(1)], key="second")["repeated"]
    assert server.metrics()['weir_stream_rows_total{stream="readings"}'] == 2


def test_many_clients_push_at_once(any_server):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda i: any_server.push("readings", [reading(1)], key=str(i // 2)), range(64)))
    assert sum(answer["repeated"] for answer in answers) == 32
    assert any_server.metrics()['weir_stream_rows_total{stream="readings"}'] == 32


# ---- Subscriptions


def test_events_come_as_rows_become_final(any_server):
    any_server.sql("CREATE VIEW high AS SELECT meter, usage FROM readings WHERE usage > 2")
    with any_server.subscribe("high") as events:
        assert events.response.headers["Content-Type"] == "text/event-stream"
        for second in range(3):
            any_server.push("readings", [reading(second, usage=1), reading(second, "b\n", 3 + second)])
            any_server.sql("FLUSH")
            assert next(events).items() >= {"meter": "b\n", "usage": 3 + second}.items()
    wait_until(lambda: open_http_connections(any_server) == 0)


def test_subscribe_streams_from_sql(serve):
    server = serve(script=READINGS)
    connection, response = server.send("POST", "/api/sql", "SUBSCRIBE SELECT meter FROM readings")
    server.push("readings", [reading(1)])
    server.sql("FLUSH")
    assert json.loads(response.readline())["meter"] == "a"
    connection.close()


def test_subscribing_to_nothing_fails_at_once(server):
    answer = server.request("GET", "/api/subscribe/nothing")
    assert (answer.status, answer.error["kind"]) == (400, "query")


def test_a_stalled_subscriber_is_dropped_and_slows_no_one(serve):
    server = serve("--max-idle", 1, script=READINGS)
    with server.subscribe("readings"):
        for second in range(20):
            server.push("readings", [reading(second, "m" * 1000)] * 1000)
        wait_until(lambda: open_http_connections(server) == 0)


def test_stopping_tells_subscribers(any_server):
    with any_server.subscribe("readings") as events:
        any_server.stop()
        assert [event["error"]["message"] for event in events] == ["the server is stopping"]


# ---- Metrics


def test_metrics_cover_streams_and_views(serve):
    server = serve(script=READINGS + "CREATE VIEW totals AS SELECT sum(usage) FROM readings [RANGE 1 HOUR]")
    server.push("readings", [reading(1), reading(2), reading(3)])
    wait_until(lambda: server.metrics()['weir_view_rows_total{view="totals"}'] > 0)
    metrics = server.metrics()
    assert metrics['weir_stream_rows_total{stream="readings"}'] == 3
    assert metrics['weir_stream_watermark_seconds{stream="readings"}'] == 1767261603
    for kind, name in (("stream", "readings"), ("view", "totals")):
        label = f'{{{kind}="{name}"}}'
        assert metrics[f"weir_{kind}_rejects_total{label}"] == 0
        assert metrics[f"weir_{kind}_watermark_lag_seconds{label}"] > 3600
        assert metrics[f"weir_{kind}_state_bytes{label}"] > 0
    types = [line for line in server.request("GET", "/metrics").text.splitlines() if line.startswith("# TYPE")]
    assert sorted(line.split()[2] for line in types) == sorted({sample.partition("{")[0] for sample in metrics})


# ---- Clients that go at any moment


def test_clients_may_vanish_at_any_byte(any_server):
    fill_notes(any_server, 100)
    requests = [("POST /api/sql", sql) for sql in (MANY_ROWS, "SUBSCRIBE SELECT * FROM readings", "SELECT 1")]
    requests += [("GET /api/subscribe/readings", ""), ("HEAD /api/subscribe/readings", ""), ("GET /metrics", "")]
    requests += [("POST /api/streams/readings", json.dumps(reading(1))), ("GET /health", "")]
    headers = f"HTTP/1.1\r\nAuthorization: Bearer {any_server.password}\r\nContent-Length:"
    texts = [f"{start} {headers} {len(body)}\r\n\r\n{body}".encode() for start, body in requests]

    def visit(seed):
        generator = random.Random(seed)
        text = b"".join(generator.choices(texts, k=generator.randint(1, 3)))
        is_whole = generator.random() < 0.7
        with closing(any_server.connect()) as connection:
            connection.connect()
            connection.sock.sendall(text if is_whole else text[: generator.randrange(len(text))])
            if is_whole and generator.random() < 0.7:
                assert connection.sock.recv(12) == b"HTTP/1.1 200"
            resets = generator.randint(0, 1)
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(visit, range(120)))
    wait_until(lambda: open_http_connections(any_server) == 0)
