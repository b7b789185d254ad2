"""row_number() OVER (PARTITION BY g ORDER BY t) <= n
->   for each g, LATERAL (... ORDER BY t LIMIT n)

rank() keeps ties, so only row_number() will do.
"""

from sqlglot import exp

from sql_surgeon.rewrites import groups
from sql_surgeon.rewrites.nodes import conjuncts, has_only, integer, outermost, subquery, tested
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.scope import cte_for, output_name
from sql_surgeon.rewrites.sources import Source
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    column, operator, value = tested(node, exp.Column)
    number = integer(value)
    require(number and operator in ("=", "<", "<="))
    require(any(test is outermost(node) for test in conjuncts(subject.scopes.around(node).node)))
    reference = subject.resolve(column)
    select = _body(subject, reference.source)
    require(has_only(select, "expressions", "from_", "where", "order"))
    windows = [
        call
        for call in subject.aggregates(*select.expressions, select.args.get("order"))
        if not isinstance(call, exp.RowNumber)
    ]
    require(
        len(windows) == 1
        and isinstance(windows[0].this, exp.RowNumber)
        and windows[0].args.get("order")
    )
    window, order = windows[0], windows[0].args["order"].expressions
    require(
        window.parent
        and output_name(window.parent) == reference.name
        and not reference.source.nullable
    )
    group = groups.one_column(subject, window.args.get("partition_by") or [])
    count = max(0, (number or 0) - (operator == "<"))
    require(all(item.this.find(exp.Column) for item in order))
    return Rewrite(
        groups.first_of_each(
            subject, subject.scopes.of(select), group, subject.ordering(order), count
        ),
        f"Fetches the first rows for each {identifier(group.name)} on their own,"
        " in place of numbering them all.",
        "every group is visited once, and the order has no ties",
        proven=subject.is_total_order(
            group.source, [*window.args["partition_by"], *(item.this for item in order)]
        ),
    )


def _body(subject: Subject, source: Source) -> exp.Select:
    """The subquery or the CTE behind a source, if nothing else reads it."""
    if isinstance(source.node, exp.Subquery):
        return subquery(source.node.this)
    cte = cte_for(source.node)
    require(cte and sum(cte_for(table) is cte for table in subject.root.find_all(exp.Table)) == 1)
    return subquery(cte and cte.this)
