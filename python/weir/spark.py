"""Weir's SQL over Spark DataFrames. docs/scaling.md is the guide.

>>> weir.spark.sql("SELECT meter, avg(usage) FROM readings [TUMBLE 1 HOUR] GROUP BY meter", readings=frame)
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from weir._spark_driver import Driver

__all__ = ["Input", "SplitWarning", "explain", "sql", "stream", "table"]


class SplitWarning(UserWarning):
    """The query does not split by one key, so it runs in stages or in part on one worker. Its rows are right."""


@dataclass(frozen=True)
class Input:
    """A DataFrame, with how a query reads it. `stream` and `table` make one."""

    frame: DataFrame
    is_table: bool = False
    event_time: str | None = None
    until: str | None = None


def stream(frame: DataFrame, *, event_time: str | None = None, until: str | None = None) -> Input:
    """A stream whose times are these columns or SQL expressions."""
    return Input(frame, event_time=event_time, until=until)


def table(frame: DataFrame) -> Input:
    """A table, whose rows hold at all times. Where it meets a stream, it is broadcast."""
    return Input(frame, is_table=True)


def sql(
    query: str, /, *, partitions: int | None = None, memory: int | str = "1GB", **inputs: DataFrame | Input
) -> DataFrame:
    """Checks a query over the named DataFrames, and returns its rows as a DataFrame, which is as lazy as any other.

    CREATE VIEW statements may come before the query. `partitions` is by default the cluster's cores, if known.
    `memory` is the budget of each task; rows beyond it wait on disk.
    """
    driver = _driver(query, inputs, memory)
    if driver.split.reason and driver.reads_input:
        warnings.warn(f"the query does not split by one key:\n{driver.explain()}", SplitWarning, stacklevel=2)
    return driver.build(partitions)


def explain(query: str, /, **inputs: DataFrame | Input) -> str:
    """The stages that `sql` would run, one to a line, each above those that it reads."""
    return _driver(query, inputs, None).explain()


def _driver(query: str, inputs: dict[str, DataFrame | Input], memory: int | str | None) -> Driver:
    # PySpark is slow to import, and optional.
    from weir._spark_driver import Driver

    return Driver(
        query, {name: each if isinstance(each, Input) else Input(each) for name, each in inputs.items()}, memory
    )
