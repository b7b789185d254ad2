"""ts::date = '2024-10-27'   ->   ts >= '2024-10-27' AND ts < '2024-10-28'"""

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import bare, has_only
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    cast, tests = subject.bounds(node, exp.Cast, exp.Date)
    column = bare(cast.this)
    column_type = periods.time_type(subject, column)
    if isinstance(cast, exp.Cast):
        require(subject.cast_target(cast).type_name == "date")
    else:
        require(subject.built_in_name(cast) == "date" and has_only(cast, "this"))
    days = [
        (operator, day, "day")
        for operator, value in tests
        if (day := periods.literal_day(subject, value, column_type))
    ]
    if len(days) == len(tests):
        return periods.as_range(subject, node, column, days, zoned=column_type == periods.ZONED)
    return periods.with_range(subject, node, cast, tests, "day")
