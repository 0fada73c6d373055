"""`weir run` and `weir check`, as a user's shell sees them."""

import gzip
import json
import re
import signal
import subprocess

import pexpect
import pytest

from support import ROOT
from support.terminal import screen, spawn, wait_until_busy

EVENTS = "ts,v\n2026-01-01 10:00:00,1\n2026-01-01 10:00:30,2\n2026-01-01 10:01:00,4\n"
YEARS_APART = "ts,v\n2000-01-01 00:00:00,1\n2026-01-01 00:00:00,2\n"
ENDLESS = "RSTREAM [1 MILLISECOND] (SELECT v FROM 'years.csv' [ROWS 1])"


@pytest.fixture
def run(weir, tmp_path):
    (tmp_path / "s.csv").write_text(EVENTS)
    (tmp_path / "years.csv").write_text(YEARS_APART)

    def run(*arguments, stdin=""):
        return subprocess.run([weir, *arguments], cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=60)

    return run


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_help_goes_to_standard_output(run):
    for arguments in (["--help"], ["help"], ["run", "-h"]):
        done = run(*arguments)
        assert (done.returncode, done.stderr) == (0, "")
        assert "weir run [SCRIPT.sql]" in done.stdout


def test_the_version_is_the_same_everywhere(run):
    version = run("--version").stdout.removeprefix("weir ").strip()
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert f'version = "{version}"' in (ROOT / "pyproject.toml").read_text()
    assert f"project(weir VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        ([], "no command"),
        (["walk"], "walk"),
        (["run"], "no SQL"),
        (["run", "-c"], "-c needs a value"),
        (["run", "a.sql", "b.sql"], "b.sql"),
        (["shell", "-c", "SELECT 1"], "weir run"),
        (["run", "-c", "SELECT 1", "--fast"], "--fast"),
        (["run", "-c", "SELECT 1", "--format", "xml"], "jsonl"),
        (["run", "-c", "SELECT 1", "--input", "s.csv"], "NAME=PATH"),
        (["run", "-c", "SELECT 1", "--threads", "many"], "threads"),
        (["run", "-c", "SELECT 1", "--memory", "lots"], "memory"),
        (["run", "-c", "SELECT 1", "--set", "colour=on"], "colour"),
        (["run", "-c", "SELECT 1", "--format", "table", "-o", "x"], "redirect"),
    ],
)
def test_bad_usage(run, arguments, mention):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert mention in done.stderr


def test_an_error_names_the_script_and_the_place(run, tmp_path):
    (tmp_path / "q.sql").write_text("SELECT 1 AS a;\nSELECT w FROM 's.csv';\n")
    done = run("run", "q.sql", "--set", "batch_size=1", "--threads", "2")
    assert (done.returncode, done.stdout) == (1, "a\n1\n")
    assert "q.sql:2:8" in done.stderr


@pytest.mark.parametrize(
    ("script", "mention"),
    [("absent.sql", "No such file"), (".", "directory"), ("SELECT 1", "-c"), ("wide.sql", "UTF-8")],
)
def test_an_unreadable_script(run, tmp_path, script, mention):
    (tmp_path / "wide.sql").write_text("SELECT 1", encoding="utf-16")
    done = run("run", script)
    assert done.returncode == 1
    assert mention in done.stderr


def test_a_script_from_standard_input(run):
    assert run("run", "-", stdin="SELECT 7 AS x").stdout == "x\n7\n"


def test_a_script_prints_its_last_view_unless_a_query_follows(run, tmp_path):
    (tmp_path / "views.sql").write_text("CREATE VIEW a AS SELECT 1 AS x; CREATE VIEW b AS SELECT 2 AS y;")
    assert run("run", "views.sql").stdout == "y\n2\n"
    assert run("run", "views.sql", "-c", "SELECT * FROM a").stdout == "x\n1\n"


def test_formats(run):
    sql = "SELECT 1.5::DOUBLE AS a, NULL::TEXT AS b, 'x,y' AS c"
    assert run("run", "-c", sql).stdout == 'a,b,c\n1.5,,"x,y"\n'
    assert json.loads(run("run", "-c", sql, "--format", "jsonl").stdout) == {"a": 1.5, "b": None, "c": "x,y"}
    assert run("run", "-c", sql, "--format", "table").stdout == "  a  b     c\n---  ----  ---\n1.5  NULL  x,y\n"


def test_output_goes_by_its_ending(run, tmp_path):
    assert run("run", "-c", "SELECT 1 AS x", "--output", "out.jsonl.gz").stdout == ""
    assert json.loads(gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes())) == {"x": 1}


@pytest.mark.parametrize("sql", ["SELECT 1; SELECT 1 / (v - 4) FROM 's.csv'", "CREATE TABLE t (x INTEGER)"])
def test_a_failed_run_leaves_the_old_output(run, tmp_path, sql):
    (tmp_path / "out.csv").write_text("old")
    before = names_in(tmp_path)
    assert run("run", "-c", sql, "--output", "out.csv").returncode == 1
    assert (tmp_path / "out.csv").read_text() == "old"
    assert names_in(tmp_path) == before


def test_check_runs_and_writes_nothing(run, tmp_path):
    before = names_in(tmp_path)
    sql = "CREATE SINK k TO 'k.csv' AS SELECT v FROM s; SELECT 1 / (v - 4) FROM s"
    done = run("check", "-c", sql, "--input", "s=s.csv", "--output", "out.csv", "--rejects", "bad.csv", "--db", "new")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert names_in(tmp_path) == before
    assert run("check", "-c", "SELECT w FROM 's.csv'").returncode == 1


def test_rejects_are_counted(run, tmp_path):
    (tmp_path / "s.csv").write_text(EVENTS + "2026-01-01 10:02:00,8,extra\n,16\n")
    done = run("run", "-c", "SELECT sum(v) AS v FROM s EMIT FINAL", "--input", "s=s.csv", "--rejects", "bad.csv")
    assert (done.returncode, done.stdout, done.stderr) == (0, "v\n7\n", "2 rows rejected: see bad.csv\n")


@pytest.mark.parametrize("form", ["csv", "table"])
def test_a_closed_pipe_ends_the_run_quietly(run, weir, tmp_path, form):
    command = [weir, "run", "-c", ENDLESS, "--format", form]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"v\n"
        process.stdout.close()
        assert process.wait(30) == 0
        assert process.stderr.read() == b""


@pytest.mark.parametrize("form", ["csv", "table"])
def test_a_full_disk_is_an_error(weir, form):
    with open("/dev/full", "w") as full:
        done = subprocess.run([weir, "run", "-c", "SELECT 1", "-f", form], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"No space left" in done.stderr


def test_a_closed_standard_output_is_an_error(weir, tmp_path):
    command = ["sh", "-c", '"$0" run --db db -c "SELECT 1" >&-', weir]
    done = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, timeout=60)
    assert done.returncode == 1
    assert b"Bad file descriptor" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file(run, weir, tmp_path, number):
    before = names_in(tmp_path)
    with spawn(weir, "run", "-c", ENDLESS, "--output", "out.csv.zst", cwd=tmp_path, TMPDIR=str(tmp_path)) as child:
        wait_until_busy(child)
        child.kill(number)
        child.expect(pexpect.EOF)
    assert child.signalstatus == number
    assert names_in(tmp_path) == before


def test_a_table_aligns_wide_and_combining_characters(weir):
    shown = screen(weir, "run", "-c", "SELECT '東京' AS city, 'e\u0301' AS e, 12345 AS n, true AS ok")
    assert shown == "city  e      n  ok\n----  -  -----  ----\n東京  e\u0301  12345  true\n"


def test_a_table_repeats_its_header_when_a_column_grows(run, tmp_path):
    (tmp_path / "long.csv").write_text("n\n" + "1\n" * 100_000 + "123\n")
    lines = run("run", "-c", "SELECT n FROM 'long.csv'", "--format", "table").stdout.splitlines()
    assert [line for line in lines if line.strip() != "1"] == ["n", "-", "", "  n", "---", "123"]
    assert len(lines) == 100_006


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", "SELECT * FROM 't.csv'"],
        ["-c", "SELECT * FROM 't.csv'", "--format", "csv"],
        ["-c", "SELECT * FROM 't.csv'", "--format", "jsonl"],
        ["-c", "SELECT note::INTEGER FROM 't.csv'"],
    ],
)
def test_data_cannot_control_the_terminal(weir, tmp_path, arguments):
    (tmp_path / "t.csv").write_text("note,b\x07ell\nred\x1b[31m\x9b\u202e,1\n")
    shown = screen(weir, "run", *arguments, cwd=tmp_path)
    assert "red" in shown
    assert not set(shown) & set("\x07\x1b\x9b\u202e")


def test_live_rows_are_shown_as_they_come(weir):
    sql = "CREATE STREAM s (ts TIMESTAMP, v INTEGER) FROM '-'; SELECT sum(v) AS total FROM s [TUMBLE 1 MINUTE]"
    with spawn(weir, "run", "-c", sql) as child:
        child.send(EVENTS)
        child.expect(r"10:01:00 +3\r\n")
        child.sendintr()
        child.expect(pexpect.EOF)
    assert child.signalstatus == signal.SIGINT


def test_long_work_shows_progress_and_erases_it(run, weir, tmp_path):
    with spawn(weir, "run", "-c", f"SELECT * FROM ({ENDLESS}) WHERE v < 0", cwd=tmp_path) as child:
        child.expect(r"running +\d+% \[")
        child.sendintr()
        assert child.read().endswith("\r\x1b[K")
