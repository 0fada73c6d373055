"""Operators over more keys than the model's small data has, so that key tables grow, change form and are swept.

A keyed query must give the same rows whichever way its keys are spelt, on any number of threads, and when it is
run on a few keys at a time, which none of that machinery then touches.
"""

import random
import subprocess

import pytest

ROWS, PARTS = 30_000, 8
NEWEST, RECENT = "[PARTITION BY key ROWS 1]", "[RANGE 300 MILLISECONDS]"
QUERIES = {
    "tumble": "SELECT n, avg(v) FROM a [TUMBLE 10 SECONDS] GROUP BY key, n",
    "hop": "SELECT min(n), max(v), sum(v) FROM a [HOP 3 SECONDS EVERY 1 SECOND] GROUP BY key",
    "session": "SELECT min(n), count(*) FROM a [SESSION 200 MILLISECONDS] GROUP BY key",
    "snapshot": f"SELECT max(n), sum(v), max(note) FROM a {RECENT} GROUP BY key EMIT CHANGES",
    "varying": "SELECT min(n), median(v) FROM a [RANGE v * INTERVAL '10' MILLISECOND] GROUP BY key",
    "annotate": f"SELECT n, m FROM a GROUP APPLY (key) AS g (SELECT n, m FROM g, (SELECT avg(v) m FROM g {RECENT}) w)",
    "lag": "SELECT n, lag(note) OVER (PARTITION BY key ORDER BY ts) FROM a",
    "first": "SELECT n, v FROM a [PARTITION BY key FIRST WITHIN 100 MILLISECONDS]",
    "rows": "SELECT n, note FROM a [PARTITION BY key ROWS 2 RANGE 1 SECOND]",
    "until": "SELECT n, v FROM a [UNTIL b USING (key)]",
    "top": f"SELECT n, v FROM a GROUP APPLY (key) AS g (SELECT n, v FROM g {RECENT} ORDER BY v LIMIT 1)",
    "asof": f"SELECT a.n, b.note FROM a LEFT JOIN b {NEWEST} USING (key)",
    "latest": f"ISTREAM (SELECT a.n, a.ts, b.ts, b.v FROM a {NEWEST} JOIN b {NEWEST} USING (key))",
    "overlap": f"SELECT a.n, b.note FROM a {RECENT} JOIN b {RECENT} USING (key)",
    "outer": f"SELECT a.n, b.v FROM a {RECENT} LEFT JOIN b {RECENT} ON a.key = b.key AND a.v < b.v",
    "anti": f"SELECT n FROM a WHERE NOT EXISTS (SELECT * FROM b {RECENT} WHERE b.key = a.key)",
    "subquery": f"SELECT n, (SELECT max(v) FROM b {RECENT} WHERE b.key = a.key) FROM a",
}
SPELLINGS = ["n", "n * 1000003 - 9000000000", "n / 4.0::DOUBLE", "'k' || n", "'a long name for number ' || n"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Keys drift upwards, so old ones fall out of use while new ones keep coming."""
    folder, chance = tmp_path_factory.mktemp("keys"), random.Random(1)
    for name in "ab":
        lines = ["ms,n,v,note"]
        for row in range(ROWS):
            n = "" if chance.random() < 0.01 else row // 2 + chance.randrange(200)
            lines.append(f"{row - row % chance.choice([1, 1, 4])},{n},{chance.randrange(1, 99)},a long note on {row}")
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    return folder


def rows_of(weir, folder, query, key="n", part=None, threads=1, slices="off"):
    keeps = "true" if part is None else f"coalesce(n, 0) % {PARTS} = {part}"
    script = "".join(
        f"CREATE STREAM all_{name} FROM '{name}.csv' EVENT TIME epoch_ms(ms);"
        f"CREATE VIEW {name} AS SELECT *, valid_from AS ts, {key} AS key FROM all_{name} WHERE {keeps};"
        for name in "ab"
    )
    command = [weir, "run", "--threads", str(threads), "--set", "batch_size=500"]
    command += ["--set", f"always_slice={slices}", "-c", script + query]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return sorted(done.stdout.splitlines()[1:])


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_rows_do_not_depend_on_the_spelling_of_keys_or_on_threads(weir, folder, query):
    expected = sorted(row for part in range(PARTS) for row in rows_of(weir, folder, query, part=part))
    assert len(expected) > 1000
    for threads, key in zip([1, 2, 1, 5, 1], SPELLINGS, strict=True):
        assert rows_of(weir, folder, query, key, threads=threads) == expected, (key, threads)
    assert rows_of(weir, folder, query, threads=2, slices="on") == expected


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_under_the_sanitizers(weir, weir_asan, weir_tsan, folder, query):
    expected = rows_of(weir, folder, query)
    assert rows_of(weir_asan, folder, query, SPELLINGS[-1], threads=2) == expected
    assert rows_of(weir_tsan, folder, query, threads=3) == expected
    assert rows_of(weir_tsan, folder, query, SPELLINGS[-1], threads=3, slices="on") == expected


def test_removals_come_first_on_threads(weir, folder):
    script = "CREATE STREAM a FROM 'a.csv' EVENT TIME epoch_ms(ms / 100); SELECT n, v FROM a [PARTITION BY n ROWS 1]"
    command = [weir, "run", "--threads", "3", "--set", "batch_size=500", "-c", script + " EMIT CHANGES"]
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.splitlines()[1:]
    stamps = [(time, int(diff)) for time, diff, *_ in (line.split(",") for line in lines)]
    assert len(stamps) > 1000
    assert stamps == sorted(stamps)
