"""WHERE coalesce(c, 0) = 5   ->   WHERE c = 5

For a NULL the new test gives NULL where the old gave false, so it must only filter.
"""

from decimal import Decimal

from sqlglot import exp

from sql_surgeon.rewrites.nodes import (
    bare,
    integer,
    is_constant,
    numeral,
    only_filters,
    string,
    tested,
)
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    call, operator, value = tested(node, exp.Coalesce)
    require(len(call.expressions) == 1 and is_constant(call.expressions[0]) and only_filters(node))
    column, fallback = subject.resolve(call.this).column, bare(call.expressions[0])
    name = subject.text(call.this)
    test, change = f"{name} {operator} {subject.text(value)}", f"Tests {name} without COALESCE."
    if column.is_plain_text or column.category == "E":
        known = [string(fallback), string(value)]
    elif column.is_integer or column.base_type == "numeric":
        known = [
            digits and f"{Decimal(digits).normalize() + 0:f}"
            for digits in map(numeral, (fallback, value))
        ]
    else:
        known = [str(n.this) if isinstance(n, exp.Boolean) else None for n in (fallback, value)]
    if operator == "=" and None not in known and known[0] != known[1]:
        return Rewrite([subject.replace(node, test)], change, "the fallback does not pass the test")
    if operator == "=" and None not in known:
        return Rewrite(
            [subject.replace(node, f"({test} OR {name} IS NULL)")],
            change,
            "the fallback passes the test, as NULL now does",
        )
    # The server folds this arm away, or keeps it, once it has the constants.
    require(string(fallback) is not None or (column.is_integer and integer(fallback) is not None))
    for_null = subject.text(node, subject.replace(call.this, f"NULL::{column.base_type}"))
    require(
        column.is_plain_text is (column.category == "S")
        and (operator == "=" or not column.collation)
    )
    return Rewrite(
        [subject.replace(node, f"({test} OR {name} IS NULL AND {for_null})")],
        change,
        "a NULL is still tested by its fallback",
    )
