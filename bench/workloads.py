"""The ten workloads, each in the quickest form that we know for Weir, DuckDB and Polars.

Workloads that give a row for each event carry the payload columns through; those that aggregate leave them unread.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bench.data import Shape

Frame = pl.LazyFrame
MINUTE = 60_000_000  # microseconds


@dataclass(frozen=True)
class Query:
    weir: str
    duckdb: str
    polars: Callable[[Frame, Frame], Frame]
    checked: list[str]  # the columns whose sums must agree
    span: int = 0  # the window, in microseconds, for the plain C loop


class Workloads:
    NAMES = ("tumble", "hop", "session", "snapshot", "apply_avg", "apply_max", "asof", "latest", "overlap", "anti")

    def __init__(self, shape: Shape, sliding_span: int = 10 * MINUTE) -> None:
        self.keys, self.payload = shape.keys, shape.payload
        self.meeting = shape.meeting_milliseconds * 1000
        self.sliding_span = sliding_span
        self.by = ", ".join(shape.keys)
        self.same_key = " AND ".join(f"a.{key} = b.{key}" for key in shape.keys)
        self.from_a = ", ".join(f"a.{name}" for name in shape.keys + shape.payload)

    def get(self, name: str) -> Query:
        query: Query = getattr(self, name)()
        return query

    def tumble(self) -> Query:
        minute = pl.col("ts").dt.truncate("1m")
        return Query(
            f"SELECT {self.by}, avg(val) AS x FROM a [TUMBLE 1 MINUTE] GROUP BY {self.by}",
            f"""SELECT make_timestamp(minute * {MINUTE}) AS window_start,
                       window_start + INTERVAL 1 MINUTE AS window_end, {self.by}, avg(val) AS x
                FROM (SELECT *, epoch_us(ts) // {MINUTE} AS minute FROM a) GROUP BY minute, {self.by}""",
            lambda a, _: (
                a.group_by(*self.keys, window_start=minute)
                .agg(x=pl.mean("val"))
                .with_columns(window_end=pl.col("window_start") + pl.duration(minutes=1))
            ),
            ["x"],
            MINUTE,
        )

    def hop(self) -> Query:
        def polars(a: Frame, _: Frame) -> Frame:
            minutes = a.group_by(*self.keys, minute=pl.col("ts").dt.epoch("us") // MINUTE).agg(pl.max("val"))
            copies = pl.concat([minutes.with_columns(pl.col("minute") + later) for later in range(10)])
            return copies.group_by(*self.keys, "minute").agg(x=pl.max("val"))

        return Query(
            f"SELECT {self.by}, max(val) AS x FROM a [HOP 10 MINUTES EVERY 1 MINUTE] GROUP BY {self.by}",
            f"""WITH minutes AS (SELECT {self.by}, epoch_us(ts) // {MINUTE} AS minute, max(val) AS val
                                 FROM a GROUP BY ALL)
                SELECT {self.by}, max(val) AS x FROM minutes CROSS JOIN range(10) AS t(later)
                GROUP BY {self.by}, minute + later""",
            polars,
            ["x"],
        )

    def session(self) -> Query:
        gap = 2 * self.meeting
        is_first = (pl.col("ts").diff().dt.total_microseconds() >= gap).fill_null(True)
        return Query(
            f"SELECT {self.by}, count(*) AS x FROM a [SESSION {gap} MICROSECONDS] GROUP BY {self.by}",
            f"""WITH pauses AS (SELECT {self.by}, ts, epoch_us(ts) - lag(epoch_us(ts)) OVER w AS pause FROM a
                                WINDOW w AS (PARTITION BY {self.by} ORDER BY ts)),
                     numbered AS (SELECT {self.by}, count(CASE WHEN pause >= {gap} THEN 1 END) OVER w AS n FROM pauses
                                  WINDOW w AS (PARTITION BY {self.by} ORDER BY ts ROWS UNBOUNDED PRECEDING))
                SELECT {self.by}, count(*) AS x FROM numbered GROUP BY {self.by}, n""",
            lambda a, _: a.group_by(*self.keys, n=is_first.cum_sum().over(self.keys)).agg(x=pl.len()),
            ["x"],
        )

    def snapshot(self) -> Query:
        span = self.sliding_span + 500  # No expiry meets an arrival, so each one starts a new row.

        def polars(a: Frame, _: Frame) -> Frame:
            edges = a.select("ts", *self.keys, "val", sign=pl.lit(1))
            ends = edges.with_columns(pl.col("ts") + pl.duration(microseconds=span), -pl.col("sign"))
            sign, val = pl.col("sign"), pl.col("val")
            terms = {"x": sign, "total": sign * val.fill_null(0), "n": sign * val.is_not_null()}
            running = edges.merge_sorted(ends, "ts").with_columns(
                **{name: term.cum_sum().over(self.keys) for name, term in terms.items()}
            )
            mean = pl.when(pl.col("n") > 0).then(pl.col("total") / pl.col("n"))
            return running.filter(pl.col("x") > 0).select("ts", *self.keys, "x", mean=mean)

        return Query(
            f"SELECT {self.by}, count(*) AS x, avg(val) AS mean FROM a [RANGE {span} MICROSECONDS] GROUP BY {self.by}",
            f"""WITH edges AS (SELECT {self.by}, ts, val, 1 AS sign FROM a
                               UNION ALL SELECT {self.by}, ts + to_microseconds({span}), val, -1 FROM a)
                SELECT ts, {self.by}, sum(sign) OVER w AS x,
                       sum(sign * val) OVER w / nullif(sum(CASE WHEN val IS NOT NULL THEN sign END) OVER w, 0) AS mean
                FROM edges WINDOW w AS (PARTITION BY {self.by} ORDER BY ts ROWS UNBOUNDED PRECEDING) QUALIFY x > 0""",
            polars,
            ["x", "mean"],
            span,
        )

    def _annotate(self, function: str, rolling: Callable[[str, str], pl.Expr]) -> Query:
        span, own = self.sliding_span, ["ts", "val", *self.payload]
        return Query(
            f"""SELECT * FROM a GROUP APPLY ({self.by}) AS g (
                  SELECT {", ".join(f"r.{name}" for name in own)}, w.x
                  FROM g AS r, (SELECT {function}(val) AS x FROM g [RANGE {span} MICROSECONDS]) AS w)""",
            f"""SELECT *, {function}(val) OVER (PARTITION BY {self.by} ORDER BY ts
                                                RANGE to_microseconds({span - 1}) PRECEDING) AS x FROM a""",
            lambda a, _: a.with_columns(x=rolling("ts", f"{span}us").over(self.keys)),
            ["x", "val", *self.payload],
            span,
        )

    def apply_avg(self) -> Query:
        return self._annotate("avg", pl.col("val").rolling_mean_by)

    def apply_max(self) -> Query:
        return self._annotate("max", pl.col("val").rolling_max_by)

    def _with_latest(self, left: Frame, right: Frame, within: str | None = None) -> Frame:
        marked = right.with_columns(met=True)
        return left.join_asof(marked, on="ts", by=self.keys, tolerance=within, check_sortedness=False)

    def _pair_sums(self, pairs: Frame, payload_suffix: str = "") -> Frame:
        payload = [pl.col(name + payload_suffix).alias(name) for name in self.payload]
        return pairs.select(*self.keys, *payload, x=pl.col("val") + pl.col("val_right"))

    def asof(self) -> Query:
        select = f"SELECT {self.from_a}, a.val + b.val AS x"
        return Query(
            f"{select} FROM a JOIN b [PARTITION BY {self.by} ROWS 1] ON {self.same_key}",
            f"{select} FROM a ASOF JOIN b ON {self.same_key} AND b.ts <= a.ts",
            lambda a, b: self._pair_sums(self._with_latest(a, b).filter("met")),
            ["x", *self.payload],
        )

    def latest(self) -> Query:
        select = f"SELECT a.ts AS a_ts, b.ts AS b_ts, {self.from_a}, a.val + b.val AS x"
        newest = f"[PARTITION BY {self.by} ROWS 1]"
        return Query(
            f"ISTREAM ({select} FROM a {newest} JOIN b {newest} ON {self.same_key})",
            f"""{select} FROM a ASOF JOIN b ON {self.same_key} AND b.ts <= a.ts
                UNION ALL {select} FROM b ASOF JOIN a ON {self.same_key} AND a.ts <= b.ts""",
            lambda a, b: pl.concat(
                self._pair_sums(self._with_latest(left, right).filter("met"), suffix)
                for left, right, suffix in ((a, b, ""), (b, a, "_right"))
            ),
            ["x", *self.payload],
        )

    def overlap(self) -> Query:
        span = self.meeting // 2
        select, window = f"SELECT {self.from_a}, a.val + b.val AS x", f"[RANGE {span} MICROSECONDS]"

        # The peers join on the key and a bin of time. An event's partners lie in two bins, each two spans wide.
        def polars(a: Frame, b: Frame) -> Frame:
            time = pl.col("ts").dt.epoch("us")
            probes = pl.concat([a.with_columns(bin=(time + side) // (2 * span)) for side in (-span, span)])
            pairs = probes.join(b.with_columns(bin=time // (2 * span)), on=[*self.keys, "bin"])
            return self._pair_sums(pairs.filter((time - pl.col("ts_right").dt.epoch("us")).abs() < span))

        return Query(
            f"{select} FROM a {window} JOIN b {window} ON {self.same_key}",
            f"""{select}
                FROM (SELECT *, (epoch_us(ts) + side) // {2 * span} AS bin
                      FROM a, (VALUES (-{span}), ({span})) t(side)) a
                JOIN b ON {self.same_key} AND a.bin = epoch_us(b.ts) // {2 * span}
                WHERE abs(epoch_us(b.ts) - epoch_us(a.ts)) < {span}""",
            polars,
            ["x", *self.payload],
        )

    def anti(self) -> Query:
        select, span = f"SELECT {self.from_a}, a.val AS x", self.meeting
        return Query(
            f"{select} FROM a WHERE NOT EXISTS (SELECT 1 FROM b [RANGE {span} MICROSECONDS] WHERE {self.same_key})",
            f"""{select} FROM a ASOF LEFT JOIN b ON {self.same_key} AND b.ts <= a.ts
                WHERE coalesce(epoch_us(a.ts) - epoch_us(b.ts) >= {span}, true)""",
            lambda a, b: (
                self._with_latest(a, b, f"{span}us")
                .filter(pl.col("met").is_null())
                .select(*self.keys, *self.payload, x="val")
            ),
            ["x", *self.payload],
        )
