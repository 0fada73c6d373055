"""Python's values as those of $1, $2, …: each is a WeirType and its text."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from json import dumps
from numbers import Integral
from typing import Any

from weir._errors import UsageError

UNTYPED, BOOLEAN, BIGINT, DOUBLE, DECIMAL, DATE, TIME, TIMESTAMP, INTERVAL, JSON = 0, 1, 5, 7, 8, 10, 11, 12, 13, 14

# A class comes before any that it derives from. A string is read by its use, as a quoted literal is.
KINDS: list[tuple[Any, int, Callable[[Any], str]]] = [
    (str, UNTYPED, str),
    (bool, BOOLEAN, str),
    (Integral, BIGINT, str),
    (float, DOUBLE, str),
    (Decimal, DECIMAL, str),
    (datetime, TIMESTAMP, str),
    (date, DATE, str),
    (time, TIME, str),
    (timedelta, INTERVAL, lambda span: f"{span // timedelta(microseconds=1)} microseconds"),
    (dict | list, JSON, dumps),
]


def as_parameter(value: object) -> tuple[int, str | None]:
    if value is None:
        return UNTYPED, None
    for kind, weir_type, write in KINDS:
        if isinstance(value, kind):
            return weir_type, write(value)
    raise UsageError(f"a parameter cannot be of type {type(value).__name__}")
