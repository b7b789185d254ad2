"""Finds the best set of indexes among the candidates, and can be stopped at any time.

Offering many indexes at once lets the planner find those that only help together. Whatever it
then uses is a solution. From the best one, the search drops indexes, swaps them for smaller
ones, withholds them to see what the planner does instead, and offers each table's again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf

from sql_surgeon.errors import Timeout
from sql_surgeon.indexes.scoring import Outcome, Scorer
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes, Planner, in_order
from sql_surgeon.units import MB

_OVER_BUDGET = 100  # outweighs any gain
_BETTER = 1e-6
_WORTH_A_DETOUR = 0.2  # where planning takes all the rest, no other plan can gain much


@dataclass(frozen=True)
class Budget:
    indexes: float
    bytes: float

    @staticmethod
    def of(session: Session) -> "Budget":
        count, megabytes = session.settings.max_indexes, session.settings.max_index_mb
        return Budget(inf if count is None else count, inf if megabytes is None else megabytes * MB)

    @property
    def unlimited(self) -> bool:
        return self.indexes == self.bytes == inf

    def excess(self, indexes: Iterable[Index]) -> float:
        sizes = [index.bytes for index in indexes]
        too_large = 1 + (sum(sizes) - self.bytes) / sum(sizes) if sum(sizes) > self.bytes else 0
        return max(0, len(sizes) - self.indexes) + too_large

    def less(self, indexes: Iterable[Index]) -> "Budget":
        sizes = [index.bytes for index in indexes]
        return Budget(self.indexes - len(sizes), self.bytes - sum(sizes))


class Search:
    def __init__(
        self,
        session: Session,
        planner: Planner,
        scorer: Scorer,
        without: Outcome,
        budget: Budget,
        seconds: float,
    ) -> None:
        self._session = session
        self._planner = planner
        self._scorer = scorer
        self._budget = budget
        self._seconds_left = seconds
        self._outcomes: dict[Indexes, Outcome | None] = {}
        self._pool: Indexes = frozenset()
        self.timed_out = False
        self.without = self._outcomes[frozenset()] = without

    def run(self, candidates: Iterable[Index]) -> Outcome:
        """It can be run again with fewer candidates, and then reuses every plan it has seen."""
        self._pool = frozenset(index for index in candidates if not self._budget.excess([index]))
        try:
            narrow = frozenset(index for index in self._pool if is_narrow(index))
            for offer in (narrow, self._pool):  # the quick one first, in case time runs out
                if start := self.offer(offer):
                    self._descend(start)
            while (best := self.ranked()[0]) is not self._explore(best):
                pass
        except Timeout:
            self.timed_out = True
        return self.ranked()[0]

    def ranked(self) -> list[Outcome]:
        """The distinct solutions within the budget, best first."""
        seen = (self._outcomes.get(o.indexes, o) for o in self._outcomes.values() if o)
        solutions = {
            outcome.indexes: outcome
            for outcome in sorted(filter(None, seen), key=lambda outcome: -outcome.score)
            if outcome.indexes <= self._pool and not self._budget.excess(outcome.indexes)
        }
        return sorted(solutions.values(), key=lambda outcome: outcome.score)

    def known(self, indexes: Indexes) -> Outcome | None:
        return self._outcomes.get(indexes)

    def offer(self, indexes: Indexes) -> Outcome | None:
        if indexes not in self._outcomes:
            session, started = self._session, self._session.elapsed
            if self._seconds_left <= 0:
                raise Timeout
            session.progress(f"searching for indexes, {len(self._outcomes)} plans so far")
            try:
                what_if = self._planner.plan(indexes, self._seconds_left)
                self._outcomes[indexes] = self._scorer.outcome(what_if) if what_if else None
            finally:
                self._seconds_left -= session.elapsed - started
        return self._outcomes[indexes]

    def _rank(self, outcome: Outcome) -> float:
        return outcome.score + _OVER_BUDGET * self._budget.excess(outcome.indexes)

    def _descend(self, current: Outcome) -> None:
        """Drop indexes, or swap them for smaller ones, while that pays."""
        while self._budget.excess(current.indexes):
            current = self._trimmed(current)
        tried: set[Index] = set()
        while untried := in_order(current.indexes - tried):
            index = untried[-1]
            tried.add(index)
            for offer in self._cheaper(current.indexes, index):
                if (other := self.offer(offer)) and self._rank(other) < self._rank(
                    current
                ) - _BETTER:
                    current = other
                    break

    def _trimmed(self, current: Outcome) -> Outcome:
        """The step towards the budget that loses least for the room that it makes."""
        excess = self._budget.excess(current.indexes)
        offers = (
            o for index in in_order(current.indexes) for o in self._cheaper(current.indexes, index)
        )
        losses = {
            (other.score - current.score) / room: other
            for other in filter(None, map(self.offer, offers))
            if (room := excess - self._budget.excess(other.indexes)) > 0
        }
        return losses[min(losses)] if losses else self.without

    def _cheaper(self, indexes: Indexes, index: Index) -> Iterator[Indexes]:
        rest = indexes - {index}
        yield rest
        smaller = [other for other in in_order(self._family(index)) if other.bytes < index.bytes]
        if smaller:
            yield rest | {smaller[0]}
            yield rest | frozenset(smaller)

    def _explore(self, best: Outcome) -> Outcome:
        """Try other plans around the best solution. Gives the best one afterwards."""
        if self.offer(best.indexes) is not best:  # indexes that go unused can still sway a plan
            return self.ranked()[0]
        self._descend(best)
        for offer in self._detours(best) if best.running_ms > best.ms * _WORTH_A_DETOUR else ():
            if self.ranked()[0] is not best:
                break
            self.offer(offer)
        return self.ranked()[0]

    def _detours(self, best: Outcome) -> Iterator[Indexes]:
        for table in dict.fromkeys(index.table for index in reversed(in_order(self._pool))):
            yield best.indexes | {index for index in self._pool if index.table is table}
        for index in reversed(in_order(best.indexes)):
            yield self._pool - self._family(index)

    def _family(self, index: Index) -> Indexes:
        """The candidates that would serve the same scan."""
        lead = index.shape.keys[0].sql
        return frozenset(
            other
            for other in self._pool
            if other.table is index.table and (other.shape.keys[0].sql == lead or other.shape.where)
        )


def is_narrow(index: Index) -> bool:
    return index.shape.method == "btree" and len(index.shape.keys) == 1 and not index.shape.include
