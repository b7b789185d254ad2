"""What a set of indexes is worth: the time that it leaves, and a charge for having it."""

from dataclasses import dataclass, replace
from math import log

from sql_surgeon.database.schema import Shape
from sql_surgeon.indexes.existing import added_bytes
from sql_surgeon.plan.forecast import Forecast
from sql_surgeon.plan.tree import Plan
from sql_surgeon.trials.what_if import Index, Indexes, WhatIf

# A score is the logarithm of a time, so a charge of 0.05 asks an index to save 5%.
EACH_INDEX = 0.05
EACH_COLUMN = 0.015
EACH_TABLE_OF_BYTES = 1.85  # so an index a quarter the size of the query's tables must save 34%
EACH_EXTENSION = 0.15
PARTIAL_OR_RARE = 0.03  # such an index serves fewer other queries than a plain B-tree
ROUND_TRIP_MS = 0.3  # no client sees a gain below this
PLANNING_EACH_INDEX = 0.08  # of the planning time without any
FORECAST_FOR_CLOCK = 0.75  # forecasts run low
PLANNER_WEIGHT = 0.3  # the planner's cost breaks ties and tempers the forecast's mistakes
# Between two spellings it says less: the cost with an index on an expression rests on a flat guess.
PLANNER_WEIGHT_AMONG_FIXES = 0.1


@dataclass(frozen=True)
class Outcome:
    indexes: Indexes  # those that the plan uses
    what_if: WhatIf
    ms: float  # forecast
    running_ms: float  # the part of it that another plan could save
    score: float  # lower is better

    @property
    def plan(self) -> Plan:
        return self.what_if.plan

    def score_among_fixes(self, measured_ms: float | None = None) -> float:
        """With a time from the clock, if there is one, in place of the forecast."""
        ms = self.ms if measured_ms is None else measured_ms * FORECAST_FOR_CLOCK + ROUND_TRIP_MS
        charge = self.score - _slowness(self.ms, self.plan, PLANNER_WEIGHT)
        return charge + _slowness(ms, self.plan, PLANNER_WEIGHT_AMONG_FIXES)

    @property
    def bytes(self) -> float:
        return sum(index.bytes for index in self.indexes)


@dataclass(frozen=True)
class Scorer:
    forecast: Forecast
    planning_ms: float
    table_bytes: float
    created_extensions: frozenset[str]

    def outcome(self, what_if: WhatIf) -> Outcome:
        indexes = frozenset(what_if.used.values())
        shapes = {name: _as_planned(index) for name, index in what_if.used.items()}
        planning = self.planning_ms * (1 + PLANNING_EACH_INDEX * len(indexes))
        running = self.forecast(what_if.plan, shapes)
        ms = running + planning + ROUND_TRIP_MS
        score = _slowness(ms, what_if.plan, PLANNER_WEIGHT) + self.charge(indexes)
        return Outcome(indexes, what_if, ms, running, score)

    def charge(self, indexes: Indexes) -> float:
        extensions = {name for index in indexes for name in index.extensions}
        return sum(map(self._charge_for, indexes)) + EACH_EXTENSION * len(
            extensions - self.created_extensions
        )

    def _charge_for(self, index: Index) -> float:
        shape = index.shape
        if shape.method == "brin":  # next to nothing to store or to keep up
            return EACH_COLUMN
        return (
            EACH_INDEX
            + EACH_COLUMN * (len(shape.keys) + len(shape.include))
            + EACH_TABLE_OF_BYTES * log(1 + added_bytes(index) / self.table_bytes)
            + PARTIAL_OR_RARE * bool(shape.where or shape.method != "btree")
        )


def _slowness(ms: float, plan: Plan, planner_weight: float) -> float:
    return (1 - planner_weight) * log(ms) + planner_weight * log(plan.cost + 100)


def _as_planned(index: Index) -> Shape:
    """A stand-in's predicate shows in no Index Cond, so the forecast must be told of it."""
    return replace(index.shape, where=index.stand_ins[0].where) if index.stand_ins else index.shape
