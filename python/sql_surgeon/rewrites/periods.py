"""A test of the day, month or year of a column, as a range on the column itself."""

import re
from datetime import date, timedelta

from sqlglot import exp

from sql_surgeon.rewrites.nodes import string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require

ZONED, LOCAL = "timestamp with time zone", "timestamp without time zone"
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_LENGTHS = {
    "day": "1 day",
    "week": "7 days",
    "month": "1 month",
    "quarter": "3 months",
    "year": "1 year",
}
_MIDNIGHT = re.compile(r"([12]\d{3}-\d\d-\d\d)(?:[ T]00:00(?::00)?)?")
_CLOCK_CHANGE = "interval '3 hours'"  # no change of the clocks near midnight has been larger
_ONE_MIDNIGHT = """
SELECT bool_and(day::timestamptz::date = day AND (day::timestamptz - shift)::date < day) AS once
FROM unnest($1::date[]) day, unnest('{1 us, 30 min, 1 h, 2 h, 3 h}'::interval[]) shift
"""

Period = tuple[str, date, str]  # an operator, the first day, and the unit


def literal_day(node: exp.Expr, column_type: str) -> date | None:
    """The day, if the node is a literal midnight in the column's own kind of time."""
    if isinstance(node, exp.Cast):
        zoned = node.to.is_type("timestamptz") and column_type == ZONED
        node = node.this if zoned or node.to.is_type("date", "timestamp") else node
    match = _MIDNIGHT.fullmatch(string(node) or "")
    return date.fromisoformat(match[1]) if match else None


def time_type(subject: Subject, column: exp.Expr, *allowed: str) -> str:
    base_type = subject.resolve(column).column.base_type
    require(base_type in (ZONED, LOCAL, *allowed))
    return base_type


def begins(day: date, unit: str) -> bool:
    if unit in _MONTHS_IN:
        return day.day == 1 and (day.month - 1) % _MONTHS_IN[unit] == 0
    return unit == "day" or (unit == "week" and day.weekday() == 0)


def _following(day: date, unit: str) -> date:
    if unit not in _MONTHS_IN:
        return day + timedelta(days=7 if unit == "week" else 1)
    years, month = divmod(day.month - 1 + _MONTHS_IN[unit], 12)
    return date(day.year + years, month + 1, 1)


def exact_range(
    subject: Subject, node: exp.Expr, column: exp.Expr, periods: list[Period]
) -> Rewrite:
    limits: list[tuple[str, date]] = []
    for operator, first, unit in periods:
        after = _following(first, unit)
        limits += {
            "=": [(">=", first), ("<", after)],
            "<": [("<", first)],
            "<=": [("<", after)],
            ">": [(">=", after)],
            ">=": [(">=", first)],
        }[operator]
    reason = "the range runs from one midnight to just before another"
    if subject.resolve(column).column.base_type == ZONED:
        days = "{" + ",".join(str(day) for _, day in limits) + "}"
        require(subject.session.db.query(_ONE_MIDNIGHT, days)[0]["once"])
        reason += ", and each comes only once in the session's time zone"
    name = subject.text(column)
    edit = subject.replace_by_conjunction(node, [f"{name} {op} '{day}'" for op, day in limits])
    return Rewrite([edit], f"Tests {name} itself against a range.", reason)


def guarded_range(
    subject: Subject, node: exp.Expr, column: exp.Expr, tests: list[tuple[str, exp.Expr]], unit: str
) -> Rewrite:
    """For a value that is not known yet: a range that is wide enough, and the old test as well."""
    if unit not in _LENGTHS:
        raise Declined
    name, parts = subject.text(column), []
    cast = "timestamptz" if subject.resolve(column).column.base_type == ZONED else "timestamp"
    for operator, value in tests:
        start = subject.operand(value)
        if own_type := subject.parameter_type(value):  # which a new context must not change
            start += f"::{own_type}"
        if operator in ("=", ">", ">="):
            parts.append(f"{name} >= {start}::{cast} - {_CLOCK_CHANGE}")
        if operator in ("=", "<", "<="):
            parts.append(
                f"{name} <= {start}::{cast} + interval '{_LENGTHS[unit]}' + {_CLOCK_CHANGE}"
            )
    edit = subject.replace_by_conjunction(node, [*parts, subject.text(node)])
    return Rewrite(
        [edit],
        f"Adds a range on {name} itself.",
        "the range holds every row that the old test, which stays, can pass",
    )
