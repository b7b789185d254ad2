"""c = 1 OR c = 2   ->   c IN (1, 2)"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import bare, integer, is_whole_or, operands, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_whole_or(node))
    tests = [subject.tested(bare(arm), exp.Column) for arm in operands(node, exp.Or)]
    values, column = [value for _, _, value in tests], subject.resolve(tests[0][0])
    require(all(subject.resolve(other) == column for other, _, _ in tests))
    require(all(operator == "=" for _, operator, _ in tests))
    # A list takes one type for all its values, which could change how they compare.
    if all(string(value) is not None for value in values):
        compared_as = subject.compared_as(values[0], "=", column)
        require(column.type.is_plain_text or compared_as == column.type.base_type)
        subject.require_operator(column, "=", column.type.base_type)
    else:
        require(column.type.is_integer and all(integer(value) is not None for value in values))
    for value in values:
        subject.require_operator(column, "=", value)
    text = f"{subject.text(tests[0][0])} IN ({', '.join(map(subject.text, values))})"
    return Rewrite(
        [subject.replace(node, text)],
        "Turns a chain of ORs into one IN list.",
        "IN means that chain",
    )
