"""How queries split, and their stages, without Spark."""

from collections import Counter
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

import weir as engine
from model.parts import check_parts, tally
from weir._stages import Role, Split, Task

START = datetime(2026, 1, 1)


def test_random_queries_give_the_same_rows_in_parts(tmp_path, request):
    ways = Counter()
    for seed in range(request.config.getoption("--split-rounds")):
        faults, counted = check_parts(tmp_path, seed)
        assert not faults, min(faults, key=len)
        ways += counted
    assert set(ways) == {"by key", "anyhow", "whole", "in stages", "with the horizon"}


@pytest.fixture
def db():
    db = engine.connect(threads=1)
    columns = {"ts": pa.timestamp("us"), "k": pa.int32(), "j": pa.string(), "v": pa.float64()}
    db.stream("a", pa.schema(columns).empty_table())
    db.stream("b", pa.schema(columns | {"k": pa.int64()}).empty_table())
    db.table("t", pa.schema({"k": pa.int16(), "name": pa.string()}).empty_table())
    return db


@pytest.mark.parametrize(
    ("sql", "inputs"),
    [
        ("SELECT * FROM a WHERE v > 1", {"a": (Role.ANYHOW, [])}),
        ("SELECT k, j, sum(v) FROM a [TUMBLE 1 HOUR] GROUP BY k, j", {"a": (Role.BY_KEY, ["k", "j"])}),
        ("SELECT * FROM a JOIN t USING (k)", {"a": (Role.ANYHOW, []), "t": (Role.BROADCAST, [])}),
        ("SELECT name, count(*) FROM t GROUP BY name", {"t": (Role.BY_KEY, ["name"])}),
        (
            "SELECT b.k, count(*) FROM a [RANGE 5] JOIN b [RANGE 5] ON a.k = b.k AND a.j = b.j GROUP BY b.k",
            {"a": (Role.BY_KEY, ["k"]), "b": (Role.BY_KEY, ["k"])},
        ),
    ],
)
def test_every_key_is_listed(db, sql, inputs):
    assert Split.of(db.sql(sql)).inputs == inputs


def test_a_stage_is_added_where_the_key_changes(db):
    hourly = "SELECT k, max(j) AS j FROM a [TUMBLE 1 HOUR] GROUP BY k"
    split = Split.of(db.sql(f"SELECT j, count(*) FROM ({hourly}) GROUP BY j"))
    assert "aggregate" in split.reason
    assert [stage.text for stage in split.stages] == ["splits by max", "splits by a.k", "reads a"]
    assert list(split.stages[2].reads) == [1, 1, 1, 0]


def deal(db, query, source, rows, parts):
    result = db.sql(query)
    split = Split.of(result)
    db.stream(source, rows)
    index = next(index for index, stage in enumerate(split.stages) if stage.source == source)
    return result, split, list(Task(result, split, index, 0, parts).blocks())


def run_in_stages(db, query, rows, parts=3):
    """Each row of the stream `a` is a piece of its own."""
    result = db.sql(query)
    split = Split.of(result)

    def tasks(index):
        if split.stages[index].source:
            for number in range(len(rows)):
                db.stream("a", rows.slice(number, 1))
                yield Task(result, split, index, number, parts)
            return
        blocks = [each for feeder in split.feeders(index) for task in tasks(feeder) for each in task.blocks()]
        for number in range(1 if split.stages[index].is_single else parts):
            task = Task(result, split, index, number, parts)
            task.add(block for part, block in blocks if part == number)
            yield task

    return sum((tally(task.batches()) for task in tasks(0)), Counter())


def test_rows_that_enter_a_hop_together_still_leave_in_order(db):
    seconds = [(n * 7) % 60 for n in range(60)]
    rows = pa.table({"ts": [START + timedelta(seconds=n) for n in seconds], "k": range(60), "v": seconds})
    db.stream("a", rows)
    query = "SELECT k % 2, min(v), max(v) FROM a [HOP 25 SECONDS EVERY 10 SECONDS] GROUP BY 1"
    assert tally(db.sql(query).batches()) == run_in_stages(db, query, rows)


def test_they_also_do_after_a_join_that_runs_in_lanes():
    count = 200_000
    times = pa.array(range(0, 10 * count, 10), pa.timestamp("ms"))
    rows = pa.table({"ts": times, "k": [n % 50_021 for n in range(count)], "j": [0] * count, "v": range(count)})
    query = """SELECT min(v) FROM (SELECT v FROM a JOIN (SELECT k, j FROM a) [PARTITION BY k, j ROWS 1] USING (k, j))
               [HOP 250 MS EVERY 100 MS]"""
    db = engine.connect(threads=3)
    db.stream("a", rows)
    assert sorted(db.sql(query).to_arrow()["min"].to_pylist()) == [0, 0, *range(0, count, 10)]


def test_keys_that_are_equal_go_to_one_part(db):
    other_nan = pa.array([0xFFF8000000000123], pa.uint64()).view(pa.float64())
    for values in (pa.array([0.0, -0.0]), pa.concat_arrays([pa.array([float("nan")]), other_nan])):
        rows = pa.table({"ts": [START] * 2, "k": pa.array([1, 2], pa.int32()), "j": ["x", "y"], "v": values})
        assert len(deal(db, "SELECT v, count(*) FROM a GROUP BY v", "a", rows, 1000)[2]) == 1
        assert len(deal(db, "SELECT k, count(*) FROM a GROUP BY k", "a", rows, 1000)[2]) == 2


def test_a_part_larger_than_the_budget_waits_on_disk():
    count = 1_000_000
    times = pa.array(range(count, 0, -1), pa.timestamp("ms"))
    rows = pa.table({"ts": times, "k": pa.array(n % 7 for n in range(count)), "v": pa.array(range(count))})
    db = engine.connect(threads=1, memory="16MB")
    db.stream("a", rows)
    result, split, blocks = deal(db, "SELECT k, sum(v) AS x FROM a [TUMBLE 1 DAY] GROUP BY k", "a", rows, 1)
    task = Task(result, split, 0, 0, 1)
    task.add(block for _, block in blocks * 2)
    assert sum(pa.Table.from_batches(task.batches())["x"].to_pylist()) == count * (count - 1)


@pytest.mark.parametrize("copies", [1, 3, 40])
def test_equal_times_keep_the_order_of_their_blocks(copies):
    """Up to 32 ordered runs stay packed, and more are unpacked on the way."""
    count, db, blocks = 100_000, engine.connect(threads=1), []
    for copy in range(copies):
        rows = pa.table({"ts": pa.array(range(count), pa.timestamp("ms")), "k": [0] * count, "v": [copy] * count})
        db.stream("a", rows)
        query = "SELECT first(v) AS f, last(v) AS l, count(*) AS n FROM a [TUMBLE 1 SECOND] GROUP BY k"
        result, split, dealt = deal(db, query, "a", rows, 1)
        blocks += [block for _, block in dealt]
    task = Task(result, split, 0, 0, 1)
    task.add(blocks)
    got = pa.Table.from_batches(task.batches()).select(["f", "l", "n"]).to_pylist()
    assert got == [{"f": 0, "l": copies - 1, "n": 1000 * copies}] * 100


def test_a_damaged_or_foreign_block_ends_the_task(db):
    rows = {"ts": [START, START + timedelta(1)], "k": [1, 2], "j": ["x", "y"], "v": [1.0, 2.0]}
    foreign = deal(db, "SELECT j, count(*) FROM a GROUP BY j", "a", rows, 1)[2][0][1]
    result, split, [(_, block)] = deal(db, "SELECT k, count(*) FROM a GROUP BY k", "a", rows, 1)
    for bad in (b"", block[:-1], b"\x07" + block[1:], block[:-9] + bytes([block[-9] ^ 1]) + block[-8:], foreign):
        task = Task(result, split, 0, 0, 1)
        with pytest.raises((engine.UsageError, engine.FileError)):
            task.add([bad])
        with pytest.raises(engine.UsageError, match="has failed"):
            list(task.batches())
