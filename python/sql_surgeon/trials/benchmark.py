"""Times a query before and after its advice, on copies or on the real tables."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sql_surgeon.errors import NOT_SUPPORTED, QueryError, Timeout
from sql_surgeon.text.quoting import identifier, qualified
from sql_surgeon.trials.baseline import Baseline, guarded, run
from sql_surgeon.trials.building import build_on_copy, require_extensions
from sql_surgeon.trials.query import TIME, Query, explain
from sql_surgeon.trials.sandbox import Sandbox, open_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Timing, best_time
from sql_surgeon.trials.what_if import Index, Indexes, in_order

_PATIENCE = 3  # a finalist this many times slower than the best, even cold, has lost
_UNUSABLE = "SELECT FROM pg_index WHERE indexrelid = $1::regclass AND indcheckxmin"
_SIZE = """
SELECT coalesce(sum(pg_relation_size(relid)), pg_relation_size($1::regclass))::int8 AS bytes
FROM pg_partition_tree($1::regclass)
"""


@dataclass(frozen=True)
class Finalist:
    query: Query
    indexes: Indexes


@dataclass(frozen=True)
class SandboxResult:
    data: str
    complete: bool  # every row was copied
    before: Timing
    after: Timing


def in_sandbox(
    session: Session,
    baseline: Baseline,
    finalist: Finalist,
    spoil: Callable[[Sandbox], None],
    cure: Callable[[Sandbox], None],
) -> SandboxResult:
    """`spoil` and `cure` change the copies' statistics, for the runs before and after.

    A write is run too: it can reach only the copies, and the transaction stays read-only.
    """
    if baseline.query.generic or baseline.has_side_effects:
        raise QueryError(NOT_SUPPORTED, "the query cannot be run")

    def timed(query: Query) -> Timing:
        session.progress("timing the query on the copies")
        with guarded(session, baseline):
            return best_time(partial(explain, session, query, TIME), session.settings.query_timeout)

    with open_sandbox(session) as sandbox:
        sandbox.fill(baseline, finalist.query)
        spoil(sandbox)
        before = timed(sandbox.query(baseline.query))
        cure(sandbox)
        for index in in_order(finalist.indexes):
            session.progress(f"building an index on the copy of {index.table.label}")
            build_on_copy(sandbox, index)
        return SandboxResult(
            sandbox.description, sandbox.complete, before, timed(sandbox.query(finalist.query))
        )


class InPlaceTrial:
    """Builds finalists on the real tables, which blocks their writers until the rollback."""

    def __init__(self, session: Session, baseline: Baseline) -> None:
        self._session = session
        self._baseline = baseline
        self.times: dict[Finalist, Timing] = {}
        self.sizes: dict[Index, float] = {}
        self._limit = session.settings.query_timeout

    def original(self) -> Timing:
        """Call it after the builds: they update the tables' row counts for good."""
        stopped = self._baseline.stopped_after_ms
        return (
            Timing(stopped, None)
            if stopped
            else self._time(self._baseline.query, self._session.settings.query_timeout)
        )

    def run(self, finalists: Sequence[Finalist]) -> None:
        try:
            self._run(finalists, frozenset())
        except Timeout:
            self._session.note("total_timeout ended the trial before every finalist was timed.")

    def _run(self, finalists: Sequence[Finalist], built: Indexes) -> None:
        """Finalists that share an index share its build."""
        for finalist in (finalist for finalist in finalists if finalist.indexes == built):
            timing = self.times[finalist] = self._time(finalist.query, self._limit)
            self._limit = min(self._limit, timing.ms / 1000 * _PATIENCE)
        for index, group in _by_commonest([f for f in finalists if f.indexes != built], built):
            with self._session.db.scratch():
                self._build(index)
                self._run(group, built | {index})

    def _time(self, query: Query, seconds: float) -> Timing:
        return best_time(partial(run, self._session, self._baseline, query, TIME), seconds)

    def _build(self, index: Index) -> None:
        session, table = self._session, index.table
        session.progress(f"building an index on {table.label}, which blocks its writers")
        require_extensions(session, index)
        name = f"surgeon_trial_{table.oid}_{len(self.sizes)}_{id(index):x}"
        session.build(f"CREATE INDEX {identifier(name)} ON {table.sql} {index.shape}")
        name = qualified(table.schema, name)
        if session.db.query(_UNUSABLE, name):
            raise QueryError(
                NOT_SUPPORTED,
                f"an older transaction still sees earlier rows of {table.label},"
                " so a new index cannot be used yet",
            )
        self.sizes[index] = session.db.query(_SIZE, name)[0]["bytes"]


def _by_commonest(
    finalists: list[Finalist], built: Indexes
) -> Iterator[tuple[Index, list[Finalist]]]:
    """Groups them by a shared index, beginning with the first finalist."""
    while finalists:
        wanted = Counter(index for finalist in finalists for index in finalist.indexes - built)
        index = max(in_order(finalists[0].indexes - built), key=lambda i: (wanted[i] - 1) * i.bytes)
        yield index, [finalist for finalist in finalists if index in finalist.indexes]
        finalists = [finalist for finalist in finalists if index not in finalist.indexes]
