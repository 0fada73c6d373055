"""Data on its way to and from the Arrow interfaces. PyArrow is slow to import, so it is imported where needed."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = ArrowStream | Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | os.PathLike[str]


@dataclass
class StreamCapsule:
    capsule: object

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.capsule


@dataclass
class BatchCapsules:
    capsules: tuple[object, object]

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.capsules


def _has_row_numbers(data: Any) -> bool:
    """Whether it is a pandas frame whose index only numbers its rows. After a filter, Arrow makes that a column."""
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(data, pandas.DataFrame) and not data.index.name and data.index.dtype.kind == "i")


def _is_one_row(data: Mapping[str, Any]) -> bool:
    return any(isinstance(value, str | Mapping) or not isinstance(value, Iterable) for value in data.values())


def as_arrow(data: Data) -> ArrowStream:
    if hasattr(data, "__arrow_c_stream__") and not _has_row_numbers(data):
        return cast(ArrowStream, data)

    import pyarrow as pa

    table: ArrowStream
    if _has_row_numbers(data):
        table = pa.Table.from_pandas(data, preserve_index=False)
    elif isinstance(data, (str, os.PathLike)):
        if not os.fspath(data).lower().endswith(".parquet") and not os.path.isdir(data):
            raise ValueError(
                f"{os.fspath(data)!r} is not Parquet; read CSV and JSON with CREATE STREAM ... FROM 'path'"
            )
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(data)
    elif isinstance(data, Mapping):
        table = pa.Table.from_pylist([dict(data)]) if _is_one_row(data) else pa.table(dict(data))
    elif isinstance(data, Sequence) and all(isinstance(row, Mapping) for row in data):
        rows = cast(Sequence[Mapping[str, Any]], data)
        names = dict.fromkeys(name for row in rows for name in row)
        table = pa.table({name: [row.get(name) for row in rows] for name in names})
    else:
        raise TypeError(
            f"cannot read a {type(data).__name__}; give a data frame, an Arrow table, "
            "a dict of columns, a list of dicts or the path of a Parquet file"
        )
    return table
