"""Runs queries through the weir command, many to a process, and compares its rows with the model's."""

import json
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from .dataset import SOURCES, Dataset, format_csv, parse_time
from .lifetimes import Row
from .query import DEFAULT_SETTINGS, Answer, Query

Case = tuple[Query, Answer]

END_OF_RESULT = '{"end_of_result":1}\n'
SECONDS_ALLOWED = 60
OUT_OF_ORDER = "the output is not in time order (rows of one instant may be put in any order below)"
TIMED_OUT = "no answer in time"


def difference(case: Case, names: list[str], output: str) -> str | None:
    query, answer = case
    names = answer.added + names
    rows: list[Row] = []
    for line in output.splitlines():
        record = json.loads(line)
        if list(record) != [name + "_2" * (name in names[:i]) for i, name in enumerate(names)]:
            return f"wrong columns: {', '.join(record)}"
        values = zip(record.values(), answer.types, strict=True)
        rows.append(tuple(parse_time(v) if name == "time" and v is not None else v for v, name in values))
    got, wanted = Counter(rows), Counter(answer.rows)
    if got != wanted:
        missing, extra = (format_csv(names, answer.types, list(c.elements())) for c in (wanted - got, got - wanted))
        return f"wrong rows: these are missing\n{missing}and these are extra\n{extra}"
    times = [query.time_of(answer.added, row) for row in rows]
    return None if times == sorted(times) else OUT_OF_ORDER


def run_script(weir: Path, data: Dataset, statements: list[str]) -> tuple[str, str | None]:
    """The output, and what went wrong if anything did."""
    with TemporaryDirectory() as folder:
        for name in SOURCES:
            Path(folder, f"{name}.csv").write_text(data.csv(name))
        Path(folder, "script.sql").write_text(";\n".join([*map(data.declaration, SOURCES), *statements]))
        command = [weir, "run", "script.sql", "--format", "jsonl"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", timeout=SECONDS_ALLOWED)
        except subprocess.TimeoutExpired:
            return "", TIMED_OUT
    return done.stdout, f"exit status {done.returncode}: {done.stderr[:1500]}" if done.returncode else None


def faults(weir: Path, data: Dataset, cases: list[Case]) -> list[str | None]:
    """What is wrong with the engine's answer to each case."""
    statements, names = [], []
    for number, (query, _) in enumerate(cases):
        written, columns = query.write(f"view{number}_")
        statements += [f"SET {name} = {value}" for name, value in (DEFAULT_SETTINGS | dict(query.settings)).items()]
        statements += [*written, "SELECT 1 AS end_of_result"]
        names.append(columns)
    output, failure = run_script(weir, data, statements)
    if failure and len(cases) > 1:
        half = len(cases) // 2
        found = faults(weir, data, cases[:half]) + faults(weir, data, cases[half:])
        return found if any(found) else [f"only together with other queries: {failure}", *found[1:]]
    if failure:
        return [failure]
    results = output.split(END_OF_RESULT)[:-1]
    return [difference(*checked) for checked in zip(cases, names, results, strict=True)]
