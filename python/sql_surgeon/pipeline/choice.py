"""Takes the best option whose rewrite, if it has one, passes the verifier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sql_surgeon.errors import QueryError, Timeout
from sql_surgeon.pipeline.fix import REAL_TABLES, compared
from sql_surgeon.pipeline.options import Option, Options
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.verifier import Rows, Verdict, verify, verify_seeded
from sql_surgeon.trials.what_if import in_order
from sql_surgeon.units import duration, listed, number

_MOST_VERIFIED = 3
_NEARLY = 0.8  # of the time saved
_FAR_FASTER = 3
_QUICK_ENOUGH_MS = 1000
_BY_MODEL = "Not proven by rule: read it before you use it."


@dataclass(frozen=True)
class Objection:
    reason: str
    error: QueryError | None = None


_NO_GAIN = Objection("is no faster than the query")


def choose(session: Session, options: Options) -> Option:
    rewritten: list[Option] = []
    try:
        rewritten.extend(options.rewritten())
    except Timeout:
        session.note("Time ran out before every rewrite was tried (search_timeout).")
    better = sorted((o for o in rewritten if o.score < options.plain.score), key=lambda o: o.score)
    passed = (_verified_or_noted(session, options, option) for option in better[:_MOST_VERIFIED])
    try:
        chosen = next(filter(None, passed), options.plain)
    except QueryError as error:
        session.note(f"A rewrite could not be verified, and is not offered: {error}.")
        chosen = options.plain
    _note_alternatives(session, options, rewritten, chosen)
    if not (better or chosen.outcome.indexes):
        _note_small_gain(session, chosen, rewritten)
    return chosen


def _verified_or_noted(session: Session, options: Options, option: Option) -> Option | None:
    outcome = verified(session, options, option)
    if isinstance(outcome, Option):
        return outcome
    if outcome is not _NO_GAIN:
        cause = f": {outcome.error}" if outcome.error else ""
        session.note(f"A rewrite {outcome.reason}{cause}. {_changes(option)}")
    return None


def verified(session: Session, options: Options, option: Option) -> Option | Objection:
    original, timing, alone = options.baseline, option.timing, option.selection.without
    if timing and not option.outcome.indexes:
        if not timing.beats(options.original_timing):
            return _NO_GAIN
        option = replace(
            option, benchmark=compared("measured", REAL_TABLES, options.original_timing, timing)
        )
    elif not option.selection.sample and option.outcome.plan.cost >= original.plan.cost:
        return _NO_GAIN
    runs_as_is = bool(timing.plan) if timing else alone.ms < _QUICK_ENOUGH_MS
    verdict = verify(
        session, original, option.baseline, option.outcome.indexes, runs_as_is=runs_as_is
    )
    proven = all(step.proven for step in option.steps)
    if verdict.rows is Rows.DIFFERENT or (verdict.rows is Rows.UNVERIFIED and not proven):
        return _objection(verdict)
    if option.steps[0].source == "rules":
        return replace(
            option, account=f"{_changes(option)} {_proof(option, proven)} {_comparison(verdict)}"
        )
    seeded = verify_seeded(session, original, option.baseline)
    if seeded.rows is Rows.DIFFERENT or seeded.error:
        return _objection(seeded)
    also = (
        "Also on copies seeded with NULLs and duplicates."
        if seeded.rows is Rows.SAME
        else "On copies seeded with NULLs and duplicates both found no rows, which shows little."
    )
    return replace(option, account=f"{_changes(option)} {_BY_MODEL} {_comparison(verdict)} {also}")


def _objection(verdict: Verdict) -> Objection:
    label = "rejected" if verdict.rows is Rows.DIFFERENT else "unverified, and not offered"
    return Objection(f"was {label}: {verdict.detail}", verdict.error)


def _changes(option: Option) -> str:
    return " ".join(dict.fromkeys(step.change for step in option.steps))


def _proof(option: Option, proven: bool) -> str:
    if proven:
        return (
            f"Equivalent by rule: {'; '.join(dict.fromkeys(step.reason for step in option.steps))}."
        )
    return "Not proven by rule: where rows tie in the order, it may pick another of them."


def _comparison(verdict: Verdict) -> str:
    if verdict.rows is Rows.SAME:
        return f"Same rows on this data: {verdict.detail}."
    cause = f": {verdict.error}" if verdict.error else ""
    return f"Its rows were not compared: {verdict.detail}{cause}."


def _note_alternatives(
    session: Session, options: Options, rewritten: Sequence[Option], chosen: Option
) -> None:
    """Say where a fix of one kind alone would do nearly as well."""
    plain = options.plain
    start = plain.timing.ms if plain.timing else plain.selection.without.ms

    def nearly(other: Option) -> bool:
        return start > chosen.ms and start - other.ms >= _NEARLY * (start - chosen.ms)

    if chosen.steps and plain.outcome.indexes and nearly(plain):
        session.note(
            "If the query cannot change,"
            f" indexing {listed(map(str, in_order(plain.outcome.indexes)))}"
            f" should give most of the gain (cost {number(plain.outcome.plan.cost)})."
        )
    alone = [
        o for o in rewritten if not o.outcome.indexes and o.timing and o.timing.plan and nearly(o)
    ]
    if chosen.outcome.indexes and (other := min(alone, key=lambda o: o.ms, default=None)):
        if other.baseline is chosen.baseline:
            session.note(f"The rewrite alone, with no new index, took {duration(other.ms)}.")
        elif not chosen.steps and all(step.proven for step in other.steps):
            session.note(
                f"A rewrite with no new index took {duration(other.ms)}. {other.steps[0].change}"
                """ To see it, pass {"max_indexes": 0}."""
            )


def _note_small_gain(session: Session, plain: Option, rewritten: Sequence[Option]) -> None:
    """Whoever runs a quick query often enough may still want the rewrite and its index."""
    faster = [
        option
        for option in rewritten
        if option.outcome.indexes and option.ms * _FAR_FASTER < plain.outcome.ms
        if all(step.proven for step in option.steps)
    ]
    if best := min(faster, key=lambda option: option.score, default=None):
        session.note(
            f"Indexing {listed(map(str, in_order(best.outcome.indexes)))} and rewriting the query"
            f" should make it faster (cost {number(best.outcome.plan.cost)}). That is worth both"
            f" only if it runs very often. The rewrite: {_changes(best)}"
        )
