"""The step that decides whether better statistics are the fix."""

from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.findings import LEAST_SHARE
from sql_surgeon.findings.case import Case
from sql_surgeon.findings.misestimate import consequences
from sql_surgeon.pipeline.fix import Fix
from sql_surgeon.pipeline.options import Option, Options
from sql_surgeon.remedies.statistics import is_untried
from sql_surgeon.trials.estimates import Cause, WrongEstimate, wrong_estimates
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import in_order
from sql_surgeon.units import duration, listed

_PATIENCE = 5  # times the time of the fix that it competes with


def with_statistics(session: Session, fix: Fix, options: Options, chosen: Option) -> Fix:
    """ANALYZE of a stale table is always right. Other cures must beat the fix that we have."""
    baseline = options.baseline
    stale = [
        t
        for t in baseline.accesses.tables
        if t.pages and not t.why_no_index and (t.is_stale or not t.analyzed)
    ]
    fix = replace(fix, stale=tuple(stale))
    cures = tuple(
        wrong for wrong in wrong_estimates(session, baseline) if is_untried(session, wrong)
    )
    if (ms := _time_without_loops(options, chosen, cures)) is not None:
        session.note(
            "Without the nested loops that the wrong estimate leads to,"
            f" the query took {duration(ms)}."
            " New statistics should let the planner find such a plan."
        )
        if chosen.outcome.indexes and not chosen.steps:
            session.note(
                f"Indexing {listed(map(str, in_order(chosen.outcome.indexes)))} would also"
                " help, at more cost."
            )
        return Fix(baseline, key_checks=fix.key_checks, cures=cures, stale=fix.stale)
    if chosen.steps or chosen.outcome.indexes:
        unseen = [wrong.access.table for wrong in cures if wrong.cause is Cause.STALE]
        return replace(fix, stale=tuple(dict.fromkeys(stale + unseen)))
    case = Case(baseline.plan)
    weighty = (
        w for w in cures if any(consequences(case, scan) >= LEAST_SHARE for scan in w.access.scans)
    )
    return replace(fix, cures=tuple(weighty))


def _time_without_loops(
    options: Options, chosen: Option, cures: tuple[WrongEstimate, ...]
) -> float | None:
    """Statistics cannot be tried on the real tables, but the plan that they would lead to can.

    None unless that plan beats the chosen fix.
    """
    scans = [scan for wrong in cures if wrong.found > wrong.expected for scan in wrong.access.scans]
    if not any(node.type == "Nested Loop" for scan in scans for node in scan.ancestors()):
        return None
    query = options.baseline.query
    try:
        timing = options.timed(
            replace(query, settings={"enable_nestloop": "off"}), _PATIENCE * chosen.ms
        )
    except QueryError:
        return None
    wins = (
        timing.plan
        and replace(options.plain, outcome=options.plain.selection.without, timing=timing).score
        <= chosen.score
    )
    return timing.ms if wins and timing.beats(options.original_timing) else None
