"""One statement of a workload, and all that the planner has said about it so far."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from sql_surgeon.database.schema import ForeignKey, Table
from sql_surgeon.errors import QueryError, Timeout
from sql_surgeon.indexes import foreign_keys
from sql_surgeon.indexes.candidates import candidates
from sql_surgeon.indexes.selection import scorer_for
from sql_surgeon.plan.cardinality import HedgedCardinalities
from sql_surgeon.plan.scan_work import SCANNED_PAGE, SCANNED_ROW
from sql_surgeon.plan.tree import Node
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.counts import count_rows
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes, Planner, WhatIf
from sql_surgeon.workloads.pool import Pool
from sql_surgeon.workloads.record import WorkloadQuery

NOTHING: Indexes = frozenset()
_START_UP_MS = 0.05  # of any execution
_PLANNER_WEIGHT = 0.1  # its cost tempers the forecast's mistakes
_NOISE = 0.1  # a forecast cannot tell a smaller change from none
_LOSS_AVERSION = 2
# Time beyond this many forecasts went to locks, triggers or functions, where no index helps.
_MOST_FORECASTS = 30
_SHORTEST_DEADLINE = 1  # second. A cancel that comes together with a deadline is lost
_LIGHTEST, _HEAVIEST = 1e-100, 1e100  # so that no product leaves the range of a float


@dataclass(frozen=True)
class Trial:
    offered: Indexes
    used: Indexes
    cost: float  # the planner's, of one call
    ms: float  # forecast, of all calls

    def holds_for(self, indexes: Indexes) -> bool:
        """Taking away indexes that a plan does not use leaves the plan."""
        return self.used <= indexes <= self.offered


class Member:
    def __init__(
        self, session: Session, source: WorkloadQuery, baseline: Baseline, pool: Pool
    ) -> None:
        self._session = session
        self._pool = pool
        self.source = source
        self.baseline = baseline
        self.calls = min(max(source.weight, _LIGHTEST), _HEAVIEST)
        counts = count_rows(session, baseline, HedgedCardinalities)
        self._scorer = scorer_for(session, baseline, counts, 0)
        self._keys = foreign_keys.unindexed_keys(session, baseline)
        wanted = [*candidates(session, baseline, counts), *map(foreign_keys.index_for, self._keys)]
        # An equal index of another statement has that statement's stand-ins.
        self._own = {index: index for index in wanted}
        self.candidates = frozenset(map(pool, wanted))
        self.planner: Planner | None = None
        self._first_ms = self._running_ms(WhatIf(baseline.plan, {}))
        call_ms = self._first_ms + self._check_ms(NOTHING)
        self.total_ms = source.measured.total_ms if source.measured else call_ms * self.calls
        self._scale = min(max(self.total_ms / call_ms, _LIGHTEST), self.calls * _MOST_FORECASTS)
        self.before = Trial(NOTHING, NOTHING, baseline.plan.cost, call_ms * self._scale)
        self.trials = {NOTHING: self.before}
        self.useful = NOTHING  # the indexes that some plan has used
        self.planning_ms = baseline.plan.planning_ms
        self._reference: tuple[float, float] | None = None
        self._concerns: dict[Index, bool] = {}
        self._expected: dict[Indexes, Trial] = {}

    @property
    def best_ms(self) -> float:
        """By its fastest known plan."""
        return min(trial.ms for trial in self.trials.values())

    @property
    def best_call_ms(self) -> float:
        """The bare forecast for one call, to set against another spelling's."""
        return self.best_ms / self._scale

    @property
    def tables(self) -> Collection[Table]:
        return self._tested.keys()

    def rows_written(self, node: Node) -> float:
        """By one call, at a ModifyTable."""
        measured = self.source.measured
        if measured and node.parent is None:
            return measured.rows / self.calls
        return sum(child.estimated_rows for child in node.inputs)

    def concerns(self, index: Index) -> bool:
        """The statement's plan could use it."""
        if index.table not in self._tested:
            return False
        if index not in self._concerns:
            self._concerns[index] = index in self._own or self._could_borrow(index)
        return self._concerns[index]

    def _could_borrow(self, index: Index) -> bool:
        lead = {column.name for column in index.shape.keys[0].expression.columns}
        return index.stand_ins == (index.shape,) and bool(lead & self._tested[index.table])

    @property
    def join_indexes(self) -> Indexes:
        joined = {(a.table, join.column) for a in self.baseline.accesses for join in a.joins}
        return frozenset(i for i in self.candidates if (i.table, i.shape.keys[0].column) in joined)

    @cached_property
    def _tested(self) -> dict[Table, set[str]]:
        """The columns that it filters, joins or sorts by."""
        tested: dict[Table, set[str]] = {key.table: set(key.columns) for key in self._keys}
        for access in self.baseline.accesses:
            tests = (*access.filters, *access.joins)
            tested.setdefault(access.table, set()).update(
                (
                    c.name
                    for test in tests
                    for c in test.expression.columns
                    if c.alias == access.alias
                ),
                (
                    c.name
                    for order in access.orders
                    for key in order
                    for c in key.expression.columns
                ),
            )
        return tested

    def expected(self, indexes: Indexes) -> Trial:
        """Without asking: of the known plans that these indexes allow, the planner's choice."""
        indexes = self.useful & indexes
        if indexes not in self._expected:
            possible = [trial for trial in self.trials.values() if trial.used <= indexes]
            certain = [trial for trial in possible if indexes <= trial.offered]
            self._expected[indexes] = (
                min(certain, key=lambda trial: len(trial.offered))
                if certain
                else min(possible, key=lambda trial: (trial.cost, trial.ms))
            )
        return self._expected[indexes]

    def ask(self, indexes: Iterable[Index], until: float, *, exactly: bool = False) -> Trial:
        """The plan with these indexes. The planner is asked only if no known plan holds."""
        offered = frozenset(map(self._pool, filter(self.concerns, indexes)))
        if offered in self.trials:
            return self.trials[offered]
        for trial in () if exactly else self.trials.values():
            if trial.holds_for(offered):
                return trial
        self.trials[offered] = trial = self._tried(offered, until)
        self.useful |= trial.used
        self._expected.clear()
        return trial

    def _tried(self, offered: Indexes, until: float) -> Trial:
        checkers = frozenset(filter(None, (_checker(key, offered) for key in self._keys)))
        used, cost, ms = NOTHING, self.before.cost, self._first_ms
        if (reference := self._without(until)) and (what_if := self._planned(offered, until)):
            # As ratios, since the planner may be working on a sample.
            cheaper = (what_if.plan.cost + 1) / (reference[0] + 1)
            faster = self._running_ms(what_if) / reference[1]
            used = frozenset(map(self._pool, what_if.used.values()))
            if used or cheaper > 1:  # an unused index can still raise a cost, as by its statistics
                cost = (cost + 1) * cheaper - 1
            ms *= _judged(faster ** (1 - _PLANNER_WEIGHT) * cheaper**_PLANNER_WEIGHT) if used else 1
        return Trial(offered, used | checkers, cost, (ms + self._check_ms(offered)) * self._scale)

    def _without(self, until: float) -> tuple[float, float] | None:
        """The cost and the forecast that this planner gives without new indexes."""
        if self._reference is None and (what_if := self._planned(NOTHING, until)):
            self._reference = what_if.plan.cost, self._running_ms(what_if)
            self.planning_ms = min(self.planning_ms, what_if.plan.planning_ms)
        return self._reference

    def _planned(self, offered: Indexes, until: float) -> WhatIf | None:
        if self.planner is None:
            return None
        if self._session.elapsed >= until:
            raise Timeout
        seconds = max(until - self._session.elapsed, _SHORTEST_DEADLINE)
        try:
            return self.planner.plan(frozenset(self._own.get(i, i) for i in offered), seconds)
        except Timeout:
            raise
        except QueryError as error:
            self._session.note(f"Indexes could not be tried for {self.source.label}: {error}.")
            self.planner = None
            return None

    def _running_ms(self, what_if: WhatIf) -> float:
        return self._scorer.outcome(what_if).running_ms + _START_UP_MS

    def _check_ms(self, indexes: Indexes) -> float:
        """No plan shows the foreign-key checks that read a whole table for each row written."""
        tables = [key.table for key in self._keys if not _checker(key, indexes)]
        rows = sum(map(self.rows_written, self.baseline.plan.of_type("ModifyTable")))
        return rows * sum(t.pages * SCANNED_PAGE + t.rows * SCANNED_ROW for t in tables) / 1e6


def _judged(ratio: float) -> float:
    """A statement that gets slower is noticed more than one that gets faster."""
    if abs(ratio - 1) < _NOISE:
        return 1
    return ratio if ratio < 1 else 1 + (ratio - 1) * _LOSS_AVERSION


def _checker(key: ForeignKey, indexes: Indexes) -> Index | None:
    serving = (i for i in indexes if i.table is key.table and foreign_keys.serves(i.shape, key))
    return min(serving, key=lambda index: (index.bytes, str(index)), default=None)
