"""The step that puts a fix to the clock, when the caller asks for that."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import log

from sql_surgeon.errors import NOT_SUPPORTED, QueryError
from sql_surgeon.indexes import advice
from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.finalists import finalists
from sql_surgeon.indexes.scoring import ROUND_TRIP_MS
from sql_surgeon.indexes.search import Budget
from sql_surgeon.pipeline.fix import REAL_TABLES, Fix, compared
from sql_surgeon.remedies import statistics
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.benchmark import Finalist, InPlaceTrial, in_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Timing
from sql_surgeon.trials.what_if import Index
from sql_surgeon.units import counted, duration

_NOISE = 0.03  # so that of two finalists as fast as each other, the smaller wins


def benchmark(session: Session, baseline: Baseline, fix: Fix) -> Fix:
    trial = session.settings.trial
    try:
        if trial == "none" or fix.measured:
            return fix
        if trial == "in_place" and not fix.cures:  # statistics are tried on copies only
            return _on_real_tables(session, baseline, fix)
        return _on_copies(session, baseline, fix)
    except QueryError as error:
        session.note(f"The advice was not timed: {error}.")
        return fix


def _on_copies(session: Session, baseline: Baseline, fix: Fix) -> Fix:
    if not (fix.searched or fix.rewrite or fix.cures):
        raise QueryError(
            NOT_SUPPORTED, "copies cannot show its effect" if not fix.is_empty else "there is none"
        )
    finalist = Finalist(fix.baseline.query, frozenset(choice.index for choice in fix.searched))
    spoil, cure = (
        partial(change, cures=fix.cures)
        for change in (statistics.spoil_copies, statistics.cure_copies)
    )
    result = in_sandbox(session, baseline, finalist, spoil, cure)
    fix = replace(fix, benchmark=compared("sampled", result.data, result.before, result.after))
    if result.after.beats(result.before):
        return replace(
            fix,
            evidence="sampled",
            searched=tuple(replace(c, evidence="sampled") for c in fix.searched),
        )
    if fix.plan and fix.plan.of_type("Index Only Scan"):
        session.note(
            "The copies show no gain, but they cannot be vacuumed, which index-only scans need."
            " Use in_place on a staging copy."
        )
    elif not result.complete:
        session.note(
            "The sample is too small to show the effect. Raise sandbox_rows,"
            " or use in_place on a staging copy."
        )
    elif not fix.cures:
        return _withdrawn(
            baseline, fix, "The advice was withdrawn, as it was no faster on a full copy."
        )
    return fix


def _on_real_tables(session: Session, baseline: Baseline, fix: Fix) -> Fix:
    if not baseline.may_run:
        raise QueryError(NOT_SUPPORTED, "the query was not run")
    always = frozenset(choice.index for choice in fix.key_checks)
    outcomes = finalists(session, fix.selection) if fix.selection else []
    entries = {
        Finalist(fix.baseline.query, always | outcome.indexes): outcome for outcome in outcomes
    }
    if not (entrants := list(entries) or [Finalist(fix.baseline.query, always)] * bool(always)):
        raise QueryError(NOT_SUPPORTED, "there is none")
    trial = InPlaceTrial(session, baseline)
    trial.run(entrants)
    session.note(
        f"in_place built {counted(len(trial.times), 'set')} of indexes on the real tables and"
        " rolled back."
        " Writers to those tables were blocked meanwhile."
    )
    if not trial.times:
        return fix
    before = trial.original()
    winner = _winner(session, trial, before)
    if winner is None:
        fastest = duration(min(timing.ms for timing in trial.times.values()))
        why = (
            f"Nothing was clearly faster on the clock: the best took {fastest},"
            f" against {duration(before.ms)}."
        )
        return _withdrawn(baseline, fix, why)

    def measured(choices: Iterable[Choice]) -> tuple[Choice, ...]:
        return tuple(replace(c, evidence="measured", bytes=trial.sizes[c.index]) for c in choices)

    searched = advice.choices(fix.selection, entries[winner]) if fix.selection and entries else []
    return replace(
        fix,
        evidence="measured",
        searched=measured(choice for choice in searched if choice.index not in always),
        key_checks=measured(fix.key_checks),
        plan=trial.times[winner].plan,
        benchmark=compared("measured", REAL_TABLES, before, trial.times[winner]),
    )


def _winner(session: Session, trial: InPlaceTrial, before: Timing) -> Finalist | None:
    def sized(finalist: Finalist) -> list[Index]:
        return [replace(index, bytes=trial.sizes[index]) for index in finalist.indexes]

    def score(finalist: Finalist) -> float:
        size = sum(index.bytes for index in sized(finalist))
        ms = trial.times[finalist].ms + ROUND_TRIP_MS  # or microseconds would outweigh megabytes
        return log(ms) + _NOISE * (log(1 + size) + len(finalist.indexes))

    faster = [finalist for finalist, timing in trial.times.items() if timing.beats(before)]
    return min(
        (f for f in faster if not Budget.of(session).excess(sized(f))), key=score, default=None
    )


def _withdrawn(baseline: Baseline, fix: Fix, why: str) -> Fix:
    """ANALYZE of a stale table stays: it is right whatever the clock says."""
    return Fix(baseline, stale=fix.stale, benchmark=fix.benchmark, why_nothing=why)
