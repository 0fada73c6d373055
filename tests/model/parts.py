"""Runs random queries in parts, as a cluster would, and compares their rows with those of one run.

The split is checked by sharing out the inputs as it says, and the stages by passing their blocks along.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

import pyarrow as pa

import weir
from weir import _native
from weir._stages import Role, Split, Task

from .check import make_round
from .dataset import SOURCES, Dataset
from .lifetimes import OPEN_END, OPEN_START

PARTS = 3


def tally(batches: Iterator[pa.RecordBatch]) -> Counter:
    def values(column: pa.Array) -> list:
        return (column.view(pa.int64()) if pa.types.is_timestamp(column.type) else column).to_pylist()

    return Counter(row for batch in batches for row in zip(*map(values, batch.columns), strict=True))


class Cluster:
    """Machines with one query, each with the rows that it is handed."""

    def __init__(self, folder: Path, data: Dataset, statements: list[str], rng: Random) -> None:
        self.folder, self.data, self.rng = folder, data, rng
        self.hand(data.rows)
        self.db = weir.connect(threads=1)
        self.db.sql(f"SET batch_size = {rng.choice([1, 3, 2048])}")
        for name in SOURCES:
            self.db.sql(data.declaration(name).replace(f"'{name}.csv'", weir.literal(f"{folder}/{name}.csv")))
        self.result = self.db.sql(";".join(statements))
        self.whole = tally(self.result.batches())
        self.split = Split.of(self.result)

    def hand(self, rows: dict[str, list]) -> None:
        held = replace(self.data, rows=rows)
        for name in rows:
            (self.folder / f"{name}.csv").write_text(held.csv(name))

    def by_keys(self, keys: list[int]) -> Counter:
        homes: dict[tuple, int] = {}
        shares: list[dict[str, list]] = [{name: [] for name in self.split.inputs} for _ in range(PARTS)]
        for name, (role, columns) in self.split.inputs.items():
            places = [SOURCES[name][1].split().index(columns[key]) for key in keys if columns]
            for row in self.data.rows[name]:
                part = self.rng.randrange(PARTS)
                if role == Role.BY_KEY:
                    part = homes.setdefault(tuple(row[place] for place in places), len(homes) % PARTS)
                for share in shares if role == Role.BROADCAST else [shares[part]]:
                    share[name].append(row)
        first, last = self.data.extent(frozenset(self.split.inputs))
        told = first if first != OPEN_END else 2**63 - 1, last if last != OPEN_START else -(2**63)
        if self.split.reads_horizon:
            _native.set_horizon(self.result._query, *told)
        rows: Counter = Counter()
        for share in shares:
            self.hand(share)
            rows += tally(self.result.batches())
        return rows

    def tasks(self, index: int) -> Iterator[Task]:
        stage = self.split.stages[index]
        if stage.source:
            rows = self.data.rows[stage.source]
            edges = [0, *sorted(self.rng.randint(0, len(rows)) for _ in range(2)), len(rows)]
            for number in range(3):
                self.hand({stage.source: rows[edges[number] : edges[number + 1]]})
                yield Task(self.result, self.split, index, number, PARTS)
            return
        blocks = [
            (None if self.split.stages[feeder].is_broadcast else part, block)
            for feeder in self.split.feeders(index)
            for task in self.tasks(feeder)
            for part, block in task.blocks()
        ]
        for number in range(1 if stage.is_single else PARTS):
            task = Task(self.result, self.split, index, number, PARTS)
            task.add(block for part, block in blocks if part in (None, number))
            yield task

    def by_stages(self) -> Counter:
        return sum((tally(task.batches()) for task in self.tasks(0)), Counter())


def check_parts(folder: Path, seed: int) -> tuple[list[str], Counter]:
    """What went wrong in a round, and how many of its queries ran in each way."""
    data, cases = make_round(seed)
    rng, faults, ways = Random(seed), [], Counter()
    for query, _ in cases:
        statements = query.write()[0]
        cluster = Cluster(folder, data, statements, rng)
        split = cluster.split
        answers = {"stages": cluster.by_stages()}
        if not split.reason:
            keys = list(range(max(len(each.keys) for each in split.inputs.values())))
            answers |= {f"keys {chosen}": cluster.by_keys(chosen) for chosen in [keys, *([key] for key in keys[:4])]}
        shared = [stage for stage in split.stages if not stage.source and not stage.is_single]
        ways["whole" if split.reason else "by key" if keys else "anyhow"] += 1
        ways["in stages"] += bool(split.reason and shared)
        ways["with the horizon"] += split.reads_horizon and not split.reason
        for way, rows in answers.items():
            if rows != cluster.whole:
                wrong = f"missing {cluster.whole - rows}, extra {rows - cluster.whole}"
                faults.append(f"seed {seed}, by {way}: {';'.join(statements)}\n{split}\n{wrong}")
    return faults, ways
