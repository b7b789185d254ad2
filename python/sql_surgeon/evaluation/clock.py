"""A query's time before and after its advice."""

from functools import partial

from sql_surgeon.errors import NOT_SUPPORTED, QueryError
from sql_surgeon.evaluation.real_indexes import RealIndexes
from sql_surgeon.record import Evidence
from sql_surgeon.trials.baseline import Baseline, run
from sql_surgeon.trials.benchmark import Finalist, in_sandbox
from sql_surgeon.trials.query import TIME, Query
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Timing, best_time
from sql_surgeon.trials.what_if import Indexes


def before_and_after(
    session: Session, baseline: Baseline, advice: Finalist, real: RealIndexes | None
) -> tuple[Evidence, Timing, Timing]:
    """On the real tables, unless that takes indexes which may not be built there."""

    def timed(query: Query, indexes: Indexes) -> Timing:
        if real:
            real.offer(indexes)
        once = partial(run, session, baseline, query, TIME)
        return best_time(once, session.settings.query_timeout)

    if not baseline.may_run:
        raise QueryError(NOT_SUPPORTED, "the query was not run")
    if advice.indexes and not real:
        result = in_sandbox(session, baseline, advice, spoil=_leave, cure=_leave)
        return "sampled", result.before, result.after
    before = timed(baseline.query, frozenset())
    unchanged = advice == Finalist(baseline.query, frozenset())
    return "measured", before, before if unchanged else timed(advice.query, advice.indexes)


def _leave(_: object) -> None:
    """The copies keep their own statistics."""
