"""The state of one call: its clock, its notes, and the guards around users' text."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.protocol import Database
from sql_surgeon.errors import CallError, QueryError, Timeout
from sql_surgeon.notes import Note
from sql_surgeon.settings import Settings
from sql_surgeon.units import duration

QUIET_SECONDS = 3
OUR_SEARCH_PATH = "pg_catalog, pg_temp"

# It runs before search_path is pinned, so every name and operator is qualified.
_SERVER = """
SELECT pg_catalog.current_setting('search_path') AS search_path,
       pg_catalog.current_schemas(true)::pg_catalog.text[] AS schemas,
       pg_catalog.current_setting('jit') AS jit,
       pg_catalog.getdatabaseencoding()::pg_catalog.text AS encoding,
       pg_catalog.current_setting('server_version_num')::pg_catalog.int4 AS version,
       pg_catalog.current_setting('transaction_read_only')::pg_catalog.bool AS read_only,
       pg_catalog.has_database_privilege(pg_catalog.current_database(), 'TEMP') AS may_use_temp,
       pg_catalog.pg_size_bytes(pg_catalog.current_setting('work_mem')) AS work_mem,
       pg_catalog.pg_size_bytes(pg_catalog.current_setting('effective_cache_size')) AS cache_bytes,
       pg_catalog.current_setting('random_page_cost')::pg_catalog.float8 AS random_page_cost,
       pg_catalog.current_setting('jit_above_cost')::pg_catalog.float8 AS jit_above_cost
"""
_RESET_PATH = "SELECT pg_catalog.set_config('search_path', NULL, true) AS path"
_CURRENT = """
SELECT key, pg_catalog.current_setting(key) AS value FROM pg_catalog.json_each($1::pg_catalog.json)
"""
_SET_LOCAL = """
SELECT pg_catalog.set_config(key, value, true) FROM pg_catalog.json_each_text($1::pg_catalog.json)
"""


@dataclass(frozen=True)
class Server:
    """The server's settings and facts, as they were for the caller when the call began."""

    search_path: str
    schemas: list[str]
    jit: str
    encoding: str
    version: int
    read_only: bool
    may_use_temp: bool
    work_mem: int
    cache_bytes: int
    random_page_cost: float
    jit_above_cost: float

    @property
    def has_skip_scan(self) -> bool:
        """Whether a B-tree scan can skip from one value of an untested leading key to the next."""
        return self.version >= 180000

    @property
    def temp_first(self) -> str:
        """The search_path under which scratch objects shadow real ones."""
        return f"pg_temp, {self.search_path}".rstrip(", ")


class Session:
    def __init__(self, db: Database, settings: Settings) -> None:
        self.db = db
        self.settings = settings
        self.server = Server(**db.query(_SERVER)[0])
        self.catalog = Catalog(db, self.server.schemas)
        self.notes: list[Note] = []
        self._callers_path = self.server.search_path
        self._started = self._last_notice = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def remaining(self) -> float:
        return self.settings.total_timeout - self.elapsed

    @property
    def why_no_scratch(self) -> str | None:
        """The reason why we cannot make temporary tables, or None if we can."""
        if self.server.read_only:
            return "the transaction is read-only"
        return None if self.server.may_use_temp else "you lack the TEMP right on this database"

    @property
    def why_no_copies(self) -> str | None:
        """The reason why we cannot copy a table's rows, or None if we can."""
        return self.why_no_scratch or (None if self.settings.execute else "execute is off")

    def note(self, code: str, **facts: object) -> None:
        self.notes.append(Note(code, facts))

    @property
    def own_search_path(self) -> str | None:
        """The caller's search_path, if it is not the one that a new session would have."""
        with self.db.scratch():  # pg_settings has it too, but lists every setting to find it
            default = self.db.query(_RESET_PATH)[0]["path"]
        return None if default == self.server.search_path else self.server.search_path

    @contextmanager
    def with_settings(self, **changes: Any) -> Iterator[None]:
        """Changes our options inside the block, such as to drop `params` for another statement."""
        kept, self.settings = self.settings, replace(self.settings, **changes)
        try:
            yield
        finally:
            self.settings = kept

    @contextmanager
    def notes_aside(self) -> Iterator[list[Note]]:
        """Collects the block's notes in a separate list, as its work may be discarded."""
        kept, self.notes = self.notes, []
        try:
            yield self.notes
        finally:
            self.notes = kept

    def progress(self, step: str) -> None:
        """Sends a NOTICE that names the next step, if the call has been silent for a while."""
        if time.monotonic() - self._last_notice > QUIET_SECONDS:
            self._last_notice = time.monotonic()
            self.db.notice(f"{duration(self.elapsed * 1000)}: {step}")

    def set_local(self, values: Mapping[str, str]) -> None:
        self.db.query(_SET_LOCAL, json.dumps(values))

    @contextmanager
    def as_caller(self, overrides: Mapping[str, str] | None = None) -> Iterator[None]:
        """Opens a subtransaction with the caller's search_path, and rolls it back at the end."""
        with self.db.scratch():
            self.set_local({"search_path": self._callers_path, **(overrides or {})})
            yield

    @contextmanager
    def temporary_tables_last(self) -> Iterator[None]:
        """Puts pg_temp last in the caller's search_path, so that a copy hides no real table."""
        outer, self._callers_path = (
            self._callers_path,
            f"{self._callers_path}, pg_temp".lstrip(", "),
        )
        try:
            yield
        finally:
            self._callers_path = outer

    @contextmanager
    def deadline(self, seconds: float | None = None) -> Iterator[None]:
        """Limits the block to `seconds`, or to the time that the call has left if that is less."""
        seconds = self.remaining if seconds is None else min(seconds, self.remaining)
        if seconds <= 0:
            raise Timeout
        with self.db.deadline(seconds):
            yield

    def fetch(
        self, sql: str, seconds: float | None = None, overrides: Mapping[str, str] | None = None
    ) -> Any:
        """Runs one read-only statement that holds users' text, and returns its JSON value."""
        with self.as_caller(overrides), self.deadline(seconds):
            return json.loads(self.db.fetch(sql, read_only=True) or "null")

    def build(self, sql: str, seconds: float | None = None, search_path: str | None = None) -> None:
        """Runs a statement that makes or fills scratch objects.

        They last until the enclosing scratch scope rolls back.
        """
        self.set_local({"search_path": search_path or self.server.search_path})
        try:
            with self.deadline(seconds):
                self.db.execute(sql)
        finally:
            self.set_local({"search_path": OUR_SEARCH_PATH})


@contextmanager
def open_session(db: Database, settings: Settings) -> Iterator[Session]:
    """Opens a Session whose every object, lock and setting is rolled back at the end."""
    with db.scratch(), ExitStack() as stack:
        if settings.role:
            try:
                stack.enter_context(db.acting_as(settings.role))
            except QueryError as error:
                hint = "The role option names a role that you are a member of."
                raise CallError(error.sqlstate, error.message, hint) from None
        session = Session(db, settings)
        session.set_local(_own_settings(settings))
        yield session


@contextmanager
def lasting_session(db: Database, settings: Settings) -> Iterator[Session]:
    """Opens a Session that keeps what is done inside it, unlike open_session."""
    session = Session(db, settings)
    with temporarily(db, _own_settings(settings)):
        yield session


@contextmanager
def temporarily(db: Database, values: Mapping[str, str]) -> Iterator[None]:
    """Changes settings for the block, and restores them without a rollback.

    After an error, the caller's rollback restores them.
    """
    kept = {row["key"]: row["value"] for row in db.query(_CURRENT, json.dumps(values))}
    db.query(_SET_LOCAL, json.dumps(values))
    yield
    db.query(_SET_LOCAL, json.dumps(kept))


def _own_settings(settings: Settings) -> dict[str, str]:
    return {
        "search_path": OUR_SEARCH_PATH,
        "lock_timeout": f"{max(1, round(settings.lock_timeout * 1000))}ms",
        "jit": "off",
        "standard_conforming_strings": "on",  # as our lexer reads them
        "quote_all_identifiers": "off",
    }
