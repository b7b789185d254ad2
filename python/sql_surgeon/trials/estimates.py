"""Finds the filters whose rows the planner gets badly wrong, and why, by bounded counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from sql_surgeon.errors import QueryError
from sql_surgeon.plan.access import Access
from sql_surgeon.plan.misestimates import is_far_off, is_misestimated
from sql_surgeon.plan.predicates import RANGES, Predicate
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.counts import all_of, own_filters, planner_rows, sample_of
from sql_surgeon.trials.session import Session

_SECONDS_EACH = 2
_MOST_TESTS = 8  # a statistics object takes no more
_CLOSE = 3
_COUNTED_BEYOND = 100  # times the estimate
_HIGHEST_COUNT = 1_000_000
# The only tests that statistics on values can inform.
_INFORMED = ("=", "IS NULL", "IS TRUE", "IS FALSE", *RANGES)


class Cause(Enum):
    STALE = "stale"
    CORRELATION = "correlation"
    EXPRESSION = "expression"
    SKEW = "skew"


@dataclass(frozen=True)
class WrongEstimate:
    access: Access
    cause: Cause
    tests: tuple[Predicate, ...]
    expected: float
    found: float  # at least


def wrong_estimates(session: Session, baseline: Baseline) -> Iterator[WrongEstimate]:
    """A run shows which tables to look at. If it did not finish, any may be the cause."""
    until = session.elapsed + session.settings.search_timeout / 2
    for access in baseline.accesses if baseline.may_run else ():
        suspect = baseline.stopped_after_ms or any(map(is_misestimated, access.scans))
        tests = own_filters(baseline, access)[:_MOST_TESTS]
        if suspect and tests and not access.table.why_no_index:
            try:
                if wrong := _explained(session, access, tests, until):
                    yield wrong
            except QueryError:
                continue  # without the counts there is no cause to name


def _explained(
    session: Session, access: Access, tests: list[Predicate], until: float
) -> WrongEstimate | None:
    def both(some: list[Predicate]) -> tuple[float, float]:
        expected = planner_rows(session, access, all_of(some))
        limit = min(
            round(expected * _COUNTED_BEYOND) + 10_000, _HIGHEST_COUNT + round(expected * _CLOSE)
        )
        rows = f"SELECT FROM {sample_of(access, access.rows)[0]} WHERE {all_of(some)} LIMIT {limit}"
        seconds = min(_SECONDS_EACH, until - session.elapsed)
        return expected, session.fetch(
            f"SELECT pg_catalog.count(*) FROM ({rows}) AS found", seconds
        )

    table, (expected, found) = access.table, both(tests)
    if not is_far_off(expected, found):
        return None
    if not table.analyzed or table.explains_by_change(abs(found - expected)):
        return WrongEstimate(access, Cause.STALE, tuple(tests), expected, found)
    informed = [test for test in tests if test.operator in _INFORMED]
    each = [both([test]) if len(tests) > 1 else (expected, found) for test in informed]
    for test, (own_expected, own_found) in zip(informed, each, strict=True):
        if is_far_off(own_expected, own_found) and (not test.column or test.operator == "="):
            cause = Cause.SKEW if test.column else Cause.EXPRESSION
            return WrongEstimate(access, cause, (test,), own_expected, own_found)
    each_is_close = all(1 / _CLOSE < max(1, b) / max(1, a) < _CLOSE for a, b in each)
    if (
        each_is_close
        and len({test.key for test in informed}) > 1
        and is_far_off(*(joint := both(informed)))
    ):
        return WrongEstimate(access, Cause.CORRELATION, tuple(informed), *joint)
    return None
