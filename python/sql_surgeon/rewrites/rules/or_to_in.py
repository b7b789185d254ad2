"""c = 1 OR c = 2   ->   c IN (1, 2)"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import bare, integer, is_whole_or, operands, string, tested
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_whole_or(node))
    tests = [tested(bare(arm), exp.Column) for arm in operands(node, exp.Or)]
    values = [value for _, _, value in tests]
    require(len({subject.resolve(column) for column, _, _ in tests}) == 1)
    require(all(operator == "=" for _, operator, _ in tests))
    # A list takes one type for all its values, which could change how they compare.
    integers = subject.resolve(tests[0][0]).column.is_integer and all(
        integer(v) is not None for v in values
    )
    require(integers or all(string(value) is not None for value in values))
    text = f"{subject.text(tests[0][0])} IN ({', '.join(map(subject.text, values))})"
    return Rewrite(
        [subject.replace(node, text)],
        "Turns a chain of ORs into one IN list.",
        "IN means that chain",
    )
