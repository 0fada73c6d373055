"""Weir: SQL over event streams.

>>> db = weir.connect()
>>> db.stream("readings", frame, event_time="ts")
>>> db.sql("SELECT meter, avg(usage) FROM readings [TUMBLE 1 HOUR] GROUP BY meter").to_pandas()
"""

from weir import spark
from weir._connection import Connection, connect
from weir._errors import (
    CancelledError,
    DataError,
    Error,
    FileError,
    InternalError,
    OutOfMemoryError,
    ParseError,
    QueryError,
    UsageError,
)
from weir._native import version as _version
from weir._result import Result
from weir._subscription import Subscription
from weir._values import identifier, literal

__version__ = _version
__all__ = [
    "CancelledError",
    "Connection",
    "DataError",
    "Error",
    "FileError",
    "InternalError",
    "OutOfMemoryError",
    "ParseError",
    "QueryError",
    "Result",
    "Subscription",
    "UsageError",
    "connect",
    "identifier",
    "literal",
    "spark",
]
