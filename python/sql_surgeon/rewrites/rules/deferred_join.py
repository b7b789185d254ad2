"""SELECT * FROM t ORDER BY c, id LIMIT 50 OFFSET 90000
->   ... WHERE id IN (SELECT id FROM t ORDER BY ... OFFSET 90000)

The skipped rows are then read from an index alone. Other tables must neither add rows nor remove
any.
"""

from sqlglot import exp

from sql_surgeon.rewrites.facts.sources import Source
from sql_surgeon.rewrites.facts.stability import is_repeatable
from sql_surgeon.rewrites.nodes import conjuncts, integer, is_locked
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

_DEEP = 500


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Select) and all(node.args.get(c) for c in ("order", "limit", "offset"))
    )
    require(not subject.combines_rows(node) and not is_locked(node))
    skipped = integer(node.args["offset"].expression)
    require(skipped is None or skipped >= _DEEP)
    scope, keys, filters = subject.scopes.of(node), subject.order_keys(node), conjuncts(node)
    require(scope.simple and scope.sources)
    main, *others = scope.sources
    key = subject.key_of(main)
    require(is_repeatable(subject, *keys))  # both queries sort by them
    require(not subject.scopes.sources_in(*keys, *filters) & set(others))
    require(all(_adds_only_columns(subject, main, other) for other in others))
    require(others or subject.output_columns(scope) - set(key))
    order = node.args["order"].expressions
    order_end, select_end = subject.span(order[-1])[1], subject.select_span(node)[1]
    columns = ", ".join(column.sql for column in key)
    page = (
        f"SELECT {columns} FROM {subject.item(main)}{subject.where(filters)}\n"
        f"  ORDER BY {subject.ordering(order)}{subject.text((order_end, select_end))}"
    )
    test = f"\nWHERE {columns if len(key) == 1 else f'({columns})'} IN (\n  {page})"
    return Rewrite(
        [
            (subject.from_span(scope)[1], subject.rows_span(scope)[1], test),
            (order_end, select_end, ""),
        ],
        "Pages over the keys alone, and fetches whole rows only for this page.",
        "the order has no ties, so the page holds the same keys",
        proven=subject.is_total_order(main, keys),
    )


def _adds_only_columns(subject: Subject, main: Source, other: Source) -> bool:
    on = other.join.args.get("on") if other.join else None
    if not (on and main.table and other.table):
        return False
    target, own = subject.equated(on, [other])
    if not other.has_key_in([target.name]):
        return False
    return other.nullable or (
        own.source is main
        and own.not_null
        and not other.table.row_security_enabled  # for some role, the parent may be hidden
        and any(
            (key.table, key.columns, key.target, key.target_columns)
            == (main.table, (own.name,), other.table, (target.name,))
            and key.validated
            and not key.deferrable
            for key in subject.session.catalog.foreign_keys(main.table)
        )
    )
