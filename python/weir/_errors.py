from typing import NoReturn


class Error(Exception):
    """Any failure in Weir. Its text shows the place, the cause and the likely cure.

    `line` and `column` count from 1 in the SQL, and are None where the error has no place there.
    """

    __module__ = "weir"
    hint: str | None = None
    line: int | None = None
    column: int | None = None

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message

    def __init_subclass__(cls) -> None:
        cls.__module__ = cls.__module__.removesuffix("._errors")


class ParseError(Error):
    """The text is not SQL."""


class QueryError(Error):
    """The SQL has no meaning: an unknown name, a wrong type."""


class DataError(Error):
    """A bad row, or an expression that fails on one."""


class FileError(Error):
    """A file cannot be read or written."""


class OutOfMemoryError(Error):
    """The query went past the memory budget."""


class CancelledError(Error):
    """The work was stopped by `Connection.cancel`."""


class UsageError(Error):
    """A call or a setting is wrong."""


class InternalError(Error):
    """A fault in Weir."""


BY_STATUS: dict[int, type[Error]] = {
    1: ParseError,
    2: QueryError,
    3: DataError,
    4: FileError,
    5: OutOfMemoryError,
    6: CancelledError,
    7: UsageError,
    8: InternalError,
    9: FileError,
}


def raise_error(status: int, text: bytes, message: bytes, hint: bytes, line: int, column: int) -> NoReturn:
    """Called by the extension with the fields of a WeirError."""
    error = BY_STATUS[status](text.decode(errors="backslashreplace").removeprefix("error: ").rstrip())
    error.message = message.decode(errors="backslashreplace")
    error.hint = hint.decode(errors="backslashreplace") or None
    error.line, error.column = line or None, column or None
    raise error from None
