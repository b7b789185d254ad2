"""The ways to speed a query up: each spelling of it, alone or with indexes of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import log

from sql_surgeon.errors import QueryError, Timeout
from sql_surgeon.indexes.scoring import ROUND_TRIP_MS, Outcome
from sql_surgeon.indexes.search import Budget
from sql_surgeon.indexes.selection import Selection, select_indexes
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.record import Benchmark
from sql_surgeon.rewrites.rewrite import Rewrite, applied, compatible
from sql_surgeon.trials.baseline import Baseline, planned, run
from sql_surgeon.trials.counts import count_rows
from sql_surgeon.trials.query import TIME, Query
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import LONG_RUN_MS, Timing, best_time
from sql_surgeon.trials.what_if import Index, Indexes

# In the units of an index's charge. Changing an application costs about as much as a large index.
A_REWRITE = 0.3
EACH_STEP = 0.05
ANY_INDEX = 0.25  # so that a rewrite that lets an existing index serve beats building another
UNSEEN_GAIN = 0.6  # a rewrite that gains nothing until its indexes exist rests on a forecast alone
_NOT_WORTH_A_CHANGE_MS = 1.0  # between kinds of fix, smaller times count as alike
_ROUNDS = 4
_SINGLE_REWRITES = 6
_RUNS = 3
_HOPELESS = 3  # times the original's forecast


@dataclass(frozen=True)
class Option:
    baseline: Baseline
    selection: Selection
    outcome: Outcome
    notes: tuple[str, ...]
    steps: tuple[Rewrite, ...] = ()
    timing: Timing | None = None  # of this spelling, without new indexes
    gains_alone: bool = True
    account: str | None = None  # of the rewrite, once it is verified
    benchmark: Benchmark | None = None
    proposed: Indexes = frozenset()  # those of its indexes that came from the model

    @property
    def ms(self) -> float:
        return self.timing.ms if self.timing and not self.outcome.indexes else self.outcome.ms

    @property
    def score(self) -> float:
        score = self.outcome.score_among_fixes()
        if self.timing and not self.outcome.indexes:
            on_clock = self.outcome.score_among_fixes(self.timing.ms)
            score = on_clock if self.timing.plan else max(score, on_clock)
        score += log(1 + _NOT_WORTH_A_CHANGE_MS / max(self.ms, ROUND_TRIP_MS))
        score += ANY_INDEX * bool(self.outcome.indexes)
        if self.steps:
            score += A_REWRITE + EACH_STEP * len(self.steps) + UNSEEN_GAIN * (not self.gains_alone)
        return score


class Options:
    """All their searches share one search_timeout. Running the queries does not count."""

    def __init__(self, session: Session, baseline: Baseline, budget: Budget) -> None:
        self._session = session
        self._budget = budget
        self.restart_clock()
        self.baseline = baseline
        self.spellings = [baseline.query.sql]
        self.counts, self.plain = self._searched(baseline)
        if baseline.plan.ran or baseline.stopped_after_ms:
            first_run = Timing(
                baseline.stopped_after_ms or baseline.plan.total_ms,
                baseline.plan if baseline.plan.ran else None,
            )
            self.plain = replace(self.plain, timing=first_run)

    def restart_clock(self) -> None:
        self._seconds_left = self._session.settings.search_timeout

    @cached_property
    def original_timing(self) -> Timing:
        """The first run was cold, and slowed by timing each node. A long one is fair enough."""
        first = self.plain.timing
        assert first is not None
        if first.ms > LONG_RUN_MS or not first.plan:
            return first
        return self.timed(self.baseline.query, 3 * first.ms)

    def timed(self, query: Query, ms: float) -> Timing:
        session = self._session
        seconds = min(ms / 1000, session.settings.query_timeout)
        return best_time(partial(run, session, self.baseline, query, TIME), seconds, _RUNS)

    def rewritten(self) -> Iterator[Option]:
        """Each round tries the rules on the best query of the round before."""
        from sql_surgeon.rewrites.engine import find_rewrites  # a fast query need not load sqlglot

        current = replace(self.plain, outcome=self.plain.selection.without)
        for _ in range(_ROUNDS):
            rewrites = find_rewrites(self._session, current.baseline)
            found: list[Option] = []
            for steps in (compatible(rewrites), *([r] for r in rewrites[:_SINGLE_REWRITES])):
                query = applied(current.baseline.query, steps)
                if query.sql not in self.spellings:
                    self.spellings.append(query.sql)
                    options = self._tried(query, (*current.steps, *steps), current)
                    found += options
                    yield from options
            best = min(found, key=lambda option: option.score, default=current)
            if best.score >= current.score:
                return
            current = best

    def _tried(self, query: Query, steps: Sequence[Rewrite], parent: Option) -> list[Option]:
        if self._seconds_left <= 0:
            raise Timeout
        try:
            return self.of(planned(self._session, query), steps, parent)
        except Timeout:
            raise
        except QueryError as error:
            self._session.note(f"A rewrite was dropped, as it failed: {error}. {steps[-1].change}")
            return []

    def with_indexes(self, option: Option, proposed: Sequence[Index]) -> Option:
        """The same spelling, searched again with more candidates."""
        found = self._searched(option.baseline, proposed)[1]
        return replace(
            found,
            steps=option.steps,
            timing=option.timing,
            gains_alone=option.gains_alone,
            account=option.account,
        )

    def of(
        self,
        rewritten: Baseline,
        steps: Sequence[Rewrite],
        parent: Option,
        proposed: Sequence[Index] = (),
    ) -> list[Option]:
        """A spelling with its best indexes, and alone. Nothing if its plan is its parent's."""
        self._session.progress("trying a rewrite")
        baseline = replace(rewritten, may_run=self.baseline.may_run)
        option = replace(self._searched(baseline, proposed)[1], steps=tuple(steps))
        alone = option.selection.without
        if _is_same_plan(option.outcome, parent.selection.best):
            return []
        if self.plain.timing and alone.ms <= _HOPELESS * self.plain.selection.without.ms:
            limit = min(1.5 * self.plain.timing.ms, max(1000, 20 * option.outcome.ms))
            option = replace(option, timing=self.timed(baseline.query, limit))
        if not option.outcome.indexes:
            return [option]
        gains = (
            option.timing.ms * 2 < self.plain.timing.ms
            if option.timing and self.plain.timing
            else alone.ms * 2 < self.plain.selection.without.ms
        )
        return [
            replace(option, gains_alone=gains),
            replace(option, outcome=alone, proposed=frozenset()),
        ]

    def _searched(
        self, baseline: Baseline, proposed: Sequence[Index] = ()
    ) -> tuple[Cardinalities, Option]:
        session, until = self._session, self._session.elapsed + self._seconds_left
        with session.notes_aside() as notes:
            counts = count_rows(session, baseline)
            usable = [index for index in proposed if index.table in baseline.accesses.tables]
            selection = select_indexes(
                session, baseline, counts, self._budget, until - session.elapsed, usable
            )
        self._seconds_left = until - session.elapsed
        option = Option(baseline, selection, selection.best, tuple(notes))
        new = (i for i in usable if i in option.outcome.indexes - self.plain.outcome.indexes)
        return counts, replace(option, proposed=frozenset(new))


def _is_same_plan(one: Outcome, other: Outcome) -> bool:
    first, second = ([(node.type, node.cost) for node in o.plan.nodes] for o in (one, other))
    return first == second and one.indexes == other.indexes
