import base64
import itertools
import json
import shutil
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from brokers import Receiver, free_ports
from server import wait_until
from support.links import COLUMNS, await_rows, await_state, events, link_of, numbers, with_clause


def sink(url, query="SELECT * FROM s", **options):
    return f"CREATE SINK hook TO '{url}' {with_clause(**options)} AS {query};"


def keys(requests):
    return [request.headers["Idempotency-Key"] for request in requests]


def test_each_row_is_posted_in_order_before_the_command_ends(weir_run, receiver):
    weir_run(weir_run.counting(50) + sink(receiver.url))
    assert [json.loads(request.body) for request in receiver.requests] == events(range(50))
    assert {request.headers["Content-Type"] for request in receiver.requests} == {"application/json"}


def test_equal_rows_have_keys_of_their_own(weir_run, receiver):
    weir_run(weir_run.counting(20) + sink(receiver.url, "SELECT 1 AS n FROM s"))
    assert len(set(keys(receiver.requests))) == 20


def test_rows_may_share_a_request(weir_run, receiver):
    weir_run(weir_run.counting(30000) + sink(receiver.url, rows_per_message=1000))
    assert receiver.rows() == events(range(30000))
    assert max(request.body.count(b"\n") for request in receiver.requests) == 1000
    assert receiver.requests[0].headers["Content-Type"] == "application/x-ndjson"


def test_a_csv_row_stays_whole(weir_run, receiver):
    weir_run(weir_run.counting(2) + sink(receiver.url, "SELECT n, 'a\n\"b\"' AS t, '=1' AS f FROM s", format="csv"))
    assert [request.body for request in receiver.requests] == [b'%d,"a\n""b""",\'=1' % n for n in range(2)]


def test_passing_failures_are_retried_with_the_same_key_and_growing_pauses(weir_run, receiver):
    answers = iter([500, 503, 408, (429, {"Retry-After": "2"})])
    receiver.answer = lambda _: next(answers, 200)
    weir_run(weir_run.counting(2) + sink(receiver.url))
    assert receiver.rows() == events(range(2))
    assert len(set(keys(receiver.requests[:5]))) == 1
    pauses = [b.time - a.time for a, b in itertools.pairwise(receiver.requests)]
    assert all(pause >= least for pause, least in zip(pauses, [0.07, 0.15, 0.3, 2], strict=False))


def test_a_request_that_hangs_is_sent_again(weir_run, receiver):
    first, repeated = iter([True]), threading.Event()
    receiver.answer = lambda _: (repeated.wait(60) and 500) if next(first, False) else (repeated.set() or 200)
    weir_run(weir_run.counting(1) + sink(receiver.url, timeout="300 MILLISECONDS"))
    assert receiver.rows() == events([0])


def test_an_answer_counts_though_its_body_breaks_off(weir_run, receiver):
    receiver.answer = lambda _: (200, {"Content-Length": "10", "Connection": "close"})
    weir_run(weir_run.counting(2) + sink(receiver.url))
    assert receiver.rows() == events(range(2))


def test_a_refused_row_is_a_bad_row(weir_run, receiver):
    receiver.answer = lambda request: 422 if json.loads(request.body)["n"] == 1 else 200
    script = weir_run.counting(3) + sink(receiver.url)
    assert 'sink "hook": the receiver answered with status 422' in weir_run.error(script)
    receiver.requests.clear()
    weir_run(script, "--rejects", "bad.csv")
    assert numbers(receiver.rows()) == [0, 2]
    assert [json.loads(bad["row"]) for bad in weir_run.rejects()] == events([1])


@pytest.mark.parametrize("status", [307, 401, 404])
def test_a_wrong_address_or_token_loses_no_row_and_no_redirect_is_followed(weir_run, receiver, status):
    receiver.answer = lambda _: (status, {"Location": receiver.url + "/elsewhere"})
    assert (
        f"status {status}"
        in weir_run(weir_run.counting(3) + sink(receiver.url), "--rejects", "bad.csv", status=1).stderr
    )
    assert [request.path for request in receiver.requests] == ["/hook"]
    assert weir_run.rejects() == []


def test_a_run_gives_up_on_a_dead_address(weir_run):
    url = f"http://127.0.0.1:{free_ports(1)[0]}/"
    assert "connect" in weir_run.error(weir_run.counting(1) + sink(url, retry_for="200 MILLISECONDS"))


def test_headers_and_credentials(weir_run, receiver):
    headers = "X-One: 1\n  Content-Type: application/vnd.test"
    weir_run(weir_run.counting(1) + sink(receiver.url, authorization="Bearer abc", headers=headers))
    weir_run(weir_run.counting(1) + sink(receiver.url, username="me", password="p:w"))
    first, second = (request.headers for request in receiver.requests)
    assert (first["Authorization"], first["X-One"]) == ("Bearer abc", "1")
    assert first.get_all("Content-Type") == ["application/vnd.test"]
    assert second["Authorization"] == "Basic " + base64.b64encode(b"me:p:w").decode()


def test_certificates_are_checked(weir_run, certificates):
    with closing(Receiver(certificates)) as receiver:
        stream = weir_run.counting(1)
        assert "certificate" in weir_run.error(stream + sink(receiver.url))
        assert "certificate" in weir_run.error(stream + sink(receiver.url, tls_ca=certificates.stranger))
        other_name = receiver.url.replace("127.0.0.1", "localhost")
        assert "host name" in weir_run.error(stream + sink(other_name, tls_ca=certificates.cert))
        weir_run(stream + sink(receiver.url, tls_ca=certificates.cert))
        assert receiver.rows() == events([0])


def test_ctrl_c_ends_a_run_whose_receiver_is_down(weir_run, receiver):
    receiver.answer = lambda _: 503
    with weir_run.live(weir_run.counting(10) + sink(receiver.url)):
        wait_until(lambda: receiver.requests)


def test_rows_before_bad_input_are_still_delivered(weir_run, receiver):
    with weir_run.live(f"CREATE STREAM s {COLUMNS} FROM '-';" + sink(receiver.url), check=False) as process:
        process.stdin.write("".join(json.dumps(row) + "\n" for row in events([*range(200), 0])).encode())
        process.stdin.flush()
        assert process.wait(60) == 1
    assert numbers(receiver.rows())[:199] == list(range(199))


# ---- In the server ----


def test_kills_lose_no_row_and_a_repeat_keeps_its_key(serve, receiver):
    server = serve(script=f"CREATE STREAM s {COLUMNS};" + sink(receiver.url))
    for first in range(0, 900, 300):
        server.push("s", events(range(first, first + 300)))
        wait_until(lambda least=first + 50: len(set(keys(receiver.requests))) > least)
        server.restart(kill=True)
    server.sql("FLUSH")
    wait_until(lambda: 899 in numbers(receiver.rows()))
    once = dict(zip(keys(receiver.requests), receiver.rows(), strict=True))
    assert list(once.values()) == events(range(900))


def test_rows_for_a_dead_receiver_wait_on_disk(serve, receiver):
    receiver.answer = lambda _: 503
    query = "SELECT n, repeat(md5(n::TEXT), 60) AS padding FROM s"
    server = serve(script=f"CREATE STREAM s {COLUMNS};" + sink(receiver.url, query, rows_per_message=2000))
    sizes = []
    for first in range(0, 80000, 2000):
        server.push("s", events(range(first, first + 2000)))
        server.sql("SELECT count(*) FROM s")
        sizes.append(server.resident_bytes())
    assert "503" in await_state(server, "SINKS", "hook", "retrying")
    assert sizes[-1] - sizes[10] < 40 << 20, "over 100 MB of rows have been added"
    receiver.answer = lambda _: 200
    server.sql("FLUSH")
    wait_until(lambda: b'"n":79999' in receiver.requests[-1].body and receiver.requests[-1].status == 200)
    assert numbers(receiver.rows()) == list(range(80000))
    assert await_state(server, "SINKS", "hook", "running")


def test_the_server_keeps_refused_rows_and_outlasts_a_wrong_token(serve, receiver):
    answers = iter([401, 400])
    receiver.answer = lambda _: next(answers, 200)
    server = serve(script=f"CREATE STREAM s {COLUMNS};" + sink(receiver.url))
    server.push("s", events(range(3)))
    wait_until(lambda: receiver.rows())
    [bad] = await_rows(server, "SELECT * FROM weir_rejects", 1)
    assert (json.loads(bad["row"])["n"], receiver.rows()[0]["n"]) == (0, 1)


def test_a_dropped_sink_leaves_no_thread(serve, receiver):
    receiver.answer = lambda _: 503
    server = serve(script=f"CREATE STREAM s {COLUMNS};")

    def has_link():
        # A thread may end between the listing and the reading.
        with suppress(OSError):
            return any(
                name.read_text() == "weir-link\n" for name in Path(f"/proc/{server.process.pid}").glob("task/*/comm")
            )
        return True

    server.sql(sink(receiver.url))
    server.push("s", events(range(3)))
    await_state(server, "SINKS", "hook", "retrying")
    assert has_link()
    server.sql("DROP SINK hook")
    wait_until(lambda: not has_link())


def test_secrets_and_files_stay_within_the_servers_rules(serve, certificates):
    with closing(Receiver(certificates)) as receiver:
        server = serve(script=f"CREATE STREAM s {COLUMNS};", env={"WEIR_SECRET_TOKEN": "Bearer from-env"})
        assert "permission denied" in server.sql_error(sink(receiver.url, tls_ca=certificates.cert))
        shutil.copy(certificates.cert, server.files / "ca.pem")
        options = "tls_ca = 'ca.pem', authorization = env('WEIR_SECRET_TOKEN'), headers = 'X-Key: written-out'"
        server.sql(f"CREATE SINK hook TO '{receiver.url}' WITH ({options}) AS SELECT * FROM s")
        server.push("s", events(range(2)))
        assert wait_until(lambda: receiver.requests)[0].headers["Authorization"] == "Bearer from-env"
        shown = str(link_of(server, "SINKS", "hook")) + server.log
        assert "from-env" not in shown and "written-out" not in shown

        del server.env["WEIR_SECRET_TOKEN"]
        server.restart()
        assert "WEIR_SECRET_TOKEN" in await_state(server, "SINKS", "hook", "failed")
