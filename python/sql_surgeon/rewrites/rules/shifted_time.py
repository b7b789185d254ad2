"""ts + interval '1 day' > now()
->   ts >= now() - interval '1 day' - interval '3 hours' AND the same

Days and months vary in length, so the range has a margin and the old test stays.
"""

import re

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import MIRRORED, bare, is_constant, string, tested
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

_FIXED = re.compile(r"\d+ ?(sec|second|min|minute|hour|day|week)s?")
_MONTHS = re.compile(r"\d+ ?(mon|month|year)s?")


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    total, operator, value = tested(node, exp.Add, exp.Sub)
    require(operator in ("<", "<=", ">", ">="))
    if is_constant(total.expression):  # ts + length > moment
        column, length, moment = total.this, bare(total.expression), value
        sign = "-" if isinstance(total, exp.Add) else "+"
    else:  # moment - ts < length
        require(isinstance(total, exp.Sub))
        column, length, moment = total.expression, value, bare(total.this)
        sign, operator = "-", MIRRORED[operator]
    periods.time_type(subject, column)
    require(
        isinstance(length, exp.Interval)
        and string(moment) is None
        and not moment.find(exp.Parameter)
    )
    spelled = f"{length.name} {length.text('unit')}".strip().lower()
    # As a difference, a month is always 30 days, which no margin would cover.
    require(_FIXED.fullmatch(spelled) or (_MONTHS.fullmatch(spelled) and length is not value))
    margin = "interval '3 hours'" if _FIXED.fullmatch(spelled) else "interval '4 days'"
    bound = f"{subject.operand(moment)} {sign} {subject.text(length)}"
    name = subject.text(column)
    limit = (
        f"{name} >= {bound} - {margin}" if operator[0] == ">" else f"{name} <= {bound} + {margin}"
    )
    return Rewrite(
        [subject.replace_by_conjunction(node, [limit, subject.text(node)])],
        f"Adds a range on {name} itself.",
        "the range holds every row that the old test, which stays, can pass",
    )
