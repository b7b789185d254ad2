"""Finds the best set of indexes among the candidates, and can be stopped at any time.

Offering many indexes at once lets the planner find those that only help together. Whatever it
then uses is a solution. From the best one, the search drops indexes, swaps them for smaller
ones, withholds them to see what the planner does instead, and offers each table's again.
"""

from collections.abc import Callable, Iterable, Iterator

from sql_surgeon.errors import Timeout
from sql_surgeon.trials.index import Index, Indexes, in_order
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.problem import Budget

_OVER_BUDGET = 100  # outweighs any gain
_BETTER = 1e-6
_WORTH_A_DETOUR = 0.2  # where planning takes all the rest, no other plan can gain much


class IndexSearch:
    def __init__(
        self,
        evaluate: Callable[[Indexes], Evaluation],
        score: Callable[[Evaluation], float],
        budget: Budget,
    ) -> None:
        """Prepares a search. `evaluate` raises Timeout once it must stop."""
        self._evaluate = evaluate
        self._score = score
        self._budget = budget
        self._offers: dict[Indexes, Evaluation] = {}
        self._scores: dict[Evaluation, float] = {}
        self._pool: Indexes = frozenset()
        self.timed_out = False
        self._without = self._offer(frozenset())

    def run(self, candidates: Iterable[Index]) -> Evaluation:
        """Searches, and returns the best solution.

        A second run, with fewer candidates, reuses plans.
        """
        self._pool = frozenset(index for index in candidates if not self._budget.excess([index]))
        narrow = frozenset(i for i in self._pool if i.is_narrow)  # quick, in case time runs out
        # The planner prefers a partial index, which may serve only the values that were given.
        whole = frozenset(index for index in self._pool if not index.shape.where)
        # It prefers a copy of the table too, which may be dropped before a plain index is tried.
        lean = frozenset(index for index in whole if not index.copies_its_table)
        # The planner cannot tell a GiST that a B-tree stands in for from that B-tree.
        gists = frozenset(index for index in self._pool if index.shape.method == "gist")
        try:
            for offer in (narrow, self._pool, whole, lean, gists):
                self._descend(self._offer(offer))
            while (best := self.ranked()[0]) is not self._explore(best):
                pass
        except Timeout:
            self.timed_out = True
        return self.ranked()[0]

    def ranked(self) -> list[Evaluation]:
        """The distinct solutions within the budget, best first."""
        seen = (self._offers.get(found.indexes, found) for found in self._offers.values())
        solutions = {
            found.indexes: found
            for found in sorted(seen, key=lambda found: -self._scores[found])
            if found.indexes <= self._pool and not self._budget.excess(found.indexes)
        }
        return sorted(solutions.values(), key=self._scores.__getitem__)

    def _offer(self, indexes: Indexes) -> Evaluation:
        if indexes not in self._offers:
            self._offers[indexes] = found = self._evaluate(indexes)
            self._scores[found] = self._score(found)
        return self._offers[indexes]

    def _rank(self, solution: Evaluation) -> float:
        return self._scores[solution] + _OVER_BUDGET * self._budget.excess(solution.indexes)

    def _descend(self, current: Evaluation) -> None:
        """Drop indexes, or swap them for smaller ones, while that pays."""
        while self._budget.excess(current.indexes):
            current = self._trimmed(current)
        tried: set[Index] = set()
        while untried := in_order(current.indexes - tried):
            tried.add(untried[-1])
            for other in map(self._offer, self._cheaper(current.indexes, untried[-1])):
                if self._rank(other) < self._rank(current) - _BETTER:
                    current = other
                    break

    def _trimmed(self, current: Evaluation) -> Evaluation:
        """The step towards the budget that loses least for the room that it makes."""
        excess = self._budget.excess(current.indexes)
        offers = (
            o for index in in_order(current.indexes) for o in self._cheaper(current.indexes, index)
        )
        losses = {
            (self._scores[other] - self._scores[current]) / room: other
            for other in map(self._offer, offers)
            if (room := excess - self._budget.excess(other.indexes)) > 0
        }
        return losses[min(losses)] if losses else self._without

    def _cheaper(self, indexes: Indexes, index: Index) -> Iterator[Indexes]:
        rest = indexes - {index}
        yield rest
        smaller = [other for other in in_order(self._family(index)) if other.bytes < index.bytes]
        whole = frozenset(other for other in smaller if not other.shape.where)
        if not index.shape.where and 0 < len(whole) < len(smaller):
            yield rest | whole  # first, as a partial one may yet fail the statement's other values
        if smaller:
            yield rest | {smaller[0]}
            yield rest | frozenset(smaller)

    def _explore(self, best: Evaluation) -> Evaluation:
        """Try other plans around the best solution. Gives the best one afterwards."""
        if self._offer(best.indexes) is not best:  # indexes that go unused can still sway a plan
            return self.ranked()[0]
        self._descend(best)
        for offer in self._detours(best) if best.running_ms > best.ms * _WORTH_A_DETOUR else ():
            if self.ranked()[0] is not best:
                break
            self._offer(offer)
        return self.ranked()[0]

    def _detours(self, best: Evaluation) -> Iterator[Indexes]:
        for table in dict.fromkeys(index.table for index in reversed(in_order(self._pool))):
            yield best.indexes | {index for index in self._pool if index.table is table}
        # The planner's favourites too: one that flatters a wrong estimate hides all other plans.
        for indexes in (best.indexes, self._offer(self._pool).indexes):
            for index in reversed(in_order(indexes)):
                yield self._pool - self._family(index)

    def _family(self, index: Index) -> Indexes:
        """The candidates that would serve the same scan."""
        lead = index.shape.keys[0].sql
        return frozenset(
            other
            for other in self._pool
            if other.table is index.table and (other.shape.keys[0].sql == lead or other.shape.where)
        )
