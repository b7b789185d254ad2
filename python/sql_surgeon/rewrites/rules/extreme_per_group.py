"""SELECT g, max(t) FROM a GROUP BY g   ->   for each g, LATERAL (... ORDER BY t DESC LIMIT 1)"""

from sqlglot import exp

from sql_surgeon.rewrites import groups
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Select) and node.args.get("group"))
    calls = subject.aggregates(*node.expressions, node.args.get("having"), node.args.get("order"))
    require(
        calls
        and all(
            isinstance(c, exp.Min | exp.Max) and not isinstance(c.parent, exp.Filter) for c in calls
        )
    )
    require(
        len({subject.words(call) for call in calls}) == 1
        and not any(o.find(exp.Select) for o in node.expressions)
    )
    group = groups.one_column(
        subject, [subject.scopes.output_for(key) for key in node.args["group"].expressions]
    )
    column = subject.resolve(calls[0].this)
    require(column.source is group.source and column.column.sortable)
    ordering = column.sql
    if isinstance(calls[0], exp.Max):
        ordering += " DESC" if column.not_null else " DESC NULLS LAST"
    return Rewrite(
        groups.first_of_each(subject, subject.scopes.of(node), group, ordering, 1),
        f"Fetches one row for each {identifier(group.name)}, in place of reading them all.",
        "every group is visited once, and its first row in that order holds the extreme",
    )
