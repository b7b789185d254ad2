"""What an index must save to be worth having, in the workload's own milliseconds."""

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
_SPACE = 2  # 1% more space must save this many percent of the time that is left
_ELSEWHERE = 0.02  # of the whole workload's price of space, at the least
_WITHIN_A_BUDGET = 0.15  # of that: whoever sets max_index_mb has the room
_MOST_LEFT = 3  # times the best known, or a poor set would price the better ones out
_FIRST_LEFT = 2  # before there is a set
_PLANNING = 0.03  # of a statement's planning time, for each index that it could use


class Prices:
    """On top of the set that is `chosen` so far. Statements that no index helps do not count."""

    def __init__(
        self, session: Session, members: Sequence[Member], writes: Writes, chosen: Indexes
    ) -> None:
        self._members = members
        self._extensions = session.catalog.created_extensions
        self._chosen = chosen
        self._space = _SPACE * (1 if session.settings.max_index_mb is None else _WITHIN_A_BUDGET)
        self.writes = writes
        helped = [member for member in members if member.best_ms < member.before.ms] or members
        left = {m: m.expected(chosen).ms if chosen else m.best_ms * _FIRST_LEFT for m in helped}
        scale = min(1, _MOST_LEFT * sum(m.best_ms for m in helped) / sum(left.values()))
        self._left = {member: ms * scale for member, ms in left.items()}
        self._overall = self._ms_a_byte(helped)
        self._rates: dict[Table, tuple[float, float]] = {}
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
        left, each_byte = self._rates_on(index.table)
        self._known[index] = (
            left * share
            + each_byte * added_bytes(index)
            + _PLANNING * sum(member.calls * member.planning_ms for member in readers)
            + self.writes.upkeep(index).ms
        )
        return self._known[index]

    def _rates_on(self, table: Table) -> tuple[float, float]:
        """The time left and the price of a byte. Slow statements elsewhere raise it but little."""
        if table not in self._rates:
            members = [member for member in self._left if table in member.tables]
            each_byte = min(
                self._overall, max(self._ms_a_byte(members), self._overall * _ELSEWHERE)
            )
            self._rates[table] = sum(self._left[member] for member in members), each_byte
        return self._rates[table]

    def _ms_a_byte(self, members: Sequence[Member]) -> float:
        tables = {table for member in members for table in member.tables}
        space = sum(table.bytes for table in tables)
        space += sum(round(added_bytes(index)) for index in self._chosen if index.table in tables)
        return self._space * sum(self._left[member] for member in members) / max(1, space)
