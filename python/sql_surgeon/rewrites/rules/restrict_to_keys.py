"""totals s JOIN a ON s.k = a.k WHERE a.x = 1
->   ... ON s.k = a.k AND s.k = ANY (ARRAY(SELECT a.k FROM a WHERE a.x = 1))

An array is worked out first, and the planner passes it down into a grouped, numbered or united
subquery, CTE or view, as it does a constant. `s.k IN (SELECT ...)` becomes such an array too.
"""

from sqlglot import exp

from sql_surgeon.rewrites.editing import portable_where
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference, Scope, Source
from sql_surgeon.rewrites.facts.stability import is_repeatable, may_be_copied
from sql_surgeon.rewrites.nodes import bare, is_locked, only_filters, outermost
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.EQ | exp.In) and only_filters(node))
    scope = subject.scopes.around(node)
    require(isinstance(scope.node, exp.Select) and not is_locked(scope.node))
    require(not all(source.table for source in scope.sources))
    column, tests = (_listed if isinstance(node, exp.In) else _joined)(subject, scope, node)
    require(column.source in scope.sources and column.type.category not in "ACP")
    return Rewrite(
        [subject.replace_by_conjunction(node, tests)],
        f"Collects the values of {column.sql} that the query needs in an array first, so that"
        f" {column.source.sql} is computed only for them, and not for the whole table.",
        "the array holds every value that can match",
        proven=is_repeatable(subject, column.source.node),
        effect=Effect.RESHAPES,
    )


def _listed(subject: Subject, scope: Scope, node: exp.Expr) -> tuple[Reference, list[str]]:
    query = node.args.get("query")
    if not query:
        raise Declined
    column = subject.resolve(node.this)
    require(relations.splits_work(subject, column) and not subject.scopes.sources_in(query))
    listed = subject.query_columns(query.unnest())[0]
    require((listed.base_type, listed.collation) == (column.type.base_type, column.type.collation))
    require(not can_fail(subject, query))  # all its rows are now computed
    keys = subject.query_text(query.unnest())
    return column, [f"{subject.text(node.this)} = ANY (ARRAY({keys}))"]


def _joined(subject: Subject, scope: Scope, node: exp.Expr) -> tuple[Reference, list[str]]:
    for column, other in relations.equalities(subject, [node]):
        if isinstance(other, Reference) and relations.splits_work(subject, column):
            own = [*relations.filters(scope), *relations.join_tests(column.source)]
            require(any(test is outermost(node) for test in own))
            require(not any(_is_restricted(subject, test, column) for test in own))
            keys = f"SELECT {other.sql} FROM {_suppliers(subject, scope, column.source, other)}"
            return column, [subject.text(node), f"{column.sql} = ANY (ARRAY({keys}))"]
    raise Declined


def _is_restricted(subject: Subject, test: exp.Expr, column: Reference) -> bool:
    test = bare(test)
    is_listed = isinstance(test, exp.EQ) and isinstance(test.expression, exp.Any)
    return is_listed and relations.as_value(subject, test.this) == column


def _suppliers(subject: Subject, scope: Scope, source: Source, key: Reference) -> str:
    """The FROM and WHERE of the key's item, and of the inner joins that narrow it down."""
    usable = {
        other
        for other in scope.sources
        if other is not source and not other.nullable
        if other.relation or isinstance(other.node, exp.Subquery) or other is key.source
    }
    require(key.source in usable and not isinstance(key.source.node, exp.Lateral))
    reads = [(test, subject.scopes.sources_in(test)) for test in relations.filters(scope)]
    reads = [(test, read) for test, read in reads if read and read <= usable]
    joined = {key.source}
    for _ in usable:
        joined = joined.union(*(read for _, read in reads if read & joined))
    tests = [test for test, read in reads if read <= joined]
    items = [other.node for other in scope.sources if other in joined]
    require(not subject.scopes.sources_in(*items))
    require(may_be_copied(subject, *items, *tests) and not can_fail(subject, *items, *tests))
    return ", ".join(map(subject.text, items)) + portable_where(subject, tests)
