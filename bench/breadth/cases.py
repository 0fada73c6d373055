"""The sweep's queries. Each gives a column `x`. They read the table `t`, or the same rows as the stream `s`.

An entry is one text for both engines, or Weir's and then DuckDB's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.breadth.table import TYPED

Entry = str | tuple[str, str]


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    weir: str
    duckdb: str

    @property
    def reads_stream(self) -> bool:
        return self.family in ("tumbling", "sliding", "stream")


ZONES = "CASE WHEN few < 3 THEN 'Europe/Berlin' WHEN few < 6 THEN 'Asia/Tokyo' ELSE 'America/New_York' END"
SCALARS: dict[str, list[Entry]] = {
    "logic": [
        "key < 500 AND val > 50 OR flag",
        "val BETWEEN 10 AND 20",
        "word = 'cedar'",
        "url < 'https://delta.example/f'",
        "price > 5000.5",
        "key IN (1, 22, 333, 44, 555, 66, 777, 88)",
        "word IN ('amber', 'delta', 'heath')",
        "sparse IS NULL",
        "coalesce(sparse, val)",
        "nullif(few, 3)",
        "greatest(key, many, n)",
        "CASE WHEN val < 30 THEN key WHEN val < 60 THEN many ELSE 0 END",
        "CASE few WHEN 1 THEN word WHEN 2 THEN url ELSE 'other' END",
        "CASE lower(word) WHEN 'amber' THEN '0' WHEN 'birch' THEN '1' WHEN 'cedar' THEN '2' ELSE code END",
        "CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'day' WHEN hour(ts) >= 20 THEN 'night' ELSE 'other' END",
        "word IS DISTINCT FROM code",
        "least(code, word)",
    ],
    "arithmetic": [
        "key * 3 + many - 7",
        ("big / 1000", "big // 1000"),
        "big % (key + 1)",
        "val * 1.8e0 + val / 3",
        "price + price",
        "price * 1.19",
        "price / 7",
        "wide - price",
        "price % 10",
        "0.908 * big",
        "price / (key + 1)",
        "wide * 1.19",
        "wide / (big + 1)",
        "mod(big, 123)",
        "rough * rough",
    ],
    "math": [
        *("abs(val - 50)", "sign(key - 500)", "floor(val)", "round(val)", "round(val, 2)", "round(price, 1)"),
        *("ceil(price)", "trunc(val)", "gcd(big, many)", "sqrt(val)", "cbrt(val)", "exp(val / 100)", "ln(val)"),
        *("power(val, 1.5)", "power(val, 2)", "sin(val)", "atan2(val, key)", "tanh(val)", "isnan(val)"),
        *("round(wide, 1)", "round(big, -3)", "abs(price - 5000)", "degrees(val)", "log10(val)"),
    ],
    "cast": [
        *("n::DOUBLE", "val::INTEGER", "price::DOUBLE", "wide::DOUBLE", "val::DECIMAL(12, 3)", "price::BIGINT"),
        *("big::TEXT", "val::TEXT", "price::TEXT", "seen::TEXT", "born::TEXT", "seen::DATE"),
        *("digits::DOUBLE", "digits::DECIMAL(12, 2)", "stamp::TIMESTAMP", "try_cast(code AS INTEGER)"),
        *("price::DECIMAL(9, 1)", "big::DECIMAL(18, 2)", "wide::TEXT", "clock::TEXT", "flag::TEXT", "seen::TIME"),
        *("born::TIMESTAMP", "left(stamp, 10)::DATE", "left(stamp, 4)::INTEGER"),
    ],
    "text": [
        *("word || '/' || code", "concat(url, key)", "concat_ws(',', word, code, url)"),
        ("format('%s: %s', word, key)", "printf('%s: %d', word, key)"),
        *("length(url)", "length(city)", "lower(url)", "upper(word)", "upper(city)", "substring(url, 9, 14)"),
        *("substring(city, 3, 5)", "left(url, 20)", "right(url, 6)", "trim(url)", "trim(code, '0123456789')"),
        *("split_part(url, '/', 4)", "strpos(url, 'item')", "contains(url, 'cedar')", "starts_with(code, 'am')"),
        *("ends_with(url, '77')", "replace(url, 'e', 'EE')", "translate(code, 'abc', 'xyz')", "lpad(code, 16, '*')"),
        *("repeat(word, 3)", "reverse(url)", "ascii(word)", "chr(65 + few::INTEGER)", "md5(url)"),
        "length(url) - length(replace(url, 'c', ''))",
        ("to_hex(big)", "lower(to_hex(big))"),
    ],
    "pattern": [
        *("url LIKE 'https://c%'", "url LIKE '%cedar%'", "url LIKE '%delta%item=1%'", "code LIKE '_e%-1_'"),
        *("url ILIKE '%BIRCH%'", "city ILIKE '%москва%'"),
        ("url ~ 'cedar'", "regexp_matches(url, 'cedar')"),
        ("url ~ '/[a-f]\\w+\\?item=\\d*7$'", "regexp_matches(url, '/[a-f]\\w+\\?item=\\d*7$')"),
        ("regexp_count(url, '[aeiou]')", "len(regexp_extract_all(url, '[aeiou]'))"),
        *("regexp_extract(url, 'item=(\\d+)', 1)", "regexp_replace(url, '\\d+', '#', 'g')"),
        "regexp_extract(url, '([?&]|^)item=([^&]*)', 2)",
        "url LIKE '%' || word || '%'",
        ("url ~ word", "regexp_matches(url, word)"),
    ],
    "time": [
        *("year(seen)", "month(born)", "week(seen)", "dayofweek(seen)", "hour(seen)", "epoch(seen)"),
        *("date_trunc('hour', seen)", "date_trunc('month', seen)", "time_bucket(INTERVAL 15 MINUTES, seen)"),
        *("seen + INTERVAL 90 MINUTES", "seen + INTERVAL 1 MONTH", "born + 30", "epoch(ts - seen)", "last_day(born)"),
        *("year(age(ts, seen))", "make_date(2000 + few, 1 + few, 1 + few)", "epoch_ms(big)"),
        ("utc_to_local(seen, 'Europe/Berlin')", "seen AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Berlin'"),
        *("strftime(seen, '%Y-%m-%d %H:%M')", "strptime(stamp, '%Y-%m-%d %H:%M:%S')", "dayname(seen)"),
        *("strftime(ts, '%Y-%m-%d')", "strftime(ts, '%H:%M')", "minute(ts)", "quarter(seen)", "dayofyear(born)"),
        (f"utc_to_local(seen, {ZONES})", f"seen AT TIME ZONE 'UTC' AT TIME ZONE ({ZONES})"),
        ("local_to_utc(ts, 'Asia/Tokyo')", "ts AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'UTC'"),
        *("ts + key * INTERVAL 1 SECOND", "make_timestamp(2020, 1 + few, 1 + few, few, few, val / 2)::DATE"),
        ("to_char(seen, 'DD Mon YYYY')", "strftime(seen, '%d %b %Y')"),
    ],
    "JSON": [
        *("(doc ->> 'id')::BIGINT", "doc -> 'user' ->> 'name'", "json_array_length(doc -> 'tags')", "json_valid(doc)"),
        ("json_build_object('a', key, 'b', word)::TEXT", "json_object('a', key, 'b', word)::TEXT"),
        "to_json(url)::TEXT",
    ],
}

# Each is taken over the whole table, by a thousand keys, and in tumbling windows.
AGGREGATES: list[Entry] = [
    *("count(sparse)", "sum(big)", "sum(val)", "sum(price)", "avg(n)", "min(val)", "max(url)", "stddev_samp(val)"),
    *("bool_or(flag)", "arg_max(n, val)", "median(val)", "quantile_disc(big, 0.9)", "count(DISTINCT many)"),
    *("count(DISTINCT code)", "sum(val) FILTER (WHERE flag)"),
]
# Each is taken over a sliding frame of each key's events.
SLIDING: list[Entry] = ["count(*)", "sum(price)", "min(val)", "max(code)", "stddev_pop(val)", "median(val)"]

SMALL_TABLE = "SELECT id, val FROM t WHERE id < 1000"
PAIRS = "t AS a {} (SELECT id, val FROM t WHERE flag) AS b"
OVER_TIME = "OVER (PARTITION BY key ORDER BY ts"
OPERATORS: dict[str, Entry] = {
    "filter, few pass": "SELECT val AS x FROM t WHERE key = 7",
    "filter, half pass": "SELECT url AS x FROM t WHERE flag",
    "group by many keys": "SELECT sum(val) AS x FROM t GROUP BY many",
    "group by unique keys": "SELECT count(*) AS x FROM t GROUP BY id",
    "group by three keys": "SELECT count(*) AS x FROM t GROUP BY few, word, key",
    "having": "SELECT count(*) AS x FROM t GROUP BY many HAVING count(*) > 10",
    "distinct": "SELECT DISTINCT many AS x FROM t",
    "top 10": "SELECT val AS x FROM t ORDER BY val DESC LIMIT 10",
    "top 10 by text": "SELECT url AS x FROM t ORDER BY url LIMIT 10",
    "top 3 of each key": (
        "SELECT x FROM t GROUP APPLY (key) AS g (SELECT val AS x FROM g ORDER BY val DESC LIMIT 3)",
        "SELECT unnest(max(val, 3)) AS x FROM t GROUP BY key",
    ),
    "join to a small table": f"SELECT a.val + b.val AS x FROM t AS a JOIN ({SMALL_TABLE}) AS b ON a.key = b.id",
    "join to a large table": f"SELECT a.val + b.val AS x FROM {PAIRS.format('JOIN')} ON a.n = b.id",
    "join on text": "SELECT b.val AS x FROM t AS a JOIN (SELECT code, val FROM t WHERE key = 7) AS b USING (code)",
    "left join": f"SELECT b.val AS x FROM {PAIRS.format('LEFT JOIN')} ON a.n = b.id",
    "full join": f"SELECT b.val AS x FROM {PAIRS.format('FULL JOIN')} ON a.n = b.id",
    "join on a range": """SELECT a.val AS x FROM t AS a JOIN (SELECT id FROM t WHERE id < 20) AS b
                          ON a.key >= b.id * 50 AND a.key < b.id * 50 + 50""",
    "in": "SELECT val AS x FROM t WHERE id IN (SELECT many FROM t WHERE flag)",
    "not in": "SELECT val AS x FROM t WHERE id NOT IN (SELECT many FROM t WHERE flag)",
    "not exists": "SELECT val AS x FROM t AS a WHERE NOT EXISTS (SELECT 1 FROM t AS b WHERE b.many = a.id)",
    "scalar subquery": "SELECT val AS x FROM t WHERE val > (SELECT avg(val) FROM t)",
    "correlated subquery": "SELECT n AS x FROM t AS a WHERE n = (SELECT max(n) FROM t AS b WHERE b.key = a.key)",
    "union all": "SELECT key AS x FROM t UNION ALL SELECT many FROM t",
    "union": "SELECT key AS x FROM t UNION SELECT many FROM t",
    "except": "SELECT many AS x FROM t EXCEPT SELECT key FROM t",
    "intersect": "SELECT many AS x FROM t INTERSECT SELECT id FROM t",
    "array elements": (
        "SELECT e::BIGINT AS x FROM t CROSS JOIN json_array_elements(doc -> 'tags') AS e",
        "SELECT unnest((doc -> 'tags')::BIGINT[]) AS x FROM t",
    ),
    "row_number": "SELECT row_number() OVER (PARTITION BY key ORDER BY val) AS x FROM t",
    "rank": "SELECT rank() OVER (ORDER BY n) AS x FROM t",
    "lead": f"SELECT lead(val) {OVER_TIME}) AS x FROM t",
}

STREAMS: dict[str, Entry] = {
    "lag": f"SELECT lag(val) {OVER_TIME}) AS x FROM s",
    "running sum": f"SELECT sum(val) {OVER_TIME}) AS x FROM s",
    "last ten rows": f"SELECT avg(val) {OVER_TIME} ROWS 9 PRECEDING) AS x FROM s",
    "first and last": (
        "SELECT last(val) - first(val) AS x FROM s [TUMBLE 1 MINUTE] GROUP BY key",
        "SELECT arg_max(val, ts) - arg_min(val, ts) AS x FROM s GROUP BY key, date_trunc('minute', ts)",
    ),
    "top 3 of each window": (
        "SELECT val AS x FROM s [TUMBLE 1 SECOND] ORDER BY val DESC LIMIT 3",
        "SELECT unnest(max(val, 3)) AS x FROM s GROUP BY date_trunc('second', ts)",
    ),
    "keys of each window": (
        "SELECT key AS x FROM s [TUMBLE 1 SECOND] GROUP BY key",
        "SELECT key AS x FROM s GROUP BY key, date_trunc('second', ts)",
    ),
    "local days": (
        "SELECT count(*) AS x FROM s [TUMBLE 1 DAY TIME ZONE 'Asia/Tokyo'] GROUP BY key",
        "SELECT count(*) AS x FROM s GROUP BY key, (ts AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo')::DATE",
    ),
    "own window": (
        """SELECT val - mean AS x FROM s JOIN (SELECT key, min(val) AS mean FROM s [TUMBLE 1 MINUTE] GROUP BY key)
           USING (key)""",
        "SELECT val - min(val) OVER (PARTITION BY key, date_trunc('minute', ts)) AS x FROM s",
    ),
    "latest rows": (
        "SELECT val AS x FROM s [PARTITION BY many ROWS 1] EMIT FINAL",
        "SELECT arg_max(val, ts) AS x FROM s GROUP BY many",
    ),
    "first of each key": (
        "SELECT val AS x FROM s [PARTITION BY many FIRST WITHIN 1000 DAYS]",
        "SELECT arg_min(val, ts) AS x FROM s GROUP BY many",
    ),
    "final totals": (
        "SELECT sum(val) AS x FROM s GROUP BY key EMIT FINAL",
        "SELECT sum(val) AS x FROM s GROUP BY key",
    ),
    "changes of a record": (
        "ISTREAM (SELECT key, max(val) AS x FROM s GROUP BY key)",
        f"SELECT val AS x FROM s QUALIFY val = max(val) {OVER_TIME} ROWS UNBOUNDED PRECEDING)",
    ),
    "shift": ("SELECT valid_from AS x FROM s [SHIFT 1 HOUR]", "SELECT ts + INTERVAL 1 HOUR AS x FROM s"),
    "after": (
        "SELECT val AS x FROM (SELECT key, val FROM s) [PARTITION BY key ROWS 1] [AFTER 2 SECONDS]",
        f"SELECT val AS x FROM s QUALIFY coalesce(lead(ts) {OVER_TIME}) > ts + INTERVAL 2 SECONDS, true)",
    ),
    "duration": (
        "SELECT sum(val * duration()) AS x FROM s [RANGE 1 MILLISECOND] [TUMBLE 1 MINUTE] GROUP BY key",
        "SELECT sum(val * 0.001) AS x FROM s GROUP BY key, date_trunc('minute', ts)",
    ),
    "join to a table": f"SELECT a.val + b.val AS x FROM s AS a JOIN ({SMALL_TABLE}) AS b ON a.key = b.id",
    "merge": "SELECT val AS x FROM s WHERE flag UNION ALL SELECT sparse FROM s WHERE key < 500",
}


def forms(entry: Entry) -> tuple[str, str]:
    return (entry, entry) if isinstance(entry, str) else entry


def filled(family: str, entry: Entry, template: Entry) -> Case:
    weir, duckdb = (text.format(part) for text, part in zip(forms(template), forms(entry), strict=True))
    return Case(family, forms(entry)[0], weir, duckdb)


def all_cases() -> Iterator[Case]:
    for family, entries in SCALARS.items():
        yield from (filled(family, entry, "SELECT {} AS x FROM t") for entry in entries)
    by_minute = (
        "SELECT {} AS x FROM s [TUMBLE 1 MINUTE] GROUP BY few",
        "SELECT {} AS x FROM s GROUP BY few, date_trunc('minute', ts)",
    )
    for family, template in (
        ("total", "SELECT {} AS x FROM t"),
        ("grouped", "SELECT {} AS x FROM t GROUP BY key"),
        ("tumbling", by_minute),
    ):
        yield from (filled(family, entry, template) for entry in AGGREGATES)
    frame = f"SELECT {{}} {OVER_TIME} RANGE INTERVAL 1 MINUTE PRECEDING) AS x FROM s"
    yield from (filled("sliding", entry, frame) for entry in SLIDING)
    for family, named in (("table", OPERATORS), ("stream", STREAMS)):
        yield from (Case(family, name, *forms(entry)) for name, entry in named.items())
    for family, sql in (
        ("key", "SELECT count(*) AS x FROM t GROUP BY {}"),
        ("order", "SELECT {0} AS x FROM t ORDER BY {0}"),
    ):
        yield from (Case(family, name, sql.format(column), sql.format(column)) for name, column in TYPED.items())


CASES = list(all_cases())
FAMILIES = list(dict.fromkeys(case.family for case in CASES))
