"""date_trunc('month', ts) = '2024-03-01'   ->   ts >= '2024-03-01' AND ts < '2024-04-01'

Compared with the 15th, the truncation equals nothing, so the literal must begin a unit.
"""

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import bare
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require
from sql_surgeon.text.lexer import Kind


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    call, tests = subject.bounds(node, exp.TimestampTrunc, exp.DateTrunc)
    written = subject.call(call)
    if not (written and subject.built_in_name(call) == "date_trunc"):
        raise Declined
    require(len(written.arguments) == 2)  # no zone of its own
    column, unit = bare(call.this), subject.text(written.arguments[0]).lower()[1:-1]
    require(subject.tokens_in(written.arguments[0])[0].kind is Kind.STRING)
    column_type = periods.time_type(subject, column, "date")
    days = [
        (operator, day, unit)
        for operator, value in tests
        if (day := periods.literal_day(subject, value, column_type))
    ]
    if len(days) == len(tests) and all(periods.begins(day, unit) for _, day, _ in days):
        # A date is truncated as a timestamptz.
        return periods.as_range(subject, node, column, days, zoned=column_type != periods.LOCAL)
    return periods.with_range(subject, node, call, tests, unit)
