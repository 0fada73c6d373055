"""Cubes: the same answers as a scan after any changes, and upkeep that reads only what a change touches."""

import os
import random
import re
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from model.cube_queries import COLUMNS, LAYOUTS, Drawer
from server import wait_until

api = pytest.importorskip("weir", reason="the package is not built; `make test` builds it")


def outcome(db, sql):
    """The rows in their order, as CSV, in which no two doubles look alike; or that the query failed on its data."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        try:
            db.sql(sql).write(path)
        except api.DataError as error:
            assert re.match("division by zero|overflow", str(error))
            return "failed"
        return path.read_text()


def explain(db, sql):
    return "\n".join(line for (line,) in db.sql(f"EXPLAIN {sql}"))


class Trial:
    """One table with a few cubes, through a series of changes."""

    def __init__(self, seed, folder):
        self.rng = random.Random(seed)
        self.draw = Drawer(self.rng)
        self.folder = folder
        self.db = api.connect(folder)
        self.cubes = {}
        self.script = []
        self.seen = Counter()

    def run(self, sql):
        self.db.sql(sql)
        self.script.append(sql)

    def put_cube(self, name):
        self.cubes[name] = self.draw.cube()
        self.run(f"CREATE OR REPLACE CUBE {name} ON t AS {self.cubes[name].query()}")

    def compare(self, query, choice=""):
        with_cubes, without = query.replace("TABLE", f"t {choice}"), query.replace("TABLE", "t USING NO CUBES")
        expected = outcome(self.db, without)
        plan = explain(self.db, with_cubes)
        assert outcome(self.db, with_cubes) == expected, ";\n".join([*self.script, with_cubes, plan])
        uses_cube = bool(re.search(r"^ *cube ", plan, re.MULTILINE))
        self.seen.update(queries=1, cube=uses_cube, ragged="ragged" in plan, failed=uses_cube and expected == "failed")
        if expected != "failed":
            self.script.append(with_cubes)
        return uses_cube

    def check(self):
        for name, cube in self.cubes.items():
            assert self.compare(f"{cube.query(' FROM TABLE')} ORDER BY 1", f"USING CUBES ({name})"), cube
        for _ in range(6):
            self.compare(self.draw.rollup(self.rng.choice(list(self.cubes.values()))))

    def play(self):
        columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
        self.run(f"CREATE TABLE t ({columns}) {self.rng.choice(LAYOUTS)}")
        self.put_cube("early")
        self.check()
        self.run(self.draw.insert(self.rng.choice([30, 150, 500])))
        self.put_cube("second")
        for _ in range(8):
            self.check()
            self.run(self.draw.change())
            if self.draw.chance(0.2):
                self.put_cube("late")
            if self.draw.chance(0.2):
                self.db.close()
                self.db = api.connect(self.folder, threads=self.rng.choice([1, 3]))
        self.check()
        self.db.close()
        return self


def test_answers_are_the_same_with_and_without_cubes(tmp_path, request):
    seen = Counter()
    for seed in range(request.config.getoption("--cube-trials")):
        seen += Trial(seed, tmp_path / str(seed)).play().seen
    print(dict(seen))
    assert seen["cube"] > seen["queries"] / 2
    assert seen["ragged"] > seen["queries"] / 20
    assert seen["failed"] > 0


@pytest.mark.parametrize("seed", range(1000, 1004))
def test_under_the_sanitizers(seed, weir_asan, tmp_path):
    script = tmp_path / "trial.sql"
    script.write_text(";\n".join(Trial(seed, tmp_path / "first").play().script))
    done = subprocess.run([weir_asan, "run", script, "--db", tmp_path / "second"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def bytes_moved(db, sql):
    def so_far():
        counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        return int(counters["rchar"]) + int(counters["wchar"])

    before = so_far()
    db.sql(sql)
    return so_far() - before


def large_table(folder, rows, **settings):
    """Four rows a minute, in time order, with a cell for each minute."""
    db = api.connect(folder, **settings)
    noise = np.random.default_rng(1).integers(2**40, size=rows)
    db.table("made", pa.table({"ts": pa.array(np.arange(rows) * 15, pa.timestamp("s")), "x": noise}))
    db.sql("CREATE TABLE t ORDER BY ts AS SELECT * FROM made")
    db.sql("CREATE CUBE c ON t AS SELECT date_trunc('minute', ts), avg(x), max(x), min(ts) GROUP BY 1")
    return db


def assert_true_to_table(db):
    query = "SELECT date_trunc('hour', ts), count(*), avg(x), max(x), min(ts) FROM t {} GROUP BY 1 ORDER BY 1"
    assert "cube c" in explain(db, query.format(""))
    assert outcome(db, query.format("")) == outcome(db, query.format("USING NO CUBES"))


def test_upkeep_follows_the_change_and_not_the_table(tmp_path):
    changes = [
        "INSERT INTO t VALUES ('1970-01-02 10:00:05', 7)",
        "DELETE FROM t WHERE ts = '1970-01-02 10:00:00'",
        "UPDATE t SET x = -1 WHERE ts >= '1970-01-03 10:00' AND ts < '1970-01-03 10:02'",
    ]
    costs = []
    for rows in (200_000, 1_600_000):
        with large_table(tmp_path / str(rows), rows) as db:
            costs.append([bytes_moved(db, change) for change in changes])
            assert_true_to_table(db)
    for small, large in zip(*costs, strict=True):
        assert 0 < large < 1.5 * small


def cells_of(db):
    return next(rows for _, _, rows, *_ in db.sql("SHOW CUBES"))


def test_appended_cells_are_merged(tmp_path):
    with large_table(tmp_path, 4000) as db:
        for minute in range(0, 1000, 25):
            start = f"TIMESTAMP '1970-01-01' + INTERVAL '{minute}' MINUTE"
            db.sql(f"INSERT INTO t SELECT * FROM made WHERE ts >= {start} AND ts < {start} + INTERVAL '25' MINUTE")
            assert 1000 <= cells_of(db) <= 1500
        assert_true_to_table(db)


def test_a_cube_larger_than_memory(tmp_path):
    large_table(tmp_path, 1_600_000).close()
    with api.connect(tmp_path, memory="48MB", threads=1) as db:
        db.sql("DROP CUBE c")
        db.sql("CREATE CUBE c ON t AS SELECT ts, avg(x), max(x) GROUP BY 1")
        assert_true_to_table(db)
        db.sql("DELETE FROM t WHERE ts < '1970-09-01'")
        assert_true_to_table(db)


def test_a_query_reads_table_and_cube_at_one_moment(tmp_path):
    with large_table(tmp_path, 4000) as db:
        sql = "SELECT count(*) FROM t WHERE ts > '1970-01-01 00:00:20' UNION ALL SELECT count(x) FROM t WHERE x >= 0"
        batches = db.sql(sql).batches()
        first = next(batches)
        db.sql("DELETE FROM t")
        db.sql("DROP CUBE c")
        assert sorted(pa.Table.from_batches([first, *batches]).column(0).to_pylist()) == [3998, 4000]


def test_cubes_come_and_go_while_rows_arrive(tmp_path):
    pipe = tmp_path / "rows.csv"
    os.mkfifo(pipe)
    with api.connect(tmp_path / "db") as db, ThreadPoolExecutor() as pool:
        db.sql("CREATE TABLE t (x INTEGER); CREATE CUBE old ON t AS SELECT sum(x)")
        db.sql(f"CREATE STREAM s (ts TIMESTAMP, x INTEGER) FROM '{pipe}'")
        inserting = pool.submit(db.sql, "INSERT INTO t SELECT x FROM s")
        with pipe.open("w") as sender:
            # More than a pipe holds, so the INSERT has taken some once this returns.
            sender.write("2026-01-01 10:00:00,1\n" + "2026-01-01 10:00:01,1\n" * 400_000)
            sender.flush()
            db.sql("DROP CUBE old; CREATE CUBE new ON t AS SELECT sum(x)")
            sender.write("2026-01-01 10:00:02,1\n")
        inserting.result()
        assert "cube new" in explain(db, "SELECT sum(x) FROM t")
        assert list(db.sql("SELECT sum(x) FROM t")) == [(400_002,)]


def test_a_sink_keeps_the_cubes_of_its_table(server):
    server.sql("""
        CREATE STREAM s (ts TIMESTAMP, x INTEGER);
        CREATE TABLE t (ts TIMESTAMP, x INTEGER);
        CREATE CUBE c ON t AS SELECT ts::DATE, sum(x) GROUP BY 1;
        CREATE SINK keep INTO t AS SELECT ts, x FROM s
    """)
    query = "SELECT count(*) AS n, sum(x) AS total FROM t WHERE ts > '2026-01-01 12:00'"
    for day in (1, 2, 3):
        server.sql(f"INSERT INTO s VALUES ('2026-01-0{day} 10:00', {day}), ('2026-01-0{day} 14:00', {10 * day}); FLUSH")
        server.restart(kill=True)
    wait_until(lambda: server.sql("SELECT count(*) AS n FROM t USING NO CUBES") == [{"n": 6}])
    assert "cube c" in str(server.sql(f"EXPLAIN {query}"))
    assert server.sql(query) == [{"n": 5, "total": 65}]
