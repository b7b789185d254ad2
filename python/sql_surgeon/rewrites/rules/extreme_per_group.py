"""SELECT g, max(t) FROM a GROUP BY g   ->   for each g, LATERAL (... ORDER BY t DESC LIMIT 1)"""

from sqlglot import exp

from sql_surgeon.rewrites import groups
from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.nodes import after_rows, has_only
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Select) and node.args.get("group"))
    calls = subject.aggregates(*after_rows(node))
    require(len({subject.words(whole_call(call)) for call in calls}) == 1)
    name = subject.built_in_name(calls[0])
    require(name in ("min", "max") and isinstance(calls[0], exp.Min | exp.Max))
    require(whole_call(calls[0]) is calls[0] and has_only(node.args["group"], "expressions"))
    group = groups.one_column(
        subject, [subject.scopes.output_for(key) for key in node.args["group"].expressions]
    )
    column = subject.resolve(calls[0].this)
    require(column.source is group.source and column.type.sortable and column.type.built_in)
    ordering = column.sql
    if name == "max":
        ordering += " DESC" if column.not_null else " DESC NULLS LAST"
    return Rewrite(
        groups.first_of_each(subject, subject.scopes.of(node), group, ordering, 1),
        f"Fetches one row for each {identifier(group.name)}, in place of reading them all.",
        "every group is visited once, and its first row in that order holds the extreme",
        # Of equal values that differ, as 1.0 and 1.00 do, it may show another.
        proven=column.type.equal_means_identical and group.type.equal_means_identical,
    )
