"""Nexmark on one thread, beside Flink with parallelism 1. Both take their rows from memory, and sum their results."""

import time
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

import weir
from bench.nexmark.events import make_tables
from bench.nexmark.flink import Run, start_flink
from bench.nexmark.queries import QUERIES
from bench.plan import Plan
from bench.timing import Comparison, check_agreement

TARGET = 20
FLINK_RUNS = 2  # The first lets the JVM compile the query's code.


def connect_weir(tables: Mapping[str, pa.Table], threads: int = 1) -> weir.Connection:
    db = weir.connect(threads=threads)
    for name, table in tables.items():
        if "ts" in table.column_names:
            db.stream(name, table, event_time="ts")
        else:
            db.table(name, table)
    return db


def run_in_weir(db: weir.Connection, sql: str) -> Run:
    """The answer is net of the rows that were taken back."""
    start, cpu_start = time.perf_counter(), time.process_time()
    reader = pa.RecordBatchReader.from_stream(db.sql(sql))
    summed = [each.name for each in reader.schema if each.type in (pa.int64(), pa.float64()) and each.name != "diff"]
    has_signs = "diff" in reader.schema.names
    totals = np.zeros(1 + len(summed))
    for batch in reader:
        columns = (batch[name].to_numpy() for name in summed)
        if has_signs:
            signs = batch["diff"].to_numpy()
            totals += [signs.sum(), *(np.einsum("i,i", signs, column) for column in columns)]
        else:
            totals += [batch.num_rows, *(column.sum() for column in columns)]
    return Run(time.perf_counter() - start, time.process_time() - cpu_start, tuple(totals))


def nexmark(plan: Plan) -> Iterator[Comparison]:
    tables = make_tables(plan.rows // 10, plan.seed)
    db = connect_weir(tables)
    with start_flink(tables) as run_in_flink:
        for name in plan.chosen(QUERIES):
            query = QUERIES[name]
            if query.flink is None:
                continue
            ours = min((run_in_weir(db, query.weir) for _ in range(plan.repeats)), key=lambda run: run.cpu_seconds)
            theirs = min((run_in_flink(query.flink) for _ in range(FLINK_RUNS)), key=lambda run: run.cpu_seconds)
            check_agreement({"Weir": ours.answer, "Flink": theirs.answer})
            label = f"{name} {query.title}"
            yield Comparison("nexmark", f"{label}, CPU", ours.cpu_seconds, "Flink", theirs.cpu_seconds, TARGET)
            yield Comparison("nexmark", f"{label}, wall", ours.seconds, "Flink", theirs.seconds, TARGET)
