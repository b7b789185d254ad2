"""ts::date = '2024-10-27'   ->   ts >= '2024-10-27' AND ts < '2024-10-28'"""

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import bare, bounds, has_only, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    cast, tests = bounds(node, exp.Cast, exp.Date)
    require(cast.to.is_type("date") if isinstance(cast, exp.Cast) else has_only(cast, "this"))
    column = bare(cast.this)
    column_type = periods.time_type(subject, column)
    days = [
        (operator, day, "day")
        for operator, value in tests
        if (day := periods.literal_day(value, column_type))
    ]
    if len(days) == len(tests):
        return periods.exact_range(subject, node, column, days)
    # A bare string is read as a date here, and would be read with its time in the range.
    require(all(string(value) is None for _, value in tests))
    return periods.guarded_range(subject, node, column, tests, "day")
