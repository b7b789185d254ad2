"""Every index that might serve a query, less those that exist or cannot."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from sql_surgeon.database.schema import Table
from sql_surgeon.indexes.buildable import buildable
from sql_surgeon.indexes.existing import widened
from sql_surgeon.indexes.inlining import inlined_calls
from sql_surgeon.indexes.kinds import KINDS
from sql_surgeon.indexes.need import Need
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.plan.predicates import Predicate
from sql_surgeon.text.expression import Expression
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.index import Index
from sql_surgeon.trials.session import Session

_TINY_PAGES, _TINY_ROWS = 8, 1000
_MOST_ARMS = 50
_MOST_FOR_A_TABLE = 60


def is_tiny(table: Table) -> bool:
    """Whether reading all of a table costs about as much as a few probes of an index."""
    return table.pages <= _TINY_PAGES and table.rows <= _TINY_ROWS


def needs(session: Session, baseline: Baseline, counts: Cardinalities) -> Iterator[Need]:
    """A Need for each mention of a table that could have a new index."""
    written = {node.alias for node in baseline.plan.of_type("ModifyTable")}
    locks = bool(baseline.plan.of_type("LockRows"))
    for access in baseline.accesses:
        if access.table.why_no_index:
            continue
        calls = inlined_calls(session, baseline, access.table)
        filters, joins, distances = (
            tuple(_as_called(t, calls) for t in tests if baseline.is_row_value(t.expression))
            for tests in (access.filters, access.joins, access.distances)
        )
        orders = (
            tuple(
                replace(key, sql=calls.get(key.sql, key.sql))
                for key in takewhile(lambda key: baseline.is_row_value(key.expression), order)
            )
            for order in access.orders
        )
        yield Need(
            access, filters, joins, tuple(filter(None, orders)), distances, counts, session.catalog,
            calls=calls,
            query=baseline.query,
            reads_only=not locks and access.alias not in written,
        )  # fmt: skip


def _as_called(test: Predicate, calls: dict[str, str]) -> Predicate:
    """The test with the call of a function in place of its inlined body."""
    if test.key and test.key.local in calls:
        return replace(test, key=Expression.parse(calls[test.key.local], min(test.key.aliases)))
    return replace(test, arms=tuple(tuple(_as_called(t, calls) for t in arm) for arm in test.arms))


def candidates(session: Session, baseline: Baseline, counts: Cardinalities) -> list[Index]:
    found: dict[Table, dict[Index, Index]] = {}
    for need in needs(session, baseline, counts):
        if is_tiny(need.table):
            continue
        known = found.setdefault(need.table, {})
        for index in map(widened, proposals(need)):
            session.db.check_cancel()
            if index in known:
                known[index] = _serving_both(known[index], index)
            elif len(known) < _MOST_FOR_A_TABLE and not index.table.has_index(index.shape):
                known[index] = index
    indexes = buildable(session, [index for known in found.values() for index in known.values()])
    return [index for index in indexes if _available(session, index)]


def proposals(need: Need) -> Iterator[Index]:
    """The indexes of every kind for a Need, and for each arm of its ORs."""
    for propose in KINDS:
        yield from propose(need)
    for arm in need.arms[:_MOST_ARMS]:
        yield from proposals(arm)


def _serving_both(known: Index, new: Index) -> Index:
    """Merges the stand-ins of two equal candidates.

    One GIN needs one for each condition it serves.
    """
    return replace(known, stand_ins=tuple(dict.fromkeys([*known.stand_ins, *new.stand_ins])))


def _available(session: Session, index: Index) -> bool:
    catalog = session.catalog
    wanted = [name for name in index.extensions if name not in catalog.created_extensions]
    missing = [name for name in wanted if name not in catalog.available_extensions]
    if missing and len(index.shape.keys) == 1:
        session.note("extension_missing", index=index, names=missing)
    return not missing
