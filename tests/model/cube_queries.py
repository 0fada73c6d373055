"""Random cubes, changes and roll-ups over one table, drawn so that the cubes often fit and often nearly do."""

from dataclasses import dataclass
from datetime import datetime, timedelta

COLUMNS = {
    "ts": "TIMESTAMP",
    "d": "DATE",
    "id": "INTEGER",
    "tag": "TEXT",
    "f": "DOUBLE",
    "span": "INTERVAL",
    "x": "DOUBLE",
    "n": "BIGINT",
    "price": "DECIMAL(12, 2)",
}
LAYOUTS = ["", "ORDER BY ts", "ORDER BY tag, ts", "PARTITION BY date_trunc('month', ts)"]

# Around the turn of a year, of 1970, and of the clocks in ZONES.
ERAS = [datetime(2025, 12, 1), datetime(1969, 12, 1), datetime(2006, 9, 29)]
ZONES = ["Europe/Berlin", "America/Goose_Bay", "America/Sao_Paulo", "Asia/Kathmandu"]
TAGS = ["'a'", "'b'", "''", "'a text that is too long to lie inline'", "'a text that is too long to lie inline, 2'"]
SPANS = ["INTERVAL '1 month'", "INTERVAL '30 days'", "INTERVAL '0 seconds'", "INTERVAL '-1 hour'"]
KEY_DOUBLES = ["0.0", "-0.0", "1.5", "NaN", "-Infinity"]
DOUBLES = [*KEY_DOUBLES, "Infinity", "1e300", "-1e300", "1e-300", "5e-324", "1.7e308"]

BUCKETS = [
    *(f"date_trunc('{unit}', ts)" for unit in ("hour", "day", "day", "day", "week", "month", "quarter", "year")),
    *(f"time_bucket(INTERVAL '{width}', ts)" for width in ("15 minutes", "6 hours", "36 hours", "2 days", "2 months")),
    "time_bucket(INTERVAL '1 day', ts, INTERVAL '6 hours')",
    "date_bin(INTERVAL '12 hours', ts, TIMESTAMP '2001-01-01 06:00')",
    "ts::DATE",
    "date_trunc('month', ts)::DATE",
    "date_trunc('day', ts, '{zone}')",
    "date_trunc('month', ts, '{zone}')",
    "utc_to_local(ts, '{zone}')::DATE",
    "date_trunc('day', ts - INTERVAL '5 hours')",
    "year(ts)",
    "epoch_ms(ts) / 86400000",
    "d",
    "date_trunc('month', d)",
    "time_bucket(INTERVAL '7 days', d)",
    "time_bucket(INTERVAL '36 hours', d::TIMESTAMP)",
]
FIELDS = [
    *(f"extract({field} FROM ts)" for field in ("second", "minute", "hour", "dow", "day", "week", "isoyear", "month")),
    *(f"strftime(ts, '{form}')" for form in ("%Y-%m", "%F", "%G-%V", "%Y-%V", "%H")),
    "to_char(ts, 'YYYY-Q')",
    "last_day(ts)",
    "year(ts::DATE)",
    "date_trunc('month', ts::DATE)",
    "extract(hour FROM date_trunc('day', ts))",
    "month(utc_to_local(ts, '{zone}'))",
    "year(d)",
    "dayofweek(d)",
    "date_trunc('year', d)",
]
# Each key, what can be computed from it, and conditions on it.
KEYS = {
    "tag": (["length(tag)", "upper(tag)", "tag IS NULL"], ["tag = 'a'", "tag <> 'b'", "tag IS NULL", "tag LIKE 'a%'"]),
    "id": (["id % 3", "id * -0e0", "60 / id"], ["id > 0", "id IN (1, 2, 3)", "60 / id > 2", "id <> 0"]),
    "id / 4": (["id / 4 + 1"], ["id >= 4", "id BETWEEN -9 AND 9", "id < 6.5", "id > -4", "id / 4 = 1"]),
    "f": (["f::TEXT", "-f", "f > 0"], ["f::TEXT LIKE '-%'", "f = 0", "f >= 0"]),
    "span": (["span::TEXT", "-span"], ["span = INTERVAL '1 month'", "extract(month FROM span) = 1"]),
}
# Each aggregate that a cube may hold, and the others that follow from it.
MEASURES = {
    "sum(x)": ["avg(x)", "count(x)"],
    "avg(n)": ["sum(n)", "count(n)"],
    "sum(price)": ["avg(price)"],
    "sum(span)": ["avg(span)"],
    "stddev(x)": ["var_pop(x)", "sum(x)", "count(x)"],
    "var_pop(price)": ["stddev_samp(price)", "avg(price)"],
    "sum(price * id)": ["count(price * id)"],
    "sum(1000 / id) FILTER (WHERE id <> 0)": ["sum(1000 / id)"],
    "count(*) FILTER (WHERE x > 0)": [],
    "bool_and(x > 0)": ["min(x > 0)"],
    **{f"{name}({column})": [] for name in ("min", "max") for column in ("x", "f", "ts", "tag", "span", "price")},
    **{f"arg_{name}({pair})": [] for name in ("min", "max") for pair in ("x, ts", "tag, f", "id, span", "f, tag")},
}
WHERES = ["tag = 'a'", "x > 0", "id <> 0 AND 60 / id > 2", "id >= -5"]
STRANGERS = ["median(x)", "first(id)", "count(DISTINCT n)", "sum(id)", "min(n)"]


@dataclass
class Cube:
    buckets: list[str]
    keys: list[str]
    measures: list[str]
    where: str | None

    def query(self, source=""):
        keys = self.buckets + self.keys
        where = f" WHERE {self.where}" if self.where else ""
        return f"SELECT {', '.join(keys + self.measures)}{source}{where}" + (
            f" GROUP BY {', '.join(keys)}" if keys else ""
        )


class Drawer:
    def __init__(self, rng):
        self.rng = rng
        self.era = rng.choice(ERAS)
        self.zone = rng.choice(ZONES)
        self.has_extremes = rng.random() < 0.4

    def chance(self, probability):
        return self.rng.random() < probability

    def some(self, options, least, most):
        options = list(options)
        return self.rng.sample(options, min(len(options), self.rng.randint(least, most)))

    def timestamp(self):
        """Often on the edge of a bucket, or a tick from it."""
        step = self.rng.choice([1, 15, 60, 1440])
        time = self.era + timedelta(minutes=self.rng.randrange(64 * 1440 // step) * step)
        if self.chance(0.15):
            time = time.replace(day=1, hour=0, minute=0)
        if self.chance(0.2):
            return f"'{time - timedelta(seconds=1)}.999999999'"
        return f"'{time}.000000001'" if self.chance(0.1) else f"'{time}'"

    def date(self):
        return f"'{(self.era + timedelta(days=self.rng.randrange(64))).date()}'"

    def value(self, column):
        rng = self.rng
        is_extreme = self.has_extremes and self.chance(0.1)
        draw = {
            "ts": lambda: f"TIMESTAMP {self.timestamp()}",
            "d": lambda: f"DATE {self.date()}",
            "id": lambda: str(rng.randint(-10, 10)),
            "tag": lambda: rng.choice(TAGS),
            "f": lambda: f"'{rng.choice(KEY_DOUBLES)}'::DOUBLE",
            "span": lambda: rng.choice(SPANS),
            "x": lambda: f"'{rng.choice(DOUBLES) if is_extreme else rng.randint(-30, 30) / 10}'::DOUBLE",
            "n": lambda: str(rng.choice([1, -1]) * 2**62 if is_extreme else rng.randint(-5, 5)),
            "price": lambda: f"{rng.randint(-999, 999) / 100:.2f}",
        }
        return "NULL" if self.chance(0.08) else draw[column]()

    def cube(self):
        buckets = [bucket.format(zone=self.zone) for bucket in self.some(BUCKETS, 0, self.rng.choice([1, 2, 2]))]
        where = self.rng.choice(WHERES) if self.chance(0.2) else None
        return Cube(buckets, self.some(KEYS, 0, 2), self.some(MEASURES, 1, 6), where)

    def insert(self, count):
        rows = ("(" + ", ".join(self.value(column) for column in COLUMNS) + ")" for _ in range(count))
        return f"INSERT INTO t VALUES {', '.join(rows)}"

    def change(self):
        rng = self.rng
        kind = rng.choice(["insert", "insert", "copy", "delete", "delete", "update", "update"])
        where = rng.choice([f"id = {rng.randint(-10, 10)}", "x > 2.5", "f::TEXT = '-0'", f"d = {self.date()}"])
        if kind == "insert":
            return self.insert(rng.choice([1, 1, 5, 40]))
        if kind == "copy":
            return f"INSERT INTO t SELECT * FROM t WHERE {where}"
        if kind == "delete":
            return "DELETE FROM t" if self.chance(0.03) else f"DELETE FROM t WHERE {where}"
        changes = ", ".join(f"{column} = {self.value(column)}" for column in self.some(COLUMNS, 1, 2))
        return f"UPDATE t SET {changes} WHERE {where}"

    def time_conditions(self, column):
        rng = self.rng
        subject, draw = ("d", self.date) if column == "d" else ("ts", self.timestamp)
        if self.chance(0.15):
            subject, draw = rng.choice([("ts::DATE", self.date), ("d", self.timestamp), ("d", self.date)])
        low, high = sorted([draw(), draw()], reverse=self.chance(0.03))
        lower = rng.choice([f"{subject} >= {low}", f"{subject} > {low}", f"{low} <= {subject}"])
        upper = rng.choice([f"{subject} < {high}", f"{subject} <= {high}", f"{high} > {subject}"])
        odd = [
            f"{subject} = {low}",
            f"({lower} OR {subject} IS NULL)",
            f"NOT ({upper})",
            f"{subject} IS NOT NULL",
            f"{subject} >= '1677-09-22'",
            "d <= '9999-12-31'",
        ]
        return rng.choice(
            [
                [lower, upper],
                [lower, upper],
                [lower],
                [upper],
                [f"{subject} BETWEEN {low} AND {high}"],
                [rng.choice(odd)],
            ]
        )

    def keys_for(self, cube):
        options = [*cube.buckets, *cube.keys, *(derived for key in cube.keys for derived in KEYS[key][0])]
        keys = self.some(options, 0, 2)
        if cube.buckets and self.chance(0.4):
            keys.append(self.rng.choice(BUCKETS + FIELDS).format(zone=self.zone))
        return keys

    def conditions_for(self, cube):
        conditions = self.some((condition for key in cube.keys for condition in KEYS[key][1]), 0, 2)
        if cube.buckets and self.chance(0.7):
            conditions += self.time_conditions("ts" if "ts" in self.rng.choice(cube.buckets) else "d")
        if cube.where and self.chance(0.9):
            conditions += ["id > 2"] if self.chance(0.1) else cube.where.split(" AND ")
        self.rng.shuffle(conditions)
        return conditions

    def measures_for(self, cube):
        held = ["count(*)", *(each for measure in cube.measures for each in (measure, *MEASURES[measure]))]
        measures = self.some(held, 0, 4)
        for key in self.some(cube.buckets + cube.keys, 0, 1):
            measures.append(self.rng.choice(["min({})", "max({})", "count({})", "count(DISTINCT {})"]).format(key))
        plain = [measure for measure in held if "FILTER" not in measure]
        if cube.keys and self.chance(0.3):
            measures.append(f"{self.rng.choice(plain)} FILTER (WHERE {self.rng.choice(KEYS[cube.keys[0]][1])})")
        if self.chance(0.05):
            measures.append(self.rng.choice(STRANGERS))
        return measures or ["count(*)"]

    def rollup(self, cube):
        """A query in which TABLE stands for the table. Its order is total, with many ties on the written key."""
        keys, conditions, measures = self.keys_for(cube), self.conditions_for(cube), self.measures_for(cube)
        source = "TABLE"
        if keys and self.chance(0.25):
            inner = f" WHERE {conditions.pop(0)}" if conditions else ""
            source, keys[0] = f"(SELECT *, {keys[0]} AS computed FROM TABLE{inner})", "computed"
            if self.chance(0.5):
                conditions.insert(self.rng.randint(0, len(conditions)), "computed IS NOT NULL")
        items = ", ".join(f"{item} AS c{i}" for i, item in enumerate(keys + measures))
        sql = f"SELECT {items} FROM {source}" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")
        sql += f" GROUP BY {', '.join(str(i + 1) for i in range(len(keys)))}" if keys else ""
        sql += " HAVING count(*) > 1" if self.chance(0.15) else ""
        last = f"c{len(keys + measures) - 1}"
        return self.rng.choice(
            [
                f"{sql} ORDER BY {last}",
                f"{sql} ORDER BY {last}",
                f"{sql} LIMIT 5",
                f"SELECT * FROM ({sql} ORDER BY {last} DESC) LIMIT 7",
                f"SELECT {last}, count(*) AS groups FROM ({sql}) GROUP BY 1 ORDER BY 2",
            ]
        )
