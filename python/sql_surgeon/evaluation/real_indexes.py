"""Indexes built on the real tables, for a benchmark database. Only a rollback removes them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from sql_surgeon.database.schema import Table
from sql_surgeon.errors import LIMIT_EXCEEDED, NOT_SUPPORTED, QueryError
from sql_surgeon.text.quoting import identifier, qualified
from sql_surgeon.trials.building import require_extensions
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes, in_order

_MAY_HIDE = "SELECT WHERE has_table_privilege('pg_index', 'UPDATE')"
_BUILT = """
SELECT indexrelid::int8 AS oid, indcheckxmin AS unusable FROM pg_index
WHERE indexrelid = $1::regclass
"""
# The rows are those of our own uncommitted indexes. DROP INDEX would block readers.
_SHOW = """
UPDATE pg_index SET indisvalid = value::bool FROM json_each_text($1::json)
WHERE indexrelid = key::oid AND indisvalid <> value::bool
"""


class RealIndexes:
    """A superuser builds each index once, and hides it. An owner must roll back and rebuild."""

    def __init__(self, session: Session, prefix: str, scope: ExitStack) -> None:
        self._session = session
        self._prefix = prefix
        self._scope = scope
        self._may_hide = bool(session.db.query(_MAY_HIDE))
        self._built: dict[int, tuple[str, Index]] = {}  # by OID; one for each partition
        self._offered: Indexes = frozenset()
        self.failures: dict[Index, str] = {}

    def offer(self, indexes: Indexes) -> dict[str, Index]:
        """Leaves the planner just these, and gives their names."""
        if indexes != self._offered:
            if not (self._may_hide or self._offered <= indexes):
                self._scope.close()
                self._scope.enter_context(self._session.db.scratch())
                self._built.clear()
            built = {index for _, index in self._built.values()}
            for index in in_order(indexes - built - self.failures.keys()):
                self._build(index)
            if self._may_hide:
                shown = {oid: index in indexes for oid, (_, index) in self._built.items()}
                self._session.db.query(_SHOW, json.dumps(shown))
            self._offered = indexes
        return {name: index for name, index in self._built.values() if index in indexes}

    def _build(self, index: Index) -> None:
        session = self._session
        session.progress(f"building an index on {index.table.label}, which blocks its writers")
        require_extensions(session, index)
        for leaf in _stored_parts(index.table):
            name = f"{self._prefix}_{len(self._built) + 1}"
            try:
                session.build(f"CREATE INDEX {identifier(name)} ON {leaf.sql} {index.shape}")
            except QueryError as error:
                if error.sqlstate != LIMIT_EXCEEDED:  # a value too long for the index
                    raise
                self.failures[index] = str(error)
                return
            row = session.db.query(_BUILT, qualified(leaf.schema, name))[0]
            if row["unusable"]:
                raise QueryError(
                    NOT_SUPPORTED,
                    f"the planner would ignore a new index on {leaf.label},"
                    " as an older transaction still sees its earlier rows",
                    "End that transaction and VACUUM the table, or leave trial at none.",
                )
            self._built[row["oid"]] = name, index


@contextmanager
def open_real_indexes(session: Session, prefix: str) -> Iterator[RealIndexes]:
    with ExitStack() as scope:
        scope.enter_context(session.db.scratch())
        yield RealIndexes(session, prefix, scope)


def settle_row_counts(session: Session, tables: Iterable[Table], prefix: str) -> None:
    """Any build corrects its table's row count for good, which moves every cost.

    So an empty index is built first, and each cost of each run rests on the same counts.
    """
    for leaf in (leaf for table in tables for leaf in _stored_parts(table)):
        with session.db.scratch():
            session.build(f"CREATE INDEX {identifier(prefix)} ON {leaf.sql} ((1)) WHERE false")


def _stored_parts(table: Table) -> list[Table]:
    return [leaf for leaf in table.leaves if not leaf.why_no_index]
