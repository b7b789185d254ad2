"""(SELECT b.id FROM b WHERE ...) IS NOT NULL   ->   EXISTS (SELECT 1 FROM b WHERE ...)

A scalar subquery runs for every row. EXISTS can become a join, and start from the other side.
"""

from sqlglot import exp

from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.nodes import (
    clauses,
    conjuncts,
    has_only,
    null_test,
    only_filters,
    subquery,
)
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    tested, is_negated = null_test(node)
    select = subquery(tested)
    require(only_filters(node) and not subject.combines_rows(select))
    require(has_only(select, "expressions", "from_", "joins", "where", "order", "limit"))
    # With two rows it would have raised an error.
    require(len(select.expressions) == 1 and relations.gives_one_row(subject, select))
    limits = clauses(select, "limit")
    require(all(subject.words(limit.expression or limit) == ("1",) for limit in limits))
    subject.require_free_standing(node)
    # As a join, the subquery may be run on the rows of every outer row, and of none.
    require(not can_fail(subject, *clauses(select, "from_", "joins", "where")))
    scope, value = subject.scopes.of(select), select.expressions[0].unalias()
    tests: list[exp.Expr | str] = [*conjuncts(select)]
    if not isinstance(value, exp.Literal):
        column = subject.resolve(value)
        require(column.source in scope.sources and not column.type.is_row)
        if column.source.nullable or not relations.is_never_null(subject, column):
            require(not limits)  # the first row could hold a NULL, and the second a value
            tests.append(f"{column.sql} IS NOT NULL")
    rows = subject.text(subject.from_span(scope)) + subject.where(tests)
    return Rewrite(
        [subject.replace(node, f"{'' if is_negated else 'NOT '}EXISTS (SELECT 1 FROM {rows})")],
        "Asks whether a row exists, which can run as a join, in place of fetching a value for"
        " every row.",
        "the subquery has at most one row, and gives a value just when it has that row",
        effect=Effect.LEADS_ON,
    )
