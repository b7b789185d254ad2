"""Checks the indexes that a search chose for what a hypothetical plan cannot show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sql_surgeon.database.schema import LONGEST_BTREE_ENTRY
from sql_surgeon.errors import LIMIT_EXCEEDED, QueryError
from sql_surgeon.notes import Note, note
from sql_surgeon.text.quoting import identifier, literal
from sql_surgeon.trials.building import build_on_copy, require_extensions
from sql_surgeon.trials.index import UNBUILDABLE, Index
from sql_surgeon.trials.query import TIME, Query, explain
from sql_surgeon.trials.sandbox import Sandbox, open_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Clock

PROBE_ROWS = 20_000
_RUNS = 3
_SHARE_OF_SEARCH = 0.3
_DATA_EXCEPTION = "22"
_UNSUITABLE = (*UNBUILDABLE, LIMIT_EXCEEDED)


@dataclass(frozen=True)
class Rejection:
    """Why an index must not be advised, and a test for the others that share the fault."""

    reason: Note
    applies_to: Callable[[Index], bool]


@dataclass(frozen=True)
class Confirmation:
    """The index's own condition, timed on a sample before and after a real build."""

    rows: int
    ms_before: float
    ms_after: float
    bytes: float


def review(
    session: Session, index: Index, clock: Clock, *, build: bool
) -> Rejection | Confirmation | None:
    """Looks for a row that would fail the build and, with `build`, tries the index on a sample.

    Returns None if there is no objection and nothing was timed.
    """
    if rejection := _build_would_fail(session, index):
        return rejection
    if not (build and index.probe):
        return None
    session.progress(f"trying an index on a sample of {index.table.label}")
    try:
        with open_sandbox(session, PROBE_ROWS) as sandbox:
            require_extensions(session, index)
            return _try_on_sample(sandbox, index, clock)
    except QueryError as error:
        if error.sqlstate in _UNSUITABLE or error.sqlstate.startswith(_DATA_EXCEPTION):
            return Rejection(note("index_unbuildable", index=index, error=error), index.__eq__)
        session.note("index_not_sampled", index=index, error=error)
        return None


def _try_on_sample(sandbox: Sandbox, index: Index, clock: Clock) -> Rejection | Confirmation:
    session, table = sandbox.session, index.table
    sandbox.copy(table, indexes=False)
    probe = Query(f"SELECT FROM {sandbox.sql(table)} {index.probe}")
    seconds = session.settings.search_timeout
    before = clock(partial(explain, session, probe, TIME), seconds, _RUNS)
    name = build_on_copy(sandbox, index, seconds)
    # On so few rows the planner may prefer the table. The clock decides.
    forced = replace(probe, settings={"enable_seqscan": "off"})
    after = clock(partial(explain, session, forced, TIME), seconds, _RUNS)
    if not after.plan or name not in after.plan.index_names:
        return Rejection(
            note("index_unusable", index=index),
            index.__eq__,
        )
    rows = min(table.rows, sandbox.rows)
    if after.ms > before.ms and rows >= PROBE_ROWS:
        return Rejection(note("index_no_faster", index=index), index.__eq__)
    size = sandbox.index_bytes(name)
    return Confirmation(round(rows), before.ms, after.ms, size * table.rows / max(1, rows))


def _build_would_fail(session: Session, index: Index) -> Rejection | None:
    """Looks for one row that is too long for a B-tree, or on which an expression fails."""
    table, shape = index.table, index.shape
    long = {
        name
        for name, column in table.columns.items()
        if column.may_be_long and table.has_long_values
    }
    risky = [key.sql for key in shape.keys if not key.column or key.column in long]
    risky += [identifier(name) for name in shape.include if name in long]
    if (
        shape.method != "btree"
        or not risky
        or not (session.settings.execute or shape.columns & long)
    ):
        return None
    sizes = [f"coalesce(pg_catalog.pg_column_size({value}), 0)" for value in risky]
    widest = " ".join(
        f"WHEN {size} THEN {literal(value)}" for size, value in zip(sizes, risky, strict=True)
    )
    sql = (
        f"SELECT pg_catalog.to_json(CASE greatest({', '.join(sizes)}) {widest} END) FROM"
        f" {table.own_rows}"
        f" WHERE CASE WHEN {shape.where or 'true'} THEN {' + '.join(sizes)} >"
        f" {LONGEST_BTREE_ENTRY} END LIMIT 1"
    )
    try:
        culprit = session.fetch(sql, session.settings.search_timeout * _SHARE_OF_SEARCH)
    except QueryError as error:
        if error.sqlstate.startswith(_DATA_EXCEPTION):
            return Rejection(
                note("index_would_fail", index=index, error=error), partial(_same_keys, index)
            )
        session.note("rows_not_checked", index=index, error=error)
        return None
    if culprit is None:
        return None
    reason = note("value_too_long", value=culprit, table=table, bytes=LONGEST_BTREE_ENTRY)
    return Rejection(reason, partial(_holds, index, culprit))


def _same_keys(rejected: Index, other: Index) -> bool:
    expressions = {key.sql for key in rejected.shape.keys if not key.column}
    same_rows = other.table is rejected.table and other.shape.where in (None, rejected.shape.where)
    return same_rows and any(key.sql in expressions for key in other.shape.keys)


def _holds(rejected: Index, value: str, other: Index) -> bool:
    values = [*(key.sql for key in other.shape.keys), *map(identifier, other.shape.include)]
    return other.table is rejected.table and other.shape.method == "btree" and value in values
