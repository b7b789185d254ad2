"""row_number() OVER (PARTITION BY g ORDER BY t) <= n
->   for each g, LATERAL (... ORDER BY t LIMIT n)

rank() keeps ties, so only row_number() will do.
"""

from sqlglot import exp

from sql_surgeon.rewrites import groups
from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.facts.sources import Source
from sql_surgeon.rewrites.nodes import (
    after_rows,
    clauses,
    conjuncts,
    cte_for,
    has_only,
    integer,
    outermost,
    readers_of,
    subquery,
)
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    column, operator, value = subject.tested(node, exp.Column)
    number = integer(value) or 0
    require(0 < number < 2**31 and operator in ("=", "<", "<="))
    scope = subject.scopes.around(node)
    require(any(test is outermost(node) for test in conjuncts(scope.node)))
    reference = subject.resolve(column)
    source = reference.source
    require(source in scope.sources and not source.nullable)
    select = _body(subject, source)
    require(has_only(select, "expressions", "from_", "where", "order"))
    calls = subject.aggregates(*after_rows(select))
    require(len(calls) == 1 and subject.built_in_name(calls[0]) == "row_number")
    window = whole_call(calls[0])
    # By its place, as a list of column aliases may have renamed it.
    numbered = subject.scopes.outputs(select)[source.names.index(reference.name)]
    require(numbered is window and window.args.get("order"))
    order = window.args["order"].expressions
    group = groups.one_column(subject, clauses(window, "partition_by"))
    count = number - 1 if operator == "<" else number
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
    require(cte and readers_of(cte) == 1)
    return subquery(cte and cte.this)
