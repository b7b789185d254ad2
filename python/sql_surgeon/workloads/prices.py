"""What an index must save to be worth having, in the workload's own milliseconds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sql_surgeon.database.schema import Table
from sql_surgeon.indexes.existing import added_bytes
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes
from sql_surgeon.workloads.member import Member
from sql_surgeon.workloads.writes import Writes

# Shares of the time that the statements on the index's table have left. The time before would
# not do: one runaway statement would make every other index look worthless.
_EACH_INDEX = 0.004
_EACH_COLUMN = 0.001
_EACH_EXTENSION = 0.02
_SPACE = 1.2  # 1% more space must save this many percent of all the time that is left
_WITHIN_A_BUDGET = 0.15  # of that: whoever sets max_index_mb has the room
_MOST_LEFT = 3  # times the best known, or a poor set would price the better ones out
_PLANNING = 0.03  # of a statement's planning time, for each index that it could use


class Prices:
    """On top of the set that is `chosen` so far. Statements that no index helps do not count."""

    def __init__(
        self, session: Session, members: Sequence[Member], writes: Writes, chosen: Indexes
    ) -> None:
        self._members = members
        self._extensions = session.catalog.created_extensions
        self.writes = writes
        helped = [member for member in members if member.best_ms < member.before.ms] or members
        left = {m: m.expected(chosen).ms if chosen else m.best_ms for m in helped}
        scale = min(1, _MOST_LEFT * sum(m.best_ms for m in helped) / sum(left.values()))
        self._left: dict[Table, float] = defaultdict(float)
        for member in helped:
            for table in member.tables:
                self._left[table] += left[member] * scale
        space = sum(table.bytes for table in self._left) + sum(map(added_bytes, chosen))
        self._each_byte = _SPACE * sum(left.values()) * scale / max(1, space)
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
        )
        readers = [member for member in self._members if member.concerns(index)]
        self._known[index] = (
            self._left[index.table] * share
            + self._each_byte * added_bytes(index)
            + _PLANNING * sum(member.calls * member.planning_ms for member in readers)
            + self.writes.upkeep(index).ms
        )
        return self._known[index]
