"""WHERE coalesce(c, 0) = 5   ->   WHERE c = 5

For a NULL the new test gives NULL where the old gave false, so it must only filter.
"""

from sqlglot import exp

from sql_surgeon.rewrites.facts.probes import UNKNOWN
from sql_surgeon.rewrites.nodes import bare, numeral, only_filters
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    call, operator, value = subject.tested(node, exp.Coalesce)
    require(subject.built_in_name(call) == "coalesce" and len(call.expressions) == 1)
    fallback, column = bare(call.expressions[0]), subject.resolve(call.this)
    require(subject.is_constant(fallback) and only_filters(node))
    own, result = column.type, subject.type_of(call)
    require(not own.is_row and own.deterministic)
    # The column must compare by itself as it did after COALESCE had converted it.
    require(
        own.base_type == result.base_type
        or (own.is_exact_number and result.is_exact_number and subject.type_name(value) != UNKNOWN)
        or (own.is_plain_text and result.is_plain_text and subject.type_name(value) != "bpchar")
    )
    subject.require_operator(column, operator, value)
    name = subject.text(call.this)
    test, change = f"{name} {operator} {subject.operand(value)}", f"Tests {name} without COALESCE."
    for_null = subject.text(node, subject.replace(call.this, f"NULL::{own.base_type}"))
    # A literal of these types means the same in every session, unlike 'today'.
    settled = own.is_plain_text or own.is_exact_number or own.category in ("B", "E")
    if not (settled and operator == "=" and all(map(_is_plain_literal, (fallback, value)))):
        require(operator == "=" or not own.collation)  # which the NULL would not carry
        # The server folds this arm away, or keeps it, once it has the constants.
        text = f"({test} OR {name} IS NULL AND {for_null})"
        reason = "a NULL is still tested by its fallback"
    elif subject.probes.value(for_null):
        text, reason = (
            f"({test} OR {name} IS NULL)",
            "the fallback passes the test, as NULL now does",
        )
    else:
        text, reason = test, "the fallback does not pass the test"
    return Rewrite([subject.replace(node, text)], change, reason)


def _is_plain_literal(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal | exp.Boolean) or numeral(node) is not None
