"""Very wide, long and deeply nested queries run, or are refused with a reason. Any that doubled its work at each
level would outlast the time limit by years."""

import subprocess

import pytest

SETUP = "CREATE TABLE t AS SELECT 1 AS x; CREATE STREAM s FROM 's.csv';\n"


def nest(template, depth, innermost):
    for level in range(depth):
        innermost = template.format(innermost, level=level)
    return innermost


def chain(template, length):
    steps = "".join(f", c{i + 1} AS ({template.format(f'c{i}')})" for i in range(length))
    return f"WITH c0 AS (SELECT x FROM s [TUMBLE 1 HOUR]){steps} SELECT x FROM c{length}"


def each(template, count, joint):
    return joint.join(template.format(i) for i in range(count))


ANSWERED = {
    "self_joined_views": (chain("SELECT x FROM {0} a JOIN {0} b USING (x)", 80), "1"),
    "long_chain": (chain("SELECT x + 1 AS x FROM {0}", 900), "901"),
    "nested_from": (nest("SELECT x FROM ({}) AS q", 200, "SELECT x FROM s"), "1"),
    "nested_not_in": (nest("SELECT x FROM t WHERE x NOT IN ({})", 81, "SELECT 2"), "1"),
    "nested_apply": (
        "WITH g AS (SELECT x FROM s) "
        + nest("SELECT x FROM g GROUP APPLY (x + {level}) AS g ({})", 50, "SELECT x FROM g"),
        "1",
    ),
    "wide": (f"SELECT c1999 FROM (SELECT {each('sum(x + {0}) AS c{0}', 2000, ', ')} FROM s) EMIT FINAL", "2000"),
    "many_subqueries": (f"SELECT {each('(SELECT count(*) FROM t WHERE x <= s.x + {})', 100, ' + ')} FROM s", "100"),
    "full_joins": (f"SELECT x FROM t {each('FULL JOIN t AS t{} USING (x)', 50, ' ')}", "1"),
    "many_conjuncts": (f"SELECT x FROM t WHERE {each('x > -{}', 10000, ' AND ')}", "1"),
    "many_values": (f"SELECT count(*) FROM (VALUES {each('({})', 5000, ', ')})", "5000"),
}
REFUSED = {
    "longer_chain": (chain("SELECT x + 1 AS x FROM {0}", 3000), "operators in a row"),
    "nested_nullif": (f"SELECT {nest('nullif({}, 0)', 60, 'x')} FROM t", "parts once it is written out"),
    "nested_correlations": (
        "SELECT 1 FROM t AS top WHERE " + nest("EXISTS (SELECT 1 FROM t WHERE {})", 60, "top.x = 1"),
        "the query needs more than",
    ),
}


def run(weir, folder, query):
    (folder / "s.csv").write_text("ts,x\n2026-01-01 10:00:00,1\n")
    (folder / "q.sql").write_text(SETUP + query)
    return subprocess.run([weir, "run", "q.sql"], cwd=folder, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("name", ANSWERED)
def test_a_large_query_is_answered(name, weir, tmp_path):
    query, answer = ANSWERED[name]
    result = run(weir, tmp_path, query)
    assert (result.returncode, result.stdout.splitlines()[1:]) == (0, [answer]), result.stderr


@pytest.mark.parametrize("name", REFUSED)
def test_too_large_a_query_is_refused(name, weir, tmp_path):
    query, reason = REFUSED[name]
    result = run(weir, tmp_path, query)
    assert result.returncode == 1
    assert reason in result.stderr
