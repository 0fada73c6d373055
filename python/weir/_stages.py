"""How a query splits, and the tasks of its stages. "Several machines" in weir.h has the rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from weir import _native
from weir._result import Result, _reading

if TYPE_CHECKING:
    import pyarrow as pa


class Role(IntEnum):
    BROADCAST = 0
    ANYHOW = 1
    BY_KEY = 2


class Input(NamedTuple):
    role: Role
    keys: list[str]


class Stage(NamedTuple):
    text: str
    source: str | None
    reads: bytes  # a flag for each column of the source
    reader: int
    is_single: bool
    is_broadcast: bool


@dataclass(frozen=True)
class Split:
    reason: str | None
    inputs: dict[str, Input]
    reads_horizon: bool
    stages: list[Stage]
    now: int

    @classmethod
    def of(cls, result: Result) -> Split:
        reason, inputs, reads_horizon, stages, now = _native.split(result._query)
        named = {name: Input(Role(role), keys) for name, role, keys in inputs}
        return cls(reason, named, reads_horizon, [Stage(*stage) for stage in stages], now)

    def feeders(self, reader: int) -> list[int]:
        return [index for index, stage in enumerate(self.stages) if index and stage.reader == reader]

    def parts(self, index: int, most: int) -> int:
        """How many parts the stage deals its rows to."""
        stage = self.stages[index]
        return 1 if stage.is_broadcast or self.stages[stage.reader].is_single else most


class Task:
    def __init__(self, result: Result, split: Split, stage: int, number: int, most_parts: int) -> None:
        self._handle = _native.task(result._query, stage, split.parts(stage, most_parts), number, split.now)

    def add(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            _native.add_block(self._handle, block)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """What any stage but the first gives, each with the part that it is for."""
        while block := _native.next_block(self._handle):
            yield block

    def batches(self) -> Iterator[pa.RecordBatch]:
        """What the first stage gives."""
        with _reading(_native.task_stream(self._handle)) as reader:
            yield from reader
