"""The step that finds the fix."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from sql_surgeon.database.schema import ForeignKey
from sql_surgeon.findings.case import is_fast
from sql_surgeon.indexes import advice, foreign_keys
from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.candidates import is_tiny
from sql_surgeon.indexes.existing import why_unused
from sql_surgeon.indexes.search import Budget
from sql_surgeon.indexes.selection import select_indexes
from sql_surgeon.pipeline.fix import Fix
from sql_surgeon.plan.attribution import shares
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.counts import count_rows
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted

_NOTABLE_SCAN = 0.2


def generate_advice(session: Session, baseline: Baseline, keys: Sequence[ForeignKey]) -> Fix:
    budget = Budget.of(session)
    fix = Fix(baseline.query, key_checks=tuple(_key_checks(session, keys, budget)))
    _note_tables(session, baseline)
    if is_fast(baseline.plan):
        return replace(fix, why_nothing="It is already fast.")
    started = session.elapsed
    counts = count_rows(session, baseline)
    _note_unused_indexes(session, baseline, counts)
    seconds = session.settings.search_timeout - (session.elapsed - started)
    selection = select_indexes(session, baseline, counts, budget.less(fix.indexes), seconds)
    if selection is None:
        return fix
    for rejection in selection.rejections:
        session.note(rejection.reason)
    searched = [c for c in advice.choices(selection, selection.best) if c.index not in fix.indexes]
    why_nothing = "No new index would pay for itself"
    if min(budget.indexes, budget.bytes) < inf:
        why_nothing += " within max_indexes and max_index_mb"
    plan = selection.best.plan if selection.best.indexes else None
    return replace(
        fix, searched=tuple(searched), selection=selection, plan=plan, why_nothing=f"{why_nothing}."
    )


def _key_checks(session: Session, keys: Sequence[ForeignKey], budget: Budget) -> list[Choice]:
    chosen: list[Choice] = []
    for key in sorted(keys, key=lambda key: -key.table.rows):
        index = foreign_keys.index_for(key)
        if budget.excess([index, *(choice.index for choice in chosen)]):
            session.note(
                f"An index on {index} would help, but exceeds max_indexes or max_index_mb."
            )
        else:
            gain = (
                f"Spares each check of {identifier(key.name)} a search of"
                f" {counted(key.table.rows, 'row')}."
            )
            chosen.append(Choice(index, gain, bytes=index.bytes))
    return chosen


def _note_tables(session: Session, baseline: Baseline) -> None:
    tables = baseline.accesses.tables
    for table in tables:
        if table.why_no_index:
            session.note(f"No index is proposed on {table.label}: {table.why_no_index}.")
        elif not table.pages:
            session.note(f"{table.label} is empty, so this plan says little about one with data.")
        elif not table.analyzed and is_fast(baseline.plan):
            session.note(f"{table.label} has never been analyzed. Run ANALYZE {table.sql}.")
        elif all(map(is_tiny, tables)):
            session.note(
                f"{table.label} has only {counted(table.rows, 'row')},"
                " too few for an index to help."
            )
    for node in baseline.plan.of_type("Function Scan"):
        if node.expressions("Filter"):
            name = node.text("Function Name") or node.alias
            session.note(
                f"No index is proposed on {identifier(name)}():"
                " the result of a function cannot have one."
            )


def _note_unused_indexes(session: Session, baseline: Baseline, counts: Cardinalities) -> None:
    share = shares(baseline.plan)
    for access in baseline.accesses:
        read_whole = sum(share[scan] for scan in access.scans if scan.type == "Seq Scan")
        if read_whole >= _NOTABLE_SCAN and not is_tiny(access.table):
            for reason in why_unused(access, counts):
                session.note(reason)
