"""Says what a proposal does to a statement: its plan, its expected time, and the evidence.

All times of one statement and set of values are on one scale, that of the forecast for its
present plan. A clock contributes only the ratio of after to before. So a forecast can be set
against a measurement, and a sample against the real tables, and load on the server cancels out.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from sql_surgeon.database.schema import Shape
from sql_surgeon.notes import Note
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.plan.forecast import Forecast
from sql_surgeon.plan.scan_work import Storage
from sql_surgeon.plan.tree import JOINS, Plan
from sql_surgeon.record import Evidence
from sql_surgeon.trials.baseline import Baseline, planned
from sql_surgeon.trials.counts import count_rows
from sql_surgeon.trials.index import Index, Indexes
from sql_surgeon.trials.query import Query
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import LONG_RUN_MS, MOST_RUNS, Clock, Timing, best_time
from sql_surgeon.tuning import calibration as fitted
from sql_surgeon.tuning.change import NO_CHANGE, Proposal
from sql_surgeon.tuning.problem import Statement
from sql_surgeon.tuning.sites import Copies, RealTables, Site, open_copies
from sql_surgeon.tuning.values import AS_GIVEN, Values

_MOST_CACHED = 1000  # a workload's search asks for far more plans than would fit in memory
_RUNS_UNASKED = 3  # a trial that the caller asks for takes more
_FAR_SLOWER = 4
_PATIENCE = 3  # times the time that a run is set against
_SHORT_RUN_MS = 600
_LEAST_COST = 100  # the planner's costs below it say nothing


class Comparison(NamedTuple):
    """A statement's time on the clock, without a proposal and with it."""

    site: Site
    before: Timing
    after: Timing

    @property
    def is_faster(self) -> bool:
        return self.after.beats(self.before)

    @property
    def is_far_slower(self) -> bool:
        """Whether the proposal is slower by more than the limits of a copy could explain."""
        return bool(self.before.plan) and self.after.ms > _FAR_SLOWER * self.before.ms + 1


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What one proposal does to a statement with one set of values: its plan and time."""

    proposal: Proposal  # without the indexes that the plan leaves unused
    values: Values
    site: Site  # of the plan
    baseline: Baseline  # of the query as the proposal spells it
    plan: Plan
    index_names: Mapping[str, Index]
    running_ms: float  # the forecast of the execution alone
    ms: float  # what one call is expected to take
    ms_before: float  # the same, without the proposal
    cost_before: float  # the planner's, at this site
    benchmark: Comparison | None = None
    # What a search adds.
    others: tuple["Evaluation", ...] | None = None  # with the other values, once it is in the lead
    unseen_gain: bool = False  # its rewrite gains nothing until its indexes exist
    risks: tuple[Note, ...] = ()
    remarks: tuple[Note, ...] = ()  # for the user, if it is advised

    @property
    def indexes(self) -> Indexes:
        return self.proposal.indexes

    @property
    def bytes(self) -> float:
        return sum(index.bytes for index in self.indexes)

    @property
    def ratio(self) -> float:
        """Its time as a share of the time before: below 1 for a gain."""
        return self.ms / self.ms_before

    @property
    def evidence(self) -> Evidence:
        timed = self.benchmark
        return timed.site.evidence if timed and timed.is_faster else "estimated"

    def is_like(self, other: "Evaluation") -> bool:
        """Whether the two have the same plan shape and changes, apart from their indexes."""
        return self._outline == other._outline

    @cached_property
    def _outline(self) -> object:
        return self.proposal.with_indexes(()), [(n.type, n.alias) for n in self.plan.nodes]


class Evaluator:
    """Plans and times proposals, and caches the results."""

    def __init__(
        self,
        session: Session,
        clock: Clock = best_time,
        cardinalities: type[Cardinalities] = Cardinalities,
    ) -> None:
        self.session = session
        self.clock = clock
        self.real_tables = RealTables(session)
        self._cardinalities = cardinalities
        self._baselines: dict[Query, Baseline] = {}
        self._forecasts: dict[Query, Forecast] = {}
        self._timings: dict[tuple[Statement, Values, Site], Timing] = {}
        self._unexplained: dict[Statement, float] = {}
        self._evaluated = lru_cache(_MOST_CACHED)(self._evaluate)
        self._until = 0.0

    def evaluate(
        self,
        statement: Statement,
        values: Values,
        proposal: Proposal,
        site: Site | None = None,
        seconds: float | None = None,
    ) -> Evaluation:
        """Plans the statement with the proposal applied, and forecasts its time."""
        self._until = self.session.elapsed + (seconds or self.session.remaining)
        return self._evaluated(statement, values, proposal, site or self.real_tables)

    def measure(
        self,
        statement: Statement,
        values: Values,
        proposal: Proposal,
        site: Site | None = None,
        limit_ms: float | None = None,
        *,
        once: bool = False,
    ) -> Evaluation:
        """Evaluates a proposal, and times the statement with it and without it.

        With `once`, the proposal gets a single run.
        """
        site = site or self.real_tables
        forecast = self.evaluate(statement, values, proposal, site)
        if site.evidence == "sampled" and not limit_ms:  # it need not run on once it has lost
            limit_ms = 2 * _FAR_SLOWER * self._time_before(statement, values, site).ms
        after = self._time(forecast.baseline, proposal, site, limit_ms, once=once)
        before = self._time_before(statement, values, site, after) if proposal else after
        pace = before.ms / max(forecast.ms_before - fitted.ROUND_TRIP_MS, 1e-6)
        if not before.plan and site.evidence == "measured":  # it would have taken longer still
            pace = max(pace, 1)
        ms = after.ms / pace + fitted.ROUND_TRIP_MS
        if not after.plan:  # it was stopped
            ms = max(ms, forecast.ms)
        elif site.evidence == "sampled" and after.beats(before):  # a sample understates a gain
            ms = min(ms, forecast.ms)
        benchmark = Comparison(site, before, after)
        return replace(forecast, plan=after.plan or forecast.plan, ms=ms, benchmark=benchmark)

    def baseline(self, statement: Statement, values: Values, proposal: Proposal) -> Baseline:
        """Plans the statement with these values and the proposal's rewrite, but no other change."""
        given = statement.baseline
        query = values.applied_to(spelled(given.query, proposal))
        assert query is not None
        if query == given.query:
            return given
        if query not in self._baselines:
            self._baselines[query] = replace(planned(self.session, query), may_run=given.may_run)
        return self._baselines[query]

    def counts(self, baseline: Baseline) -> Cardinalities:
        return self._forecast(baseline).counts

    def on_copies(self, statement: Statement, proposal: Proposal) -> AbstractContextManager[Copies]:
        """Opens copies of the tables that the statement reads, as it stands or as rewritten."""
        given = statement.baseline
        others = [spelled(given.query, proposal)] if proposal.rewrite else []
        return open_copies(self.session, given, others, proposal)

    def site(
        self, statement: Statement, proposal: Proposal, *, on_copies: bool
    ) -> AbstractContextManager[Site]:
        return self.on_copies(statement, proposal) if on_copies else nullcontext(self.real_tables)

    def unexplained(self, statement: Statement) -> float:
        """How many times longer its first run took than the forecast can account for. At least 1.

        Every forecast is stretched by this, or a slow query would look too quick to be worth a fix.
        """
        if statement not in self._unexplained:
            given = statement.baseline
            seen = given.stopped_after_ms or (given.plan.execution_ms if given.plan.ran else 0)
            forecast = self._forecast(given)(given.plan, {}) + fitted.ROUND_TRIP_MS if seen else 1
            self._unexplained[statement] = max(1, seen / forecast / fitted.FORECAST_TOLERANCE)
        return self._unexplained[statement]

    def _evaluate(
        self, statement: Statement, values: Values, proposal: Proposal, site: Site
    ) -> Evaluation:
        baseline = self.baseline(statement, values, proposal)
        plan, names = site.plan(baseline, proposal, self._until - self.session.elapsed)
        shapes = {name: _as_planned(index) for name, index in names.items()}
        running = self._forecast(baseline)(plan, shapes) * self.unexplained(statement)
        used = proposal.with_indexes(names.values())
        ms = before = _call_ms(running, baseline.plan, len(used.indexes))
        cost_before = plan.cost
        if proposal:
            untuned = self._evaluated(statement, values, NO_CHANGE, site)
            before, cost_before = untuned.ms, untuned.plan.cost
            faster = ms / _call_ms(untuned.running_ms, untuned.baseline.plan, 0)
            cheaper = (plan.cost + _LEAST_COST) / (cost_before + _LEAST_COST)
            if baseline.plan.ran and faster > fitted.SLIGHT_GAIN and _loops_over(plan, names):
                cheaper = max(cheaper, faster)
            weight = _planner_weight(used, self.counts(baseline))
            ms = before * faster ** (1 - weight) * cheaper**weight
        elif site is not self.real_tables:
            ms = before = self._evaluated(statement, values, NO_CHANGE, self.real_tables).ms
        return Evaluation(
            used, values, site, baseline, plan, names, running, ms, before, cost_before
        )

    def _forecast(self, baseline: Baseline) -> Forecast:
        if baseline.query not in self._forecasts:
            server = self.session.server
            self._forecasts[baseline.query] = Forecast(
                baseline.plan,
                count_rows(self.session, baseline, self._cardinalities),
                Storage(server.cache_bytes, server.random_page_cost, server.has_skip_scan),
            )
        return self._forecasts[baseline.query]

    def _time_before(
        self, statement: Statement, values: Values, site: Site, after: Timing | None = None
    ) -> Timing:
        """Times the statement without any change, or reuses an earlier time.

        The first run was cold, and slowed by timing each node. So it serves only if it was long, or
        if the proposal is slower even than that.
        """
        key, given = (statement, values, site), statement.baseline
        limit = None
        if after and values is not AS_GIVEN:  # once it is slower than `after`, there is no harm
            limit = min(_PATIENCE * after.ms, max(after.ms, _SHORT_RUN_MS))
        was_run = given.plan.ran or given.stopped_after_ms
        if after and was_run and values is AS_GIVEN and site.evidence == "measured":
            first = first_run(given)
            is_long = not first.plan or (first.ms > LONG_RUN_MS and site is self.real_tables)
            if is_long or (site is self.real_tables and not after.beats(first)):
                return self._timings.get(key, first)
        if key not in self._timings or (limit and not self._timings[key].plan):
            baseline = self.baseline(statement, values, NO_CHANGE)
            self._timings[key] = self._time(baseline, NO_CHANGE, site, limit)
        return self._timings[key]

    def _time(
        self,
        baseline: Baseline,
        proposal: Proposal,
        site: Site,
        limit_ms: float | None,
        *,
        once: bool = False,
    ) -> Timing:
        seconds = self.session.settings.query_timeout
        runs = (
            _RUNS_UNASKED
            if self.session.settings.trial == "none" or site is self.real_tables
            else MOST_RUNS
        )
        with site.running(baseline, proposal) as run:
            return self.clock(
                run, min(seconds, limit_ms / 1000) if limit_ms else seconds, 1 if once else runs
            )


def spelled(query: Query, proposal: Proposal) -> Query:
    """The query with the proposal's rewrite as its text, if there is one."""
    return replace(query, sql=proposal.rewrite.sql) if proposal.rewrite else query


def first_run(baseline: Baseline) -> Timing:
    """The time of a query that was run: where it was stopped, if it did not finish."""
    if baseline.stopped_after_ms:
        return Timing(baseline.stopped_after_ms, None)
    return Timing(baseline.plan.total_ms, baseline.plan)


def planning_ms(plan: Plan) -> float:
    """Estimates a plan's planning time. The server's own figure would change with the load."""
    scans = sum(node.relation is not None for node in plan.nodes)
    joined = min(1 + len(plan.of_type(*JOINS)), fitted.MOST_TABLES_PLANNED_FULLY)
    return float(scans * fitted.PLANNING_MS_EACH_SCAN + fitted.PLANNING_MS_OF_JOINS * 2**joined)


def _call_ms(running_ms: float, plan: Plan, new_indexes: int) -> float:
    planning = planning_ms(plan) * (1 + fitted.PLANNING_EACH_INDEX * new_indexes)
    return running_ms + planning + fitted.ROUND_TRIP_MS


def _planner_weight(proposal: Proposal, counts: Cardinalities) -> float:
    if counts.has_underrated_array and proposal.rewrite:
        return 0  # the rewrite's cost is that of ten elements
    # The stand-in for a GIN costs the planner nothing to search, and the real index does.
    on_a_guess = any(
        i.shape.has_expression or i.is_underrated or i.shape.method == "gin"
        for i in proposal.indexes
    )
    return fitted.PLANNER_WEIGHT_ON_A_GUESS if on_a_guess else fitted.PLANNER_WEIGHT


def _loops_over(plan: Plan, new_indexes: Mapping[str, Index]) -> bool:
    return any(node.is_looped for node in plan.nodes if node.index in new_indexes)


def _as_planned(index: Index) -> Shape:
    """An index's shape with its stand-in's predicate, which the forecast sees in no Index Cond."""
    return replace(index.shape, where=index.stand_ins[0].where) if index.stand_ins else index.shape
