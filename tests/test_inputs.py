"""The same rows give the same answer however they come: sorted, shuffled, past the memory budget or through a pipe."""

import os
import random
import select
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

START = datetime(1969, 12, 31, 23, 50)
QUERIES = [
    "SELECT * FROM s",
    "SELECT k, count(*) AS n, sum(v) AS total, first(note) AS head FROM s [TUMBLE 1 MINUTE] GROUP BY k",
    "SELECT k, max(v) AS top FROM s [HOP 3 MINUTES EVERY 1 MINUTE] GROUP BY k",
    "SELECT k, count(*) AS n, last(v) AS tail FROM s [SESSION 9 SECONDS] GROUP BY k",
    "SELECT k, avg(v) AS mean FROM s [RANGE 30 SECONDS] GROUP BY k EMIT CHANGES",
    "SELECT k, v FROM s [PARTITION BY k ROWS 2] EMIT INTERVALS",
    "SELECT a.v, b.v AS earlier FROM s AS a JOIN s [PARTITION BY k ROWS 1] [SHIFT 1 SECOND] AS b USING (k)",
    "SELECT k FROM DSTREAM (SELECT DISTINCT k FROM s [RANGE 10 SECONDS])",
    "SELECT n FROM RSTREAM [1 MINUTE] (SELECT count(*) AS n FROM s [RANGE 2 MINUTES])",
    "SELECT k, sum(v) AS total FROM s [RANGE 1 MINUTE] GROUP BY k EMIT FINAL",
]
COLUMNS = "(ts TIMESTAMP, k INTEGER, v DOUBLE, note TEXT)"


def make_rows(rng, count, seconds):
    def maybe(value):
        return "" if rng.random() < 0.1 else value

    times = sorted(rng.randrange(seconds) for _ in range(count))
    notes = ["a", "a note too long to lie in its value"]
    return [(t, maybe(rng.randrange(5)), maybe(n / 4), maybe(f"{rng.choice(notes)} {n}")) for n, t in enumerate(times)]


def disorder(rng, rows, most):
    """Delays rows by up to `most` seconds. Rows of one instant keep their order, which is part of the data."""
    places = sorted(rows, key=lambda row: row[0] + rng.uniform(0, most))
    by_time = {}
    for row in reversed(rows):
        by_time.setdefault(row[0], []).append(row)
    return [by_time[place[0]].pop() for place in places]


def as_csv(rows):
    return "ts,k,v,note\n" + "".join(f"{START + timedelta(seconds=t)},{k},{v},{note}\n" for t, k, v, note in rows)


def run(weir, sql, *options, stdin="", env=None):
    command = [weir, "run", "-c", sql, *options]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("query", QUERIES)
def test_a_sorted_file_a_shuffled_file_and_a_pipe_agree(weir, tmp_path, query, seed):
    rng = random.Random(seed)
    rows = make_rows(rng, rng.choice([300, 6000]), 1200)
    (tmp_path / "sorted.csv").write_text(as_csv(rows))
    (tmp_path / "shuffled.csv").write_text(as_csv(disorder(rng, rows, 1e6)))
    sql = f"CREATE STREAM s {COLUMNS} LATENESS 40 SECONDS; {query}"
    wanted = sorted(run(weir, sql, "--input", f"s={tmp_path}/sorted.csv"))
    assert len(wanted) > 1
    assert sorted(run(weir, sql, "--input", f"s={tmp_path}/shuffled.csv")) == wanted
    assert sorted(run(weir, sql, "--input", "s=-", stdin=as_csv(disorder(rng, rows, 40)))) == wanted


@pytest.mark.parametrize("most", [0, 50, 1e9], ids=["chained", "overlapping", "shuffled"])
def test_input_past_the_budget_is_sorted_stably_on_disk(weir, tmp_path, most):
    rng = random.Random(4)
    rows = make_rows(rng, 300_000, 20_000)
    (tmp_path / "s.csv").write_text(as_csv(disorder(rng, rows, most)))
    spill = tmp_path / "spill"
    arguments = ["SELECT note FROM s", "--input", f"s={tmp_path}/s.csv", "--memory", "4MB"]
    env = {**os.environ, "TMPDIR": str(spill)}
    refused = subprocess.run([weir, "run", "-c", *arguments], capture_output=True, text=True, env=env)
    assert refused.returncode == 1 and "TMPDIR" in refused.stderr
    spill.mkdir()
    assert [line.strip('"') for line in run(weir, *arguments, env=env)[1:]] == [row[3] for row in rows]
    assert not list(spill.iterdir())


def test_a_table_past_the_budget_is_read_by_several_scans(weir, tmp_path):
    (tmp_path / "t.csv").write_text("v,note\n" + "".join(f"{v},note number {v:08}\n" for v in range(200_000)))
    sql = f"""CREATE TABLE t AS SELECT * FROM '{tmp_path}/t.csv'; INSERT INTO t SELECT v + 1, note FROM t;
              SELECT (SELECT sum(v) FROM t) AS total, (SELECT max(note) FROM t) AS top"""
    assert run(weir, sql, "--memory", "4MB")[1] == f"{200_000**2},note number 00199999"


def test_a_column_that_widens_late_binds_again_and_rejects_each_row_once(weir, tmp_path):
    lines = [",1\n", *["2026-01-01 10:00:00,1\n"] * 400_000, "2026-01-01 10:00:01,0.5\n"]
    (tmp_path / "s.csv").write_text("ts,v\n" + "".join(lines))
    options = ["--input", f"s={tmp_path}/s.csv", "--rejects", tmp_path / "bad.csv"]
    assert run(weir, "SELECT sum(v / 2) AS total FROM s EMIT FINAL", *options) == ["total", "200000.25"]
    assert len((tmp_path / "bad.csv").read_text().splitlines()) == 2


def test_a_time_column_does_not_quietly_turn_into_text(weir, tmp_path):
    (tmp_path / "s.csv").write_text("ts,v\n" + "2026-01-01 10:00:00,1\n" * 400_000 + "unknown,1\n")
    command = [weir, "run", "-c", "SELECT v FROM s", "--input", f"s={tmp_path}/s.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 400002" in done.stderr


class Live:
    """A run whose standard input stays open."""

    def __init__(self, weir, sql):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([weir, "run", "-c", sql], stdin=pipe, stdout=pipe, bufsize=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, text):
        self.process.stdin.write(text.encode())

    def line(self, patience=30):
        is_ready = select.select([self.process.stdout], [], [], patience)[0]
        return self.process.stdout.readline().decode().strip() if is_ready else None

    def wake_ups(self):
        with open(f"/proc/{self.process.pid}/status") as status:
            return sum(int(line.split()[1]) for line in status if "ctxt_switches" in line)


def totals(clauses, window):
    return f"""CREATE STREAM s (ts TIMESTAMP, v INTEGER) FROM '-' {clauses};
               SELECT total FROM (SELECT sum(v) AS total FROM s [{window}] WHERE v > 0)"""


def test_a_result_leaves_as_soon_as_it_is_final_and_waiting_is_free(weir):
    with Live(weir, totals("", "TUMBLE 1 MINUTE")) as live:
        live.send("ts,v\n2026-01-01 10:00:10,1\n2026-01-01 10:00:59,2\n")
        assert (live.line(), live.line(patience=0.2)) == ("total", None)
        before = live.wake_ups()
        assert live.line(patience=0.3) is None
        assert live.wake_ups() - before <= 2
        live.send("2026-01-01 10:01:00,0\n")
        assert live.line() == "3"


@pytest.mark.parametrize("clauses", ["IDLE 100 MILLISECONDS", "EVENT TIME ARRIVAL"])
def test_the_clock_closes_a_window_with_no_further_row(weir, clauses):
    with Live(weir, totals(clauses, "SESSION 100 MILLISECONDS")) as live:
        live.send(f"ts,v\n{datetime.now(UTC) + timedelta(seconds=1)},7\n")
        assert (live.line(), live.line()) == ("total", "7")


def test_a_compressed_pipe_may_pause_within_a_frame(weir):
    def block(text, is_last=False):
        return (len(text) << 3 | is_last).to_bytes(3, "little") + text.encode()

    with Live(weir, totals("EVENT TIME ARRIVAL", "SESSION 1 SECOND")) as live:
        live.process.stdin.write(b"\x28\xb5\x2f\xfd\x00\x00" + block("ts,v\n,7\n"))
        assert (live.line(), live.line()) == ("total", "7")
        live.process.stdin.write(block(",8\n", is_last=True))
        live.process.stdin.close()
        live.process.stdin = None
        assert live.line() == "8"


def test_a_fast_clock_makes_no_other_row_late(weir):
    now = datetime.now(UTC)
    rows = f"ts,v\n{now + timedelta(minutes=50)},1\n{now},2\n"
    sql = "CREATE STREAM s FROM '-' LATENESS 10 MINUTES; SELECT v FROM s"
    assert run(weir, sql, stdin=rows) == ["v", "2", "1"]


def test_what_was_final_before_a_late_row_is_printed(weir):
    rows = "ts,v\n2026-01-01 10:00:10,1\n2026-01-01 10:01:10,2\n2026-01-01 10:00:50,4\n2026-01-01 10:05:00,8\n"
    command = [weir, "run", "-c", totals("", "TUMBLE 1 MINUTE")]
    done = subprocess.run(command, input=rows, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "total\n1\n")
