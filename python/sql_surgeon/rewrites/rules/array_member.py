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
    column = subject.resolve(array).type
    require(column.base_type.endswith("[]") and column.sortable)
    subject.require_free_standing(node)
    element = subject.type_named(column.base_type.removesuffix("[]"))
    if (number := integer(value)) is not None:
        require(abs(number) < 2 ** _BITS.get(element.base_type, -1))
    elif string(value) is not None:
        require(subject.compared_as(value, "=", element.type_name) in (element.base_type, "text"))
    else:
        require(isinstance(value, exp.Column | exp.Parameter))
        own = subject.type_of(value)
        require((own.base_type, own.collation) == (element.base_type, column.collation))
    subject.require_ordering(element, "=")
    subject.require_operator(value, "=", element.type_name)
    subject.require_operator(array, "@>", column.base_type)  # intarray's fails on a NULL
    name, item = subject.text(array), subject.text(value)
    return Rewrite(
        [subject.replace(node, f"{name} @> ARRAY[{item}]::{column.base_type}")],
        f"Tests {name} by containment, which a GIN index can serve.",
        "both pass a row just when the array holds the value",
    )
