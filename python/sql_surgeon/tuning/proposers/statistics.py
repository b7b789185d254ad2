"""Proposes ANALYZE, statistics objects and column options for the estimates that are wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil, floor, log10, prod
from typing import NamedTuple

from sql_surgeon.database.schema import Key
from sql_surgeon.database.statistics import is_unanalyzed_parent, unanalyzed_keys
from sql_surgeon.errors import QueryError
from sql_surgeon.findings import LEAST_SHARE
from sql_surgeon.findings.case import Case
from sql_surgeon.findings.misestimate import consequences
from sql_surgeon.notes import Note, note
from sql_surgeon.plan.access import Access
from sql_surgeon.plan.misestimates import error_factor, is_misestimated, is_overread
from sql_surgeon.plan.tree import JOINS, LOOKUPS, TABLE_SCANS, Plan
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.estimates import Cause, WrongEstimate, wrong_estimates
from sql_surgeon.trials.session import Session
from sql_surgeon.tuning.change import AddStatistics, Analyze, Proposal, SetSetting
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.lookups import stay_too_dear
from sql_surgeon.tuning.search import Search

_TARGET = 1000  # ten times the default
_OWN_ERROR = 10
_BY_ANALYZE = (Cause.STALE, Cause.MISSING)


class _Reading(NamedTuple):
    """How a plan reads a table."""

    whole: bool
    columns: set[str]  # that it looks up
    loops: int  # above it


def overdue(session: Session, baseline: Baseline) -> Proposal:
    """ANALYZE of each table that has changed much, or that lacks statistics that the query needs.

    That is right whatever else is advised.
    """
    changes = []
    for access in baseline.accesses:
        table = access.table
        if table.why_no_index:
            continue
        if table.pages and (table.is_stale or not table.analyzed):
            changes.append(Analyze(table))
        elif gap := _gap(session, baseline, access):
            changes.append(Analyze(table, gap=gap))
    return Proposal.of(changes)


def _gap(session: Session, baseline: Baseline, access: Access) -> Note | None:
    table = access.table
    tested = {test.key.local for test in (*access.filters, *access.joins) if test.key}
    if not (table.partitions or table.has_children):  # a parent has two sets of statistics
        tested -= {identifier(name) for name, column in table.columns.items() if column.distinct}
    if tested and (keys := tested & unanalyzed_keys(session.catalog, table)):
        return note("keys_unanalyzed", table=table, keys=sorted(keys))
    # Filters are estimated for each partition. Only joins and groups ask the parent.
    above = (n for n in access.scans[0].ancestors() if n.type in JOINS or n.text("Group Key"))
    misled = any(not baseline.plan.ran or is_misestimated(node) for node in above)
    if misled and is_unanalyzed_parent(session.catalog, table):
        return note("parent_unanalyzed", table=table)
    return None


def curable(
    session: Session, baseline: Baseline, faster: Evaluation | None = None
) -> list[WrongEstimate]:
    """The wrong estimates whose cure is not in place already. `faster` has another plan."""
    misread = _misread(baseline, faster.plan) if faster else {}
    return [
        wrong
        for wrong in wrong_estimates(session, baseline, misread)
        if wrong.cause in _BY_ANALYZE or not _added(wrong).is_applied(session.catalog)
    ]


def propose(search: Search, wrong: list[WrongEstimate], faster: Evaluation | None) -> None:
    """Enters the cures of the estimates that kept the planner from a faster plan."""
    if faster:
        _by_forced_plan(search, wrong, faster)
    else:
        _by_copies(search, wrong)


def _by_copies(search: Search, wrong: list[WrongEstimate]) -> None:
    """Times new statistics on copies, for when no setting could force the better plan.

    No setting makes the planner take another index, and none is tried for a write that was not run.
    """
    session, was_run = search.session, search.baseline.may_run
    proposal = cures(
        w
        for w in wrong
        if w.found > w.expected and (not was_run or any(map(is_overread, w.access.scans)))
    )
    if not proposal:
        return
    seconds = min(session.settings.query_timeout, session.settings.search_timeout / 2)
    try:
        with (
            search.evaluator.on_copies(search.statement, proposal) as copies,
            session.with_settings(query_timeout=seconds),
        ):
            timed = search.measure(search.evaluate(proposal, copies), copies)
    except QueryError as error:
        session.note("statistics_not_timed", proposal=proposal, error=error)
        return
    if timed.evidence == "sampled" and timed.ratio < 1:
        search.add([replace(timed, others=())])


def _by_forced_plan(search: Search, wrong: list[WrongEstimate], faster: Evaluation) -> None:
    """Enters the statistics that should lead the planner to the `faster` plan.

    They cannot be tried on the real tables, so that plan's time stands for theirs.
    """
    if not any(setting.overrules for setting in faster.proposal.each(SetSetting)):
        return  # the planner likes that plan, and only did not see it
    misread = _misread(search.baseline, faster.plan)
    to_blame = [w for w in wrong if w.access in misread]
    due = overdue(search.session, search.baseline).each(Analyze)
    parents = (change for change in due if change.gap and change.gap.code == "parent_unanalyzed")
    proposal = cures(to_blame) | Proposal.of(parents)
    if proposal and (remarks := _why_it_works(search, proposal, to_blame, faster)):
        search.add([replace(_untried(search, proposal), ms=faster.ms, remarks=remarks)])


def _why_it_works(
    search: Search, proposal: Proposal, wrong: list[WrongEstimate], forced: Evaluation
) -> tuple[Note, ...]:
    """Notes that say why the statistics should bring the forced plan, or () if they may not.

    An estimate that is too low cannot be tried on a sample, in which any loop is short.
    """
    assert forced.benchmark is not None
    baseline, ms = search.baseline, forced.benchmark.after.ms
    timed = note("plan_forced", settings=forced.proposal.each(SetSetting), ms=ms)
    if "enable_nestloop" in forced.proposal.settings:
        timed = note("without_nested_loops", ms=ms)
    if too_low := [w for w in wrong if w.found > w.expected]:
        return (timed,) if _explain_the_joins(baseline.plan, too_low) else ()
    if stay_too_dear(baseline.plan, forced.plan, wrong, search.session.server.random_page_cost):
        search.session.note("statistics_too_weak", proposal=proposal)
        return ()
    try:
        with search.evaluator.on_copies(search.statement, proposal) as copies:
            plan = search.evaluate(proposal, copies).plan
    except QueryError:
        return (timed,)
    cured = {change.table for change in (*proposal.each(Analyze), *proposal.each(AddStatistics))}
    for access in _misread(baseline, forced.plan):
        new, old = _reading(plan, access), _reading(baseline.plan, access)
        if access.table in cured and (new.whole, new.columns) != (old.whole, old.columns):
            return timed, note("plan_chosen_on_copies", data=copies.description)
    search.session.note("statistics_not_enough", proposal=proposal, data=copies.description)
    return ()


def _explain_the_joins(plan: Plan, too_low: list[WrongEstimate]) -> bool:
    """Whether these underestimates account for the joins' errors. No statistics would mend more."""
    inherited = prod(wrong.found / max(1, wrong.expected) for wrong in too_low)
    return all(error_factor(join) < _OWN_ERROR * inherited for join in plan.of_type(*JOINS))


def _misread(baseline: Baseline, faster: Plan) -> dict[Access, set[str]]:
    """The tables that the faster plan reads in another way, and the columns that it looks up."""
    readings = {access: _reading(faster, access) for access in baseline.accesses}
    return {a: new.columns for a, new in readings.items() if new != _reading(baseline.plan, a)}


def _reading(plan: Plan, access: Access) -> _Reading:
    """How a plan reads a table. For a partitioned one, the costliest scan stands for all."""
    aliases = {access.alias, *(scan.alias for scan in access.scans)}
    scans = [scan for scan in plan.of_type(*TABLE_SCANS) if scan.alias in aliases]
    if not (scan := max(scans, key=lambda scan: scan.cost, default=None)):
        return _Reading(False, set(), 0)
    looked_up = (column for test in scan.conditions(*LOOKUPS) for column in test.columns)
    return _Reading(
        scan.type == "Seq Scan",
        {column.name for column in looked_up if column.alias in aliases},
        sum(node.type == "Nested Loop" for node in scan.ancestors()),
    )


def as_last_resort(search: Search, wrong: list[WrongEstimate]) -> Evaluation:
    """The cures of the estimates that shaped the plan, for when nothing else helps."""
    case = Case(search.baseline.plan)
    weighty = (
        w for w in wrong if any(consequences(case, s) >= LEAST_SHARE for s in w.access.scans)
    )
    return _untried(search, cures(weighty))


def cures(wrong: Iterable[WrongEstimate]) -> Proposal:
    """The ANALYZE and the new statistics that would correct these estimates."""
    return Proposal.of(_changes(list(wrong)))


def _untried(search: Search, proposal: Proposal) -> Evaluation:
    """Statistics with the plan that the query has now, on the real tables and not on copies."""
    remarks = search.contenders[Proposal()].remarks
    return replace(search.untuned, proposal=proposal, others=(), remarks=remarks)


def _changes(wrong: list[WrongEstimate]) -> Iterator[Analyze | AddStatistics]:
    stale = [w for w in wrong if w.cause is Cause.STALE]
    for table in dict.fromkeys(w.access.table for w in stale):
        yield Analyze(table, tuple(w for w in stale if w.access.table is table))
    for missing in (w for w in wrong if w.cause is Cause.MISSING):
        table, keys = missing.access.table, [key.sql for key in _keys(missing)]
        yield Analyze(table, gap=note("keys_unanalyzed", table=table, keys=keys))
    yield from (_added(w) for w in wrong if w.cause not in _BY_ANALYZE)


def _keys(wrong: WrongEstimate) -> tuple[Key, ...]:
    return tuple(dict.fromkeys(Key(test.key.local) for test in wrong.tests if test.key))


def _added(wrong: WrongEstimate) -> AddStatistics:
    added = AddStatistics(wrong.access.table, _keys(wrong), cures=(wrong,))
    if wrong.cause is Cause.DISTINCT:  # as a share of the rows, which holds as the table grows
        return replace(added, n_distinct=-min(1, _rounded_up(1 / wrong.found)))
    return replace(added, target=_TARGET) if wrong.cause in (Cause.SKEW, Cause.HISTOGRAM) else added


def _rounded_up(share: float) -> float:
    """A share rounded up to one significant digit, as a sample tells no more."""
    unit = 10.0 ** floor(log10(share))
    return float(f"{ceil(share / unit) * unit:.1g}")
