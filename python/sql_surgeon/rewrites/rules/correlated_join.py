"""EXISTS (SELECT 1 FROM b JOIN c ON c.b_id = b.id AND c.a_id = a.id)
->   EXISTS (SELECT 1 FROM b JOIN c ON c.b_id = b.id WHERE c.a_id = a.id)

The planner turns EXISTS into a join only if nothing but its WHERE reads the outer query.
"""

from sqlglot import exp

from sql_surgeon.rewrites.editing import portable, pruned, refiltered
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.nodes import clauses, subquery
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Exists))
    select = subquery(node.this)
    scope = subject.scopes.of(select)
    joins = [join for join in clauses(select, "joins") if not join.args.get("side")]
    require(joins and scope.simple)
    moved = [
        test
        for source in scope.sources
        if not relations.is_outer_joined(source)
        for test in relations.join_tests(source)
        if not subject.scopes.sources_in(test) <= set(scope.sources)
    ]
    # As a join, the subquery may be run on the rows of every outer row, and of none.
    require(moved and not can_fail(subject, *clauses(select, "from_", "joins", "where")))
    edits = refiltered(subject, scope, (), [portable(subject, test) for test in moved])
    for on in (on for join in joins for on in clauses(join, "on")):
        rest = pruned(subject, on, moved)
        edits += [subject.replace(on, "true")] if rest is None else rest
    return Rewrite(
        edits,
        "Moves the subquery's tests of the outer row from ON to WHERE, so that it can run as a"
        " join.",
        "for an inner join, ON and WHERE mean the same",
        effect=Effect.RESHAPES,
    )
