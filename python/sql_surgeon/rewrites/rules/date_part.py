"""extract(year FROM ts) = 2024   ->   ts >= '2024-01-01' AND ts < '2025-01-01'

A month is one range only beside its year. to_char(ts, 'YYYY-MM') = '2024-03' names both.
"""

import re
from datetime import date

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import bare, bounds, conjuncts, integer, outermost, sides, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require

_FORMATS = {
    "'YYYY'": ("year", r"(\d{4})"),
    "'YYYY-MM'": ("month", r"(\d{4})-(\d\d)"),
    "'YYYY-MM-DD'": ("day", r"(\d{4})-(\d\d)-(\d\d)"),
}
_YEARS = range(1000, 3000)


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    call, tests = bounds(node, exp.Extract, exp.TimeToStr)
    column = bare(call.expression if isinstance(call, exp.Extract) else call.this)
    periods.time_type(subject, column, "date")
    if isinstance(call, exp.TimeToStr):
        require(tests[0][0] == "=")
        return periods.exact_range(subject, node, column, [_formatted(subject, call, tests[0][1])])
    if call.name.lower() == "month" and tests[0][0] == "=":
        first = _day(_year_beside(subject, node, column), integer(tests[0][1]), 1)
        return periods.exact_range(subject, node, column, [("=", first, "month")])
    require(call.name.lower() == "year")
    years = [(operator, _day(integer(value), 1, 1), "year") for operator, value in tests]
    return periods.exact_range(subject, node, column, years)


def _formatted(subject: Subject, call: exp.Expr, value: exp.Expr) -> periods.Period:
    unit, pattern = _FORMATS.get(subject.tokens_in(call)[-2].text, ("", "(?!)"))
    match = re.fullmatch(pattern, string(value) or "")
    if not match:
        raise Declined
    return "=", _day(*[*map(int, match.groups()), 1, 1][:3]), unit


def _year_beside(subject: Subject, node: exp.Expr, column: exp.Expr) -> int | None:
    filters = conjuncts(subject.scopes.around(node).node)
    require(any(test is outermost(node) for test in filters))
    for call, operator, value in (side for test in filters for side in sides(bare(test))):
        is_year = isinstance(call, exp.Extract) and call.name.lower() == "year" and operator == "="
        if is_year and subject.words(call.expression) == subject.words(column):
            return integer(value)
    return None


def _day(year: int | None, month: int | None, day: int) -> date:
    require(year in _YEARS)
    try:
        return date(year or 0, month or 0, day)
    except (ValueError, OverflowError):
        raise Declined from None
