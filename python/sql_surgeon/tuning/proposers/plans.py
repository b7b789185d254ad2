"""Finds out whether the planner passed over a much faster plan, by forcing and running a few.

Such a plan is the evidence for a lasting cure. Its setting is entered too, as a stop-gap.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import exp
from typing import NamedTuple

from sql_surgeon.errors import QueryError
from sql_surgeon.notes import Note, note
from sql_surgeon.plan.misestimates import origins
from sql_surgeon.plan.tree import GATHERS, JOINS, Plan
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.tuning import calibration as fitted
from sql_surgeon.tuning.change import Proposal, SetSetting
from sql_surgeon.tuning.evaluator import Evaluation, first_run
from sql_surgeon.tuning.search import Search
from sql_surgeon.tuning.values import AS_GIVEN

_LEAST_MS = 5  # of a query that is worth a setting
_MUCH_FASTER = 2
_CURED = 0.1  # a fix that leaves this share of the time ends the search for a like one
_MOST_RUN = 4
_ROOM = 5  # times the leader's time, which may be only a forecast
_COLD = 1.5  # a plan's first run may take this many times its best
_HICCUP_MS = 50  # a busy server can add this to any one run
_PROMISING, _NOT_HOPELESS = 0.7, 2  # of the present plan's forecast
_SHARE_OF_SEARCH = 0.25  # for planning
_SHARE_OF_REMAINING = 0.2  # of total_timeout, for one run
_CACHED_PAGE_COST = 1.1
_MOST_ORDERED = 16  # tables. To try every order of more takes seconds
_LIMITS = """
SELECT name, setting::int FROM pg_settings
WHERE name IN ('join_collapse_limit', 'from_collapse_limit', 'geqo_threshold')
"""
_STEPS = {
    "enable_nestloop": ("Nested Loop",),
    "enable_seqscan": ("Seq Scan",),
    "enable_indexscan": ("Index Scan", "Index Only Scan"),
    "enable_hashjoin": ("Hash Join",),
    "enable_mergejoin": ("Merge Join",),
    "enable_bitmapscan": ("Bitmap Heap Scan",),
    "enable_incremental_sort": ("Incremental Sort",),
    "enable_sort": ("Sort",),
    "enable_memoize": ("Memoize",),
    "enable_material": ("Materialize",),
}


class Switch(NamedTuple):
    """Settings that lead to another plan, and what it means if that is faster."""

    settings: dict[str, str]
    cause: Note
    overrules: bool = True  # if not, it lets the planner consider more plans


def propose(search: Search) -> Evaluation | None:
    """Enters the settings under which the query is much faster, and gives the fastest."""
    fastest = None
    try:
        limit = _time_to_beat(search)
        for other in _promising(search)[:_MOST_RUN] if limit else ():
            cured = fastest and fastest.ratio < _CURED
            if fastest and cured and other.running_ms * _MUCH_FASTER > fastest.running_ms:
                break
            if faster := _if_faster(search, other, limit):
                assert faster.benchmark is not None
                search.add([faster])
                if not fastest or faster.ms < fastest.ms:
                    fastest, limit = faster, faster.benchmark.after.ms
    except QueryError as error:
        search.session.note("plans_not_tried", error=error)
    return fastest


def shape(plan: Plan) -> tuple[tuple[str, ...], ...]:
    """A key that is equal for two plans of the same steps, whatever their costs."""
    return tuple((n.type, n.alias, n.index or "", n.text("Strategy")) for n in plan.nodes)


def _time_to_beat(search: Search) -> float:
    """The time on the clock within which another plan could win. 0 if it is not worth a look."""
    baseline, leader = search.baseline, search.ranked()[0]
    if not baseline.may_run or (leader.ms < fitted.NEGLIGIBLE_MS and _must_read_all(baseline)):
        return 0
    took = first_run(baseline).ms
    if took < _LEAST_MS or baseline.plan.jit_ms * _MUCH_FASTER > took:
        return 0
    to_lead = (exp(search.score(leader)) + fitted.NEGLIGIBLE_MS) / search.untuned.ms
    room = 1 if leader.benchmark else _ROOM
    if leader.benchmark and leader.evidence == "measured":  # the first run also timed each node
        took = leader.benchmark.before.ms
    return took * min(1 / _MUCH_FASTER if baseline.plan.ran else 1, room * to_lead)


def _must_read_all(baseline: Baseline) -> bool:
    """Whether a query rightly scanned its one table, as no index has a column that it filters."""
    if len(baseline.accesses.all) != 1 or not baseline.plan.ran or origins(baseline.plan):
        return False
    [access] = baseline.accesses
    filtered = {column.name for test in access.filters for column in test.expression.columns}
    indexed = (index.shape.columns for leaf in access.table.leaves for index in leaf.indexes)
    is_scanned = all(scan.type == "Seq Scan" for scan in access.scans)
    return is_scanned and bool(filtered) and all(map(filtered.isdisjoint, indexed))


def _promising(search: Search) -> list[Evaluation]:
    """One evaluation for each other plan that is worth a run, the best forecast first."""
    session, baseline = search.session, search.baseline
    until = session.elapsed + session.settings.search_timeout * _SHARE_OF_SEARCH
    plans = {shape(baseline.plan): search.untuned}
    for switch in _switches(search):
        try:
            other = _planned(search, switch, until)
        except QueryError:  # such as too many join orders to try in the time
            continue
        plans.setdefault(shape(other.plan), other)
    others = [e for e in plans.values() if e.proposal and _could_win(search, e)]
    # Of two plans that are forecast alike, the gentler setting comes first.
    return sorted(others, key=lambda e: float(f"{e.running_ms + 1:.0e}"))


def _could_win(search: Search, other: Evaluation) -> bool:
    """Whether another plan's forecast is good enough to be worth a run.

    The forecast shares some of the planner's statistics, so it rules a plan out only when sure.
    """
    baseline, leader = search.baseline, search.ranked()[0]
    ratio = other.running_ms / max(search.untuned.running_ms, 1e-6)
    lookups = {node.index for node in other.plan.nodes if node.expression_texts("Index Cond")}
    looks_up_more = bool(lookups - baseline.plan.index_names)
    if leader.benchmark and not leader.indexes and leader.ratio < _CURED:
        # Only statistics could do better than that. Wrong ones make lookups look slow.
        return ratio < (_NOT_HOPELESS if looks_up_more else _CURED)
    in_doubt = (
        baseline.stopped_after_ms
        or origins(baseline.plan)
        or search.evaluator.unexplained(search.statement) > 1
    )
    if looks_up_more:
        return bool(in_doubt) or ratio < _NOT_HOPELESS
    return ratio < (_NOT_HOPELESS if in_doubt else _PROMISING)


def _planned(search: Search, switch: Switch, until: float) -> Evaluation:
    session = search.session

    def evaluate(changes: list[SetSetting]) -> Evaluation:
        seconds = max(1e-3, min(until - session.elapsed, session.settings.search_timeout / 10))
        return search.evaluator.evaluate(
            search.statement, AS_GIVEN, Proposal.of(changes), seconds=seconds
        )

    changes = [
        SetSetting(name, value, switch.cause, overrules=switch.overrules)
        for name, value in switch.settings.items()
    ]
    other = evaluate(changes)
    # Before PostgreSQL 18, a step that is switched off and cannot be avoided gets a vast cost.
    compiled = max(session.server.jit_above_cost, 2 * search.baseline.plan.cost)
    if session.server.jit == "on" and other.plan.cost > compiled:
        return evaluate([*changes, SetSetting("jit", "off", note("jit_by_switch"))])
    return other


def _switches(search: Search) -> Iterator[Switch]:
    """The settings that could change this plan, the gentlest first."""
    session, plan = search.session, search.baseline.plan
    joined = 1 + len(plan.of_type(*JOINS))
    if search.baseline.query.is_cursor:
        cause = note("cursor_planned_for_start")
        yield Switch({"cursor_tuple_fraction": "1"}, cause, overrules=False)
    yield from _wider_searches(search, joined)
    if any(table.kind == "p" for table in search.baseline.accesses.tables):
        by_partition = {"enable_partitionwise_aggregate": "on"}
        if joined > 1:
            by_partition["enable_partitionwise_join"] = "on"
        yield Switch(by_partition, note("by_partition"), overrules=False)
    if (cost := session.server.random_page_cost) > 1.5 * _CACHED_PAGE_COST:
        yield Switch({"random_page_cost": str(_CACHED_PAGE_COST)}, note("pages_dear", cost=cost))
    if plan.of_type(*GATHERS):
        yield Switch({"max_parallel_workers_per_gather": "0"}, note("workers_in_the_way"))
    if joined > 2:
        yield Switch({"join_collapse_limit": "1"}, note("written_order"))
    for name, steps in _STEPS.items():
        if nodes := plan.of_type(*steps):
            yield Switch({name: "off"}, note("step_in_the_way", step=nodes[0].type))
    if any(node.text("Strategy") == "Hashed" for node in plan.nodes):
        yield Switch({"enable_hashagg": "off"}, note("step_in_the_way", step="HashAggregate"))
    if plan.of_type("Hash Join", "Merge Join"):
        only_loops = {"enable_hashjoin": "off", "enable_mergejoin": "off"}
        yield Switch(only_loops, note("step_in_the_way", step="Hash Join or Merge Join"))


def _wider_searches(search: Search, joined: int) -> Iterator[Switch]:
    """Lifts the limits on the join orders that the planner tries: one, both, and then geqo's."""
    if joined <= 2:
        return
    limits = {row["name"]: row["setting"] for row in search.session.db.query(_LIMITS)}
    # The limits also count the tables that the planner then finds that it can leave out.
    written = 1 + sum(token.word == "join" for token in search.baseline.query.tokens)
    tables = max(joined, written)
    wanted = {"join_collapse_limit": tables, "from_collapse_limit": tables}
    if joined <= _MOST_ORDERED:
        wanted["geqo_threshold"] = tables + 1
    low = [(name, str(value)) for name, value in wanted.items() if limits[name] < value]
    for count in range(1, len(low) + 1):
        yield Switch(dict(low[:count]), note("orders_untried", tables=tables), overrules=False)


def _if_faster(search: Search, other: Evaluation, limit_ms: float) -> Evaluation | None:
    """The evaluation of another plan if it is much faster on the clock, or else None.

    A quick probe comes first, and only a plan that is near the limit or within it is timed
    properly.
    """
    session, evaluator = search.session, search.evaluator
    session.progress("timing another plan")
    most = min(session.settings.query_timeout, session.remaining * _SHARE_OF_REMAINING)
    with evaluator.real_tables.running(other.baseline, other.proposal) as run:
        runs = 2 if limit_ms < _HICCUP_MS else 1
        once = evaluator.clock(run, min(_COLD * limit_ms / 1000, most), runs)
    if not once.plan or once.ms > limit_ms * _COLD:
        return None
    timed = search.measure(other, limit_ms=2 * once.ms)
    assert timed.benchmark is not None
    _, before, after = timed.benchmark
    needed = before.ms / _MUCH_FASTER if before.plan else before.ms
    if not after.beats(before) or after.ms > needed:
        return None
    first, *rest = sorted(other.proposal.each(SetSetting), key=lambda s: s.name == "jit")
    cause = note("stop_gap_timed", cause=first.cause, before=before, after=after)
    with_it = (
        s if s.name == "jit" else replace(s, cause=note("goes_with", setting=first)) for s in rest
    )
    return replace(timed, proposal=Proposal.of([replace(first, cause=cause), *with_it]))
