"""The step that finds the fix."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

from sql_surgeon.database.schema import ForeignKey
from sql_surgeon.errors import QueryError
from sql_surgeon.findings.case import is_fast
from sql_surgeon.indexes import advice, foreign_keys
from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.candidates import is_tiny
from sql_surgeon.indexes.existing import why_unused
from sql_surgeon.indexes.search import Budget
from sql_surgeon.pipeline.choice import choose
from sql_surgeon.pipeline.estimates import with_statistics
from sql_surgeon.pipeline.fix import REAL_TABLES, Fix, compared
from sql_surgeon.pipeline.options import Option, Options
from sql_surgeon.plan.attribution import shares
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.plan.tree import Plan
from sql_surgeon.remedies.session_settings import measured_settings
from sql_surgeon.rewrites.application import application_advice
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted

Improver = Callable[[Options, Option], Option]
_NOTABLE_SCAN = 0.2


def generate_advice(
    session: Session, baseline: Baseline, keys: Sequence[ForeignKey], improve: Improver | None
) -> Fix:
    """Indexes and rewrites compete, then statistics with the winner. Settings come last."""
    fix = Fix(baseline, key_checks=tuple(_key_checks(session, keys, Budget.of(session))))
    _note_tables(session, baseline)
    if is_fast(baseline.plan):
        return replace(fix, why_nothing="It is already fast.")
    options = Options(session, baseline, Budget.of(session).less(fix.indexes))
    _note_unused_indexes(session, baseline, options.counts)
    chosen = choose(session, options)
    chosen = improve(options, chosen) if improve else chosen
    fix = _with_option(session, fix, chosen)
    try:
        fix = with_statistics(session, fix, options, chosen)
        fix = _with_settings(session, fix)
    except QueryError as error:
        session.note(f"Statistics and settings were not all tried: {error}.")
    for remark in application_advice(baseline):
        session.note(remark)
    return fix


def _with_option(session: Session, fix: Fix, chosen: Option) -> Fix:
    selection = chosen.selection
    for note in (*chosen.notes, *(rejection.reason for rejection in selection.rejections)):
        session.note(note)
    searched = [c for c in advice.choices(selection, chosen.outcome) if c.index not in fix.indexes]
    budget = Budget.of(session)
    within = " within max_indexes and max_index_mb" * (min(budget.indexes, budget.bytes) < inf)
    measured = chosen.benchmark if not fix.key_checks else None
    return replace(
        fix,
        baseline=chosen.baseline,
        rewrite=chosen.account,
        rewrite_source=chosen.steps[0].source if chosen.steps else "rules",
        proposed=chosen.proposed,
        searched=tuple(searched),
        selection=selection,
        plan=chosen.outcome.plan if chosen.steps or chosen.outcome.indexes else None,
        evidence="measured" if measured else "estimated",
        benchmark=measured,
        why_nothing=f"No new index would pay for itself{within}." if selection.searched else None,
    )


def _with_settings(session: Session, fix: Fix) -> Fix:
    """A setting is timed on the real tables, so only when they need no change first."""
    if fix.choices or fix.cures:
        return fix
    baseline = fix.baseline
    if fix.measured:
        baseline = replace(baseline, plan=Plan(fix.measured.plan_after[0]))
    if not (settings := measured_settings(session, baseline)):
        return fix
    trial = compared("measured", REAL_TABLES, settings[0].before, settings[-1].after)
    if fix.measured:
        trial = replace(
            trial, ms_before=fix.measured.ms_before, plan_before=fix.measured.plan_before
        )
    return replace(fix, settings=tuple(settings), plan=settings[-1].after.plan, benchmark=trial)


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
