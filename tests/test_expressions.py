"""Scalar expressions on seeded rows, against DuckDB where it means the same, and against Python's exact decimals."""

import csv
import datetime
import decimal
import json
import math
import random
import subprocess

import duckdb
import pytest

COLUMNS = "id BIGINT, a BIGINT, b BIGINT, x DOUBLE, m DECIMAL(12,3), s TEXT, t TEXT, ts TIMESTAMP, d DATE, p BOOLEAN"

# One string for both, or Weir's and then DuckDB's.
EXPRESSIONS = [
    *["a + b", "a - b", "a * b", "a % nullif(b, 0)", "a % 7", "abs(a)", "sign(x)", "gcd(a, b)", "lcm(a, b)", "-m"],
    *[("a / nullif(b, 0)", "a // nullif(b, 0)"), ("a / 7", "a // 7"), "x / nullif(b, 0)", "x * a - m", "m * m + a"],
    *[
        "round(x)",
        "floor(x)",
        "ceil(x)",
        "trunc(x)",
        "round(m, 1)",
        "ceil(m)",
        "round(a, -2)",
        "m::BIGINT",
        "x::BIGINT",
    ],
    *["sqrt(abs(x))", "ln(abs(x) + 1)", "power(x, b % 4 + 4)", "atan2(x, a)", "cos(x)", "cbrt(x)", "m::DECIMAL(12,1)"],
    *["a < x", "m >= a", "s < t", "s = t", "d <= ts", "a BETWEEN b AND 100", "s IS DISTINCT FROM t", "p OR a > b"],
    *["b IN (1, 2, 3, 5, 8, -1)", "b NOT IN (1, 2, a % 5, NULL)", "t IN ('a', 'b', 'é', 'ab')", "NOT p AND x > 0"],
    *["CASE WHEN p THEN s WHEN a > 0 THEN t END", "coalesce(a, m, b)", "greatest(a, b, 0)", "least(s, t)"],
    *["length(s)", "upper(s)", "lower(s)", "reverse(s)", "left(s, b)", "right(s, b)", "substring(s, abs(b) + 1, 4)"],
    *["trim(s)", "ltrim(s, t)", "rtrim(s, t)", "replace(s, t, '<>')", "translate(s, 'aé', 'É')", "strpos(s, t)"],
    *["lpad(s, abs(b)::INTEGER, 'é-')", "rpad(t, 5, '.')", "repeat(t, b)", "split_part(s, 'a', 2)", "s || a || t"],
    *["concat(s, a, p)", "concat_ws(t, s, b)", "starts_with(s, t)", "ends_with(s, t)", "md5(s)", "ascii(s)"],
    *["s LIKE '%a_b%'", "s LIKE t || '%' || t", "s LIKE '%' || t", "s ILIKE '%éA%'", "t LIKE s"],
    ("s ~ 'a.*[bé]$'", "regexp_matches(s, 'a.*[bé]$')"),
    *["regexp_replace(s, '(a+)(b)', '\\2\\1', 'g')", "regexp_extract(s, '([ab]+) ', 1)"],
    *[
        f"date_part('{field}', ts)"
        for field in ["year", "quarter", "month", "week", "day", "dow", "isodow", "doy", "isoyear", "hour", "minute"]
    ],
    *[
        f"date_trunc('{unit}', ts)::TIMESTAMP"
        for unit in ["decade", "year", "quarter", "month", "week", "day", "hour", "second"]
    ],
    *[f"time_bucket(INTERVAL '{width}', ts)" for width in ["7 minutes", "5 hours", "2 weeks", "5 months"]],
    "time_bucket(INTERVAL '1 day', ts, INTERVAL '6 hours')",
    "time_bucket(INTERVAL '50 minutes', ts, TIMESTAMP '2026-01-01 00:07:00')",
    *["ts + b * INTERVAL '1 month'", "ts - INTERVAL '36 hours'", "d + b::INTEGER", "d - ts::DATE", "last_day(d)"],
    *["epoch(ts)", "epoch_us(ts)", "epoch_ms(a * 1000003)", "epoch(ts - d::TIMESTAMP)", "dayname(d)", "ts::DATE"],
    "strftime(ts, '%Y-%m-%d %-H:%M:%S.%f %a %B %j %U %W %V %G %u %w %y %I %p')",
    "strptime(strftime(ts, '%d/%m/%Y %H.%M'), '%d/%m/%Y %H.%M')",
]


def random_row(rng, number):
    def text(most):
        return "".join(rng.choices("aabbéÉA _%", k=rng.randint(1, most)))

    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=rng.randint(-(2 * 10**15), 3 * 10**15))
    values = {
        "a": rng.randint(-(10 ** rng.randint(0, 6)), 10**6),
        "b": rng.randint(-9, 9),
        "x": rng.choice([rng.uniform(-1000, 1000), rng.randint(-20, 20) / 2]),
        "m": str(decimal.Decimal(rng.randint(-(10**7), 10**7) * 50).scaleb(-3)),
        "s": text(20),
        "t": text(2),
        "ts": moment.isoformat(" "),
        "d": (moment + datetime.timedelta(days=rng.randint(-400, 400))).date().isoformat(),
        "p": rng.random() < 0.5,
    }
    return {"id": number} | {name: None if rng.random() < 0.1 else value for name, value in values.items()}


def query(weir, sql):
    done = subprocess.run([weir, "run", "--format", "jsonl", "-c", sql], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return [list(json.loads(line, parse_float=decimal.Decimal).values()) for line in done.stdout.splitlines()]


def agrees(got, wanted):
    if got is None or wanted is None:
        return got is wanted
    if isinstance(wanted, float):
        return math.isclose(got, wanted, rel_tol=1e-14)
    if isinstance(wanted, datetime.date):
        return type(wanted).fromisoformat(got) == wanted
    return got == wanted


@pytest.mark.parametrize("seed", [1, 2])
def test_expressions_agree_with_duckdb(weir, tmp_path, seed):
    rng = random.Random(seed)
    rows = [random_row(rng, number) for number in range(2500)]
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    ours, theirs = zip(*[pair if isinstance(pair, tuple) else (pair, pair) for pair in EXPRESSIONS], strict=True)

    def select(expressions):
        return f"SELECT {', '.join(f'{text} AS e{i}' for i, text in enumerate(expressions))} FROM r ORDER BY id"

    got = query(weir, f"CREATE TABLE r ({COLUMNS}) FROM '{path}'; {select(ours)}")
    with duckdb.connect() as duck:
        duck.execute(f"CREATE TABLE r ({COLUMNS}); INSERT INTO r BY NAME FROM read_json('{path}')")
        wanted = duck.execute(select(theirs)).fetchall()
    differences = {
        text: (row, a, b)
        for row, got_row, wanted_row in zip(rows, got, wanted, strict=True)
        for text, a, b in zip(ours, got_row, wanted_row, strict=True)
        if not agrees(a, b)
    }
    assert differences == {}


@pytest.mark.parametrize(("scale_a", "scale_b"), [(0, 0), (2, 9), (18, 18), (25, 12)])
def test_decimals_are_rounded_once(weir, tmp_path, scale_a, scale_b):
    rng = random.Random(scale_a)

    def number(scale):
        return decimal.Decimal(
            rng.choice([-1, 1]) * rng.randint(1, 10 ** rng.randint(max(scale - 3, 1), scale + 6))
        ).scaleb(-scale)

    with decimal.localcontext(prec=200, rounding=decimal.ROUND_HALF_UP):
        pairs = [(number(scale_a), number(scale_b)) for _ in range(500)]
        pairs = [(a, b) for a, b in pairs if abs(a / b) < 10**12]
        with (tmp_path / "pairs.csv").open("w") as file:
            csv.writer(file).writerows([("id", "a", "b"), *[(i, f"{a:f}", f"{b:f}") for i, (a, b) in enumerate(pairs)]])
        results = query(
            weir,
            f"CREATE TABLE r (id BIGINT, a DECIMAL(38,{scale_a}), b DECIMAL(38,{scale_b})) FROM '{tmp_path}/pairs.csv';"
            "SELECT (a - b)::TEXT AS d, (a % b)::TEXT AS r, (a * b)::TEXT AS p, (a / b)::TEXT AS q, a::DOUBLE AS x "
            "FROM r ORDER BY id",
        )
        for (a, b), row in zip(pairs, results, strict=True):
            difference, rest, product, quotient, double = map(decimal.Decimal, row)
            assert (difference, rest, float(double)) == (a - b, a % b, float(a))
            assert (product, quotient) == ((a * b).quantize(product), (a / b).quantize(quotient))
            assert -product.as_tuple().exponent >= min(scale_a + scale_b, 16) and -quotient.as_tuple().exponent >= 16
