"""Drawing flows, and the round trip between the canvas and the text."""

import re
import shutil

from playwright.sync_api import expect

from server import wait_until
from support import ROOT

SOURCES = """\
CREATE STREAM orders (ts TIMESTAMP, shop TEXT, amount DOUBLE) EVENT TIME ts;

CREATE TABLE shops (shop TEXT, city TEXT);
"""
ORDERS = "ts,shop,amount\n2026-01-01 10:00:00,a,5\n2026-01-01 10:00:10,b,7\n2026-01-01 10:00:20,a,1\n"


def test_join_into_a_sink(open_studio, serve):
    server = serve(script=SOURCES + "INSERT INTO shops VALUES ('a', 'Leeds')")
    studio = open_studio(server)
    expect(studio.nodes).to_have_count(2)
    studio.tool("Join").drag_to(studio.page.locator(".react-flow__pane"), target_position={"x": 950, "y": 200})
    expect(studio.node("join1")).to_contain_text("Connect an input")
    studio.connect("orders", "join1")
    studio.connect("shops", "join1")
    expect(studio.node("join1")).to_contain_text("orders.shop = shops.shop")
    studio.button("JOIN", studio.node("join1")).click()
    studio.page.get_by_role("menuitem", name="LEFT JOIN").click()
    expect(studio.node("join1")).to_contain_text("LEFT JOIN")
    studio.node("join1").press("c")
    studio.dialog.get_by_label("orders.amount").check()
    studio.dialog.get_by_label("shops.city").check()
    studio.confirm()

    # A table that is made after the sink must move in front of it.
    studio.place("Sink", x=200, y=60)
    studio.place("Table", x=200, y=300)
    studio.connect("join1", "sink1")
    studio.connect("sink1", "table1")
    studio.unfold("table1", "Columns")
    studio.edit("table1", "Name of column 1", "amount")
    studio.edit("table1", "Type of column 1", "DOUBLE")
    studio.edit("table1", "Name of column 2", "city")
    assert studio.apply() == {"join1": "Create", "table1": "Create", "sink1": "Create"}

    server.push("orders", ORDERS)
    server.sql("FLUSH")
    studio.select("join1")
    studio.expect_rows(("amount", "city"), [("1", "Leeds"), ("7", "NULL"), ("5", "Leeds")])
    wait_until(lambda: server.sql("SELECT count(*) AS n FROM table1") == [{"n": 3}])


def test_group_apply_by_keyboard_with_a_preview(open_studio, serve):
    server = serve(script=SOURCES)
    server.push("orders", ORDERS)
    server.sql("FLUSH")
    studio = open_studio(server)
    expect(studio.nodes).to_have_count(2)
    studio.add("Group Apply")
    studio.page.keyboard.press("i")
    studio.dialog.get_by_role("combobox").select_option(label="orders")
    studio.confirm()
    studio.button("Keys: unassigned_key").press("Enter")
    studio.confirm_typing("shop")
    studio.edit("apply1", "Branch", "SELECT sum(amount) AS total FROM g [TUMBLE 1 MINUTE]", key="Control+Enter")

    # The preview reads the stream's latest rows and a sample, and the server gains nothing.
    studio.send("orders", sample=True, ts="2026-01-01 10:00:05", shop="b", amount=100)
    studio.select("apply1")
    studio.tab("Rows")
    wait_until(lambda: sorted(studio.rows("shop", "total")) == [("a", "6"), ("b", "107")])
    expect(studio.dock).to_contain_text("Preview")
    assert server.sql("SHOW VIEWS") == []
    assert server.sql("SELECT count(*) AS n FROM orders") == [{"n": 3}]

    studio.apply()
    server.push("orders", "ts,shop,amount\n2026-01-01 10:01:00,a,2\n2026-01-01 10:01:30,a,3\n2026-01-01 10:02:00,a,9\n")
    studio.expect_rows(("shop", "total"), [("a", "5")])
    studio.tab("Chart")
    expect(studio.dock.get_by_role("img", name="Chart of a")).to_be_visible()


def test_union_filter_undo_and_delete(open_studio, server):
    studio = open_studio(server)
    studio.page.get_by_role("button", name="Add an input stream").click()
    expect(studio.node("stream1")).to_be_focused()
    for kind in ("Filter", "Union", "Input stream", "Input stream"):
        studio.add(kind)
    for source in ("stream1", "stream2", "stream3"):
        studio.connect(source, "union1")
    studio.connect("union1", "filter1")
    studio.edit("filter1", "WHERE", "value > 1 -- in °C 🌡")
    assert re.findall(r"CREATE \w+ (\w+)", studio.script)[-2:] == ["union1", "filter1"]
    expect(studio.page.locator(".card.failed, .next-step")).to_have_count(0)

    studio.tool("Connector").click()
    studio.node("filter1").drag_to(studio.node("union1"), steps=4)
    expect(studio.page.locator(".toast")).to_contain_text("loop")
    studio.page.keyboard.press("Escape")

    whole = studio.script
    studio.node("stream2").press("Delete")
    expect(studio.edges).to_have_count(3)
    assert "stream2" not in studio.script
    studio.page.get_by_role("group", name="union1 to filter1").press("Enter")
    studio.page.keyboard.press("Delete")
    expect(studio.node("filter1")).to_contain_text("Connect an input")
    studio.page.keyboard.press("Control+z")
    studio.page.keyboard.press("Control+z")
    expect(studio.edges).to_have_count(4)
    assert studio.script == whole
    studio.page.keyboard.press("Control+Shift+z")
    expect(studio.nodes).to_have_count(4)


def test_errors_show_while_typing(open_studio, serve):
    views = "CREATE VIEW big AS SELECT * FROM orders WHERE amount > 5; CREATE VIEW after AS SELECT * FROM big"
    studio = open_studio(serve(script=SOURCES + views))
    node = studio.node("big")
    studio.button("WHERE: amount > 5").dblclick()
    before = studio.script
    studio.page.keyboard.type("amuont > 5")
    expect(node.get_by_role("alert")).to_contain_text('mean "amount"')
    for typed, cause in [("amount >", "Expected"), ("true; DROP TABLE shops", "semicolon")]:
        studio.retype(node.get_by_role("textbox"), typed)
        studio.page.keyboard.press("Enter")
        expect(node.get_by_role("alert")).to_contain_text(cause)
    studio.page.keyboard.press("Escape")
    assert studio.script == before

    studio.write(before.replace("amount > 5", "amount > (5"))
    expect(node.get_by_role("alert")).to_contain_text("Expected")
    expect(studio.node("after")).to_contain_text("Waiting for big")
    expect(studio.page.locator(".cm-lintRange-error")).to_be_visible()
    expect(studio.edges).to_have_count(2)
    studio.review()
    expect(studio.button("Apply", studio.dialog)).to_be_disabled()


def test_edits_leave_comments_and_other_text_alone(open_studio, server):
    script = """\
/* Größen 😀 */ CREATE STREAM s (ts TIMESTAMP, a INT, b INT);  -- the source
CREATE VIEW v AS select   a,  -- first
    (a + b) * 2 twice, /* second, doubled */
    s.b -- third
  from s -- no window yet
;
CREATE VIEW top AS WITH s AS (SELECT * FROM v) /* no form shows this */ SELECT DISTINCT s.a FROM s
"""
    studio = open_studio(server)
    studio.write(script)
    expect(studio.node("top")).to_contain_text("SQL")
    studio.unfold("v", "Column Expressions")
    studio.edit("v", "Expression of column 2", "a - b")
    studio.edit("s", "Name", "my events")
    studio.node("v").press("a")
    expect(studio.node("v")).to_contain_text("column1")
    studio.node("v").press("w")
    studio.edit("v", "WHERE", "a > 0")
    studio.button("Remove", studio.node("v").locator(".line", has_text="twice")).first.press("Enter")
    expect(studio.node("v")).not_to_contain_text("twice")
    expected = """\
/* Größen 😀 */ CREATE STREAM "my events" (ts TIMESTAMP, a INT, b INT);  -- the source
CREATE VIEW v AS select   a,  -- first
     /* second, doubled */
    "my events".b, -- third
                          1 AS column1
  from "my events" -- no window yet
  WHERE a > 0
;
CREATE VIEW top AS WITH s AS (SELECT * FROM v) /* no form shows this */ SELECT DISTINCT s.a FROM s
"""
    assert studio.script == expected
    expect(studio.page.get_by_role("textbox", name="SQL script")).to_contain_text("WHERE a > 0")
    expect(studio.page.locator(".card.failed")).to_have_count(0)


def test_every_example_survives_the_canvas(open_studio, server):
    shutil.copytree(ROOT / "examples/data", server.files / "data")
    studio = open_studio(server)
    paths = sorted(ROOT.glob("examples/**/*.sql"))
    assert len(paths) > 10
    for path in paths:
        text = path.read_text()
        first = re.search(r"^(?:CREATE|REGISTER)(?: INPUT)? (?:STREAM|TABLE) (\w+)", text, re.MULTILINE)[1]
        with studio.page.expect_response(lambda response, text=text: response.request.post_data == text):
            studio.open_script(path)
        studio.edit(first, "Name", "renamed_source")
        expect(studio.edges).not_to_have_count(0)
        assert studio.page.locator(".card.failed, .next-step").all_inner_texts() == [], path
        assert studio.script.count("renamed_source") >= 2
        studio.edit("renamed_source", "Name", first)
        assert studio.script == text, path
