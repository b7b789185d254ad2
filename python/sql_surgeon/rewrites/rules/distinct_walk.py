"""SELECT DISTINCT c FROM t   ->   a recursive query that steps from each value to the next

With an index led by c, that reads one entry for each value. The NULL group is added back.
"""

from sqlglot import exp

from sql_surgeon.rewrites import groups
from sql_surgeon.rewrites.aggregates import ignores_duplicates, plain_aggregates
from sql_surgeon.rewrites.nodes import is_star
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Select) and not node.args.get("locks") and not node.args.get("windows")
    )
    shown = [
        *node.expressions,
        *(node.args[c] for c in ("group", "having", "order", "distinct") if node.args.get(c)),
    ]
    calls = plain_aggregates(subject, *shown)
    require(
        node.args.get("distinct")
        or node.args.get("group")
        or any(call.find(exp.Distinct) for call in calls)
    )
    require(
        all(ignores_duplicates(subject, call) for call in calls)
        and not any(map(is_star, node.expressions))
    )
    scope = subject.scopes.of(node)
    columns = {column for part in shown for _, column in subject.scopes.free_columns(part)}
    require(len(columns) == 1)
    column = columns.pop()
    require(column.source is scope.only_source and column.column.category != "C")
    # Of values that are equal yet differ, such as 1.0 and 1.00, it keeps one; so does DISTINCT.
    require(
        column.column.fixed_width
        or column.column.is_plain_text
        or all(isinstance(o.unalias(), exp.Column) for o in node.expressions)
    )
    groups.require_large_groups(column)
    values = groups.distinct_values(subject, scope, column, identifier(column.name))
    return Rewrite(
        [(*subject.rows_span(scope), f"(\n{values}\n) AS {column.source.sql}")],
        f"Steps through an index from each value of {identifier(column.name)} to the next,"
        " in place of reading every row.",
        "the query ignores duplicates, and each value comes once"
        + ", NULL too" * (not column.not_null),
    )
