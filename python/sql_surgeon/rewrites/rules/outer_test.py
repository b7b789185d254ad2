"""x IN (SELECT y FROM b WHERE a.c = 1)   ->   a.c = 1 AND x IN (SELECT y FROM b)

A test in a subquery that reads only the outer query's columns can use no index where it stands.
"""

from sqlglot import exp

from sql_surgeon.rewrites.editing import portable, refiltered
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.nodes import conjuncts, has_only, only_filters, subquery
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.In | exp.Exists) and only_filters(node))
    select = subquery(node.args.get("query") if isinstance(node, exp.In) else node.this)
    require(has_only(select, "expressions", "from_", "joins", "where", "distinct"))
    require(not subject.aggregates(*select.expressions))  # it would have a row in any case
    scope = subject.scopes.of(select)
    moved = [
        test
        for test in conjuncts(select)
        if (read := subject.scopes.sources_in(test)) and read.isdisjoint(scope.sources)
    ]
    require(moved)
    subject.require_free_standing(node)
    require(not can_fail(subject, select))  # neither part shields the other any more
    tests = [portable(subject, test) for test in moved]
    rest = subject.text(node, *refiltered(subject, scope, moved))
    return Rewrite(
        [subject.replace_by_conjunction(node, [*tests, rest])],
        f"Moves {' AND '.join(tests)} out of the subquery, as it tests only the outer query's row."
        " Check that it was not meant for the subquery's own table.",
        "where that test fails, the subquery has no rows",
    )
