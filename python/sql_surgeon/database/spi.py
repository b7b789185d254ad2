"""The Database of the backend that we run in."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import plpy

from sql_surgeon.database.protocol import Row
from sql_surgeon.database.timer import backend_timer
from sql_surgeon.errors import INTERNAL_ERROR, QUERY_CANCELED, Cancelled, QueryError, Timeout


class _RollBack(Exception):
    pass


class SpiDatabase:
    def query(self, sql: str, *values: str | None) -> list[Row]:
        with _translated_errors():
            return list(_prepared(sql, len(values)).execute(values))

    def execute(self, sql: str) -> None:
        # As a value, since PL/Python does not convert a statement's text to the server's encoding.
        self.query("SELECT surgeon._run($1, false, false)", sql)

    def fetch(self, sql: str, *, read_only: bool) -> str | None:
        rows = self.query(
            "SELECT surgeon._run($1, true, $2::boolean) AS value", sql, str(read_only)
        )
        value: str | None = rows[0]["value"]
        return value

    def describe(self, sql: str) -> list[tuple[str, int, int]]:
        with _translated_errors():
            result = plpy.execute(sql)
        return list(zip(result.colnames(), result.coltypes(), result.coltypmods(), strict=True))

    @contextmanager
    def scratch(self) -> Iterator[None]:
        with suppress(_RollBack), plpy.subtransaction():
            yield
            raise _RollBack

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        timer = backend_timer()
        caller_has_timeout = timer.statement_timeout_is_running()
        failure: BaseException | None = None
        timer.start(seconds)
        try:
            yield
        except BaseException as error:
            failure = error
        if timer.stop():
            # Our timer sent one cancel. Take exactly that one, even if it came too late.
            cancel = failure if isinstance(failure, Cancelled) else None
            try:
                self.check_cancel()
            except Cancelled as pending:
                if cancel:
                    raise
                cancel = pending
            if cancel and caller_has_timeout and not timer.statement_timeout_is_running():
                raise cancel
            if isinstance(failure, Cancelled):
                raise Timeout from None
        if failure:
            raise failure

    def check_cancel(self) -> None:
        self.query("SELECT")

    def notice(self, message: str) -> None:
        with _translated_errors():
            plpy.notice(message)


@lru_cache(maxsize=64)
def _prepared(sql: str, values: int) -> Any:
    return plpy.prepare(sql, ["pg_catalog.text"] * values)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (plpy.SPIError, plpy.Error) as error:
        data = getattr(error, "spidata", None)
        message = str(error)
        if data is None:
            sqlstate = getattr(error, "sqlstate", None) or INTERNAL_ERROR
            failure = QueryError(sqlstate, message)
        else:
            code, detail, hint, _, position = data[:5]
            failure = QueryError(_sqlstate(code), message, hint, detail, position or None)
        if failure.sqlstate == QUERY_CANCELED:
            raise Cancelled(message) from None
        raise failure from None


def _sqlstate(code: int) -> str:
    """The server packs the five characters into six bits each."""
    return "".join(chr(ord("0") + (code >> 6 * place & 0x3F)) for place in range(5))
