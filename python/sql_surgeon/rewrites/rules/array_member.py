"""WHERE 'v' = ANY (tags)   ->   WHERE tags @> ARRAY['v'], which a GIN index serves

With a NULL in the array the old test gives NULL where the new gives false, so it must only filter.
"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import bare, integer, only_filters, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

_BITS = {"smallint": 15, "integer": 31, "bigint": 63}


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.EQ) and isinstance(node.expression, exp.Any) and only_filters(node)
    )
    array, value = bare(node.expression.this), bare(node.this)
    column = subject.resolve(array).column
    element = column.base_type.removesuffix("[]")
    require(column.category == "A" and column.sortable)
    number = integer(value)
    own_type = (
        subject.resolve(value).column.base_type
        if isinstance(value, exp.Column)
        else subject.parameter_type(value)
    )
    fits = number is not None and abs(number) < 2 ** _BITS.get(element, -1)
    require(fits or string(value) is not None or own_type == element)
    require(
        not (
            isinstance(value, exp.Column)
            and subject.resolve(value).column.collation != column.collation
        )
    )
    name = subject.text(array)
    return Rewrite(
        [subject.replace(node, f"{name} @> ARRAY[{subject.text(value)}]::{column.base_type}")],
        f"Tests {name} by containment, which a GIN index can serve.",
        "both pass a row just when the array holds the value",
    )
