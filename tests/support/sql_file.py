"""Reads and runs the SQL test files, whose format tests/README.md describes."""

import csv
import io
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

TIMEOUT_SECONDS = 120
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?")
FLAGS = {"expect": {"ordered", "approx"}, "expect-error": set(), "expect-text": set()}


@dataclass
class Section:
    line: int
    kind: str
    words: list[str]
    body: str = ""


@dataclass
class Run:
    command: Section
    files: dict[str, str] = field(default_factory=dict)
    stdin: str = ""
    expected: Section | None = None


def read_sections(text: str) -> list[Section]:
    sections: list[Section] = []
    for number, line in enumerate(io.StringIO(re.sub(r"@([0-9]{2}:[0-9]{2})", r"2026-01-01 \1", text)), 1):
        if line.startswith("=== "):
            kind, *words = shlex.split(line[4:])
            sections.append(Section(number, kind, words))
        elif sections:
            sections[-1].body += line
    return sections


def read_runs(text: str) -> list[Run]:
    runs: list[Run] = []
    files: dict[str, str] = {}
    stdin, previous = "", ""
    for section in read_sections(text):
        if section.kind == "file" and len(section.words) == 1:
            files[section.words[0]] = section.body
        elif section.kind == "stdin":
            stdin = section.body
        elif section.kind == "run":
            runs.append(Run(section, files, stdin))
            files, stdin = {}, ""
        elif previous == "run" and section.kind in FLAGS and FLAGS[section.kind] >= set(section.words):
            runs[-1].expected = section
        else:
            raise ValueError(f"line {section.line}: section {section.kind!r} is malformed or out of place")
        previous = section.kind
    if previous != "run" and previous not in FLAGS:
        raise ValueError("a test must end with a run or its expectation")
    return runs


def read_rows(text: str, ordered: bool) -> list[list[Decimal | str]]:
    rows = [
        [Decimal(cell) if NUMBER.fullmatch(cell) else cell for cell in row or [""]]
        for row in csv.reader(io.StringIO(text))
    ]
    if not ordered:
        rows[1:] = sorted(rows[1:], key=lambda row: [(isinstance(cell, str), cell) for cell in row])
    return rows


def same_csv(got: str, wanted: str, ordered: bool = False, approx: bool = False) -> bool:
    def same_cell(a: Decimal | str, b: Decimal | str) -> bool:
        if approx and isinstance(a, Decimal) and isinstance(b, Decimal):
            return abs(a - b) * 10**9 <= max(abs(a), abs(b))
        return a == b

    left, right = read_rows(got, ordered), read_rows(wanted, ordered)
    return len(left) == len(right) and all(
        len(a) == len(b) and all(map(same_cell, a, b)) for a, b in zip(left, right, strict=True)
    )


def has_lines(got: str, wanted: str) -> bool:
    got = got.lower()
    return all(
        line.lstrip("!") not in got if line.startswith("!") else line in got for line in wanted.lower().splitlines()
    )


def meets(expected: Section | None, done: subprocess.CompletedProcess[str]) -> bool:
    if expected is None:
        return done.returncode == 0
    if expected.kind == "expect-error":
        return done.returncode == 1 and has_lines(done.stderr, expected.body)
    if expected.kind == "expect-text":
        return done.returncode == 0 and has_lines(done.stdout, expected.body)
    return done.returncode == 0 and same_csv(done.stdout, expected.body, **dict.fromkeys(expected.words, True))


def first_failure(runs: list[Run], weir: Path, options: list[str], folder: Path) -> str | None:
    for run in runs:
        for name, content in run.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content, encoding="utf-8")
        done = subprocess.run(
            [weir, "run", *options, "-c", run.command.body, *run.command.words],
            input=run.stdin,
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        if not meets(run.expected, done):
            wanted = f"{run.expected.kind}\n{run.expected.body}" if run.expected else "expect success\n"
            return (
                f"{run.command.line}: weir run {shlex.join(options + run.command.words)}\n{run.command.body}"
                f"--- {wanted}--- got exit status {done.returncode}\n{done.stdout[:4000]}{done.stderr[:8000]}"
            )
    return None
