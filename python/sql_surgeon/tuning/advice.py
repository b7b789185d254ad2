"""What a diagnosis advises, between the steps that find, try and report it."""

from dataclasses import dataclass

from sql_surgeon.record import Evidence
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.query import Query
from sql_surgeon.tuning.change import NO_CHANGE, Change, Proposal
from sql_surgeon.tuning.evaluator import Comparison, Evaluation, spelled
from sql_surgeon.tuning.search import Search


@dataclass(frozen=True)
class Advice:
    baseline: Baseline
    # Right by the catalog, though no plan shows it: indexes for foreign keys, overdue ANALYZE.
    certain: Proposal = NO_CHANGE
    search: Search | None = None
    best: Evaluation | None = None

    @property
    def tried(self) -> Proposal:
        return self.best.proposal if self.best else NO_CHANGE

    @property
    def proposal(self) -> Proposal:
        return self.tried | self.certain

    @property
    def query(self) -> Query:
        """The query to run from now on."""
        return spelled(self.baseline.query, self.tried)

    @property
    def benchmark(self) -> Comparison | None:
        return self.best.benchmark if self.best else None

    def evidence(self, change: Change) -> Evidence:
        return self.best.evidence if self.best and change in self.tried.changes else "estimated"
