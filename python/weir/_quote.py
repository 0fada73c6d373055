"""Python values as SQL text, so that whatever they hold stays a value."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal


def identifier(name: str) -> str:
    """The name of a column, stream, table or view, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | bool | int | float | Decimal | date | time | timedelta | None) -> str:
    """A value as a SQL expression."""
    match value:
        case None:
            return "NULL"
        case str():
            return "'" + value.replace("'", "''") + "'"
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return f"({value:d})"
        case float():
            return f"CAST('{float(value)!r}' AS DOUBLE)"
        case Decimal() if value.is_finite():
            return f"({value:f})"
        case datetime():
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
        case time():
            return f"TIME '{value.isoformat()}'"
        case timedelta():
            return f"INTERVAL '{value // timedelta(microseconds=1)} microseconds'"
    raise TypeError(f"{value!r} has no SQL literal")
