"""a > x OR (a = x AND b > y)   ->   (a, b) > (x, y), which an index on (a, b) can start from"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import bare, is_whole_or, operands
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_whole_or(node))
    arms = [
        [subject.tested(bare(test), exp.Column) for test in operands(arm, exp.And)]
        for arm in operands(node, exp.Or)
    ]
    arms.sort(key=len)
    steps: list[tuple[exp.Expr, str, exp.Expr]] = []
    for arm in arms:
        equal = {
            (subject.resolve(c), subject.words(v)) for c, operator, v in arm if operator == "="
        }
        require(
            equal == {(subject.resolve(c), subject.words(v)) for c, _, v in steps}
            and len(arm) == len(steps) + 1
        )
        unequal = [test for test in arm if test[1] != "="]
        require(len(unequal) == 1)
        steps += unequal
    columns, operators, values = zip(*steps, strict=True)
    require(
        set(operators[:-1]) in ({"<"}, {">"})
        and operators[-1] in (operators[0], f"{operators[0]}=")
    )
    for column, value in zip(columns, values, strict=True):
        subject.require_ordering(subject.resolve(column).type, operators[-1])
        subject.require_operator(column, operators[-1], value)
    text = (
        f"({', '.join(map(subject.text, columns))}) {operators[-1]}"
        f" ({', '.join(map(subject.text, values))})"
    )
    return Rewrite(
        [subject.replace(node, text)],
        "Compares the columns as a row, where an index can start.",
        "a row comparison means that OR",
    )
