"""c + 5 > 100   ->   c > 95

Only + and -, on integers and numerics: division truncates, and floats round.
"""

from decimal import Decimal

from sqlglot import exp

from sql_surgeon.rewrites.nodes import MIRRORED, bare, number_type, numeral
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    total, operator, value = subject.tested(node, exp.Add, exp.Sub)
    column_first = subject.is_constant(total.expression)
    column, offset = (
        (total.this, total.expression) if column_first else (total.expression, total.this)
    )
    column_type = subject.resolve(column).type
    require(column_type.is_exact_number)
    digits = [numeral(bare(offset)), numeral(value)]
    require(all(digits))
    amount, limit = (Decimal(number or 0) for number in digits)
    if isinstance(total, exp.Add):
        limit -= amount
    elif column_first:
        limit += amount
    else:
        require(column_type.is_integer)  # NaN is above every number, and so is its negative
        limit, operator = amount - limit, MIRRORED[operator]
    subject.require_operator(
        total.this, "+" if isinstance(total, exp.Add) else "-", total.expression
    )
    subject.require_operator(column, operator, number_type(f"{limit:f}"))
    name = subject.text(column)
    return Rewrite(
        [subject.replace(node, f"{name} {operator} {limit:f}")],
        f"Moves the arithmetic off {name}.",
        "adding and subtracting are exact for its type",
    )
