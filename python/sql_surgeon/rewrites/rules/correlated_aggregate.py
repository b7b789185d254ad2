"""x > (SELECT avg(y) FROM b WHERE b.k = a.k)   ->   LEFT JOIN (SELECT k, avg(y) FROM b GROUP BY k)

The aggregate is worked out once for each group. A count of no rows must still be 0.
"""

from sqlglot import exp

from sql_surgeon.rewrites.aggregates import aggregate_name, plain_aggregates, value_for_no_rows
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference, Scope, Source
from sql_surgeon.rewrites.nodes import (
    clause_of,
    conjuncts,
    has_only,
    is_locked,
    is_scalar_subquery,
    is_within,
    subquery,
)
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_scalar_subquery(node))
    select, scope = subquery(node), subject.scopes.around(node)
    require(
        has_only(select, "expressions", "from_", "joins", "where") and len(select.expressions) == 1
    )
    _require_once_a_row(subject, scope, node)
    inner, output = subject.scopes.of(select), select.expressions[0]
    calls = plain_aggregates(subject, output)
    require(calls and not output.find(exp.Select, exp.Collate))
    pairs, filters = _correlation(subject, select, inner, scope)
    moved = [*calls, *filters, *(source.join or source.node for source in inner.sources)]
    require(subject.scopes.sources_in(*moved) <= set(inner.sources))
    # It is now worked out for groups that no outer row asks for.
    require(not can_fail(subject, *moved))
    require(all(any(is_within(c, call) for call in calls) for c in output.find_all(exp.Column)))

    alias = subject.fresh("grouped")
    keys = {subject.fresh("group_key"): pair for pair in pairs}
    values = {subject.fresh(f"{aggregate_name(subject, call)}_value"): call for call in calls}
    listed = [f"{own.sql} AS {name}" for name, (own, _) in keys.items()]
    listed += [f"{subject.text(call)} AS {name}" for name, call in values.items()]
    join = (
        f"\nLEFT JOIN (\n  SELECT {', '.join(listed)}\n"
        f"  FROM {subject.text(subject.from_span(inner))}{subject.where(filters)}\n"
        f"  GROUP BY {', '.join(own.sql for own, _ in pairs)}\n) AS {alias}"
        f" ON {' AND '.join(f'{alias}.{name} = {outer.sql}' for name, (_, outer) in keys.items())}"
    )
    edits = [
        subject.replace(call, value_for_no_rows(subject, call, f"{alias}.{name}"))
        for name, call in values.items()
    ]
    value = subject.text(output.unalias(), *edits)
    if output.unalias() is not calls[0]:
        value = f"({value})"
    place = _end_of_joins(subject, scope, {outer.source for _, outer in pairs})
    return Rewrite(
        [
            *subject.pinned_stars(scope),
            (place, place, join),
            subject.replace(node, value),
            *subject.names_kept(node),
        ],
        "Works out a correlated aggregate once for each group, and joins it.",
        "the subquery is tied to its row by equality alone,"
        " and a row with no group gets the same value",
    )


def _require_once_a_row(subject: Subject, scope: Scope, node: exp.Expr) -> None:
    clause = clause_of(node)
    require(
        clause == "where" or (clause == "expressions" and not subject.combines_rows(scope.node))
    )
    require(isinstance(scope.node, exp.Select) and scope.simple and not is_locked(scope.node))


def _correlation(
    subject: Subject, select: exp.Expr, inner: Scope, outer: Scope
) -> tuple[list[tuple[Reference, Reference]], list[exp.Expr]]:
    """The inner and outer columns that are equated, and the other filters."""
    pairs, filters = [], []
    for test in conjuncts(select):
        if subject.scopes.sources_in(test) <= set(inner.sources):
            filters.append(test)
            continue
        own, other = subject.equated(test, inner.sources)
        require(other.source in outer.sources)
        pairs.append((own, other))
    require(pairs)
    return pairs, filters


def _end_of_joins(subject: Subject, scope: Scope, sources: set[Source]) -> int:
    """A join can see only the tables since the last comma, so it goes at the end of their run."""
    runs: list[list[Source]] = []
    for source in scope.sources:
        if subject.scopes.follows_comma(source):
            runs.append([])
        runs[-1].append(source)
    for run in runs:
        if sources <= set(run):
            return subject.span(run[-1].join or run[-1].node)[1]
    raise Declined
