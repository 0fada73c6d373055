"""No operator may be quadratic where its output is not: ten times the rows cost at most 15 times the time.

Every query's output is linear in its input, whether keys are many or one, and times spread out or all the same.
"""

import threading
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

import weir
from bench.data import START
from bench.engines import connect_weir
from bench.native import total_result
from bench.plan import Plan
from bench.timing import Comparison

LIMIT = 15
GIVE_UP = 60  # times the shorter run; the ratio reported is then a lower bound
LAYOUTS = ("many keys", "one key", "one instant")

DAY, NEWEST = "[RANGE 1 DAY]", "[PARTITION BY key ROWS 1]"
BY_TIME = "PARTITION BY key ORDER BY ts"
OPERATORS = {
    "rows": "SELECT id FROM a [PARTITION BY key ROWS 1000]",
    "varying_range": "SELECT key, sum(val) FROM a [RANGE val * INTERVAL '1' HOUR] GROUP BY key",
    "first_within": "SELECT id FROM a [PARTITION BY key FIRST WITHIN 1 SECOND]",
    "until": "SELECT id FROM a [UNTIL b USING (key)]",
    "after": f"SELECT id FROM (SELECT id FROM a {NEWEST}) [AFTER 10 MILLISECONDS] [SHIFT 1 HOUR]",
    "tumble": "SELECT key, avg(val) FROM a [TUMBLE 1 MINUTE] GROUP BY key",
    "hop_sum": "SELECT sum(val) FROM a [HOP 1 DAY EVERY 1 SECOND]",
    "hop_max": "SELECT max(val), min(val) FROM a [HOP 1 DAY EVERY 1 SECOND]",
    "hop_median": "SELECT median(val), count(DISTINCT val) FROM a [HOP 1 DAY EVERY 1 SECOND]",
    "duration": f"SELECT key, sum(val * duration()) FROM a {NEWEST} [TUMBLE 1 MINUTE] GROUP BY key",
    "session": "SELECT key, count(*) FROM a [SESSION 1 SECOND] GROUP BY key",
    "sum": f"SELECT key, sum(val), stddev_pop(val) FROM a {DAY} GROUP BY key",
    "extremes": f"SELECT key, min(val), arg_max(id, val), first(val), last(val) FROM a {DAY} GROUP BY key",
    "median": f"SELECT key, median(val) FROM a {DAY} GROUP BY key",
    "count_distinct": f"SELECT key, count(DISTINCT val) FROM a {DAY} GROUP BY key",
    "distinct": f"SELECT DISTINCT key, val FROM a {DAY}",
    "top_k": f"SELECT * FROM a GROUP APPLY (key) AS g (SELECT id, val FROM g {DAY} ORDER BY val DESC LIMIT 3)",
    "top_per_window": "SELECT id, val FROM a [TUMBLE 1 MINUTE] ORDER BY val LIMIT 3",
    "lag": f"SELECT lag(val) OVER ({BY_TIME}), rank() OVER ({BY_TIME}) FROM a",
    "over": f"SELECT max(val) OVER ({BY_TIME} RANGE BETWEEN INTERVAL '1' DAY PRECEDING AND CURRENT ROW) FROM a",
    "annotate": f"SELECT * FROM a GROUP APPLY (key) AS g (SELECT id, m FROM g, (SELECT avg(val) AS m FROM g {DAY}) w)",
    "asof": f"SELECT a.id, b.val FROM a JOIN b {NEWEST} USING (key)",
    "latest": f"ISTREAM (SELECT a.id, b.val FROM a {NEWEST} JOIN b {NEWEST} USING (key))",
    "join": f"SELECT id, b.val FROM a {DAY} JOIN b {DAY} USING (key, id)",
    "join_one_partner": f"SELECT a.id FROM a {DAY} JOIN (SELECT key FROM b [UNBOUNDED] WHERE id = 0) AS c USING (key)",
    "full_join": f"SELECT id, a.val, b.val FROM a {DAY} FULL JOIN b {DAY} USING (key, id)",
    "exists": f"SELECT id FROM a {DAY} WHERE EXISTS (SELECT 1 FROM b {DAY} WHERE b.key = a.key)",
    "not_in": f"SELECT id FROM a WHERE key NOT IN (SELECT key FROM b {DAY})",
    "subquery": f"SELECT id, (SELECT max(val) FROM b {DAY} WHERE b.key = a.key) FROM a",
    "union": f"SELECT key FROM a {DAY} UNION SELECT key FROM b {DAY}",
    "except": f"SELECT key, id FROM a {DAY} EXCEPT SELECT key, id FROM b {DAY}",
    "intervals": f"SELECT key FROM a {DAY} EMIT CHANGES",
    "dstream": f"DSTREAM (SELECT key, id FROM a {NEWEST})",
    "rstream": f"RSTREAM [1 SECOND] (SELECT key, val FROM a {NEWEST})",
    "sort": "SELECT * FROM HISTORY (SELECT key, val FROM a) ORDER BY key, val",
}


def make_stream(rows: int, layout: str, random: np.random.Generator) -> pa.Table:
    ids = np.arange(rows)
    keys = random.integers(1 if layout == "one key" else 1000, size=rows)
    times = START + ids * (0 if layout == "one instant" else 1000)
    return pa.table({"ts": times, "id": ids, "key": keys, "val": random.integers(1, 10_000, size=rows) / 100})


def seconds_for(db: weir.Connection, sql: str, patience: float) -> float:
    alarm = threading.Timer(patience, db.cancel)
    alarm.start()
    start = time.perf_counter()
    try:
        total_result(db.sql(sql), [])
    except weir.Error:
        if time.perf_counter() - start < 0.9 * patience:
            raise
    finally:
        seconds = time.perf_counter() - start
        alarm.cancel()
        alarm.join()
        db.resume()
    return seconds


def scaling(plan: Plan) -> Iterator[Comparison]:
    random = np.random.default_rng(plan.seed)
    for layout in LAYOUTS:
        short, long = (
            connect_weir(make_stream(rows, layout, random), make_stream(rows, layout, random), threads=1)
            for rows in (plan.rows // 100, plan.rows // 10)
        )
        for name in plan.chosen(OPERATORS):
            base = min(seconds_for(short, OPERATORS[name], 60) for _ in range(plan.repeats))
            cost = min(seconds_for(long, OPERATORS[name], GIVE_UP * base + 1) for _ in range(plan.repeats))
            yield Comparison("scaling", f"{name}, {layout}", cost, "1/10 rows", base, LIMIT, True)
