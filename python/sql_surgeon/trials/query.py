"""A query with its parameters, and the one way in which it is planned or run."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from sql_surgeon.database.protocol import despite_cancel
from sql_surgeon.errors import QueryError
from sql_surgeon.plan.tree import Plan
from sql_surgeon.text.lexer import Kind, Pause, Token, significant, spliced
from sql_surgeon.text.quoting import literal
from sql_surgeon.trials.session import Session

PLAN = "VERBOSE, SUMMARY, FORMAT JSON"
RUN = "ANALYZE, BUFFERS, VERBOSE, FORMAT JSON"
TIME = "ANALYZE, TIMING OFF, VERBOSE, SUMMARY, FORMAT JSON"
# The NULLs that stand for the values would prune every partition.
_GENERIC = {"plan_cache_mode": "force_generic_plan", "enable_partition_pruning": "off"}
_IS_PREPARED = "SELECT FROM pg_catalog.pg_prepared_statements WHERE name OPERATOR(pg_catalog.=) $1"


@dataclass(frozen=True)
class Query:
    sql: str
    types: tuple[str, ...] = ()
    values: tuple[str | None, ...] | None = None
    settings: Mapping[str, str] = field(default_factory=dict, hash=False)
    pause: Pause | None = field(default=None, compare=False)

    @cached_property
    def tokens(self) -> list[Token]:
        return significant(self.sql, self.pause)

    @property
    def parameters(self) -> set[str]:
        return {token.text for token in self.tokens if token.kind is Kind.PARAMETER}

    @property
    def generic(self) -> bool:
        """It has parameters and no values, so it can be planned but not run."""
        return bool(self.types) and self.values is None

    @cached_property
    def runnable(self) -> str:
        """With the values in place, as EXPLAIN cannot have them bound."""
        if not self.values:
            return self.sql
        constants = [f"({literal(v)}::{t})" for v, t in zip(self.values, self.types, strict=True)]
        parameters = (token for token in self.tokens if token.kind is Kind.PARAMETER)
        return spliced(
            self.sql, [(p.start, p.end, constants[int(p.text[1:]) - 1]) for p in parameters]
        )


def explain(
    session: Session,
    query: Query,
    options: str = PLAN,
    seconds: float | None = None,
    *,
    writes: bool = False,
) -> Plan:
    """Always rolled back, and read-only unless `writes`."""
    jit = {} if options == PLAN else {"jit": session.server.jit}
    with session.as_caller({**jit, **(_GENERIC if query.generic else {}), **query.settings}):
        if query.generic:
            with prepared(session, query) as name, session.deadline(seconds):
                nulls = ", ".join("NULL" for _ in query.types)
                text = session.db.fetch(
                    f"EXPLAIN ({options}) EXECUTE {name} ({nulls})", read_only=True
                )
        else:
            prefix = f"EXPLAIN ({options}) "
            with _positions_after(prefix), session.deadline(seconds):
                text = session.db.fetch(prefix + query.runnable, read_only=not writes)
    return Plan(json.loads(text or "")[0])


@contextmanager
def prepared(session: Session, query: Query) -> Iterator[str]:
    """The name of the query as a prepared statement, which a rollback would not remove."""
    db, name = session.db, f"surgeon_{uuid.uuid4().hex}"
    types = f" ({', '.join(query.types)})" if query.types else ""
    prefix = f"PREPARE {name}{types} AS "

    def deallocate() -> None:
        if db.query(_IS_PREPARED, name):
            db.execute(f"DEALLOCATE {name}")

    try:
        with _positions_after(prefix), session.deadline():
            db.execute(prefix + query.sql)
        yield name
    finally:
        despite_cancel(deallocate)


def require_parsable(session: Session, query: Query) -> None:
    """Names and types are checked without planning, so that no function runs and no row is read."""
    try:
        with session.as_caller(query.settings), prepared(session, query):
            pass
    except QueryError as error:
        error.from_text = True
        raise


@contextmanager
def _positions_after(prefix: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        if error.position:
            error.position = error.position - len(prefix) if error.position > len(prefix) else None
        raise
