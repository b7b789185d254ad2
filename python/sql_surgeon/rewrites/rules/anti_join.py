"""a LEFT JOIN b ON b.a_id = a.id WHERE b.id IS NULL   ->   a WHERE NOT EXISTS (SELECT 1 FROM b ...)

The planner sees an anti-join only if the tested column is the join's key. Otherwise it makes every
match, and then drops it.
"""

from sqlglot import exp

from sql_surgeon.rewrites.editing import portable_where, source_of, uses, without_item
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.nodes import bare, conjuncts, cte_for, is_locked, is_within, null_test
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Join) and node.side == "LEFT")
    scope, source = source_of(subject, node)
    require(scope.simple and not is_locked(scope.node))
    cte = cte_for(source.node)
    require(source.relation or (cte and not is_within(node, cte)))
    read = [use for use in uses(subject, scope, source) if not is_within(use, node)]
    require(len(read) == 1)
    tests = [bare(test) for test in conjuncts(scope.node) if is_within(read[0], test)]
    require(tests)
    tested, is_negated = null_test(tests[0])
    column = subject.resolve(tested)
    require(not is_negated and not column.type.is_row and relations.is_never_null(subject, column))
    rows = subject.item(source) + portable_where(subject, relations.join_tests(source))
    return Rewrite(
        [
            without_item(subject, scope, source),
            subject.replace(tests[0], f"NOT EXISTS (SELECT 1 FROM {rows})"),
        ],
        f"Asks with NOT EXISTS whether {source.sql} has a match, in place of joining every match"
        " and dropping it.",
        f"{column.sql} is NULL only where nothing matched",
        effect=Effect.RESHAPES,
    )
