"""Starting and stopping `weir serve`, and who gets in: the password, origins, TLS, limits, files and secrets."""

import os
import re
import socket
import stat
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from server import PATIENCE, Server, make_certificate, wait_until

FREE_PORTS = ["--pg", "0", "--http", "0"]
GUARDED = [("POST", "/api/sql"), ("POST", "/api/streams/s"), ("GET", "/api/subscribe/s"), ("GET", "/metrics")]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def run(weir, folder, *arguments, env=None):
    return subprocess.run(
        [weir, *arguments], cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True, timeout=PATIENCE
    )


def dial(server):
    return socket.create_connection(("127.0.0.1", server.http_port), timeout=PATIENCE)


def read_to_end(client):
    with client.makefile("rb") as stream:
        return stream.read().decode(errors="replace")


def converse(server, request):
    with dial(server) as client:
        client.sendall(request)
        return read_to_end(client)


def head(server, *lines):
    return "\r\n".join(["POST /api/sql HTTP/1.1", f"Authorization: Bearer {server.password}", *lines, "\r\n"]).encode()


@pytest.fixture(params=["weir", "weir_asan"])
def build(request):
    return request.getfixturevalue(request.param)


# ---- Starting and stopping


def test_the_password_is_made_once_and_stays_out_of_the_log(server):
    password = server.password
    assert stat.S_IMODE((server.directory / "password").stat().st_mode) == 0o600
    assert len(password) >= 32
    assert password not in server.log
    assert server.restart().password == password
    server.stop()
    assert server.log.endswith("stopped\n")


def test_the_script_may_run_at_each_start(serve):
    server = serve(script="CREATE STREAM s (ts TIMESTAMP, n INT); CREATE VIEW v AS SELECT n FROM s;")
    server.push("s", "2026-01-01 10:00:00,7\n")
    server.sql("FLUSH")
    assert [row["n"] for row in server.restart().sql("SELECT * FROM v")] == [7]


def test_the_script_fills_what_it_makes_once(serve):
    script = """
        CREATE TABLE seeded (n INT); INSERT INTO seeded VALUES (1); INSERT INTO Seeded VALUES (2);
        COPY seeded TO 'seeded.csv';
        CREATE TABLE IF NOT EXISTS copied (n INT); COPY copied FROM 'seeded.csv';
        CREATE TABLE emptied (n INT); INSERT INTO emptied VALUES (1), (2); INSERT INTO emptied VALUES (3);
        CREATE TABLE reloaded (n INT); DELETE FROM reloaded WHERE n < 10; INSERT INTO reloaded VALUES (4);
        CREATE OR REPLACE TABLE same (n INT); INSERT INTO same VALUES (1);
        CREATE OR REPLACE TABLE changed (n SMALLINT); INSERT INTO changed VALUES (4);
        CREATE STREAM s (ts TIMESTAMP, n INT); INSERT INTO s VALUES ('2026-01-01', 1); FLUSH"""
    server = serve(script=script)
    server.sql("DELETE FROM emptied; INSERT INTO reloaded VALUES (10); INSERT INTO changed VALUES (10)")
    (server.folder / "script.sql").write_text(script.replace("(4)", "(5)").replace("SMALLINT", "BIGINT"))
    server.restart()
    sums = {"seeded": 3, "copied": 3, "emptied": 6, "reloaded": 15, "same": 1, "changed": 5, "s": 1}
    assert {name: server.sql(f"SELECT sum(n) AS n FROM {name}")[0]["n"] for name in sums} == sums
    assert '"copied" was filled before' in server.log


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--http", "0.0.0.0:0", "--pg", "0"], {}, "needs TLS"),
        (["--http", "0", "--pg", "0.0.0.0:0"], {}, "needs TLS"),
        (["--http", "localhost:http", "--pg", "0"], {}, "does not end in a port"),
        ([*FREE_PORTS, "--tls-key", "key.pem"], {}, "go together"),
        ([*FREE_PORTS, "--tls-cert", "none.pem", "--tls-key", "key.pem"], {}, 'none.pem": No such file'),
        ([*FREE_PORTS, "--tls-cert", "certificate.pem", "--tls-key", "bad.sql"], {}, "--tls-key takes"),
        ([*FREE_PORTS, "--files", "db"], {}, "the server's own files"),
        ([*FREE_PORTS, "--files", "none"], {}, "cannot find none"),
        ([*FREE_PORTS, "--max-body", "1MB"], {}, "whole number"),
        ([*FREE_PORTS, "bad.sql"], {}, "bad.sql:1:8"),
        (FREE_PORTS, {"WEIR_PASSWORD": ""}, "no usable password"),
    ],
)
def test_a_start_that_is_refused(weir, tmp_path, arguments, env, message):
    make_certificate(tmp_path)
    (tmp_path / "bad.sql").write_text("SELECT nothing")
    done = run(weir, tmp_path, "serve", "db", *arguments, env=env)
    assert done.returncode in (1, 2)
    assert message in done.stderr


def test_a_port_and_a_database_have_one_server(weir, server):
    assert "in use" in run(weir, server.folder, "serve", "other", "--pg", "0", "--http", str(server.http_port)).stderr
    assert run(weir, server.folder, "serve", "db", *FREE_PORTS).returncode == 1
    assert server.sql("SELECT 1 AS n") == [{"n": 1}]


def test_a_password_file_as_notepad_saves_it(server):
    (server.directory / "password").write_bytes(b"\xef\xbb\xbfmy own\r\n")
    server.restart().password = "my own"
    assert server.sql("SELECT 1 AS n") == [{"n": 1}]


def test_a_password_that_others_can_read_is_refused(weir, server):
    server.stop()
    (server.directory / "password").chmod(0o644)
    assert "chmod 600" in run(weir, server.folder, "serve", "db", *FREE_PORTS).stderr


# ---- The password and origins


def test_every_request_needs_the_password(serve):
    server = serve(env={"WEIR_PASSWORD": "open sesame"})
    assert not (server.directory / "password").exists()
    for method, path in [*GUARDED, ("POST", "/api/session")]:
        for given in (None, "Bearer", "Bearer open sesam", "Bearer open sesame!", "Basic open sesame"):
            answer = server.request(method, path + "?password=open+sesame", None, {"Authorization": given})
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert server.request("GET", "/health", None, {"Authorization": None}).status == 200
    assert server.metrics()['weir_refusals_total{port="http"}'] == 25
    assert server.log.count("refused 127.0.0.1") == 5
    assert "sesam" not in server.log


def test_the_link_signs_in_and_no_more(server):
    link_token = re.fullmatch(r"http://127.0.0.1:\d+/#token=(\w+)", server.link)[1]
    assert server.request("POST", "/api/sql", "SELECT 1", bearer(link_token)).status == 401
    token = server.request("POST", "/api/session", None, bearer(link_token)).lines[0]["token"]
    assert token != server.password
    server.restart()
    assert server.request("POST", "/api/sql", "SELECT 1", bearer(token)).status == 200
    assert server.request("POST", "/api/session", None, bearer(link_token)).status == 401


def test_other_sites_are_refused(server):
    own = f"localhost:{server.http_port}"
    for headers in [
        {"Origin": "http://site.invalid"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
        {"Host": "site.invalid", "Origin": "http://site.invalid"},
        {"Host": "127.0.0.1.site.invalid"},
    ]:
        for method, path in [*GUARDED, ("OPTIONS", "/api/sql")]:
            answer = server.request(method, path, None, headers)
            assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (403, None)
    answer = server.request("POST", "/api/sql", "", {"Host": own, "Origin": f"http://{own}"})
    assert (answer.status, answer.headers["Referrer-Policy"]) == (200, "no-referrer")
    assert server.request("GET", "/health", None, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}).lines


def test_with_tls_nothing_is_served_in_the_clear(serve, build):
    server = serve(tls=True, weir=build)
    assert server.link.startswith("https://")
    with dial(server) as client:
        client.sendall(b"GET /health HTTP/1.1\r\n\r\n")
        with suppress(ConnectionResetError):
            assert b"HTTP" not in client.recv(100)
    assert server.request("GET", "/health", None, {"Host": "weir.invalid"}).status == 200


# ---- Limits


def test_malformed_and_oversized_requests_are_refused_before_they_end(serve, build):
    server = serve("--max-body", 1, weir=build)
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    neighbour = server.connect()
    for request, expected in [
        (head(server, "Content-Length: 1048577"), "413 .*longer than 1048576"),
        (head(server, "Content-Length: 99999999999999999999999", "Expect: 100-continue"), "413"),
        (head(server, "Content-Length: 3000000") + b" " * 3_000_000, "413 .*--max-body"),
        (head(server, "Transfer-Encoding: chunked") + chunk * 20, "413"),
        (b"POST /api/sql HTTP/1.1\r\nContent-Length: 100000\r\n\r\n", "401"),
        (b"POST /api/sql HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk, "401"),
        (b"GET /" + b"a" * 100_000, "431"),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 10_000, "431"),
        (head(server, "Content-Length: -1"), "400"),
        (head(server) + b"SELECT 1", "411"),
        (head(server, "Content-Length: 8", "Content-Length: 9") + b"SELECT 12", "4"),
        (head(server, "Transfer-Encoding: chunked") + b"zz\r\n", "4"),
        (b"\x00\xff nonsense\r\n\r\n", "400"),
        (b"GET /api/sql HTTP/1.0\r\n\r\n", "405"),
        (b"POST /nothing HTTP/1.0\r\nContent-Length: 0\r\n\r\n", "404"),
        (b"GET /health?a HTTP/1.0\r\n\r\n", "400"),
    ]:
        assert re.match(rf"HTTP/1.\d {expected}", converse(server, request), re.DOTALL), request[:100]
        assert server.send("POST", "/api/sql", "SELECT 1 AS n", connection=neighbour)[1].read() == b'{"n":1}\n'
    neighbour.close()
    assert server.sql("SELECT 1 AS n".ljust(1 << 20)) == [{"n": 1}]


def test_requests_may_be_pipelined_or_come_a_byte_at_a_time(serve, build):
    server = serve(weir=build)
    sql = b"SELECT 1 AS n".ljust(50_000)
    request, last = (head(server, "Content-Length: 50000", *more) for more in ([], ["Connection: close"]))
    assert converse(server, (request + sql) * 3 + last + sql).count('{"n":1}') == 4
    with dial(server) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in last:
            client.sendall(bytes([byte]))
        client.sendall(sql)
        assert '{"n":1}' in read_to_end(client)


def test_strangers_cannot_use_up_the_connections(serve, build):
    server = serve("--max-connections", 4, weir=build)
    before = server.idle_descriptor_count()
    with ExitStack() as clients:
        for _ in range(50):
            clients.enter_context(dial(server))
        for _ in range(4):
            connection, response = server.send("POST", "/api/sql", "SELECT 1")
            clients.callback(connection.close)
            assert response.read()
        answer = server.request("GET", "/health")
        assert (answer.status, answer.error["message"]) == (503, "the server has too many connections")
        assert server.send("GET", "/health", connection=connection)[1].status == 200
    wait_until(lambda: server.descriptor_count() <= before)
    assert server.request("GET", "/health").status == 200


def test_idle_and_slow_clients_are_closed(serve):
    server = serve("--max-idle", 1)
    with ExitStack() as stack:
        clients = [stack.enter_context(dial(server)) for _ in range(4)]
        clients[1].sendall(b"GET /health HTT")
        clients[2].sendall(head(server, "Content-Length: 10") + b"SEL")
        clients[3].sendall(head(server, "Content-Length: 0"))
        assert [read_to_end(client)[:12] for client in clients] == ["", "", "", "HTTP/1.1 200"]


def test_clients_cannot_raise_memory_or_threads(serve):
    server = serve("--memory", "256MB", "--threads", 2)
    assert "above 256MB" in server.sql_error("SET memory = '257MB'")
    assert "above 2" in server.sql_error("SET threads = 3")
    assert server.sql("SET memory = '8MB'; SET memory = '100MB'; SHOW memory")[0]["value"] == "100MB"
    assert server.sql("SHOW memory")[0]["value"] == "256MB"


# ---- Files

USES_OF_A_PATH = [
    "SELECT * FROM '{}'",
    "DESCRIBE SELECT * FROM '{}'",
    "CREATE VIEW v AS SELECT * FROM t WHERE n IN (SELECT n FROM '{}')",
    "CREATE TABLE u FROM '{}'",
    "CREATE STREAM u (ts TIMESTAMP) FROM '{}'",
    "COPY t FROM '{}'",
    "COPY t TO '{}'",
    "CREATE SINK k TO '{}' AS SELECT * FROM s",
    "BACKUP TO '{}'",
    "SET rejects = '{}'",
]
OBJECTS = "CREATE TABLE t (n INT); CREATE STREAM s (ts TIMESTAMP, n INT);"


def test_sql_reaches_no_file_outside(serve, build):
    server = serve(script=OBJECTS, weir=build)
    outside, files = server.folder / "outside", server.files
    for folder in (outside, files / "inner", files.with_name("files2")):
        folder.mkdir()
        (folder / "a.csv").write_text("n\n1\n")
    (files / "file_link.csv").symlink_to(outside / "a.csv")
    (files / "folder_link").symlink_to(outside)
    (files / "dangling").symlink_to(outside / "new.csv")
    (files / "loop").symlink_to("loop")
    os.mkfifo(files / "pipe")
    paths = [outside / "a.csv", outside / "new.csv", "../password", "../files2/a.csv", "inner/../../password"]
    paths += ["none/../../password", "file_link.csv", "folder_link/a.csv", "folder_link/new.csv", "dangling", "loop"]
    paths += ["folder_link/../log", "*.csv", "*/a.csv", "*/none.csv", ".*/password", ".[.]/pass*", "\\.\\./pass*"]
    paths += ["../*", "pipe", "-", "/dev/stdout", "/dev/null", "x" * 5000]
    for path in paths:
        for use in USES_OF_A_PATH:
            assert "permission denied" in server.sql_error(use.format(path)), use.format(path)
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("a.csv", "n\n1\n")]


def test_sql_reaches_the_files_inside(server):
    (server.files / "inner").mkdir()
    (server.files / "link").symlink_to("inner")
    server.sql("COPY (SELECT 1 AS n) TO 'inner/a.csv'; COPY (SELECT 2 AS n) TO 'link/b.csv'")
    for pattern in ("inner/*.csv", "link/../l*/?.csv", server.files / "inner/[ab].csv"):
        assert server.sql(f"SELECT sum(n) AS n FROM '{pattern}'") == [{"n": 3}]
    assert "No such file" in server.sql_error("SELECT * FROM 'none.csv'")


def test_a_file_that_becomes_a_link_is_not_followed(server):
    (server.folder / "outside.csv").write_text("n\n2\n")
    (server.files / "a.csv").write_text("n\n1\n")
    assert server.sql("CREATE TABLE t FROM 'a.csv'; SELECT * FROM 'a.csv'") == [{"n": 1}]
    (server.files / "a.csv").unlink()
    (server.files / "a.csv").symlink_to(server.folder / "outside.csv")
    assert "permission denied" in server.sql_error("SELECT * FROM 'a.csv'")
    assert {"n": 2} not in server.request("POST", "/api/sql", "SELECT * FROM t").lines


def test_the_servers_own_files_are_out_of_reach_under_files(serve):
    server = serve("--files", ".", tls=True, script="BACKUP TO 'copy'")
    (server.folder / "a.csv").write_text("n\n1\n")
    assert server.sql("SELECT * FROM 'a.csv'") == [{"n": 1}]
    for path in ("db/password", "key.pem", "certificate.pem", "script.sql", "copy/catalog.sqlite"):
        assert (server.folder / path).exists()
        assert "permission denied" in server.sql_error(f"SELECT * FROM '{path}'")
        assert "permission denied" in server.sql_error(f"COPY (SELECT 1) TO '{path}'")


# ---- Secrets


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (password = 'hunter2')",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (SASL_Password 'it''s hunter2', nonsense)",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (api_key = hunter2, a = 1 2)",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (token = my-hunter2)",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (token = 'a' 'hunter2')",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (password = 'hunter2)",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (sasl.password = 'hunter2')",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH (ssl_key = 'a\nhunter2', 5)",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x.csv' WITH password = 'hunter2'",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x://localhost/t' WTIH (password = 'hunter2')",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x://me:hunter2@localhost/t'",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'x://me:a/b@c hunter2@localhost/t'",
        "SELECT * FROM 'x://localhost/t?a=1&b=hunter2'",
        "CREATE SINK k 'https://localhost/services/T0123ABCD4567EFGH89hunter2' AS SELECT 1",
        "CREATE SINK k INTO 'x://me:hunter2-which-goes-on-for-longer-than-is-quoted@localhost' AS SELECT 1",
        "CREATE STREAM s (ts TIMESTAMP) FROM 'mqtt://localhost/t' WITH (pasword = 'hunter2')",
        "SELECT nothing -- x://me:hunter2@localhost",
        "SELECT nothing -- Ann's password: my hunter2",
        "SELECT nothing /* pwd=hunter2 */ + 1",
        "SELECT nothing -- WITH (sasl_password 'a,hunter2', b = 1)",
        "SELECT nothing -- headers = 'X-Key: hunter2'",
        'SELECT 1 /* {"api_key": "hunter2"}',
    ],
)
def test_errors_hide_secrets(weir, tmp_path, sql):
    done = run(weir, tmp_path, "check", "-c", sql)
    assert done.returncode == 1
    assert "***" in done.stderr or "\n" in sql
    assert "hunter2" not in done.stderr


def test_what_is_no_secret_is_shown(weir, tmp_path):
    sql = "WITH a AS (SELECT 1 AS token) SELECT * FROM a WHERE (token = 'x' OR 'http://localhost:1/a@b' = nothing)"
    assert sql[30:] in run(weir, tmp_path, "check", "-c", sql).stderr
    sql = "SELECT nothing -- author: Ann; headers: a, b; token = env('T'); the secret's age"
    assert sql in run(weir, tmp_path, "check", "-c", sql).stderr


def test_reports_and_logs_hide_secrets(serve, receiver):
    url = receiver.url + "?token=hunter2"
    server = serve(script=OBJECTS + f"CREATE SINK k TO '{url}' WITH (authorization = 'hunter2') AS SELECT * FROM s")
    shown = str(server.sql("SHOW SINKS; DESCRIBE k"))
    assert "?***" in shown
    assert "hunter2" not in shown + server.request("GET", "/metrics").text + server.log


def test_env_reads_only_what_the_operator_allows(weir, tmp_path, receiver):
    def sink(name, variable):
        return f"CREATE SINK {name} TO '{receiver.url}' WITH (authorization = env('{variable}')) AS SELECT * FROM s;"

    names = ["IN_SCRIPT", "BY_FLAG", "WEIR_SECRET_A", "OTHER", "WEIR_PASSWORD"]
    flags = ["--allow-env", "BY_FLAG", "--allow-env", "WEIR_PASSWORD"]
    env = dict.fromkeys(names, "hunter2")
    with Server(weir, tmp_path, *flags, script=OBJECTS + sink("k", "IN_SCRIPT"), env=env) as server:
        server.sql(sink("a", "IN_SCRIPT") + sink("b", "BY_FLAG") + sink("c", "WEIR_SECRET_A"))
        assert "permission denied" in server.sql_error(sink("d", "OTHER"))
        assert "is not set" in server.sql_error(sink("d", "WEIR_PASSWORD"))
        assert "only for the options of a URL" in server.sql_error("COPY t TO 'a.csv' WITH (null = env('BY_FLAG'))")
        assert "cannot be env()" in server.sql_error(sink("d", "BY_FLAG").replace("authorization", "timeout"))
        assert "hunter2" not in str(server.sql("SHOW SINKS"))
    assert not [path for path in Path(tmp_path).rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
