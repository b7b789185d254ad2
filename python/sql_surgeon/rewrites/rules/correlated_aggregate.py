"""x > (SELECT avg(y) FROM b WHERE b.k = a.k)   ->   LEFT JOIN (SELECT k, avg(y) FROM b GROUP BY k)

The aggregate is worked out once for each group. A count of no rows must still be 0.
"""

from sqlglot import exp

from sql_surgeon.rewrites.aggregates import (
    aggregate_name,
    plain_aggregates,
    true_aggregates,
    value_for_no_rows,
)
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference, Scope, Source
from sql_surgeon.rewrites.nodes import (
    GROUPING_SETS,
    clause_of,
    clauses,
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
    group = _grouping_after(subject, scope, node)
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
    added = [(place, place, join)]
    if group:
        end = subject.span(group)[1]
        added.append((end, end, "".join(f", {alias}.{name}" for name in values)))
    return Rewrite(
        [
            *subject.pinned_stars(scope),
            *added,
            subject.replace(node, value),
            *subject.names_kept(node),
        ],
        "Works out a correlated aggregate once for each group, and joins it.",
        "the subquery is tied to its row by equality alone,"
        " and a row with no group gets the same value",
    )


def _grouping_after(subject: Subject, scope: Scope, node: exp.Expr) -> exp.Expr | None:
    """The GROUP BY that must take in the joined values, if the subquery is read once a group.

    Such a subquery reads only columns that are the same throughout a group, so no group is split.
    """
    select, clause = scope.node, clause_of(node)
    require(isinstance(select, exp.Select) and scope.simple and not is_locked(select))
    if clause == "where":
        return None
    require(clause == "expressions" and not clauses(select, "distinct"))
    if any(is_within(node, call) for call in true_aggregates(subject, *select.expressions)):
        return None
    group: exp.Expr | None = select.args.get("group")
    if group:
        require(not group.find(exp.Select, *GROUPING_SETS))
        require(not any(is_within(node, key) for key in subject.scopes.group_keys(select)))
    return group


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
