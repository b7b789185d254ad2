"""What a diagnosis proposes, between the steps that find, try and report it."""

from dataclasses import dataclass, replace

from sql_surgeon.database.schema import Table
from sql_surgeon.indexes import advice
from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.recipe import Recipes
from sql_surgeon.indexes.selection import Selection
from sql_surgeon.plan.tree import Plan
from sql_surgeon.record import Benchmark, Evidence, Recommendation, Source
from sql_surgeon.remedies import statistics
from sql_surgeon.remedies.session_settings import Setting
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.estimates import WrongEstimate
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Timing
from sql_surgeon.trials.what_if import Indexes

REAL_TABLES = "the real tables"


@dataclass(frozen=True)
class Fix:
    baseline: Baseline  # of the query to run, rewritten or not
    rewrite: str | None = None  # what changed, and why the rows are the same
    rewrite_source: Source = "rules"
    proposed: Indexes = frozenset()  # by the model
    searched: tuple[Choice, ...] = ()  # indexes that show in the plan
    key_checks: tuple[Choice, ...] = ()  # indexes for foreign keys, which do not
    cures: tuple[WrongEstimate, ...] = ()
    stale: tuple[Table, ...] = ()
    settings: tuple[Setting, ...] = ()
    evidence: Evidence = "estimated"  # for the rewrite and the cures; an index has its own
    selection: Selection | None = None
    plan: Plan | None = None  # with the fix applied
    benchmark: Benchmark | None = None
    why_nothing: str | None = None

    @property
    def choices(self) -> tuple[Choice, ...]:
        return self.key_checks + self.searched

    @property
    def indexes(self) -> Indexes:
        return frozenset(choice.index for choice in self.choices)

    @property
    def is_empty(self) -> bool:
        return not (self.choices or self.rewrite or self.cures or self.stale or self.settings)

    @property
    def measured(self) -> Benchmark | None:
        return self.benchmark if self.benchmark and self.benchmark.evidence == "measured" else None

    @property
    def cost(self) -> float | None:
        """On the real tables, where that can be known."""
        on_sample = self.selection and self.selection.sample and self.plan and not self.measured
        return None if on_sample or self.cures else (self.plan or self.baseline.plan).cost


def compared(evidence: Evidence, data: str, before: Timing, after: Timing) -> Benchmark:
    plans = (timing.plan and [timing.plan.document] for timing in (before, after))
    return Benchmark(evidence, data, before.ms, after.ms, *plans)


def recommendations(session: Session, fix: Fix) -> tuple[Recommendation, ...]:
    recipes = Recipes(session.catalog)
    found = [
        *(item for choice in fix.choices for item in _of_index(session, recipes, fix, choice)),
        *(statistics.refresh(table) for table in fix.stale),
        *statistics.recommendations(recipes, fix.cures, fix.evidence),
        *(setting.recommendation for setting in fix.settings),
    ]
    if fix.rewrite:
        sql = fix.baseline.query.sql
        found.append(
            Recommendation("rewrite", fix.evidence, fix.rewrite, sql, source=fix.rewrite_source)
        )
    # One CREATE EXTENSION is enough. So is one ANALYZE of a table, and it must be the last.
    last = {item.sql: item for item in found}
    return tuple(item for item in found if last[item.sql] is item)


def _of_index(session: Session, recipes: Recipes, fix: Fix, choice: Choice) -> list[Recommendation]:
    if choice.index not in fix.proposed:
        return list(advice.recommendations(session, recipes, [choice]))
    choice = replace(choice, gain=f"Proposed by the model. {choice.gain}")
    return [replace(r, source="model") for r in advice.recommendations(session, recipes, [choice])]
