"""The one place where an error becomes a sentence and an exit code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import psycopg

from sql_surgeon.database.remote import as_sql_error
from sql_surgeon.errors import NO_DATA, Cancelled, SqlError

_BAD_ARGUMENT = ("22", "54", NO_DATA)  # a wrong value, one too large, or an unknown id


class Exit(IntEnum):
    BAD_RESULT = 1  # a regression, or a query with an error
    BAD_INPUT = 2  # an argument or a file
    SERVER = 3  # it could not be reached, or refused the call
    INTERRUPTED = 130


class Failure(Exception):
    """A command cannot go on, for the reason in this sentence."""

    def __init__(self, sentence: str, code: Exit = Exit.BAD_INPUT) -> None:
        super().__init__(sentence)
        self.code = code


def sentence(*parts: str | None) -> str:
    """A message, its detail and its hint on one line."""
    lines = (" ".join(part.split()) for part in parts if part)
    return " ".join(line if line.endswith((".", "?", "!")) else f"{line}." for line in lines)


def _failure(error: BaseException) -> Failure | None:
    if isinstance(error, psycopg.Error):
        error = as_sql_error(error)
    match error:
        case Failure():
            return error
        case SqlError(sqlstate, message, hint, detail):
            code = Exit.BAD_INPUT if sqlstate.startswith(_BAD_ARGUMENT) else Exit.SERVER
            return Failure(sentence(message, detail, hint), code)
        case OSError():
            place = f"{error.filename}: " if error.filename else ""
            return Failure(sentence(f"{place}{error.strerror or error}"))
        case Cancelled() | KeyboardInterrupt():
            return Failure(sentence(str(error) or "cancelled"), Exit.INTERRUPTED)
    return None


@contextmanager
def exit_on_failure() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not (failure := _failure(error)):
            raise
        print(f"sql-surgeon: {failure}", file=sys.stderr)
        sys.exit(failure.code)
