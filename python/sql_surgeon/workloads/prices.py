"""What an index must save to be worth having, in the workload's own milliseconds."""

from collections.abc import Iterable, Sequence

from sql_surgeon.indexes.existing import added_bytes
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index
from sql_surgeon.workloads.member import Member
from sql_surgeon.workloads.writes import Writes

# Shares of the time that the statements would still take if each had its best indexes. The time
# before would not do: one runaway statement would make every other index look worthless.
_EACH_INDEX = 0.01
_EACH_COLUMN = 0.002
_EACH_EXTENSION = 0.02
_ALL_THE_TABLES_BYTES = 3
_WITHIN_A_BUDGET = 0.15  # of that: whoever sets max_index_mb has the room
_PLANNING = 0.03  # of a statement's planning time, for each index that it could use


class Prices:
    def __init__(self, session: Session, members: Sequence[Member], writes: Writes) -> None:
        self._members = members
        self._extensions = session.catalog.created_extensions
        self.writes = writes
        best = {member: min(trial.ms for trial in member.trials.values()) for member in members}
        helped = [member for member in members if best[member] < member.before.ms] or members
        self._ms = sum(best[member] for member in helped)
        tables = {table for member in helped for table in member.baseline.tables.values()}
        tables |= {index.table for member in helped for index in member.candidates}
        self._each_byte = _ALL_THE_TABLES_BYTES / max(1, sum(table.bytes for table in tables))
        if session.settings.max_index_mb is not None:
            self._each_byte *= _WITHIN_A_BUDGET
        self._known: dict[Index, float] = {}

    def __call__(self, indexes: Iterable[Index]) -> float:
        return sum(self._known.get(index) or self._priced(index) for index in indexes)

    def _priced(self, index: Index) -> float:
        share = (
            _EACH_INDEX
            + _EACH_COLUMN * (len(index.shape.keys) + len(index.shape.include))
            + _EACH_EXTENSION * len(set(index.extensions) - self._extensions.keys())
            + self._each_byte * added_bytes(index)
        )
        planning = sum(m.calls * m.planning_ms for m in self._members if m.concerns(index))
        self._known[index] = self._ms * share + planning * _PLANNING + self.writes.upkeep(index).ms
        return self._known[index]
