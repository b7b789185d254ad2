"""A solution in words and figures: for the workload, for each index and for each statement."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sql_surgeon.errors import SqlError
from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.search import Budget
from sql_surgeon.record import Finding
from sql_surgeon.trials.what_if import Index, in_order
from sql_surgeon.units import clipped, counted, duration, listed, number, percent, size
from sql_surgeon.workloads.member import Member
from sql_surgeon.workloads.record import StatementResult, WorkloadQuery
from sql_surgeon.workloads.search import Solution

_MOST_NAMED, _MOST_QUOTED = 20, 3
_MOST_FINDINGS, _LEAST_SHARE = 5, 0.05
_MOST_LEFT_OUT = 3
_A_PERCENT = 0.01
_A_RISE = 1.01  # the planner takes closer costs for equal
_NOTABLE = 0.2  # of the time of the statements that an index would serve


@dataclass(frozen=True)
class Account:
    members: Sequence[Member]
    solution: Solution
    budget: Budget

    @cached_property
    def _total_ms(self) -> float:
        return max(sum(member.total_ms for member in self.members), 1e-300)

    @cached_property
    def _shares(self) -> dict[Member, float]:
        """Of the time, if it was measured, and else of the cost."""
        parts = {
            m: m.total_ms if m.source.measured else m.calls * m.before.cost for m in self.members
        }
        whole = max(sum(parts.values()), 1e-300)
        return {member: part / whole for member, part in parts.items()}

    @property
    def measured(self) -> bool:
        return any(member.source.measured for member in self.members)

    def costs(self, members: Sequence[Member]) -> tuple[float, float]:
        """Before and after, over all calls."""
        return (
            sum(member.calls * member.before.cost for member in members),
            sum(member.calls * self.solution.trials[member].cost for member in members),
        )

    def summary(self, source: str) -> str:
        opening = f"{counted(len(self.members), 'statement')} of {source}"
        if self.measured:
            calls = counted(sum(member.calls for member in self.members), "call")
            opening += f" took {duration(self._total_ms)} in {calls}. None was run again."
        else:
            opening += f" {'was' if len(self.members) == 1 else 'were'} planned, not run."
        if not (chosen := self.choices):
            if not any(member.planner for member in self.members):
                return f"{opening} No index is advised."
            within = "" if self.budget.unlimited else " within max_indexes and max_index_mb"
            return f"{opening} No new index would pay for itself{within}."
        before, after = self.costs(self.members)
        served = sum(bool(trial.used) for trial in self.solution.trials.values())
        return (
            f"{opening} With {counted(len(chosen), 'new index', 'new indexes')}"
            f" ({size(sum(choice.bytes or 0 for choice in chosen))}) for {served:,} of them,"
            f" the planner's summed cost goes from {number(before)} to {number(after)} (estimated)."
        )

    @cached_property
    def choices(self) -> list[Choice]:
        """The most valuable first."""
        saved = self._savings()
        ranked = sorted(in_order(self.solution.indexes), key=lambda index: -saved[index])
        return [self._choice(index, saved[index]) for index in ranked]

    def _savings(self) -> dict[Index, float]:
        """Each statement's saving, shared among its indexes by what it would lose without each."""
        saved: dict[Index, float] = defaultdict(float)
        for member, trial in self.solution.trials.items():
            missed = {
                index: max(member.expected(self.solution.indexes - {index}).ms - trial.ms, 1e-12)
                for index in trial.used
            }
            for index, ms in missed.items():
                saved[index] += (member.before.ms - trial.ms) * ms / sum(missed.values())
        return saved

    def _choice(self, index: Index, saved: float) -> Choice:
        users = [member for member, trial in self.solution.trials.items() if index in trial.used]
        before, after = self.costs(users)
        gain, their = f"Serves {_named(users)}.", "its" if len(users) == 1 else "their"
        if after < before:
            gain += f" With the advice {their} cost goes from {number(before)} to {number(after)}."
        elif any(member.baseline.plan.writes for member in users):
            gain += " It spares the checks of a foreign key a search of the table."
        if saved > 0:
            gain += (
                f" This index should save {_part(saved / sum(m.before.ms for m in users))} of"
                f" {their} time"
            )
            whole = saved / self._total_ms
            gain += f", and {_part(whole)} of the workload's." if whole >= _A_PERCENT else "."
        if upkeep := self._upkeep(index):
            gain += f" It was charged for {upkeep}."
        if trial := self.solution.confirmations.get(index):
            return Choice(index, gain, "sampled", min(trial.bytes, index.bytes))
        return Choice(index, gain, bytes=index.bytes)

    def _upkeep(self, index: Index) -> str:
        entries, lost_hot, _ = self.solution.price.writes.upkeep(index)
        parts = [
            counted(entries, "written row") if entries >= 1 else "",
            f"{counted(lost_hot, 'update')} that would no longer be HOT" if lost_hot >= 1 else "",
        ]
        return listed(filter(None, parts))

    def findings(self) -> Iterator[Finding]:
        """The heaviest statements."""
        for member in sorted(self.members, key=lambda member: -self._shares[member])[
            :_MOST_FINDINGS
        ]:
            share, trial = self._shares[member], self.solution.trials[member]
            action = "No advised index serves it."
            if member.source.measured and _hides_constants(member):
                action += (
                    " An index on its expression would need the constants that"
                    " pg_stat_statements leaves out. Store it in full with surgeon.add_query."
                )
            if trial.used:
                action = (
                    f"With {counted(len(trial.used), 'advised index', 'advised indexes')} its cost"
                    f" goes from {number(member.before.cost)} to {number(trial.cost)}."
                )
            if share >= _LEAST_SHARE:
                text = clipped(member.source.query, 120).rstrip(";").removesuffix(".")
                yield Finding("statement", member.source.name, share, text, action)

    def notes(self) -> Iterator[str]:
        slower = []
        for member, trial in self.solution.trials.items():
            if trial.cost > member.before.cost * _A_RISE:
                yield (
                    f"With these indexes the cost of {member.source.label} rises from"
                    f" {number(member.before.cost)} to {number(trial.cost)}. Check it afterwards."
                )
            elif trial.ms > member.before.ms:
                slower.append(member)
        if slower:
            yield (
                f"Check {_named(slower, len(slower))} afterwards. With these indexes the planner"
                " takes a plan that costs less, but by our row counts is slower."
            )
        yield from self._left_out()

    def _left_out(self) -> list[str]:
        """The indexes that would save the most, and why they are not advised."""
        chosen, packing = self.solution.indexes, self.solution.packing
        savings = {b: packing.saving(chosen, chosen | b) for b in packing.bundles(chosen)}
        notes: list[str] = []
        covered: set[Member] = set()
        for bundle in sorted(savings, key=lambda bundle: -savings[bundle] / len(bundle)):
            wider = chosen | bundle
            users = [m for m in self.members if m.expected(wider).ms < m.expected(chosen).ms]
            left = sum(self.solution.trials[member].ms for member in users)
            if savings[bundle] <= left * _NOTABLE or covered.intersection(users):
                continue
            covered.update(users)
            indexes = in_order(bundle)
            dearest = max(indexes, key=lambda index: self.solution.price.writes.upkeep(index).ms)
            if self.solution.price.writes.upkeep(dearest).ms > savings[bundle] / 2:
                reason = f"the writes would lose more: {self._upkeep(dearest)}"
            elif self.budget.excess(chosen | bundle):
                reason = "max_indexes or max_index_mb leaves no room"
            else:
                rest = sum(trial.ms for trial in self.solution.trials.values())
                reason = (
                    f"{size(sum(index.bytes for index in bundle))} is too much for"
                    f" {percent(savings[bundle] / rest)} of the time that is left"
                )
            notes.append(
                f"Left out: {listed(map(str, indexes))} would speed up {_named(users)},"
                f" but {reason}."
            )
            if len(notes) == _MOST_LEFT_OUT:
                break
        return notes

    def results(self) -> Iterator[StatementResult]:
        for member in self.members:
            trial = self.solution.trials[member]
            yield StatementResult(
                *_identity(member.source),
                share=self._shares[member],
                cost_before=member.before.cost,
                cost_after=round(trial.cost, 2),
                indexes=tuple(map(str, in_order(trial.used))),
            )


def skipped_result(query: WorkloadQuery, error: SqlError) -> StatementResult:
    return StatementResult(
        *_identity(query), skipped=f"{error.sqlstate}: {clipped(str(error), 500)}"
    )


def _hides_constants(member: Member) -> bool:
    """As in `body ->> $1 = $2`."""
    tests = (t.expression.comparison for access in member.baseline.accesses for t in access.filters)
    return any(test and test.left.columns and test.left.has_parameter for test in tests)


def _part(share: float) -> str:
    """No index saves all of the time."""
    return percent(min(share, 1 - _A_PERCENT))


def _identity(query: WorkloadQuery) -> tuple[str, str, int | None, float]:
    return query.name, query.query, query.measured.queryid if query.measured else None, query.weight


def _named(members: Sequence[Member], most: int = _MOST_NAMED) -> str:
    names = (m.source.label if at < _MOST_QUOTED else m.source.name for at, m in enumerate(members))
    return listed(names, most)
