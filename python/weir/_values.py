"""Python's values in SQL, as parameters or as text, so that whatever they hold stays a value."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from json import dumps
from typing import Any

from weir._errors import UsageError


class Type(IntEnum):
    """WeirType. A string is UNTYPED: it is read by its use, as a quoted literal is."""

    UNTYPED = 0
    BOOLEAN = 1
    BIGINT = 5
    DOUBLE = 7
    DECIMAL = 8
    DATE = 10
    TIME = 11
    TIMESTAMP = 12
    INTERVAL = 13
    JSON = 14


def _interval(span: timedelta) -> str:
    nanoseconds = span.microseconds * 1000 + getattr(span, "nanoseconds", 0)  # Only pandas has them.
    return f"{span.days} days {span.seconds:+} seconds {nanoseconds:+} nanoseconds"


def _plain(value: Any) -> object:
    """Without the wrappers of enums, NumPy and pandas."""
    if isinstance(value, Enum):
        return value.value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__module__ == "numpy" and value.ndim == 0:
        import pyarrow as pa

        # item() would give a time in nanoseconds as a number.
        return pa.scalar(value).as_py() if value.dtype.str.endswith("[ns]") else value.item()
    return value


# A class comes before any that it derives from.
KINDS: list[tuple[Any, Type, Callable[[Any], str]]] = [
    (str, Type.UNTYPED, str.__str__),
    (bool, Type.BOOLEAN, str),
    (int, Type.BIGINT, int.__repr__),
    (float, Type.DOUBLE, float.__repr__),
    (Decimal, Type.DECIMAL, "{:f}".format),
    (datetime, Type.TIMESTAMP, lambda moment: moment.isoformat(" ")),
    (date, Type.DATE, date.isoformat),
    (time, Type.TIME, time.isoformat),
    (timedelta, Type.INTERVAL, _interval),
    (dict | list, Type.JSON, dumps),
]


def as_parameter(value: object) -> tuple[Type, str | None]:
    value = _plain(value)
    if value is None:
        return Type.UNTYPED, None
    for kind, weir_type, write in KINDS:
        if isinstance(value, kind):
            return weir_type, write(value)
    raise UsageError(f"SQL has no value of type {type(value).__name__}")


def identifier(name: str) -> str:
    """The name of a column, stream, table or view, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A value as a SQL expression. It takes whatever a parameter may be."""
    weir_type, text = as_parameter(value)
    if text is None:
        return "NULL"
    if weir_type in (Type.BIGINT, Type.DECIMAL):
        if not Decimal(text).is_finite():
            raise UsageError(f"a DECIMAL cannot be {text}")
        return f"({text})"
    quoted = "'" + text.replace("'", "''") + "'"
    return quoted if weir_type is Type.UNTYPED else f"CAST({quoted} AS {weir_type.name})"
