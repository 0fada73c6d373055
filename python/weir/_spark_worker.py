"""What Spark's workers run: a stage of a query over one partition, from Arrow batches to Arrow batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count, islice

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from weir._connection import Connection, connect
from weir._errors import InternalError
from weir._result import Result, _row_groups
from weir._stages import Split, Task

# A part reads its blocks in the order of the three columns in the middle.
BLOCKS = pa.schema(
    {"part": pa.int32(), "stage": pa.int32(), "task": pa.int32(), "position": pa.int64(), "block": pa.binary()}
)
PIECE_BYTES = 16 << 20
# A block travels as several rows, of which only the last is shorter than this. Spark's limit on the rows of a batch
# then bounds its bytes too.
SLICE_BYTES = 8 << 10
PARCEL_SLICES = 512


@dataclass(frozen=True)
class Source:
    schema: pa.Schema
    is_table: bool
    event_time: str | None
    until: str | None

    def bind(self, db: Connection, name: str, batches: Iterable[pa.RecordBatch]) -> None:
        rows = pa.RecordBatchReader.from_batches(self.schema, batches)
        if self.is_table:
            db.table(name, rows)
        else:
            db.stream(name, rows, event_time=self.event_time, until=self.until)


@dataclass(frozen=True)
class Recipe:
    """Gives every machine the same plan."""

    query: str
    sources: dict[str, Source]
    memory: int | str | None

    def connect(self) -> Connection:
        db = connect(threads=1, memory=self.memory)
        for name, source in self.sources.items():
            source.bind(db, name, [])
        return db

    def prepare(self) -> tuple[Connection, Result]:
        db = self.connect()
        return db, db.sql(self.query)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    split: Split
    parts: int
    schema: pa.Schema  # of the result, in types that Spark has


def run_pieces(job: Job, index: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A stage that reads a DataFrame, which comes as just the columns that are needed."""
    stage, context = job.split.stages[index], TaskContext.get()
    assert stage.source is not None and context is not None
    source, partition, positions = job.recipe.sources[stage.source], context.partitionId(), count()
    db, result = job.recipe.prepare()
    # Spark may run a task again on the same rows in another order, so no row's part may depend on its piece.
    for piece in _row_groups(iter(batches), PIECE_BYTES):
        source.bind(db, stage.source, [_restore(batch, source.schema, stage.reads) for batch in piece])
        yield from _give(job, index, Task(result, job.split, index, partition, job.parts), partition, positions)


def run_part(job: Job, index: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A stage that reads the blocks of others."""
    batches = (batch for batch in batches if batch.num_rows)
    if (first := next(batches, None)) is None:
        return
    part = first["part"][0].as_py()
    task = Task(job.recipe.prepare()[1], job.split, index, part, job.parts)
    task.add(_join_slices(chain([first], batches), part))
    yield from _give(job, index, task, part, count())


def _give(job: Job, index: int, task: Task, number: int, positions: Iterator[int]) -> Iterator[pa.RecordBatch]:
    if index == 0:
        for batch in task.batches():
            yield pa.record_batch(list(map(_for_spark, batch.columns, job.schema.types)), schema=job.schema)
        return
    rows = (
        (part, index, number, next(positions), block[at : at + SLICE_BYTES])
        for part, block in task.blocks()
        for at in range(0, len(block) + 1, SLICE_BYTES)
    )
    while parcel := list(islice(rows, PARCEL_SLICES)):
        yield pa.record_batch(list(zip(*parcel, strict=True)), schema=BLOCKS)


def _join_slices(batches: Iterable[pa.RecordBatch], part: int) -> Iterator[bytes]:
    slices: list[bytes] = []
    for batch in batches:
        if batch["part"].unique().to_pylist() != [part]:
            raise InternalError("Spark has put two parts of a stage in one partition")
        for each in batch["block"].to_pylist():
            if each is None:
                continue
            slices.append(each)
            if len(each) < SLICE_BYTES:
                yield b"".join(slices)
                slices.clear()
    if slices:
        raise InternalError("Spark has given only the beginning of a block")


def _restore(batch: pa.RecordBatch, schema: pa.Schema, reads: bytes) -> pa.RecordBatch:
    sent = iter(batch.columns)
    columns = [
        _from_spark(next(sent), type) if is_read else _nulls(type, batch.num_rows)
        for type, is_read in zip(schema.types, reads, strict=True)
    ]
    return pa.record_batch(columns, schema=schema)


@lru_cache(maxsize=32)
def _nulls(type: pa.DataType, length: int) -> pa.Array:
    return pa.nulls(length, type)


def _from_spark(column: pa.Array, type: pa.DataType) -> pa.Array:
    if type != pa.month_day_nano_interval():
        return column.cast(type)
    intervals = np.zeros((len(column), 4), np.int32)
    intervals[:, 0] = column.fill_null(0)
    return pa.Array.from_buffers(type, len(column), [column.is_valid().buffers()[1], pa.py_buffer(intervals)])


def _for_spark(column: pa.Array, type: pa.DataType) -> pa.Array:
    """Nanoseconds round up, so a lifetime still holds at just those microseconds at which it held."""
    if column.type == type:
        return column
    validity, values = column.buffers()
    microseconds = -(np.frombuffer(values, np.int64, column.offset + len(column)) // -1000)
    return pa.Array.from_buffers(type, len(column), [validity, pa.py_buffer(microseconds)], offset=column.offset)
