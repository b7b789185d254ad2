"""ts + interval '1 day' > now()
->   ts >= now() - interval '1 day' - interval '3 hours' AND the same

Days and months vary in length, so the range has a margin and the old test stays.
"""

import re

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.nodes import MIRRORED, bare
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

# Few enough digits that no bound leaves the range of timestamps.
_FIXED = re.compile(r"\d{1,8} ?(sec|second|min|minute)s?|\d{1,5} ?(hour|day|week)s?")
_MONTHS = re.compile(r"\d{1,3} ?(mon|month|year)s?")


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    total, operator, value = subject.tested(node, exp.Add, exp.Sub)
    require(operator in ("<", "<=", ">", ">="))
    own_sign = "+" if isinstance(total, exp.Add) else "-"
    if subject.is_constant(total.expression):  # ts + length > moment
        column, length, moment = total.this, bare(total.expression), value
        sign = "-" if own_sign == "+" else "+"
    else:  # moment - ts < length
        require(own_sign == "-" and subject.is_constant(total.this))
        column, length, moment = total.expression, value, bare(total.this)
        sign, operator = "-", MIRRORED[operator]
    column_type = periods.time_type(subject, column)
    require(isinstance(length, exp.Interval) and not moment.find(exp.Parameter))
    moment_type = subject.type_name(moment)
    require(moment_type in ("date", periods.LOCAL, periods.ZONED))
    spelled = f"{length.name} {length.text('unit')}".strip().lower()
    # As a difference, a month is always 30 days, which no margin would cover.
    require(_FIXED.fullmatch(spelled) or (_MONTHS.fullmatch(spelled) and length is not value))
    hours, zones_named = periods.clock_margin(subject, column_type, moment_type)
    margin = f"{hours} hours" if _FIXED.fullmatch(spelled) else f"{4 + hours // 24} days"
    symbol, widening = (">=", "-") if operator[0] == ">" else ("<=", "+")
    bound = f"{subject.operand(moment)} {sign} {subject.text(length)}"
    if margin != "0 hours":
        bound += f" {widening} interval '{margin}'"
    bound_type = periods.ZONED if moment_type == periods.ZONED else periods.LOCAL
    subject.require_operator(total.this, own_sign, total.expression)
    subject.require_operator(moment_type, sign, "interval")
    subject.require_operator(bound_type, widening, "interval")
    subject.require_operator(column, symbol, bound_type)
    periods.require_in_range(subject, moment, bound)
    name = subject.text(column)
    return Rewrite(
        [subject.replace_by_conjunction(node, [f"{name} {symbol} {bound}", subject.text(node)])],
        f"Adds a range on {name} itself.",
        periods.WIDE_ENOUGH + zones_named,
    )
