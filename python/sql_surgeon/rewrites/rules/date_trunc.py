"""date_trunc('month', ts) = '2024-03-01'   ->   ts >= '2024-03-01' AND ts < '2024-04-01'

Compared with the 15th, the truncation equals nothing, so the literal must begin a unit.
"""

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import bare, bounds
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.lexer import Kind


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    call, tests = bounds(node, exp.TimestampTrunc, exp.DateTrunc)
    arguments = [token for token in subject.tokens_in(call) if token.text == ","]
    require(
        len(arguments) == 1 and subject.tokens_in(call)[2].kind is Kind.STRING
    )  # no zone of its own
    column, unit = bare(call.this), call.text("unit").lower()
    column_type = periods.time_type(subject, column, "date")
    days = [
        (operator, day, unit)
        for operator, value in tests
        if (day := periods.literal_day(value, column_type))
    ]
    if len(days) == len(tests) and all(periods.begins(day, unit) for _, day, _ in days):
        return periods.exact_range(subject, node, column, days)
    return periods.guarded_range(subject, node, column, tests, unit)
