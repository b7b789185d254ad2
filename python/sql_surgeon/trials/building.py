"""Real indexes in a scratch scope."""

from sql_surgeon.errors import NOT_SUPPORTED, QueryError, Timeout
from sql_surgeon.text.quoting import identifier, qualified
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.query import PLAN, explain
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

    def __init__(self, sandbox: Sandbox, baseline: Baseline) -> None:
        self._sandbox = sandbox
        self._query = sandbox.query(baseline.query)
        self._tables = baseline.accesses.tables
        self.failures: dict[Index, str] = {}

    def plan(self, indexes: Indexes, seconds: float) -> WhatIf:
        session, built = self._sandbox.session, self._sandbox.built
        until = session.elapsed + seconds
        indexes = frozenset(index for index in indexes if index.table in self._tables)
        for index in reversed(in_order(indexes - built.keys() - self.failures.keys())):
            try:
                built[index] = build_on_copy(self._sandbox, index, until - session.elapsed)
            except Timeout:
                raise
            except QueryError as error:
                self.failures[index] = str(error)
        own = {name: index for index, name in built.items() if index.table in self._tables}
        with session.db.scratch():
            if hidden := [name for name, index in own.items() if index not in indexes]:
                session.db.execute(
                    f"DROP INDEX {', '.join(qualified('pg_temp', n) for n in hidden)}"
                )
            plan = explain(session, self._query, PLAN, until - session.elapsed)
        return WhatIf(plan, {name: own[name] for name in plan.index_names if name in own})
