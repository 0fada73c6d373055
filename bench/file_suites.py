"""The suites that go through the command.

Weir's times include starting its process. The peers are already loaded, and DuckDB's include opening a database.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa

import weir
from bench.data import Shape, make_streams
from bench.engines import connect_duckdb, total_in_duckdb
from bench.plan import Plan
from bench.timing import Answer, Comparison, beside_best_peer, check_agreement, race
from bench.workloads import Query, Workloads

COMMAND = os.environ.get("WEIR", "weir")
FILTER_SQL = "SELECT ts, key, val AS x FROM a WHERE val < 50"
FILTER = Query(FILTER_SQL, FILTER_SQL, lambda a, _: a.filter(pl.col("val") < 50).rename({"val": "x"}), ["x"])
SMALL = Shape(rows=1000, key_count=10)


def save(table: pa.Table, path: Path) -> Path:
    frame = pl.DataFrame(table).with_columns(pl.col("ts").dt.to_string("%Y-%m-%d %H:%M:%S%.3f"))
    (frame.write_csv if path.suffix == ".csv" else frame.write_ndjson)(path)
    return path


def read_answer(path: Path, query: Query) -> Answer:
    answer = total_in_duckdb(connect_duckdb(), f"FROM '{path}'", query.checked)
    path.unlink()
    return answer


def convert_in_weir(query: Query, source: Path, target: Path) -> None:
    subprocess.run([COMMAND, "run", "-c", query.weir, "--input", f"a={source}", "--output", target], check=True)


def convert_in_duckdb(query: Query, source: Path, target: Path) -> None:
    sql = f"WITH a AS NOT MATERIALIZED (SELECT * REPLACE (ts::TIMESTAMP AS ts) FROM '{source}') FROM ({query.duckdb})"
    with connect_duckdb() as db:
        db.execute(f"COPY ({sql}) TO '{target}' (FORMAT {'csv' if target.suffix == '.csv' else 'json'})")


def convert_in_polars(query: Query, source: Path, target: Path) -> None:
    is_csv = source.suffix == ".csv"
    text = pl.scan_csv(source) if is_csv else pl.scan_ndjson(source)
    a = text.with_columns(pl.col("ts").str.to_datetime("%Y-%m-%d %H:%M:%S%.3f", time_unit="us", cache=False))
    result = query.polars(a.set_sorted("ts"), a)
    (result.sink_csv if is_csv else result.sink_ndjson)(target)


CONVERTERS = {"Weir": convert_in_weir, "DuckDB": convert_in_duckdb, "Polars": convert_in_polars}


def race_files(names: list[str], query: Query, source: Path, repeats: int) -> dict[str, float]:
    target = source.with_stem("result")
    contestants = {name: partial(CONVERTERS[name], query, source, target) for name in names}
    return race(contestants, repeats, partial(read_answer, target, query))


def files(plan: Plan) -> Iterator[Comparison]:
    shape = Shape(plan.rows, plan.keys[0])
    table, _ = make_streams(shape, plan.seed)
    for ending in ("csv", "jsonl"):
        with tempfile.TemporaryDirectory() as folder:
            source = save(table, Path(folder, f"a.{ending}"))
            for name in plan.chosen(("filter", "tumble", "apply_avg")):
                query = FILTER if name == "filter" else Workloads(shape).get(name)
                seconds = race_files(list(CONVERTERS), query, source, plan.repeats)
                yield beside_best_peer("files", f"{name}, {ending} to {ending}", seconds, 2)


def race_frames(query: Query, table: pa.Table, repeats: int) -> dict[str, float]:
    frame = table.to_pandas()
    weir_db, duck = weir.connect(), connect_duckdb()

    def answer(result: pa.Table) -> Answer:
        return (result.num_rows, *(result[name].to_numpy().sum() for name in query.checked))

    def in_weir() -> Answer:
        weir_db.stream("a", frame, event_time="ts")
        return answer(weir_db.sql(query.weir).to_arrow())

    def in_duckdb() -> Answer:
        duck.register("a", frame)
        return answer(pa.table(duck.sql(query.duckdb)))

    return race({"Weir": in_weir, "DuckDB": in_duckdb}, repeats)


def small(plan: Plan) -> Iterator[Comparison]:
    table, _ = make_streams(SMALL, plan.seed)
    repeats = 10 * plan.repeats
    with tempfile.TemporaryDirectory() as folder:
        source = save(table, Path(folder, "a.csv"))
        for name in plan.chosen(("tumble", "apply_avg")):
            query = Workloads(SMALL).get(name)
            seconds = race_files(["Weir", "DuckDB"], query, source, repeats)
            yield beside_best_peer("small", f"{name}, 1,000-row file", seconds, 2)
            yield beside_best_peer("small", f"{name}, 1,000-row frame", race_frames(query, table, repeats), 2)


def through_pipe(query: Query, source: Path, expected: Answer) -> tuple[float, float]:
    """Seconds, and peak megabytes. GNU time starts Weir, since a child of this process would inherit its peak."""
    target, report = source.with_stem("result"), source.with_name("peak")
    command = ["time", "-f", "%M", "-o", str(report), COMMAND, "run", "-c", query.weir, "--input", "a=-"]
    start = time.perf_counter()
    with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as feeder, target.open("wb") as output:
        subprocess.run(command, stdin=feeder.stdout, stdout=output, check=True)
    seconds = time.perf_counter() - start
    check_agreement({"Weir": read_answer(target, query), "DuckDB": expected})
    return seconds, int(report.read_text()) / 1024


def live(plan: Plan) -> Iterator[Comparison]:
    shape = Shape(plan.rows, plan.keys[0])
    table, _ = make_streams(shape, plan.seed)
    # A window that the shorter run fills too.
    workloads = Workloads(shape, sliding_span=plan.rows // 100 * 1000)
    duck = connect_duckdb()
    with tempfile.TemporaryDirectory() as folder:
        parts = [table.slice(0, plan.rows // 10), table]
        sources = [save(part, Path(folder, f"{part.num_rows}.csv")) for part in parts]
        for name in plan.chosen(("tumble", "session", "apply_avg")):
            query, seconds, peaks = workloads.get(name), [], []
            for part, source in zip(parts, sources, strict=True):
                expected = total_in_duckdb(duck.register("a", part), query.duckdb, query.checked)
                runs = [through_pipe(query, source, expected) for _ in range(plan.repeats)]
                seconds.append(statistics.median(run[0] for run in runs))
                peaks.append(max(run[1] for run in runs))
            yield Comparison("live", f"{name}, time", seconds[1], "1/10 rows", seconds[0], 12, True)
            yield Comparison("live", f"{name}, peak memory", peaks[1], "1/10 rows", peaks[0], 1.2, True, "MB")
