"""Functions whose short or common values take a quicker way, against Python, on both sides of each border."""

import calendar
import datetime
import decimal
import json
import math
import random
import statistics

import pytest

pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

import pyarrow as pa

import weir

EXACT = decimal.Context(prec=80, rounding=decimal.ROUND_HALF_UP)


def rows_of(sql, **columns):
    with weir.connect() as db:
        db.table("t", pa.table(columns))
        return list(db.sql(sql))


@pytest.mark.parametrize(
    ("precision", "scale"), [(9, 2), (15, 15), (18, 3), (18, 18), (19, 4), (38, 2), (38, 27), (38, 30)]
)
def test_decimals(precision, scale):
    rng = random.Random(precision + scale)
    digits = [rng.randrange(10 ** rng.randint(1, precision)) for _ in range(1500)] + [0, 10**precision - 1]
    digits += [n // 10**scale * 10**scale + 5 * 10 ** (scale - 1) for n in digits[:100]]
    ties = [((2**53 + 1) << shift) * 10**scale + nudge for shift in (0, 9, 40) for nudge in (-1, 0, 1)]
    digits += [n for n in ties if n < 10**precision]
    values = [decimal.Decimal(rng.choice((n, -n))).scaleb(-scale, EXACT) for n in digits]
    sql = "SELECT x::DOUBLE, round(x, 1), floor(x), ceil(x), trunc(x), try_cast(x AS BIGINT) FROM t"

    def expected(x):
        whole = int(x.quantize(1, context=EXACT))
        tenths = x.quantize(decimal.Decimal("0.1"), context=EXACT)
        return float(x), tenths, math.floor(x), math.ceil(x), int(x), whole if -(2**63) <= whole < 2**63 else None

    assert rows_of(sql, x=pa.array(values, pa.decimal128(precision, scale))) == [expected(x) for x in values]


def signed(rng, bits):
    """Often at the edge of its size."""
    return rng.choice((1, -1)) * rng.choice((rng.getrandbits(rng.randint(1, bits)), 2**bits - rng.randint(1, 3)))


@pytest.mark.parametrize("bits", [8, 25, 50, 51, 53, 63])
def test_integers_of_each_size(bits):
    rng = random.Random(bits)
    pairs = [
        (signed(rng, bits), abs(signed(rng, bits)) or 1, signed(rng, min(63 - bits, bits)) if bits < 63 else 1)
        for _ in range(1500)
    ]
    sql = "SELECT a / b, a % b, a / -b, a % -b, a / 7, a * c, a::DOUBLE, gcd(a, b), try_cast(a / 2e0 AS BIGINT) FROM t"

    def expected(a, b, c):
        whole, seventh = (abs(a) // by * (-1 if a < 0 else 1) for by in (b, 7))
        return whole, a - whole * b, -whole, a - whole * b, seventh, a * c, float(a), math.gcd(a, b), round(a / 2)

    assert rows_of(sql, **dict(zip("abc", zip(*pairs, strict=True), strict=True))) == [expected(*row) for row in pairs]


@pytest.mark.parametrize("bits", [8, 25, 50, 51, 59, 64, 66])
@pytest.mark.parametrize("divisor", ["7", "0.08", "1000003"])
def test_decimal_arithmetic_of_each_size(bits, divisor):
    rng = random.Random(bits)
    xs = [decimal.Decimal(signed(rng, bits)).scaleb(-2) for _ in range(700)]
    ys = [decimal.Decimal(signed(rng, min(bits, 56)) or 1).scaleb(-2) for _ in xs]
    sql = (
        f"SELECT x + y, x - y, x * y, x % y, x < y, x = y, round(x, 1), x::DECIMAL(21, 1), x / y, x / {divisor} FROM t"
    )
    rows = rows_of(sql, x=pa.array(xs, pa.decimal128(20, 2)), y=pa.array(ys, pa.decimal128(17, 2)))
    with decimal.localcontext(EXACT):
        for x, y, row in zip(xs, ys, rows, strict=True):
            tenths = x.quantize(decimal.Decimal("0.1"))
            quotients = (x / y).quantize(row[-2]), (x / decimal.Decimal(divisor)).quantize(row[-1])
            assert row == (x + y, x - y, x * y, x % y, x < y, x == y, tenths, tenths, *quotients)


@pytest.mark.parametrize("scale", [0, 1, 7, 8, 18, 19])
def test_decimals_as_text(scale):
    rng = random.Random(scale)
    values = [decimal.Decimal(signed(rng, rng.randint(2, 70))).scaleb(-scale) for _ in range(1500)]
    sql = f"SELECT x::TEXT, x::TEXT::DECIMAL(25, {scale}) FROM t"
    assert rows_of(sql, x=pa.array(values, pa.decimal128(25, scale))) == [(f"{x:f}", x) for x in values]


def test_the_clock_to_the_nanosecond():
    rng, day = random.Random(1), 86_400 * 10**9
    ticks = [rng.randint(-106_000, 106_000) * unit + rng.randint(-1, 1) for unit in (day, 10**9, 6 * 10**10) * 700]
    ticks += [2**63 - 2, 1 - 2**63, *(signed(rng, 62) for _ in range(500))]
    sql = """SELECT ts::DATE - DATE '1970-01-01', epoch_ns(ts::TIME::INTERVAL), hour(ts), minute(ts), second(ts),
                    date_part('ns', ts), epoch(ts) FROM (SELECT epoch_ns(n) AS ts FROM t)"""

    def expected(n):
        seconds = n % day // 10**9
        return n // day, n % day, seconds // 3600, seconds // 60 % 60, seconds % 60, n % (60 * 10**9), n / 10**9

    assert rows_of(sql, n=ticks) == [expected(n) for n in ticks]


@pytest.mark.parametrize("spoilt", [0, 0.01, 0.5])
def test_one_row_of_json_does_not_reach_into_the_next(spoilt):
    rng = random.Random(1)
    pieces = [
        "",
        " ",
        "[",
        "]",
        "[1",
        "1]",
        "1 2",
        "{}{}",
        '{"a":',
        '1,"a":2}',
        '"',
        '"a',
        "\\",
        "1,2",
        "tru",
        "{} x",
        ",",
    ]

    def value(depth):
        plain = rng.choice((None, True, -1.5, 7, 10**25, "", 'a"\\', "é" * rng.randrange(9), "],", "x" * 9000))
        if depth == 0 or rng.random() < 0.3:
            return plain
        items = [value(depth - 1) for _ in range(rng.randrange(4))]
        return rng.choice((items, dict(zip(rng.sample(["a", "b", 'q"', "é"], 3), items, strict=False))))

    def text():
        written = json.dumps(value(2), ensure_ascii=rng.random() < 0.1, indent=rng.choice((None, 1)))
        return rng.choice(pieces) if rng.random() < spoilt else rng.choice((written,) * 9 + (None,))

    def expected(text):
        try:
            found = json.loads(text)
        except (TypeError, ValueError):
            return None if text is None else False, None, None, None
        member = found.get("a") if isinstance(found, dict) else None
        last, inner = (each[-1] if isinstance(each, list) and each else None for each in (found, member))
        return True, member, last, inner

    texts = [text() for _ in range(2000)]
    sql = """SELECT json_valid(s), (j -> 'a')::TEXT, (j -> -1)::TEXT, json_extract_path(j, 'a', '-1')::TEXT
             FROM (SELECT s, try_cast(s AS JSON) AS j FROM t)"""
    rows = [(valid, *(part and json.loads(part) for part in parts)) for valid, *parts in rows_of(sql, s=texts)]
    assert rows == [expected(text) for text in texts]


def test_patterns_that_change_from_row_to_row():
    rng = random.Random(1)
    texts, parts = ([str(rng.randrange(most)) for _ in range(3000)] for most in (10**9, 600))
    sql = "SELECT s LIKE '%' || p || '%', regexp_count(s, p) FROM t"
    assert rows_of(sql, s=texts, p=parts) == [(p in s, s.count(p)) for s, p in zip(texts, parts, strict=True)]


def test_a_double_rounds_as_it_is_written():
    rng = random.Random(1)
    values = [
        float(f"{rng.randrange(-(10**size), 10**size)}.{rng.randrange(100):02}5")
        for size in range(14)
        for _ in range(200)
    ]
    values += [math.nextafter(value, end) for value in values for end in (-math.inf, math.inf)]
    expected = [(decimal.Decimal(repr(value)).quantize(decimal.Decimal("0.01"), context=EXACT),) for value in values]
    assert rows_of("SELECT x::DECIMAL(20, 2) FROM t", x=values) == expected


def test_the_calendar():
    ordinals = [*range(1, 800), *range(800, 3_652_059, 499), *range(3_651_259, 3_652_060)]
    dates = [datetime.date.fromordinal(n) for n in ordinals]
    sql = """SELECT year(d), month(d), day(d), week(d), dayofweek(d), dayofyear(d),
                    make_date(year(d), month(d), day(d)),
                    strftime(d, '%A'), strftime(d, '%b') FROM t"""

    def expected(d):
        fields = d.year, d.month, d.day, d.isocalendar().week, d.isoweekday() % 7, d.timetuple().tm_yday
        return *fields, d, calendar.day_name[d.weekday()], calendar.month_abbr[d.month]

    assert rows_of(sql, d=dates) == [expected(d) for d in dates]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d %I%p", "%H:%M", "%B %M:%S", "%S.%f"])
def test_a_format_follows_close_times(form):
    rng = random.Random(1)
    times = [datetime.datetime(1969, 12, 30)]
    for _ in range(2000):
        times.append(times[-1] + datetime.timedelta(microseconds=rng.randrange(10 ** rng.randint(0, 10))))
    assert rows_of(f"SELECT strftime(ts, '{form}') FROM t", ts=times) == [(each.strftime(form),) for each in times]


@pytest.mark.parametrize("letters", ["ab", "aZ`{@[", "abcdeféЖȺ東😀"])
def test_text_of_every_length(letters):
    rng = random.Random(1)
    texts = ["".join(rng.choices(letters, k=length)) for length in [*range(40), 255, 256, 257] * 20]
    parts = ["".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in texts]
    starts = [rng.randrange(30) for _ in texts]
    sql = """SELECT length(s), strpos(s, p), replace(s, p, '-'), s LIKE p || '%', reverse(s), upper(s), lower(s),
                    substring(s, n + 1, n) FROM t"""
    assert rows_of(sql, s=texts, p=parts, n=starts) == [
        (len(s), s.find(p) + 1, s.replace(p, "-"), s.startswith(p), s[::-1], s.upper(), s.lower(), s[n : 2 * n])
        for s, p, n in zip(texts, parts, starts, strict=True)
    ]


def test_fields_at_every_place():
    rng = random.Random(1)
    texts = ["".join(rng.choices("/.0é", (1, 2, 2, 1), k=length)) for length in [*range(90)] * 30]
    numbers = [rng.randint(1, 16) for _ in texts]
    expected = [((s.split("/") + [""] * n)[n - 1],) for s, n in zip(texts, numbers, strict=True)]
    assert rows_of("SELECT split_part(s, '/', n) FROM t", s=texts, n=numbers) == expected


@pytest.mark.parametrize("limit", ["LIMIT 1", "LIMIT 7", "LIMIT 5 OFFSET 3", "FETCH FIRST 4 ROWS WITH TIES"])
@pytest.mark.parametrize("order", ["v", "v DESC", "v DESC NULLS LAST"])
def test_the_top_of_many_rows(order, limit):
    rng = random.Random(1)
    rows = [(rng.randrange(3), rng.randrange(5000) if rng.random() < 0.9998 else None, n) for n in range(40_000)]
    null = -math.inf if "LAST" in order else math.inf
    expected = []
    for key in range(3):
        ranked = sorted(
            ((null if v is None else v) * (-1 if "DESC" in order else 1), n) for k, v, n in rows if k == key
        )
        kept = {"LIMIT 1": ranked[:1], "LIMIT 7": ranked[:7], "LIMIT 5 OFFSET 3": ranked[3:8]}
        expected += [(key, n) for _, n in kept.get(limit, [each for each in ranked if each[0] <= ranked[3][0]])]
    sql = f"SELECT * FROM t GROUP APPLY (k) AS g (SELECT n FROM g ORDER BY {order} {limit})"
    assert sorted(rows_of(sql, **dict(zip("kvn", zip(*rows, strict=True), strict=True)))) == sorted(expected)


@pytest.mark.parametrize("kind", [float, lambda n: f"a long beginning {n:06}", decimal.Decimal])
@pytest.mark.parametrize("order", ["v", "v DESC NULLS LAST"])
def test_the_top_of_each_type(kind, order):
    rng = random.Random(1)
    values = [kind(rng.randrange(100_000)) if rng.random() < 0.9 else None for _ in range(30_000)]
    expected = sorted((v for v in values if v is not None), reverse="DESC" in order)[:20]
    assert rows_of(f"SELECT v FROM t ORDER BY {order} LIMIT 20", v=values) == [(v,) for v in expected]


@pytest.mark.parametrize("share_of_nulls", [0, 0.3])
@pytest.mark.parametrize(("type", "most"), [(pa.int64(), 2**63), (pa.decimal128(38, 0), 10**37)])
def test_totals_of_large_integers(type, most, share_of_nulls):
    rng = random.Random(1)
    values = [rng.randrange(most) for _ in range(5000)]
    values += [-n for n in values] + [rng.randrange(-99, 99) for _ in range(50)]
    present = list(values)
    values += [None] * int(share_of_nulls * len(values))
    rng.shuffle(values)
    sql = "SELECT count(x), sum(x), min(x), max(x), count(DISTINCT x) FROM t"
    expected = len(present), sum(present), min(present), max(present), len(set(present))
    assert rows_of(sql, x=pa.array(values, type)) == [expected]


def test_threads_share_an_aggregate_of_a_union_and_of_a_stream():
    count = 300_000
    rows = pa.table({"ts": pa.array(range(count), pa.timestamp("ms")), "n": range(count)})
    with weir.connect(threads=3) as db:
        db.table("t", rows)
        db.stream("s", rows)
        both = "SELECT count(*), sum(n) FROM (SELECT n FROM t UNION ALL SELECT 2 * n FROM t WHERE n % 2 = 1)"
        assert list(db.sql(both)) == [(count * 3 // 2, sum(range(count)) + 2 * sum(range(1, count, 2)))]
        last = "SELECT n % 2 AS k, sum(n) FROM s [RANGE 100 SECONDS] GROUP BY k EMIT FINAL"
        assert sorted(db.sql(last)) == [(k, sum(range(200_000 + k, count, 2))) for k in (0, 1)]


@pytest.mark.parametrize("names", [0, 5, 400, 9000])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name, count(*), sum(v) FROM t JOIN d USING (k) GROUP BY name",
        "SELECT a.name, b.name, max(v) FROM t LEFT JOIN d AS a USING (k) JOIN d AS b ON b.k = v % 3 GROUP BY 1, 2",
        "SELECT count(*) FROM t JOIN d ON t.k = d.k AND t.v > d.k WHERE v > (SELECT avg(v) FROM t)",
        "SELECT count(*), min(v) FROM t WHERE k NOT IN (SELECT k FROM d)",
        "SELECT n, v FROM t ORDER BY v DESC, k LIMIT 9 OFFSET 4",
        "SELECT n, name FROM t JOIN d USING (k) ORDER BY v FETCH FIRST 3 ROWS WITH TIES",
    ],
)
def test_portions_give_the_rows_of_one_thread(sql, names):
    rng = random.Random(1)
    facts = pa.table({"n": range(8000), **{name: [rng.randrange(500) for _ in range(8000)] for name in "kv"}})
    lookup = {"k": pa.array(range(names), pa.int64())}
    lookup["name"] = pa.array([f"a long name, number {k % 2}" for k in range(names)], pa.string())
    results = []
    for threads in (1, 3):
        with weir.connect(threads=threads) as db:
            db.sql("SET batch_size = 16")
            db.table("t", facts)
            db.table("d", pa.table(lookup))
            results.append(list(db.sql(sql)))
    assert sorted(results[0], key=repr) == sorted(results[1], key=repr)
    assert results[0] or not names


@pytest.mark.parametrize("spread", [0, 12, 300])
def test_one_long_sum_is_exact(spread):
    rng = random.Random(1)
    values = [
        rng.uniform(-1, 1) * 10 ** rng.randint(-spread, spread) if rng.random() < 0.9 else None for _ in range(9000)
    ]
    assert rows_of("SELECT sum(x) FROM t", x=values) == [(math.fsum(filter(None, values)),)]


@pytest.mark.parametrize(("middle", "spread"), [(0, 0), (1e9, 0), (0, 12), (0, 100), (0, -320)])
def test_one_long_variance_is_exact(middle, spread):
    rng = random.Random(1)
    values = [middle + rng.uniform(-1, 1) * 10.0 ** rng.randint(*sorted((0, spread))) for _ in range(9000)] + [0.0]
    assert rows_of("SELECT var_pop(x) FROM t", x=values) == [(statistics.pvariance(values),)]


@pytest.mark.parametrize("share_of_nulls", [0, 0.6])
@pytest.mark.parametrize("order", ["v", "v DESC"])
def test_threads_share_a_sort(order, share_of_nulls):
    rng = random.Random(1)
    values = [rng.randrange(-500, 500) if rng.random() >= share_of_nulls else None for _ in range(110_000)]
    sign = -1 if "DESC" in order else 1
    expected = sorted(range(len(values)), key=lambda n: (sign * (math.inf if values[n] is None else values[n]), n))
    with weir.connect(threads=3) as db:
        db.table("t", pa.table({"v": values, "n": range(len(values))}))
        assert db.sql(f"SELECT n FROM t ORDER BY {order}, n").to_arrow()["n"].to_pylist() == expected
