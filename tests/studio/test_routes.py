"""The routes behind the page, with no browser. The server runs under the sanitizers where there is such a build."""

import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from server import wait_until
from support import ROOT

STREAM = "CREATE STREAM s (ts TIMESTAMP, k TEXT, v INT) EVENT TIME ts;\n"


@pytest.fixture
def start(serve, weir):
    return lambda script=None, **more: serve(script=script, weir=os.environ.get("WEIR_ASAN", weir), **more)


def post(server, route, body):
    answer = server.request("POST", f"/api/studio/{route}", body)
    assert answer.status == 200, answer.text
    return json.loads(answer.text)


def script_of(server):
    return server.request("GET", "/api/studio/script").text


def changes(server, sql):
    return {change["name"]: change["action"] for change in post(server, "outline", sql)["changes"]}


def try_apply(server, sql):
    return server.request("POST", f"/api/studio/apply?fingerprint={post(server, 'outline', sql)['fingerprint']}", sql)


def apply(server, sql):
    answer = try_apply(server, sql)
    assert answer.status == 200, answer.text
    assert changes(server, answer.text) == {}
    assert script_of(server) == answer.text


def piece(sql, span):
    return sql.encode()[span["from"] : span["to"]].decode()


def test_the_page_has_a_strict_policy_and_the_routes_need_the_password(start):
    server = start()
    anonymous = {"Authorization": None}
    first, second = (server.request("GET", "/", headers=anonymous) for _ in range(2))
    policy = first.headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
    assert re.search(r"'nonce-(\w+)'", policy)[1] in first.text
    assert policy != second.headers["Content-Security-Policy"]
    assert server.request("GET", "/password", headers=anonymous).status == 404
    assert server.request("GET", "/api/studio/script", headers=anonymous).status == 401
    for route in ("outline", "preview?statement=0", "apply?fingerprint=0", "describe?format=csv", "sort"):
        assert server.request("POST", f"/api/studio/{route}", STREAM, anonymous).status == 401


def test_each_statement_has_its_own_error(start):
    sql = f"""-- é\n{STREAM}CREATE VIEW a AS SELECT FROM s; CREATE VIEW b AS SELECT w FROM s;
        CREATE VIEW c AS SELECT * FROM b; CREATE VIEW d AS SELECT (v + 1) n FROM s [ROWS 2] WHERE (v > 0);
        CREATE VIEW d AS SELECT 1; CREATE VIEW e AS SELECT 'open; SELECT 1"""
    s, a, b, c, d, twice, e = post(start(), "outline", sql)["statements"]
    assert (s["eventTime"], piece(sql, s["block"])) == ("ts", "-- é\n" + STREAM.strip())
    assert [piece(sql, part["error"]) for part in (a, b, twice, e)] == ["FROM", "w", "d", "'"]
    assert [part["name"]["text"] for part in (a, e)] == ["a", "e"]
    assert c["waitsFor"] == "b"
    assert (d["result"], d["columns"]) == ("relation", [{"name": "n", "type": "INTEGER"}])
    (select,) = d["selects"]
    assert piece(sql, select["items"][0]["expression"]) == "(v + 1)"
    assert piece(sql, select["where"]["body"]) == "(v > 0)"
    assert piece(sql, select["inputs"][0]) == "s [ROWS 2]"


def spans_in(value):
    if isinstance(value, dict) and "from" in value:
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from spans_in(inner)


def test_any_half_typed_script_has_an_outline(start):
    server, chance = start(), random.Random(8)
    texts = [path.read_text() for path in sorted(ROOT.glob("examples/**/*.sql"))]
    for _ in range(150):
        text = chance.choice(texts)
        at = chance.randrange(len(text))
        text = (
            text[:at] + chance.choice(["", ";", "'", "(", ")", "é", "/*", ",", '"']) + text[at + chance.randrange(12) :]
        )
        statements = post(server, "outline", text)["statements"]
        assert all(0 <= span["from"] <= span["to"] <= len(text.encode()) for span in spans_in(statements)), text
        assert server.request("POST", f"/api/studio/preview?statement={len(statements) - 1}", text).status < 500, text


def test_applying_changes_only_what_differs(start):
    views = "REGISTER QUERY a SELECT k, v FROM s;\nCREATE VIEW b AS SELECT k, sum(v) AS n FROM a GROUP BY k;\n"
    rest = "CREATE VIEW c AS SELECT k FROM b;\nCREATE VIEW n AS SELECT count(*) AS n FROM s;\n"
    table = "CREATE TABLE t (a INT);\nINSERT INTO t VALUES (1);\n"
    server = start()
    apply(server, sql := STREAM + views + rest + table)
    server.sql("INSERT INTO s VALUES ('2026-01-01', 'x', 1); FLUSH")
    assert changes(server, sql.replace("SELECT k FROM", "/* spaced */ SELECT  k\nFROM").replace("INT", "int")) == {}

    sql = sql.replace("SELECT k, v FROM s", "SELECT k, 2 * v AS v FROM s")
    assert changes(server, sql) == {"a": "replace", "b": "restart", "c": "restart"}
    apply(server, sql)
    # The old b cannot read the new a.
    sql = sql.replace("AS v FROM", "AS w FROM").replace("sum(v)", "sum(w)")
    assert changes(server, sql) == {"a": "replace", "b": "replace", "c": "restart"}
    apply(server, sql)
    sql = sql.replace("CREATE VIEW c AS SELECT k FROM b", "-- Now a table.\nCREATE TABLE c (k TEXT)")
    apply(server, sql)
    server.sql("INSERT INTO s VALUES ('2026-01-02', 'x', 5); FLUSH")
    assert server.sql("SELECT * FROM b; SELECT * FROM n; SELECT * FROM t") == [{"k": "x", "n": 10}, {"n": 2}, {"a": 1}]

    server.restart(kill=True)
    assert script_of(server) == sql
    server.sql("CREATE OR REPLACE VIEW a AS SELECT k, v AS w FROM s")
    assert "-- Now a table." in script_of(server)
    assert not any("error" in part for part in post(server, "outline", script_of(server))["statements"])


def test_nothing_is_applied_after_an_error_or_an_unseen_change(start):
    server = start(STREAM)
    assert "nowhere" in try_apply(server, "CREATE TABLE t (a INT); CREATE VIEW v AS SELECT * FROM nowhere").text
    assert "permission denied" in try_apply(server, "CREATE SINK k TO '../out.csv' AS SELECT 1").text
    assert "does not apply" in try_apply(server, "CREATE VIEW v WITH (header) AS SELECT 1").text
    fingerprint = post(server, "outline", STREAM)["fingerprint"]
    server.sql("CREATE TABLE theirs (a INT)")
    assert "has changed" in server.request("POST", f"/api/studio/apply?fingerprint={fingerprint}", STREAM).text
    assert re.findall(r"CREATE \w+ (\w+)", script_of(server)) == ["s", "theirs"]


def test_secrets_are_hidden_and_kept(start, receiver):
    target = f"'{receiver.url}?key=in-the-url' WITH (authorization = 'in-an-option')"
    sink = f"CREATE SINK hook TO {target} AS SELECT k FROM s;\n"
    server = start(STREAM + sink)
    shown = script_of(server)
    assert "in-the-url" not in shown
    assert "in-an-option" not in shown
    assert changes(server, shown) == {}
    elsewhere = shown.replace("?***", "other?***")
    assert "hides no secret" in post(server, "outline", elsewhere)["statements"][1]["error"]["message"]

    apply(server, shown.replace("SELECT k", "SELECT v"))
    apply(server, shown.replace("hook TO", "renamed TO"))
    server.sql("INSERT INTO s VALUES ('2026-01-01', 'x', 1); FLUSH")
    request = wait_until(lambda: receiver.requests)[0]
    assert (request.path, request.headers["Authorization"]) == ("/hook?key=in-the-url", "in-an-option")
    apply(server, STREAM + sink.replace("in-an-option", "typed-anew"))
    assert "typed-anew" not in script_of(server) + (server.directory / "studio.sql").read_text()


def test_the_script_keeps_its_other_statements_when_definitions_change_elsewhere(start):
    table, seed = "CREATE TABLE t (a INT);", "-- Seeds.\nINSERT INTO t VALUES (1); -- One."
    gone = "CREATE TABLE gone (a INT); INSERT INTO gone VALUES (2); SELECT * FROM t, gone;"
    server = start()
    view = "CREATE VIEW v AS SELECT a FROM t; SELECT * FROM v;"
    apply(server, f"{table}\n{seed}\n{gone} {view} SELECT a FROM t -- Open.\n-- End.\n")
    new, replaced = "CREATE TABLE u (a INT);", "CREATE OR REPLACE VIEW v AS SELECT a FROM u;"
    server.sql(f"DROP TABLE gone; {new} {replaced}")
    blocks = [table, seed, "SELECT a FROM t; -- Open.", new, replaced, "SELECT * FROM v;", "-- End.\n"]
    assert script_of(server) == "\n\n".join(blocks)
    apply(server, script_of(server))
    assert server.sql("SELECT * FROM t") == [{"a": 1}]


def test_only_addresses_options_and_comments_are_masked(start, receiver):
    sql = f"""CREATE STREAM s (id INT, auth_time BIGINT, auth_state TEXT, "http://a?b" TEXT) WITH (retain = 1 HOUR)
          EVENT TIME epoch_ms(auth_time * 1000) UNTIL epoch_ms(auth_time * 1000 + 1000) LATENESS 1 SECOND;
        CREATE STREAM logins (ts TIMESTAMP, id INT, auth_state TEXT) WITH (retain = 1 HOUR) LATENESS 1 SECOND
          PRIMARY KEY (id) DELETE WHEN (auth_state = 'revoked' OR auth_state = 'http://a?b');
        CREATE TABLE t (link TEXT); UPDATE t SET link = 'http://a?b' WHERE link = 'http://u:p@a';
        CREATE SINK hook TO '{receiver.url}?HIDDEN' /* {receiver.url}?HIDDEN */
          WITH (authorization 'HIDDEN') AS SELECT id FROM s;"""
    server = start()
    apply(server, sql)
    assert script_of(server) == sql.replace("HIDDEN", "***")
    apply(server, script_of(server).replace("LATENESS 1", "LATENESS 0"))
    server.sql("""INSERT INTO logins VALUES ('2026-01-01', 1, 'in'), ('2026-01-01', 2, 'in'),
        ('2026-01-02', 1, 'revoked'); FLUSH""")
    assert server.sql("SELECT id FROM logins") == [{"id": 2}]


def chain(target, column, last="v"):
    """Another `column` changes both views, so the old sink cannot stay while they are made."""
    return f"""{STREAM} CREATE VIEW a AS SELECT v AS {column} FROM s; CREATE VIEW b AS SELECT {column} AS v FROM a;
        CREATE SINK out TO '{target}' AS SELECT {last} FROM b;"""


def test_a_sink_misses_no_row_that_is_pushed_while_applying(start):
    server = start()
    apply(server, chain("out.csv", "x0"))
    with ThreadPoolExecutor(1) as pool:
        applying = pool.submit(lambda: [apply(server, chain("out.csv", f"x{n}")) for n in range(1, 9)])
        count = 0
        while not applying.done():
            server.sql(f"INSERT INTO s VALUES (epoch_ms({count}), 'x', {count}); FLUSH")
            count += 1
        applying.result()
    server.restart(kill=True)
    server.sql("SELECT 1")
    assert [path.name for path in server.files.iterdir()] == ["out.csv"]
    assert (server.files / "out.csv").read_text().split() == ["v", *map(str, range(count))]


def test_the_list_says_when_a_file_will_be_renamed(start):
    def renamed(sql):
        told = [change["renames"] for change in post(server, "outline", sql)["changes"] if "renames" in change]
        before = len(list(server.files.iterdir()))
        apply(server, sql)
        assert len(list(server.files.iterdir())) == before + len(told)
        return told

    server = start(chain("out.csv", "x"))
    assert renamed(chain("out.csv", "y", "v + 0 AS v")) == []
    assert renamed(chain("out.csv", "y", "v AS w")) == ["out.csv"]
    assert renamed(chain("out.csv", "y", "v AS w").replace("SINK out", "SINK other")) == ["out.csv"]
    copied = chain("out.csv", "z", "v AS w").replace("SINK out", "TABLE t AS SELECT * FROM b; CREATE SINK other")
    assert renamed(copied) == ["out.csv"]


def test_a_sink_keeps_the_rows_that_it_has_yet_to_deliver(start, receiver):
    receiver.answer = lambda _request: 503
    server = start(chain(receiver.url, "x"))
    server.sql("INSERT INTO s VALUES ('2026-01-01', 'x', 1); FLUSH")
    apply(server, chain(receiver.url, "y", "v + 0 AS v"))
    before = script_of(server)
    assert "yet to deliver 1 row," in try_apply(server, chain(receiver.url, "z", "v AS w")).text
    assert script_of(server) == before
    receiver.answer = lambda _request: 200
    wait_until(lambda: try_apply(server, chain(receiver.url, "z", "v AS w")).status == 200)
    assert receiver.rows() == [{"v": 1}]

    receiver.answer = lambda _request: 503
    server.sql("INSERT INTO s VALUES ('2026-01-02', 'x', 2); FLUSH")
    apply(server, STREAM)


def test_a_draft_is_held_to_what_a_group_can_run(start, receiver):
    server = start(STREAM)
    (server.files / "rates.csv").write_text("k,rate\nx,2\n")
    sql = f"""CREATE STREAM g (ts TIMESTAMP, k TEXT, v INT) FROM 'kafka://127.0.0.1:{receiver.server_port}/g'
          LATENESS 1 SECOND WITH (group = 'all', key = 'k', checkpoints = 'state');
        CREATE TABLE rates FROM 'rates.csv'; CREATE TABLE copied AS SELECT * FROM rates;
        CREATE VIEW priced AS SELECT v * rates.rate AS n FROM g JOIN rates USING (k) JOIN copied USING (k);
        CREATE VIEW by_key AS SELECT k, count(*) AS n FROM g [TUMBLE 1 HOUR] GROUP BY k;
        CREATE VIEW unstored AS SELECT v FROM g JOIN 'rates.csv' USING (k);
        CREATE VIEW by_value AS SELECT v, count(*) AS n FROM g [TUMBLE 1 HOUR] GROUP BY v;"""
    *good, unstored, bad = post(server, "outline", sql)["statements"]
    assert [part["error"] for part in good if "error" in part] == []
    assert "does not split" in bad["error"]["message"]
    assert "stored tables" in unstored["error"]["hint"]
    assert "shared by a group" in try_apply(server, sql).text
    assert script_of(server) == STREAM


def test_a_draft_is_confined_and_starts_nothing(start, receiver):
    server = start()
    (server.folder / "outside.csv").write_text("a\n1\n")
    outside = f"CREATE TABLE t FROM '{server.folder}/outside.csv'"
    assert "permission denied" in post(server, "outline", outside)["statements"][0]["error"]["message"]
    assert "permission denied" in server.request("POST", "/api/studio/preview?statement=0", outside).text

    sql = f"""{STREAM} CREATE SINK f TO 'out.csv' AS SELECT * FROM s;
              CREATE SINK h TO '{receiver.url}' AS SELECT * FROM s;
              COPY (SELECT 1) TO 'copy.csv'; INSERT INTO s VALUES ('2026-01-01', 'x', 1)"""
    assert not any("error" in part for part in post(server, "outline", sql)["statements"])
    for statement in (1, 2):
        assert len(post(server, f"preview?statement={statement}", sql)["lanes"][-1]["rows"]) == 1
    assert list(server.files.iterdir()) == []
    assert receiver.requests == []
    assert server.sql("SHOW STREAMS") == []
    assert "1 MiB" in server.request("POST", "/api/studio/outline", " " * (2 << 20)).text


def test_a_preview_gives_lifetimes(start):
    sql = """CREATE STREAM lit (room TEXT, a TIMESTAMP, b TIMESTAMP) EVENT TIME a UNTIL b;
        CREATE STREAM seen (room TEXT, ts TIMESTAMP);
        SELECT room FROM lit WHERE NOT EXISTS (SELECT * FROM seen [RANGE 10 MINUTES] WHERE seen.room = lit.room);
        INSERT INTO lit VALUES ('x', '2026-01-01 10:00', '2026-01-01 11:00');
        INSERT INTO seen VALUES ('x', '2026-01-01 10:40'), ('x', '2026-01-01 10:20')"""
    lanes = post(start(), "preview?statement=2", sql)["lanes"]
    assert [(lane["label"], [(row[0][11:16], row[1][11:16]) for row in lane["rows"]]) for lane in lanes] == [
        ("lit", [("10:00", "11:00")]),
        ("seen [RANGE 10 MINUTES]", [("10:20", "10:30"), ("10:40", "10:50")]),
        ("result", [("10:00", "10:20"), ("10:30", "10:40"), ("10:50", "11:00")]),
    ]


def test_a_preview_takes_the_rows_of_any_kind_of_stream(start):
    sql = """CREATE STREAM arriving (v INT); CREATE STREAM latest (ts TIMESTAMP, k INT, v INT) PRIMARY KEY (k);
        CREATE TABLE t (v INT);"""
    server = start(sql)
    server.sql("""INSERT INTO arriving VALUES (1); INSERT INTO t VALUES (4);
        INSERT INTO latest VALUES ('2026-01-01', 1, 9), ('2026-01-02', 1, 2); FLUSH""")
    sql += """SELECT v FROM arriving [RANGE 1 HOUR] UNION ALL SELECT v FROM latest UNION ALL SELECT v FROM t;
        INSERT INTO t VALUES (4); INSERT INTO arriving VALUES (3)"""
    rows = post(server, "preview?statement=3&samples=5", sql)["lanes"][-1]["rows"]
    assert sorted(row[2] for row in rows) == list("1234")
