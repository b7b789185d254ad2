"""What a diagnosis proposes, between the steps that find, try and report it."""

from dataclasses import dataclass

from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.selection import Selection
from sql_surgeon.plan.tree import Plan
from sql_surgeon.record import Benchmark
from sql_surgeon.trials.query import Query
from sql_surgeon.trials.what_if import Indexes


@dataclass(frozen=True)
class Fix:
    query: Query
    searched: tuple[Choice, ...] = ()  # indexes that show in the plan
    key_checks: tuple[Choice, ...] = ()  # indexes for foreign keys, which do not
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
        return not self.choices
