from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from weir import _native
from weir._arrow import StreamCapsule
from weir._display import Preview
from weir._errors import FileError
from weir._subscription import Subscribers, Subscription

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Result:
    """A checked query. It holds no rows: each use runs it anew, on the streams and tables as they stand then."""

    def __init__(self, connection: _native.Connection, query: _native.Query, subscribers: Subscribers) -> None:
        self._connection = connection
        self._query = query
        self._subscribers = subscribers

    @property
    def is_live(self) -> bool:
        """Whether it reads a pipe or pushed rows. Reading all of such a result waits until its input ends."""
        return _native.traits(self._query)[0]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.stream(self._query)

    def to_arrow(self) -> pa.Table:
        with _reading(_native.stream(self._query)) as reader:
            return reader.read_all()

    def to_pandas(self) -> pd.DataFrame:
        """Integers with NULLs become floats, as is usual in pandas, unless that would change one: then Int64."""
        import pandas as pd
        import pyarrow as pa

        table = self.to_arrow()
        needs_int64 = any(_loses_digits(column) for column in table.columns)
        return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get if needs_int64 else None)

    def to_polars(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(pl.from_arrow(self.to_arrow(), rechunk=False))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Starts a run, and gives its rows a batch at a time; a live query's as soon as they are final."""

        def read(stream: _native.Stream) -> Iterator[pa.RecordBatch]:
            with _reading(stream) as reader:
                yield from reader

        return read(_native.stream(self._query))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """The rows, as tuples."""
        columns = ([column.to_pylist() for column in batch.columns] for batch in self.batches())
        return (row for batch in columns for row in zip(*batch, strict=True))

    def subscribe(self, callback: Callable[[pa.RecordBatch], object]) -> Subscription:
        """Calls `callback` with the rows that are final now, and later from each call that makes more of them final."""
        subscription = Subscription(_native.run(self._query), callback)
        self._subscribers.add(subscription)
        return subscription

    def write(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Writes "csv", "tsv", "jsonl" or "parquet", by default as the path ends. No partial file is left."""
        if format == "parquet" or (format is None and Path(path).suffix.lower() == ".parquet"):
            self._write_parquet(Path(path))
        else:
            _native.write(self._connection, _native.run(self._query), os.fsencode(path), format)

    def _write_parquet(self, path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with (
            _replacing(path) as file,
            _reading(_native.stream(self._query)) as reader,
            pq.ParquetWriter(file, reader.schema) as writer,
        ):
            for batches in _row_groups(reader):
                writer.write_table(pa.Table.from_batches(batches))

    def __repr__(self) -> str:
        return "<live weir.Result: iterate over it, or subscribe>" if self.is_live else Preview(self._query).text()

    def _repr_html_(self) -> str | None:
        return None if any(_native.traits(self._query)) else Preview(self._query).html()


@contextmanager
def _reading(stream: _native.Stream) -> Iterator[pa.RecordBatchReader]:
    """A reader whose failures are raised as Weir's own exceptions, where PyArrow would keep only their text."""
    import pyarrow as pa

    with pa.RecordBatchReader.from_stream(StreamCapsule(_native.borrow(stream))) as reader:
        try:
            yield reader
        except Exception:
            _native.check_stream(stream)
            raise


def _loses_digits(column: pa.ChunkedArray) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.type != pa.int64() or not column.null_count:
        return False
    return any(abs(bound or 0) > 2**53 for bound in pc.min_max(column).as_py().values())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, and is open to no more people than the old one."""
    path = path.resolve()
    old = path.stat() if path.exists() else None
    draft = path.with_name(f".weir-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as file:
            if old:
                with suppress(PermissionError):
                    os.chown(draft, -1, old.st_gid)
                draft.chmod(old.st_mode & (0o777 if draft.stat().st_gid == old.st_gid else 0o707))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _row_groups(batches: Iterator[pa.RecordBatch], size: int = 1 << 26) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    held = 0
    for batch in batches:
        group.append(batch)
        held += batch.nbytes
        if held >= size:
            yield group
            group, held = [], 0
    if group:
        yield group
