"""SAP's tutorial "Using an Aggregate Window", step by step."""

import csv
import subprocess

from playwright.sync_api import expect

PROJECT = """
CREATE INPUT STREAM MACHINEDATA SCHEMA (
  MACHINEID string, EVENT_TIME msdate, EVENT_NAME string, EVENT_DESCRIPTION string, EVENT_VALUE string);

CREATE TABLE DEVICES (MACHINEID string, MACHINETYPE string, MAX_TEMP integer, LOCATION string);
INSERT INTO DEVICES VALUES ('1A', 'VEND', 60, 'Hall'), ('2B', 'COOLER', 40, 'Yard');

-- Each event with what is known of its machine.
CREATE OUTPUT STREAM DEVICE_EVENTS AS
  SELECT MACHINEDATA.*, DEVICES.MACHINETYPE, DEVICES.MAX_TEMP, DEVICES.LOCATION
  FROM MACHINEDATA INNER JOIN DEVICES ON MACHINEDATA.MACHINEID = DEVICES.MACHINEID;
"""

EVENTS = [
    ("1A", "2026-01-01 10:00:00", "TEMP", "90"),
    ("1A", "2026-01-01 10:00:20", "TEMP", "50.5"),
    ("2B", "2026-01-01 10:00:25", "TEMP", "38"),
    ("1A", "2026-01-01 10:00:26", "DOOR", "open"),
    ("1A", "2026-01-01 10:00:35", "TEMP", "53.25"),
    ("2B", "2026-01-01 10:00:36", "POWER", "off"),
]
COLUMNS = ("MACHINEID", "EVENT_TIME", "EVENT_NAME", "EVENT_VALUE")
# The first reading has left the window, and only readings count.
AVERAGES = [("1A", "2026-01-01 10:00:35", "51.875", "Hall"), ("2B", "2026-01-01 10:00:25", "38", "Yard")]
SHOWN = ("MACHINEID", "EVENT_TIME", "AVG_TEMP", "LOCATION")


def follow_the_steps(studio):
    page, dialog, node = studio.page, studio.dialog, studio.node("AVG_TEMP")
    expect(studio.node("DEVICE_EVENTS")).to_contain_text("Join")
    # 1 to 3: an Aggregate, its name, and the Connector
    studio.place("Aggregate", x=1110, y=60)
    studio.button("Rename", studio.node("aggregate1")).click()
    studio.confirm_typing("AVG_TEMP")
    studio.connect("DEVICE_EVENTS", "AVG_TEMP")
    # 4 to 6: Copy Columns from Input
    studio.button("Add Column Expression", node).click()
    expect(page.get_by_role("menuitem", name="Copy Columns from Input")).to_be_visible()
    page.keyboard.press("c")
    expect(dialog).to_be_visible()
    page.keyboard.press("Alt+s")
    for column in ("EVENT_NAME", "EVENT_DESCRIPTION", "MACHINETYPE"):
        dialog.get_by_label(f"DEVICE_EVENTS.{column}").uncheck()
    studio.confirm()
    # 7 to 9: the Keep Policy
    studio.unfold("AVG_TEMP", "Inputs")
    studio.button("Input DEVICE_EVENTS", node).click(button="right")
    expect(page.get_by_role("menuitem", name="Keep Policy")).to_be_visible()
    page.keyboard.press("k")
    dialog.get_by_label("Time", exact=True).click()
    dialog.get_by_label("Duration").fill("30 seconds")
    studio.confirm()
    # 10 to 12: GROUP BY
    studio.unfold("AVG_TEMP", "Group Clauses")
    studio.button("GROUP BY: unassigned_group_by", node).dblclick()
    dialog.get_by_role("option", name="DEVICE_EVENTS.MACHINEID").click()
    studio.button("Add >>", dialog).click()
    studio.confirm()
    # 13 to 16: the Group Filter, with content assist
    studio.button("Add Group Clause", node).click()
    expect(page.get_by_role("menuitem", name="Group Filter Clause")).to_be_visible()
    page.keyboard.press("g")
    studio.button("GROUP FILTER: unassigned_condition", node).dblclick()
    page.keyboard.type("DEVICE_EVENTS.EVENT_NA")
    page.keyboard.press("Control+Space")
    expect(page.get_by_role("option", name="EVENT_NAME")).to_have_attribute("aria-selected", "true")
    page.keyboard.press("Enter")
    page.keyboard.type("='TEMP'")
    page.keyboard.press("Enter")
    expect(studio.button("GROUP FILTER: DEVICE_EVENTS.EVENT_NAME='TEMP'", node)).to_be_visible()
    # 17 to 19: last(EVENT_TIME)
    studio.unfold("AVG_TEMP", "Column Expressions")
    node.get_by_text("DEVICE_EVENTS.EVENT_TIME").dblclick()
    studio.confirm_typing("last(DEVICE_EVENTS.EVENT_TIME)")
    # 20 to 22: the average
    node.get_by_text("EVENT_VALUE", exact=True).dblclick()
    studio.confirm_typing("AVG_TEMP")
    node.get_by_text("DEVICE_EVENTS.EVENT_VALUE").dblclick()
    studio.confirm_typing("avg(to_decimal(DEVICE_EVENTS.EVENT_VALUE, 4, 2))")


def test_aggregate_window(open_studio, server, weir, tmp_path):
    studio = open_studio(server)
    (tmp_path / "project.ccl").write_text(PROJECT)
    studio.open_script(tmp_path / "project.ccl")
    follow_the_steps(studio)
    assert studio.apply() == dict.fromkeys(["MACHINEDATA", "DEVICES", "DEVICE_EVENTS", "AVG_TEMP"], "Create")

    for event in EVENTS:
        studio.send("MACHINEDATA", **dict(zip(COLUMNS, event, strict=True)))
    studio.button("Advance time").click()
    studio.select("AVG_TEMP")
    studio.tab("Rows")
    studio.expect_rows(SHOWN, AVERAGES)
    expect(studio.dock).to_contain_text("Live")

    studio.tab("Timeline")
    expect(studio.dock.get_by_role("group", name="DEVICE_EVENTS KEEP 30 SECONDS").locator(".bar")).to_have_count(6)
    expect(studio.dock.get_by_role("group", name="AVG_TEMP").get_by_title("AVG_TEMP: 51.875")).to_be_visible()

    script = studio.download("Download the script")
    assert script.startswith(PROJECT)
    (tmp_path / "flow.sql").write_text(script)
    with (tmp_path / "events.csv").open("w") as file:
        csv.writer(file).writerows([(*COLUMNS, "EVENT_DESCRIPTION"), *((*event, "") for event in EVENTS)])
    command = [weir, "run", "flow.sql", "--input", "MACHINEDATA=events.csv"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert set(AVERAGES) <= {tuple(row[name] for name in SHOWN) for row in csv.DictReader(output.splitlines())}
