"""Proposes ANALYZE, statistics objects and higher targets for the estimates that are wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sql_surgeon.database.schema import Key
from sql_surgeon.errors import QueryError
from sql_surgeon.findings import LEAST_SHARE
from sql_surgeon.findings.case import Case
from sql_surgeon.findings.misestimate import consequences
from sql_surgeon.notes import note
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.estimates import Cause, WrongEstimate, wrong_estimates
from sql_surgeon.trials.session import Session
from sql_surgeon.tuning.change import AddStatistics, Analyze, Proposal, SetSetting
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.search import Search

_TARGET = 1000  # ten times the default
_PATIENCE = 5  # times the time of the best contender
_NO_NESTED_LOOPS = Proposal.of([SetSetting("enable_nestloop", "off")])


def stale_tables(baseline: Baseline) -> Proposal:
    """ANALYZE of each table that has changed much, which is right whatever else is advised."""
    tables = (t for t in baseline.accesses.tables if t.pages and not t.why_no_index)
    return Proposal.of(Analyze(table) for table in tables if table.is_stale or not table.analyzed)


def curable(session: Session, baseline: Baseline) -> list[WrongEstimate]:
    """The wrong estimates whose cure is not in place already."""
    return [
        wrong
        for wrong in wrong_estimates(session, baseline)
        if wrong.cause is Cause.STALE or not _added(wrong).is_applied(session.catalog)
    ]


def propose(search: Search, wrong: list[WrongEstimate]) -> None:
    """Enters the cures if an underestimate led to nested loops.

    Statistics cannot be tried on the real tables, but the plan that they would lead to can.
    """
    scans = [scan for w in wrong if w.found > w.expected for scan in w.access.scans]
    if not any(node.type == "Nested Loop" for scan in scans for node in scan.ancestors()):
        return
    try:
        limit = _PATIENCE * search.ranked()[0].ms
        stand_in = search.measure(search.evaluate(_NO_NESTED_LOOPS), limit_ms=limit)
    except QueryError:
        return
    if stand_in.benchmark and stand_in.benchmark.is_faster:
        remark = note("without_nested_loops", ms=stand_in.benchmark.after.ms)
        search.add([replace(_untried(search, cures(wrong)), ms=stand_in.ms, remarks=(remark,))])


def as_last_resort(search: Search, wrong: list[WrongEstimate]) -> Evaluation:
    """The cures of the estimates that shaped the plan, for when nothing else helps."""
    case = Case(search.baseline.plan)
    weighty = (
        w for w in wrong if any(consequences(case, s) >= LEAST_SHARE for s in w.access.scans)
    )
    return _untried(search, cures(weighty))


def cures(wrong: Iterable[WrongEstimate]) -> Proposal:
    return Proposal.of(_changes(list(wrong)))


def _untried(search: Search, proposal: Proposal) -> Evaluation:
    return replace(search.contenders[Proposal()], proposal=proposal, others=())


def _changes(wrong: list[WrongEstimate]) -> Iterator[Analyze | AddStatistics]:
    stale = [w for w in wrong if w.cause is Cause.STALE]
    for table in dict.fromkeys(w.access.table for w in stale):
        yield Analyze(table, tuple(w for w in stale if w.access.table is table))
    yield from (_added(w) for w in wrong if w.cause is not Cause.STALE)


def _added(wrong: WrongEstimate) -> AddStatistics:
    keys = tuple(dict.fromkeys(Key(test.key.local) for test in wrong.tests if test.key))
    target = _TARGET if wrong.cause is Cause.SKEW else None
    return AddStatistics(wrong.access.table, keys, target=target, cures=(wrong,))
