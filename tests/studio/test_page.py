"""Signing in, drafts, the data panel, and text that must stay text."""

import csv
import io
import os
import re
import subprocess
import sys
from types import SimpleNamespace

from playwright.sync_api import expect

from server import wait_until
from support import ROOT

FLOW = """\
CREATE STREAM s (ts TIMESTAMP, k TEXT, v BIGINT) EVENT TIME ts;
CREATE VIEW kept AS SELECT * FROM s WHERE 10 / v > 0;
CREATE VIEW total AS SELECT k, sum(v) AS n FROM kept GROUP BY k;
CREATE VIEW other AS SELECT count(*) AS n FROM s;
"""
MAKE_FILE = "([text, name]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }"
MARKUP = "<img src=x onerror=alert(1)>"


def test_password_link_and_restart(open_studio, serve):
    server = serve(script=FLOW, env={"WEIR_PASSWORD": "pässword"})
    studio = open_studio(server, link=server.url)
    page = studio.page
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    page.get_by_label("Password").fill("pässword")
    page.keyboard.press("Enter")
    expect(studio.nodes).to_have_count(4)
    studio.button("Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    page.goto(server.link)
    expect(studio.nodes).to_have_count(4)
    assert "token" not in page.url

    studio.select("s")
    server.kill()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    server.start(server.http_port)
    server.password = server.password.encode().decode("latin-1")  # which is how http.client writes a header
    server.sql("INSERT INTO s VALUES ('2026-01-01', 'a', 9007199254740993); FLUSH; CREATE TABLE later (a INT)")
    studio.expect_rows(("v",), [("9007199254740993",)])
    expect(studio.node("later")).to_be_visible()


def test_a_draft_survives_a_reload_and_says_what_restarts(open_studio, serve):
    server = serve(script=FLOW)
    server.sql("INSERT INTO s VALUES ('2026-01-01', 'a', 1); FLUSH")
    studio = open_studio(server)
    studio.edit("kept", "WHERE", "v > 1")
    studio.page.reload()
    expect(studio.node("kept")).to_contain_text("v > 1")
    assert studio.apply() == {"kept": "Replace", "total": "Restart"}
    expect(studio.button("Apply")).to_be_disabled()
    assert server.sql("SELECT * FROM other") == [{"n": 1}]
    assert server.sql("SELECT * FROM total") == []

    studio.edit("kept", "WHERE", "v > 2")
    server.sql("CREATE TABLE theirs (a INT)")
    expect(studio.page.locator(".banner")).to_be_visible()
    assert studio.review()["theirs"] == "Drop"
    expect(studio.dialog).to_contain_text("Its rows are deleted")
    studio.confirm("Cancel")
    studio.button("Take the running flow").click()
    expect(studio.node("theirs")).to_be_visible()
    expect(studio.node("kept")).to_contain_text("v > 1")


def test_console_tables_and_rejects(open_studio, serve):
    stored = "CREATE TABLE sales (k TEXT, v INT); CREATE CUBE by_k ON sales AS SELECT k, sum(v) GROUP BY k;"
    server = serve(script=FLOW + stored + "INSERT INTO sales VALUES ('a', 1), ('a', 2)")
    studio = open_studio(server)
    studio.tab("Tables")
    expect(studio.dock).to_contain_text("Cube on sales")
    studio.dock.get_by_role("button", name="sales Table").click()
    studio.expect_rows(("v",), [("1",), ("2",)])
    console = studio.page.get_by_role("textbox", name="Console")
    studio.retype(console, "SELECT k, sum(v) FROM sales GROUP BY k; DELETE FROM sales")
    studio.button("Explain").click()
    expect(studio.dock).to_contain_text("cube by_k")
    assert server.sql("SELECT count(*) FROM sales") == [{"count": 2}]
    studio.retype(console, "SELECT * FROM generate_series(1, 500000); SELECT 'the ' || 'last' AS x")
    console.press("Control+Enter")
    expect(studio.dock).to_contain_text("the last")
    studio.retype(console, "SELECT w FROM sales")
    console.press("Control+Enter")
    expect(studio.dock.get_by_role("alert")).to_contain_text("^")

    studio.retype(console, "SUBSCRIBE SELECT v FROM s")
    studio.button("Run").click()
    expect(studio.dock.get_by_role("table")).to_be_visible()
    server.sql("INSERT INTO s VALUES ('2026-01-01 10:00', 'a', 0), ('2026-01-01 11:00', 'a', 4); FLUSH")
    studio.expect_rows(("v",), [("4",), ("0",)])
    studio.button("Stop").click()
    studio.tab("Rejects")
    expect(studio.dock).to_contain_text("division by zero")
    expect(studio.node("kept")).to_contain_text("1 rejected")
    studio.select("total")
    studio.tab("Rows")
    studio.button("Replay the inputs").click()
    expect(studio.dock.get_by_role("alert")).to_contain_text("1 row rejected: division by zero")
    studio.expect_rows(("valid_from", "n"), [("2026-01-01 11:00:00", "4")])


def test_a_dropped_file_becomes_a_stream(open_studio, server):
    studio = open_studio(server)
    text = "\ufeffWhen;Meter no;kWh\r\n2026-01-01 10:05:00;007;1,5\r\n2026-01-01 10:00:00;008;2,25\r\n"
    drop = {"dataTransfer": studio.page.evaluate_handle(MAKE_FILE, [text, "My meters.csv"])}
    studio.page.locator(".canvas").dispatch_event("drop", drop)
    expect(studio.dialog).to_contain_text("DOUBLE")
    studio.confirm("Create and feed")
    studio.expect_rows(("Meter no", "kWh"), [("007", "1.5"), ("008", "2.25")])
    expect(studio.button("Apply")).to_be_disabled()

    more = studio.page.evaluate_handle(MAKE_FILE, ["When,Meter no,kWh\n2026-01-01 10:06:00,009,3\n", "more.csv"])
    box = studio.node("My_meters").bounding_box()
    place = {"clientX": box["x"] + 20, "clientY": box["y"] + 20}
    studio.node("My_meters").dispatch_event("drop", {"dataTransfer": more, **place})
    expect(studio.page.locator(".toast")).to_contain_text("Sent 1 row")


def test_a_dropped_json_array_becomes_a_table(open_studio, server):
    studio = open_studio(server)
    text = '[\n  {"id": "a", "v": 1},\n  {"id": "b", "v": 2}\n]\n'
    drop = {"dataTransfer": studio.page.evaluate_handle(MAKE_FILE, [text, "things.json"])}
    studio.page.locator(".canvas").dispatch_event("drop", drop)
    studio.confirm("Create and feed")
    studio.expect_rows(("id", "v"), [("a", "1"), ("b", "2")])


def test_markup_and_formulas_stay_text(open_studio, serve):
    view = f"{MARKUP}'); --"
    server = serve(
        script=f"""CREATE STREAM "{MARKUP}" (ts TIMESTAMP, "=1+1<b>""x" TEXT, "__proto__" DOUBLE);
                   CREATE VIEW "{view}" AS SELECT * FROM "{MARKUP}" [RANGE 1 MINUTE] WHERE '<script>' <> ''"""
    )
    values = [MARKUP, "=cmd|' /C calc'!A0", "@SUM(A1)", "-1+1", "x;=1+1", "\t=1"]
    rows = [{"ts": f"2026-01-01 10:00:0{i}", '=1+1<b>"x': value, "__proto__": -1.5} for i, value in enumerate(values)]
    server.push(MARKUP, rows)
    server.sql("FLUSH")
    studio = open_studio(server)
    studio.unfold(MARKUP, "Columns")
    studio.select(view)
    studio.expect_rows(('=1+1<b>"x',), [(value,) for value in reversed(values)])

    header, *lines = csv.reader(io.StringIO(studio.download("Download CSV"), newline=""))
    assert header[-2] == "'=1+1<b>\"x"
    assert [line[-2] for line in reversed(lines)] == [
        MARKUP,
        *("'" + value for value in values[1:4]),
        "x;=1+1",
        "'\t=1",
    ]
    assert {line[-1] for line in lines} == {"-1.5"}

    for tab in ("Chart", "Timeline"):
        studio.tab(tab)
        expect(studio.dock.locator(".legend")).to_contain_text(MARKUP)
        assert studio.page.locator("img[src=x], #root script").count() == 0
    studio.send(MARKUP, **{"ts": "2026-01-01 10:00:09", '=1+1<b>"x': "'); DROP STREAM s; --", "__proto__": 2})
    server.sql("FLUSH")
    wait_until(lambda: server.sql(f'SELECT count(*) AS n FROM "{view}" WHERE "__proto__" = 2') == [{"n": 1}])


def test_a_fast_stream_costs_the_page_no_more(open_studio, serve):
    server = serve(script=FLOW)
    studio = open_studio(server)
    sizes = []
    studio.page.on("requestfinished", lambda request: sizes.append(request.sizes()["responseBodySize"]))
    studio.select("s")
    for hour in range(4):
        lines = (f"2026-01-01 0{hour}:00:00.{i:06},k{i % 7},{hour + 1}\n" for i in range(50_000))
        server.push("s", "ts,k,v\n" + "".join(lines))
    server.sql("FLUSH")
    wait_until(lambda: studio.rows("ts")[:1] == [("2026-01-01 03:00:00.049999",)])
    assert len(studio.rows("ts")) < 100
    assert max(sizes[-5:]) < 100_000


def test_the_demo_has_data_flowing(open_studio, weir):
    command = [sys.executable, ROOT / "examples/studio/demo.py", weir]
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    with subprocess.Popen(command, env=headless, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(found[1] for line in demo.stdout if (found := re.search(r"Studio at (\S+)", line)))
            studio = open_studio(SimpleNamespace(link=link, url=link.partition("/#")[0]))
            studio.select("avg_temp")
            studio.expect_rows(("machine",), [("dairy",), ("drinks",), ("produce",)])
            expect(studio.node("avg_temp").locator("footer.live")).to_contain_text(re.compile(r"/slag .*s\d.*B"))
        finally:
            demo.terminate()
            demo.stdout.read()  # It logs its stop.
    assert demo.returncode == 0
