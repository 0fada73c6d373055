"""Every Arrow type comes in as the values that PyArrow says it holds, at any offset and in any chunks."""

import json
import random
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

weir = pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

TEXTS = ["", "short", "twelve bytes", "longer than twelve bytes, é"]
MOMENTS = [datetime(1969, 12, 31, 23, 59, 59), datetime(2026, 1, 1, 10)]
FLAT = [
    (pa.null(), []),
    (pa.bool_(), [True, False]),
    *[(pa.type_for_alias(f"int{bits}"), [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]) for bits in (8, 16, 32, 64)],
    *[(pa.type_for_alias(f"uint{bits}"), [0, 2**bits - 1]) for bits in (8, 16, 32, 64)],
    *[(kind, [-1.5, 2.0**-20, float("inf")]) for kind in (pa.float16(), pa.float32(), pa.float64())],
    *[(kind(9, 2), [Decimal("-1234567.89")]) for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)],
    *[(kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())],
    *[(kind, [date(1969, 12, 31), date(2026, 1, 1)]) for kind in (pa.date32(), pa.date64())],
    *[(kind, [time(23, 59, 59)]) for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))],
    *[(pa.timestamp(unit), MOMENTS) for unit in ("s", "ms", "us", "ns")],
    *[(pa.duration(unit), [timedelta(seconds=-90), timedelta(days=3)]) for unit in ("s", "ms", "us", "ns")],
    (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    (pa.dictionary(pa.uint32(), pa.int64()), list(range(10_000))),
]
NESTED = [
    (pa.list_(pa.string()), [[], ['a "line"\n', None]]),
    (pa.large_list(pa.list_(pa.int32())), [[[1, 2], None, []]]),
    *[(kind(pa.int64()), [[], [1, None]]) for kind in (pa.list_view, pa.large_list_view)],
    (pa.list_(pa.float64(), 2), [[0.5, None], [1.5, 2.5]]),
    (pa.struct({"a": pa.int64(), "b": pa.list_(pa.bool_())}), [{"a": 1, "b": [True]}, {"a": None, "b": None}]),
]


def awkward_column(kind, values):
    rng = random.Random(1)
    choices = [None, *values]
    array = pa.array([rng.choice(choices) for _ in range(9000)], kind)
    return pa.chunked_array([array.slice(3, 8500), array.slice(0, 0), array.slice(8991)])


def through_weir(column):
    with weir.connect() as db:
        db.table("t", pa.table({"x": column}))
        table = db.sql("SELECT x FROM t").to_arrow()
    table.validate(full=True)
    return table["x"].to_pylist()


@pytest.mark.parametrize(("kind", "values"), FLAT, ids=[str(kind) for kind, _ in FLAT])
def test_a_flat_type(kind, values):
    column = awkward_column(kind, values)
    assert through_weir(column) == column.to_pylist()


@pytest.mark.parametrize(("kind", "values"), NESTED, ids=[str(kind) for kind, _ in NESTED])
def test_a_nested_type_is_json(kind, values):
    column = awkward_column(kind, values)
    assert [text and json.loads(text) for text in through_weir(column)] == column.to_pylist()


@pytest.mark.parametrize("ends", [pa.int16(), pa.int32(), pa.int64()], ids=str)
def test_runs(ends):
    runs = pc.run_end_encode(awkward_column(pa.string(), TEXTS).combine_chunks(), run_end_type=ends)
    column = pa.chunked_array([runs.slice(5), runs.slice(8400, 3)])
    assert through_weir(column) == column.to_pylist()


def test_list_views_may_overlap_and_go_backwards():
    column = pa.ListViewArray.from_arrays([2, 0, 1], [1, 3, 0], [7, 8, 9])
    assert through_weir(column) == ["[9]", "[7,8,9]", "[]"]


def test_buffers_that_are_unaligned_or_absent_and_nulls_that_are_not_counted():
    values = pa.py_buffer(b"-" + struct.pack("3q", 1, 2, 3)).slice(1)
    column = pa.Array.from_buffers(pa.int64(), 3, [pa.py_buffer(b"\x05"), values], null_count=-1)
    assert through_weir(column) == [1, None, 3]
    assert through_weir(pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(bytes(8)), pa.py_buffer(b"")])) == [
        ""
    ]


def test_a_failing_producer_gives_its_reason():
    def batches():
        yield pa.record_batch({"x": [1]})
        raise ValueError("the feed broke")

    with weir.connect() as db, pytest.raises(weir.FileError, match="the feed broke"):
        db.table("t", pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches()))


def test_a_map_is_an_array_of_entries():
    column = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))
    assert through_weir(column) == ['[{"key":"a","value":1}]']


@pytest.mark.parametrize(
    "column",
    [pa.array([b"bytes"]), pa.array([datetime(9999, 12, 31)]), pa.array([2**31 - 1], pa.date32())],
    ids=["type", "range", "date range"],
)
def test_a_column_that_cannot_be_read_fails_only_the_query_that_needs_it(column):
    with weir.connect() as db:
        db.table("t", pa.table({"odd": column, "v": [1]}))
        assert list(db.sql("SELECT v FROM t")) == [(1,)]
        with pytest.raises(weir.Error, match='column "odd"'):
            db.sql("SELECT odd FROM t").to_arrow()


def test_a_frame_out_of_order_across_chunks_is_sorted_and_its_bad_row_is_named():
    early, late = MOMENTS
    with weir.connect() as db:
        db.stream("s", pa.table({"ts": pa.chunked_array([[late, late], [early, late]]), "v": [1, 2, 3, 4]}))
        assert list(db.sql("SELECT v FROM s")) == [(3,), (1,), (2,), (4,)]
        db.stream("s", pa.table({"ts": [early, None], "v": [1, 2]}))
        with pytest.raises(weir.Error, match="row 2: the row has no event time"):
            db.sql("SELECT v FROM s").to_arrow()


def test_text_that_passes_through_is_not_copied_and_outlives_its_source():
    texts = [None if n % 7 == 0 else "é" * (n % 20) for n in range(30_000)]
    source = pa.table({"x": texts}).slice(3)
    data = source["x"].chunk(0).buffers()[2]
    within = range(data.address, data.address + data.size)
    with weir.connect() as db:
        db.table("t", source)
        whole, some = db.sql("SELECT x FROM t").to_arrow(), db.sql("SELECT x FROM t LIMIT 9000 OFFSET 5").to_arrow()
    del source, data
    whole.validate(full=True)
    assert all(chunk.buffers()[2].address in within for chunk in whole["x"].chunks)
    assert whole["x"].to_pylist() == texts[3:]
    assert some["x"].to_pylist() == texts[8:9008]
