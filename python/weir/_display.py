"""The first rows of a result, for a prompt or a notebook."""

from __future__ import annotations

import sys
import unicodedata
from html import escape

from weir import _native

SHOWN_ROWS = 10
SHOWN_CHARACTERS = 60


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _cell(text: str | None) -> str:
    if text is None:
        return "NULL"
    return _printable(text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "...")


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


class Preview:
    def __init__(self, query: _native.Query) -> None:
        self.is_plan = _native.traits(query)[1]
        run = _native.run(query)
        columns = _native.columns(run)
        self.header = [[_cell(name) for name, _ in columns], [type_name for _, type_name in columns]]
        self.rows: list[list[str | None]] = []
        limit = sys.maxsize if self.is_plan else SHOWN_ROWS + 1
        while len(self.rows) < limit and not _native.is_done(run):
            cells = _native.next_cells(run, limit - len(self.rows))
            self.rows += [cells[start : start + len(columns)] for start in range(0, len(cells), len(columns))]

    def _body(self) -> list[list[str]]:
        return [[_cell(text) for text in row] for row in self.rows[:SHOWN_ROWS]]

    def _footer(self) -> str:
        count = len(self.rows)
        return f"(first {SHOWN_ROWS} rows)" if count > SHOWN_ROWS else f"({count} row{'s' * (count != 1)})"

    def text(self) -> str:
        if self.is_plan:
            return "\n".join(_printable(row[0] or "") for row in self.rows)
        body = self._body()
        widths = [max(map(_width, column)) for column in zip(*self.header, *body, strict=True)]
        lines = [
            "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
            for row in [*self.header, ["-" * width for width in widths], *body]
        ]
        return "\n".join([*lines, self._footer()])

    def html(self) -> str:
        def rows(tag: str, table: list[list[str]]) -> str:
            return "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>" for row in table)

        head, body = rows("th", self.header), rows("td", self._body())
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{self._footer()}</p>"
