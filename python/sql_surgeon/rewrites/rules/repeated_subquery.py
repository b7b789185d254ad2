"""SELECT (SELECT x FROM b WHERE ...), (SELECT y FROM b WHERE ...)
->   LEFT JOIN LATERAL (SELECT x, y FROM b WHERE ...)

Two rows were an error and would now be two results, so there must be at most one, and always the
same.
"""

from collections.abc import Iterator

from sqlglot import exp

from sql_surgeon.rewrites.aggregates import plain_aggregates
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.probes import UNKNOWN
from sql_surgeon.rewrites.facts.sources import Source
from sql_surgeon.rewrites.nodes import (
    bare,
    conjuncts,
    has_only,
    integer,
    is_locked,
    is_star,
    sides,
    subquery,
)
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Select) and not is_locked(node))
    alike: dict[object, list[exp.Expr]] = {}
    for output in node.expressions:
        inner = output.unalias()
        if (
            isinstance(inner, exp.Subquery)
            and isinstance(inner.this, exp.Select)
            and inner.this.args.get("from_")
            and len(inner.this.expressions) == 1
        ):
            rest = subject.span(inner.this.expressions[0])[1], subject.span(inner)[1]
            alike.setdefault(
                (subject.words(rest), bool(subject.aggregates(inner.this.expressions[0]))), []
            ).append(inner)
    repeated = max(alike.values(), key=len, default=[])
    require(len(repeated) > 1 and not subject.combines_rows(node))
    scope, selects = subject.scopes.of(node), [subquery(inner) for inner in repeated]
    for select in selects:
        _require_one_row(subject, select)
    alias, names = subject.fresh("found"), [subject.fresh("found_value") for _ in selects]
    listed = ", ".join(
        f"{subject.text(s.expressions[0].unalias())} AS {name}"
        for s, name in zip(selects, names, strict=True)
    )
    rest_of_it = subject.text(
        (subject.span(selects[0].expressions[0])[1], subject.select_span(selects[0])[1])
    )
    end = subject.from_span(scope)[1]
    return Rewrite(
        [
            *subject.pinned_stars(scope),
            *subject.names_kept(*repeated),
            *(
                subject.replace(inner, f"{alias}.{name}")
                for inner, name in zip(repeated, names, strict=True)
            ),
            (end, end, f"\nLEFT JOIN LATERAL (SELECT {listed}{rest_of_it}) AS {alias} ON true"),
        ],
        f"Runs {len(repeated)} subqueries that read the same rows as one.",
        "they can give only one row, and the same one",
    )


def _require_one_row(subject: Subject, select: exp.Expr) -> None:
    require(has_only(select, "expressions", "from_", "joins", "where", "order", "limit"))
    # A join may run it for rows that the WHERE or the LIMIT would have dropped first.
    require(not is_star(select.expressions[0]) and not can_fail(subject, select))
    if plain_aggregates(subject, select.expressions[0]):
        require(not select.args.get("order"))
        return
    source, keys = subject.scopes.of(select).only_source, subject.order_keys(select)
    # An item that names the select list would name something else in the merged one.
    items = select.args["order"].expressions if keys else []
    for item, key in zip(items, keys, strict=True):
        is_itself = isinstance(key, exp.Column) and subject.words(key)[-1:] == subject.words(
            item.this
        )
        require(key is bare(item.this) or is_itself)
    pinned = [column for test in conjuncts(select) for column in _pinned(subject, source, test)]
    limit = select.args.get("limit")
    first_only = isinstance(limit, exp.Limit) and integer(limit.expression) == 1
    require(subject.is_total_order(source, pinned + keys if first_only else pinned))


def _pinned(subject: Subject, source: Source, test: exp.Expr) -> Iterator[exp.Expr]:
    """The column of the source that the test holds to one value, if it does."""
    for column, operator, value in sides(bare(test)):
        if operator != "=" or not isinstance(column, exp.Column):
            continue
        own = subject.resolve(column)
        if isinstance(value, exp.Column):
            other = subject.resolve(value)
            exact = other.source is not source and own.groups_like(other)
        else:  # many a bigint equals one float
            exact = subject.is_constant(value) and (
                subject.type_name(value) in (UNKNOWN, own.type.base_type)
                or (own.type.is_exact_number and subject.type_of(value).is_exact_number)
            )
        if exact:
            subject.require_ordering(own.type, "=")
            yield column
