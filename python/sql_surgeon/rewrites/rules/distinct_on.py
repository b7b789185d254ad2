"""SELECT DISTINCT ON (g) ... ORDER BY g, t   ->   for each g, LATERAL (... ORDER BY t LIMIT 1)"""

from sqlglot import exp

from sql_surgeon.rewrites import groups
from sql_surgeon.rewrites.nodes import after_rows, clauses
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    on = (
        isinstance(node, exp.Select)
        and node.args.get("distinct")
        and node.args["distinct"].args.get("on")
    )
    if not on:
        raise Declined
    require(not clauses(node, "group", "having") and not subject.aggregates(*after_rows(node)))
    scope, keys = subject.scopes.of(node), subject.order_keys(node)
    group = groups.one_column(subject, [subject.scopes.output_for(key) for key in on.expressions])
    require(len(keys) > 1)
    edits = groups.first_of_each(
        subject, scope, group, subject.ordering(node.args["order"].expressions[1:]), 1
    )
    keyword = subject.select_span(node)[0] + len("select")
    return Rewrite(
        [(keyword, subject.span(node.expressions[0])[0], " "), *edits],
        f"Fetches the first row for each {identifier(group.name)} on its own,"
        " in place of sorting them all.",
        "every group is visited once, and the order has no ties",
        proven=subject.is_total_order(group.source, keys),
    )
