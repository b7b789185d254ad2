"""The step that puts a fix to the clock, when the caller asks for that."""

from dataclasses import replace
from math import log

from sql_surgeon.errors import NOT_SUPPORTED, QueryError
from sql_surgeon.indexes import advice
from sql_surgeon.indexes.finalists import finalists
from sql_surgeon.indexes.search import Budget
from sql_surgeon.pipeline.fix import Fix
from sql_surgeon.record import Benchmark, Evidence
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.benchmark import Finalist, InPlaceTrial, in_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Timing
from sql_surgeon.units import counted, duration

_NOISE = 0.03  # so that of two finalists as fast as each other, the smaller wins


def benchmark(session: Session, baseline: Baseline, fix: Fix) -> Fix:
    trial = session.settings.trial
    try:
        if trial == "in_place":
            return _on_real_tables(session, baseline, fix)
        return _on_copies(session, baseline, fix) if trial == "sandbox" else fix
    except QueryError as error:
        session.note(f"The advice was not timed: {error}.")
        return fix


def _on_copies(session: Session, baseline: Baseline, fix: Fix) -> Fix:
    if not fix.searched:
        reason = "copies have no foreign keys to check" if fix.key_checks else "there is none"
        raise QueryError(NOT_SUPPORTED, reason)
    result = in_sandbox(
        session, baseline, Finalist(fix.query, frozenset(c.index for c in fix.searched))
    )
    fix = replace(fix, benchmark=_benchmark("sampled", result.data, result.before, result.after))
    if result.after.beats(result.before):
        return replace(fix, searched=tuple(replace(c, evidence="sampled") for c in fix.searched))
    if not result.complete:
        session.note(
            "The sample is too small to show the effect. Raise sandbox_rows,"
            " or use in_place on a staging copy."
        )
    elif fix.plan and fix.plan.of_type("Index Only Scan"):
        session.note(
            "The copies show no gain, but they cannot be vacuumed, which index-only scans need."
        )
    else:
        return replace(
            fix, searched=(), plan=None, why_nothing="No index made it faster on a full copy."
        )
    return fix


def _on_real_tables(session: Session, baseline: Baseline, fix: Fix) -> Fix:
    if not baseline.may_run:
        raise QueryError(NOT_SUPPORTED, "the query was not run")
    always = frozenset(choice.index for choice in fix.key_checks)
    outcomes = finalists(session, fix.selection) if fix.selection else []
    entries = {Finalist(fix.query, always | outcome.indexes): outcome for outcome in outcomes}
    entrants = list(entries) or ([Finalist(fix.query, always)] if always else [])
    if not entrants:
        raise QueryError(NOT_SUPPORTED, "there is none")
    trial = InPlaceTrial(session, baseline)
    trial.run(entrants)
    session.note(
        f"in_place built {counted(len(trial.times), 'set')} of indexes on the real"
        " tables and rolled"
        " back. Writers to those tables were blocked meanwhile."
    )
    before = trial.original()
    sized = {
        f: [replace(index, bytes=trial.sizes[index]) for index in f.indexes] for f in trial.times
    }
    winners = [
        f
        for f in trial.times
        if trial.times[f].beats(before) and not Budget.of(session).excess(sized[f])
    ]
    if not trial.times:
        return fix
    if not winners:
        fastest = duration(min(timing.ms for timing in trial.times.values()))
        why = (
            f"No set of indexes was clearly faster on the clock: the best took {fastest},"
            f" against {duration(before.ms)}."
        )
        return Fix(fix.query, selection=fix.selection, why_nothing=why)
    winner = min(
        winners,
        key=lambda f: (
            log(trial.times[f].ms)
            + _NOISE * log(sum(i.bytes for i in sized[f]))
            + _NOISE * len(f.indexes)
        ),
    )
    searched = advice.choices(fix.selection, entries[winner]) if fix.selection and entries else []
    searched, key_checks = (
        [replace(c, evidence="measured", bytes=trial.sizes[c.index]) for c in choices]
        for choices in ([c for c in searched if c.index not in always], fix.key_checks)
    )
    return replace(
        fix,
        searched=tuple(searched),
        key_checks=tuple(key_checks),
        plan=trial.times[winner].plan,
        benchmark=_benchmark("measured", "the real tables", before, trial.times[winner]),
    )


def _benchmark(evidence: Evidence, data: str, before: Timing, after: Timing) -> Benchmark:
    plans = (timing.plan and [timing.plan.document] for timing in (before, after))
    return Benchmark(evidence, data, before.ms, after.ms, *plans)
