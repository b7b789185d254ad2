"""Real indexes in a scratch scope."""

from sql_surgeon.errors import NOT_SUPPORTED, QueryError, Timeout
from sql_surgeon.text.quoting import identifier, qualified
from sql_surgeon.trials.query import PLAN, Query, explain
from sql_surgeon.trials.sandbox import Sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes, WhatIf, in_order


def require_extensions(session: Session, index: Index) -> None:
    """A trial that the caller asked for may create them, until its rollback. No other does."""
    for name in index.extensions:
        if name not in session.catalog.created_extensions:
            if session.settings.trial == "none":
                raise QueryError(NOT_SUPPORTED, f"the extension {name} is not created")
            session.build(f"CREATE EXTENSION IF NOT EXISTS {identifier(name)}")


def build_on_copy(sandbox: Sandbox, index: Index, seconds: float | None = None) -> str:
    """Gives the name of the new index."""
    require_extensions(sandbox.session, index)
    name, copy = sandbox.free_name("surgeon_trial"), sandbox.sql(index.table)
    sql = f"CREATE INDEX {identifier(name)} ON {copy} {index.shape}"
    if index.shape.has_expression:  # whose statistics only ANALYZE gathers
        sql += f"; ANALYZE {copy}"
    sandbox.session.build(sql, seconds)
    return name


class SamplePlanner:
    """Builds each index once on the sandbox, and hides those that a question leaves out."""

    def __init__(self, sandbox: Sandbox, query: Query) -> None:
        self._sandbox = sandbox
        self._query = query
        self._built: dict[Index, str] = {}
        self.failures: dict[Index, str] = {}

    def plan(self, indexes: Indexes, seconds: float) -> WhatIf:
        session = self._sandbox.session
        until = session.elapsed + seconds
        for index in reversed(in_order(indexes - self._built.keys() - self.failures.keys())):
            try:
                self._built[index] = build_on_copy(self._sandbox, index, until - session.elapsed)
            except Timeout:
                raise
            except QueryError as error:
                self.failures[index] = str(error)
        with session.db.scratch():
            if hidden := [name for index, name in self._built.items() if index not in indexes]:
                session.db.execute(
                    f"DROP INDEX {', '.join(qualified('pg_temp', n) for n in hidden)}"
                )
            plan = explain(session, self._query, PLAN, until - session.elapsed)
        names = plan.index_names
        return WhatIf(plan, {name: index for index, name in self._built.items() if name in names})
