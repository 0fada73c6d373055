from __future__ import annotations

import os
import threading
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from weir import _native
from weir._arrow import ArrowStream, Data, as_arrow
from weir._errors import UsageError
from weir._result import Result
from weir._subscription import Subscribers
from weir._values import as_parameter

Path = str | os.PathLike[str]


def connect(
    directory: Path | None = None,
    *,
    threads: int | None = None,
    memory: int | str | None = None,
    rejects: Path | None = None,
) -> Connection:
    """Opens the database in the folder `directory`, which is made if it is missing, or else one in memory.

    `memory` is bytes, or a size such as "512MB". With `rejects`, bad rows go to that file instead of raising.
    """
    handle = _native.connect(None if directory is None else os.fspath(directory), threading.main_thread().ident or 0)
    settings = {"threads": threads, "memory": memory, "rejects": None if rejects is None else os.fspath(rejects)}
    for name, value in settings.items():
        if value is not None:
            _native.set(handle, name, str(value))
    return Connection(handle, is_stored=directory is not None)


class Connection:
    """Streams, tables, views and settings. Any thread may use it; `weir.connect` makes one."""

    def __init__(self, handle: _native.Connection, *, is_stored: bool = False) -> None:
        self._is_stored = is_stored
        self._open_handle: _native.Connection | None = handle
        self._subscribers = Subscribers()

    @property
    def _handle(self) -> _native.Connection:
        if self._open_handle is None:
            raise UsageError("the connection is closed")
        return self._open_handle

    def sql(self, text: str, *parameters: object) -> Result | Any:
        """Runs statements at once. If they end with a query, returns it as a lazy `Result`, and otherwise None.

        With `parameters`, the text is one statement, and they are the values of its $1, $2, and so on.
        """
        if parameters:
            values = tuple(as_parameter(value) for value in parameters)
            query = _native.run_statement(_native.statement(self._handle, text), values)
        else:
            script = _native.script(self._handle, text)
            query = _native.next_query(script)
            if query is not None and _native.next_query(script) is not None:
                raise UsageError("the text holds more than one query; give each to its own call of sql()")
        self._subscribers.deliver()
        return None if query is None else Result(self._handle, query, self._subscribers)

    def stream(self, name: str, data: Data, *, event_time: str | None = None, until: str | None = None) -> None:
        """Names `data` as a finite stream, in place of any other of that name. Its rows may be in any order.

        `event_time` and `until` are column names or SQL expressions. The data is not copied, so do not change it.
        """
        _native.add_stream(self._handle, name, _readable(data).__arrow_c_stream__(), event_time, until)

    def table(self, name: str, data: Data) -> None:
        """Names `data` as a table, whose rows hold at all times. The data is not copied, so do not change it."""
        _native.add_table(self._handle, name, _readable(data).__arrow_c_stream__())

    def push(self, name: str, data: Data) -> None:
        """Adds rows to a table, or to a stream declared without FROM. They are all taken, or all refused."""
        import pyarrow as pa

        table = pa.RecordBatchReader.from_stream(_readable(data)).read_all()
        if table.num_rows:
            columns = [column.combine_chunks() for column in table.columns]
            _native.push(self._handle, name, *pa.record_batch(columns, names=table.column_names).__arrow_c_array__())
        self._subscribers.deliver()

    def advance(self, name: str, time: datetime) -> None:
        """Promises that no later row of the stream is before `time`, which is UTC unless it has a zone."""
        since_1970 = time - datetime(1970, 1, 1, tzinfo=None if time.utcoffset() is None else UTC)
        nanoseconds = since_1970 // timedelta(microseconds=1) * 1000 + getattr(time, "nanosecond", 0)
        _native.advance(self._handle, name, nanoseconds)
        self._subscribers.deliver()

    def flush(self) -> None:
        """Moves every stream just past its newest event."""
        self.sql("FLUSH")

    def end(self, name: str) -> None:
        """Ends a pushed stream: time runs out, and every window closes."""
        _native.end(self._handle, name)
        self._subscribers.deliver()

    def poll(self) -> None:
        """Serves the subscribers and sinks whose input moves by itself: a pipe, IDLE or ARRIVAL. It does not wait."""
        _native.poll(self._handle)
        self._subscribers.deliver()

    def cancel(self) -> None:
        """Makes the work in progress, on any thread, raise `CancelledError`. So does later work, until `resume`."""
        _native.cancel(self._handle, True)

    def resume(self) -> None:
        """Allows work again after `cancel`."""
        _native.cancel(self._handle, False)

    @property
    def reject_count(self) -> int:
        """How many rows have gone to the rejects file."""
        return _native.reject_count(self._handle)

    def close(self) -> None:
        """Ends the subscriptions, and lets go of the data and the folder. Results already made stay usable."""
        self._subscribers.close()
        handle, self._open_handle = self._open_handle, None
        if handle is not None and self._is_stored:
            _native.stop_writing(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _readable(data: Data) -> ArrowStream:
    # A result needs its connection to run, so it cannot be read from inside a call on that connection.
    return data.to_arrow() if isinstance(data, Result) else as_arrow(data)
