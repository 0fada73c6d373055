"""SQL may nest 500 deep, and lists may be far longer than that."""

import subprocess

import pytest

NESTINGS = {
    "parentheses": lambda n: "SELECT " + "(" * n + "1" + ")" * n,
    "calls": lambda n: "SELECT " + "abs(" * n + "1" + ")" * n,
    "signs": lambda n: "SELECT " + "+ " * n + "1",
    "operators": lambda n: "SELECT 1" + " * 1" * n,
    "casts": lambda n: "SELECT 1" + "::INT" * n,
    "cases": lambda n: "SELECT " + "CASE WHEN true THEN " * n + "1" + " END" * n,
    "subqueries": lambda n: "SELECT * FROM (" * n + "SELECT 1" + ")" * n,
    "unions": lambda n: "SELECT 1" + " UNION SELECT 1" * n,
    "joins": lambda n: "SELECT 1 FROM " + ", ".join(f"(SELECT 1) AS t{i}" for i in range(n)),
}
LISTS = {
    "or": "SELECT x FROM (VALUES (0), (1)) AS t (x) WHERE " + " OR ".join(f"x = {i}" for i in range(1, 10_001)),
    "in": f"SELECT x FROM (VALUES (0), (1)) AS t (x) WHERE x IN ({', '.join(map(str, range(1, 10_001)))})",
    "values": f"SELECT min(x) FROM (VALUES {', '.join(f'({i})' for i in range(1, 10_001))}) AS t (x)",
}


def run(weir, folder, sql):
    (folder / "query.sql").write_bytes(sql if isinstance(sql, bytes) else sql.encode())
    return subprocess.run([weir, "run", folder / "query.sql"], capture_output=True, errors="replace", timeout=120)


@pytest.mark.parametrize("sql", [nest(499) for nest in NESTINGS.values()] + [*LISTS.values()], ids=[*NESTINGS, *LISTS])
def test_within_the_limit(weir, tmp_path, sql):
    done = run(weir, tmp_path, sql)
    assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["1"]), done.stderr


@pytest.mark.parametrize("depth", [501, 100_000])
@pytest.mark.parametrize("nesting", NESTINGS)
def test_past_the_limit(weir, tmp_path, nesting, depth):
    done = run(weir, tmp_path, NESTINGS[nesting](depth))
    assert done.returncode == 1
    assert "more than 500 levels deep" in done.stderr


def test_shorthand_cannot_double_an_expression_at_each_level(weir, tmp_path):
    done = run(weir, tmp_path, "SELECT " + "(" * 60 + "true" + " BETWEEN false AND true)" * 60)
    assert done.returncode == 1
    assert "too large" in done.stderr


def test_a_script_must_be_utf8(weir, tmp_path):
    done = run(weir, tmp_path, "SELECT 'Größe'".encode("latin-1"))
    assert done.returncode == 1
    assert "not UTF-8" in done.stderr
