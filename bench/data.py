"""Two streams of one event a millisecond; those of `b` fall halfway between those of `a`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

START = np.datetime64("2026-01-01", "us")
VARIANTS = ("text", "pair", "zipf", "nulls", "payload")


@dataclass(frozen=True)
class Shape:
    rows: int
    key_count: int
    variant: str = "plain"

    @property
    def keys(self) -> list[str]:
        return ["site", "key"] if self.variant == "pair" else ["key"]

    @property
    def payload(self) -> list[str]:
        return [f"p{i}" for i in range(10)] if self.variant == "payload" else []

    def key_shares(self) -> np.ndarray:
        weights = 1 / np.arange(1, self.key_count + 1) if self.variant == "zipf" else np.ones(self.key_count)
        return np.asarray(weights / weights.sum())

    @property
    def meeting_milliseconds(self) -> int:
        """How long an event waits, on average, for another with its key. Joins span this, so their output is linear."""
        return 2 * max(1, round(0.5 / float(np.square(self.key_shares()).sum())))


def make_stream(shape: Shape, random: np.random.Generator, offset_microseconds: int) -> pa.Table:
    if shape.variant == "zipf":
        keys = random.permutation(shape.key_count)[random.choice(shape.key_count, shape.rows, p=shape.key_shares())]
    else:
        keys = random.integers(shape.key_count, size=shape.rows)
    missing = random.random(shape.rows) < 0.1 if shape.variant == "nulls" else None
    columns = {
        "ts": pa.array(START + np.arange(shape.rows) * 1000 + offset_microseconds),
        "key": pa.array(keys),
        "val": pa.array(random.integers(10_000, size=shape.rows) / 100, mask=missing),
    }
    if shape.variant == "text":
        columns["key"] = pc.binary_join_element_wise("sensor", columns["key"].cast(pa.string()), "-")
    if shape.variant == "pair":
        columns |= {"site": pa.array(keys % 32), "key": pa.array(keys // 32)}
    return pa.table(columns | {name: random.random(shape.rows) for name in shape.payload})


def make_streams(shape: Shape, seed: int) -> tuple[pa.Table, pa.Table]:
    random = np.random.default_rng(seed)
    return make_stream(shape, random, 0), make_stream(shape, random, 500)
