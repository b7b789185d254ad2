"""x NOT IN (SELECT y FROM b)   ->   NOT EXISTS (SELECT 1 FROM b WHERE y = x)

One NULL among the y makes NOT IN pass no row, so nullable columns need two further tests.
"""

from sqlglot import exp

from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference
from sql_surgeon.rewrites.facts.stability import may_be_copied
from sql_surgeon.rewrites.nodes import bare, conjuncts, has_only, only_filters, subquery
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    tested_side, select = _parts(node)
    values = [
        bare(v)
        for v in (tested_side.expressions if isinstance(tested_side, exp.Tuple) else [tested_side])
    ]
    require(has_only(select, "expressions", "from_", "joins", "where", "distinct"))
    require(not (select.args.get("distinct") and select.args["distinct"].args.get("on")))
    outer = [subject.resolve(value) for value in values]
    inner = [subject.resolve(output.unalias()) for output in select.expressions]
    scope = subject.scopes.of(select)
    require(len(outer) == len(inner) and all(column.source in scope.sources for column in inner))
    subject.require_free_standing(node)
    for x, y in zip(outer, inner, strict=True):
        require(not x.type.is_row and not y.type.is_row)
        require(x.groups_like(y) or not select.args.get("distinct"))
        subject.require_operator(x, "=", y)
        subject.require_operator(x, "<>", y)
    # As a join, a correlated subquery may be run on rows that no outer row led to.
    require(not subject.scopes.sources_in(select) or not can_fail(subject, select))

    def none(*tests: str) -> str:
        return f"NOT EXISTS (SELECT 1 FROM {rows}{subject.where([*filters, *tests])})"

    rows, filters, found = (
        subject.text(subject.from_span(scope)),
        conjuncts(select),
        [y.sql for y in inner],
    )
    if {x.source.alias for x in outer} & {source.alias for source in scope.sources}:
        # The subquery's own table would capture the outer column's name.
        alias, names = subject.fresh("listed"), [subject.fresh("value") for _ in inner]
        rows = f"({subject.text(subject.select_span(select))}) AS {alias} ({', '.join(names)})"
        filters, found = [], [f"{alias}.{name}" for name in names]
    parts = [none(*(f"{x.sql} = {y}" for x, y in zip(outer, found, strict=True)))]
    nullable = [y for y in inner if not y.not_null and not _excludes_null(subject, select, y)]
    change = "Turns NOT IN into NOT EXISTS, which can run as a join."
    if not nullable and all(x.not_null for x in outer):
        edit = subject.replace_by_conjunction(node, parts)
        return Rewrite([edit], change, "neither side can be NULL")
    require(len(outer) == 1 and only_filters(node) and may_be_copied(subject, select))
    if nullable:
        parts.append(none(f"{found[0]} IS NULL"))
    if not outer[0].not_null:
        parts.append(f"({outer[0].sql} IS NOT NULL OR {none()})")
    return Rewrite(
        [subject.replace_by_conjunction(node, parts)],
        change,
        "the added tests treat NULL as NOT IN does",
    )


def _parts(node: exp.Expr) -> tuple[exp.Expr, exp.Select]:
    if isinstance(node, exp.NEQ) and isinstance(node.expression, exp.All):
        return node.this, subquery(node.expression.this)
    require(isinstance(node, exp.Not) and isinstance(bare(node.this), exp.In))
    return bare(node.this).this, subquery(bare(node.this).args.get("query"))


def _excludes_null(subject: Subject, select: exp.Expr, column: Reference) -> bool:
    return any(
        isinstance(test, exp.Is)
        and test.args.get("negate")
        and isinstance(test.expression, exp.Null)
        and isinstance(test.this, exp.Column)
        and subject.resolve(test.this) == column
        for test in map(bare, conjuncts(select))
    )
