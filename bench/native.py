"""Compiles loops.c for this machine, and calls it."""

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

import weir
from bench.timing import Answer

HERE = Path(__file__).resolve().parent


class Events(ctypes.Structure):
    _fields_ = (("count", ctypes.c_size_t), *((name, ctypes.c_void_p) for name in ("time", "key", "value")))


class Totals(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_int64), ("totals", ctypes.c_double * 16))


@functools.cache
def library() -> ctypes.CDLL:
    flags = ["-std=c17", "-D_GNU_SOURCE", "-O3", "-march=native", "-ffp-contract=off", "-fno-strict-aliasing"]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/loops.so"
        files = [f"-I{HERE.parent}/include", str(HERE / "loops.c"), "-shared", "-fPIC", "-o", path]
        subprocess.run([os.environ.get("CC", "cc"), *flags, *files], check=True)
        loaded = ctypes.CDLL(path)
    loaded.total_stream.restype = ctypes.c_char_p
    return loaded


def run_loop(name: str, a: pa.Table, b: pa.Table, span_microseconds: int, total_count: int) -> Answer:
    def events(table: pa.Table) -> Events:
        return Events(table.num_rows, *(table[column].chunk(0).buffers()[1].address for column in ("ts", "key", "val")))

    totals = Totals()
    inputs = [ctypes.byref(events(table)) for table in (a, b)]
    library()[f"loop_{name}"](*inputs, ctypes.c_int64(span_microseconds), ctypes.byref(totals))
    return (totals.rows, *totals.totals[:total_count])


def total_result(result: weir.Result, columns: Sequence[str]) -> Answer:
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = result.__arrow_c_stream__()
    stream = ctypes.c_void_p(get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_array_stream"))
    names = (ctypes.c_char_p * len(columns))(*(name.encode() for name in columns))
    totals = Totals()
    if failure := library().total_stream(stream, names, ctypes.c_size_t(len(columns)), ctypes.byref(totals)):
        raise weir.Error(failure.decode())
    return (totals.rows, *totals.totals[: len(columns)])
