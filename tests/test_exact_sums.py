"""sum, avg and variance are the correctly rounded results of exact arithmetic, whatever entered and left before."""

import csv
import io
import math
import random
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

START = datetime(2026, 1, 1)
ROWS = 400
KEYS = 3
AGGREGATES = "sum(v) AS total, avg(v) AS mean, var_pop(v) AS pop, var_samp(v) AS samp"
LARGEST = sys.float_info.max

# Each kind of data: its type, and how to draw a value.
KINDS = {
    "readings": ("DOUBLE", lambda rng: rng.randrange(10_000) / 100),
    "large mean": ("DOUBLE", lambda rng: 1e9 + rng.randrange(10) / 10),
    "ties": ("DOUBLE", lambda rng: rng.randrange(-7, 8) * 2.0 ** rng.choice([0, 0, -52, -53, -54, -105, -106, -107])),
    "any exponent": ("DOUBLE", lambda rng: math.ldexp(rng.random() - 0.5, rng.randrange(-1074, 1024))),
    "subnormal": ("DOUBLE", lambda rng: math.ldexp(rng.random() - 0.5, rng.randrange(-1074, -1015))),
    "overflowing": ("DOUBLE", lambda rng: rng.choice([LARGEST, -LARGEST, 1e308, -1e308, 0.1, 5e-324])),
    "not finite": (
        "DOUBLE",
        lambda rng: rng.choice([math.nan, math.inf, -math.inf, 1e300]) if rng.random() < 0.05 else rng.random(),
    ),
    "integers": ("BIGINT", lambda rng: rng.randrange(-(2**56), 2**56)),
    "money": ("DECIMAL(12, 2)", lambda rng: Decimal(f"{rng.randrange(-(10**6), 10**6)}e-2")),
    "long decimals": ("DECIMAL(38, 25)", lambda rng: Decimal(f"{rng.randrange(-(10**35), 10**35)}e-25")),
}


def rounded(exact):
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def comparable(number):
    return "nan" if isinstance(number, float) and math.isnan(number) else number


def exact_answer(values, sql_type):
    count = len(values)
    if others := [value for value in values if not math.isfinite(value)]:
        total = mean = sum(others)
        pop = samp = math.nan
    else:
        terms = [Fraction(value) for value in values]
        total = sum(terms)
        spread = sum(term * term for term in terms) - total * total / count
        mean, pop, samp = rounded(total / count), rounded(spread / count), rounded(spread / max(count - 1, 1))
        total = rounded(total) if sql_type == "DOUBLE" else total
    return [comparable(number) for number in (total, mean, pop, samp if count > 1 else None)]


def printed_answer(row, sql_type):
    total = float(row["total"]) if sql_type == "DOUBLE" else Fraction(row["total"])
    rest = [float(row[name]) if row[name] else None for name in ("mean", "pop", "samp")]
    return [comparable(number) for number in (total, *rest)]


def second_of(timestamp):
    return int((datetime.fromisoformat(timestamp) - START).total_seconds())


class Events:
    """One row a second, each with a key, a value and an end of its own."""

    def __init__(self, weir, folder, kind):
        rng = random.Random(kind)
        self.weir, self.folder = weir, folder
        self.sql_type, draw = KINDS[kind]
        self.rows = [(start, start + rng.randrange(1, 60), rng.randrange(KEYS), draw(rng)) for start in range(ROWS)]
        lines = ["ts,stop,k,v"]
        for start, stop, key, value in self.rows:
            text = format(value, "f") if isinstance(value, Decimal) else repr(value)
            lines.append(f"{START + timedelta(seconds=start)},{START + timedelta(seconds=stop)},{key},{text}")
        (folder / "s.csv").write_text("\n".join(lines) + "\n")

    def query(self, until, window):
        sql = f"""
            CREATE STREAM s (ts TIMESTAMP, stop TIMESTAMP, k BIGINT, v {self.sql_type})
              FROM 's.csv' EVENT TIME ts {until};
            SELECT k, {AGGREGATES} FROM s {window} GROUP BY k"""
        done = subprocess.run(
            [self.weir, "run", "-c", sql], cwd=self.folder, capture_output=True, text=True, timeout=60, check=False
        )
        assert done.returncode == 0, done.stderr
        return list(csv.DictReader(io.StringIO(done.stdout)))

    def answers(self, places_of):
        """The exact answer for each key at each place, where `places_of(start, stop)` lists those of a row."""
        groups = {}
        for start, stop, key, value in self.rows:
            for place in places_of(start, stop):
                groups.setdefault((key, place), []).append(value)
        return {group: exact_answer(values, self.sql_type) for group, values in groups.items()}


@pytest.fixture(params=KINDS)
def events(request, weir, tmp_path):
    return Events(weir, tmp_path, request.param)


@pytest.mark.parametrize(
    ("until", "window", "seconds_alive"),
    [("", "[RANGE 15 SECONDS]", lambda start, _: range(start, start + 15)), ("UNTIL stop", "", range)],
    ids=["leaving in order", "leaving in any order"],
)
def test_every_instant_is_exact(events, until, window, seconds_alive):
    printed = {
        (int(row["k"]), second): printed_answer(row, events.sql_type)
        for row in events.query(until, window)
        for second in range(second_of(row["valid_from"]), second_of(row["valid_to"]))
    }
    assert printed == events.answers(seconds_alive)


@pytest.mark.parametrize(
    ("window", "panes"), [("[TUMBLE 10 SECONDS]", 1), ("[HOP 40 SECONDS EVERY 10 SECONDS]", 4)], ids=["tumble", "hop"]
)
def test_every_window_is_exact(events, window, panes):
    printed = {
        (int(row["k"]), second_of(row["window_start"])): printed_answer(row, events.sql_type)
        for row in events.query("", window)
    }
    assert printed == events.answers(lambda start, _: [(start // 10 - back) * 10 for back in range(panes)])
