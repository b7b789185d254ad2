"""Settings for one session. Each is offered only after it has been timed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from sql_surgeon.plan.spills import spills
from sql_surgeon.plan.tree import Plan
from sql_surgeon.record import Recommendation
from sql_surgeon.text.quoting import literal
from sql_surgeon.trials.baseline import Baseline, run
from sql_surgeon.trials.query import TIME, Query
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Timing, best_time
from sql_surgeon.units import MB, duration, size

_MOST_WORK_MEM = 256 * MB  # the trial itself takes this much, on what may be a production server
_LEAST_JIT_SHARE = 0.1
_RUNS = 3


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    cause: str
    before: Timing
    after: Timing

    @property
    def recommendation(self) -> Recommendation:
        message = (
            f"{self.cause} With this,"
            f" the query took {duration(self.after.ms)} in place of {duration(self.before.ms)}."
        )
        return Recommendation(
            "setting", "measured", message, f"SET {self.name} = {literal(self.value)}"
        )


def measured_settings(session: Session, baseline: Baseline) -> list[Setting]:
    """Each is timed on top of those before it."""

    def timed(query: Query) -> Timing:
        seconds = min(session.settings.query_timeout, 2 * baseline.plan.total_ms / 1000)
        return best_time(partial(run, session, baseline, query, TIME), seconds, _RUNS)

    chosen: list[Setting] = []
    query, current = baseline.query, None
    for name, value, cause in _candidates(session, baseline.plan) if baseline.plan.ran else ():
        session.progress(f"timing the query with {name} = {value}")
        current = current or timed(query)
        changed = replace(query, settings={**query.settings, name: value})
        if (timing := timed(changed)).beats(current):
            chosen.append(Setting(name, value, cause, current, timing))
            query, current = changed, timing
        else:
            session.note(f"{name} = {value} was tried, and was not clearly faster.")
    return chosen


def _candidates(session: Session, plan: Plan) -> Iterator[tuple[str, str, str]]:
    if plan.jit_ms > _LEAST_JIT_SHARE * plan.total_ms:
        yield "jit", "off", f"Compiling took {duration(plan.jit_ms)}."
    if spilled := list(spills(plan)):
        needed = max(2 * session.server.work_mem, *(spill.work_mem for spill in spilled))
        if needed <= _MOST_WORK_MEM:
            cause = (
                f"Keeps {size(sum(s.bytes for s in spilled))} off the disk;"
                " each sort or hash may take this much, so set it for this query only."
            )
            yield "work_mem", f"{needed / MB:.0f}MB", cause
        else:
            session.note(
                f"work_mem was not tried: the spill needs {size(needed)},"
                f" and a trial takes at most {size(_MOST_WORK_MEM)}."
            )
