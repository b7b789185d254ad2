"""SELECT DISTINCT a.* FROM a JOIN b ON ...
->   SELECT a.* FROM a WHERE EXISTS (SELECT 1 FROM b WHERE ...)

DISTINCT stays unless the output holds a key of a.
"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import conjuncts, has_only, operands
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Select)
        and node.args.get("distinct")
        and not node.args["distinct"].args.get("on")
    )
    require(
        has_only(
            node,
            "expressions",
            "from_",
            "joins",
            "where",
            "distinct",
            "order",
            "limit",
            "offset",
            "with_",
        )
    )
    scope, shown = (
        subject.scopes.of(node),
        [*node.expressions, *filter(None, [node.args.get("order")])],
    )
    require(scope.simple and len(scope.sources) > 1 and not subject.aggregates(*shown))
    require(not any(isinstance(output, exp.Star) for output in node.expressions))
    require(
        not any(
            s.nullable or not isinstance(s.node, exp.Table) or s.columns is None
            for s in scope.sources
        )
    )
    used = subject.scopes.sources_in(*shown) & set(scope.sources)
    require(len(used) == 1)
    kept = used.pop()
    others = [source for source in scope.sources if source is not kept]
    tests = [
        c for s in scope.sources if s.join for c in operands(s.join.args.get("on"), exp.And)
    ] + conjuncts(node)
    own = [test for test in tests if not subject.scopes.sources_in(test) & set(others)]
    joined = [test for test in tests if not any(test is other for other in own)]
    exists = f"EXISTS (SELECT 1 FROM {', '.join(map(subject.item, others))}{subject.where(joined)})"
    edits = [(*subject.rows_span(scope), f"{subject.item(kept)}{subject.where([*own, exists])}")]
    reason = "the other tables only filter"
    if kept.has_key_in(
        column.name for column in subject.output_columns(scope) if column.source is kept
    ):
        edits.append(
            (
                subject.token_before(node.expressions[0]).start,
                subject.span(node.expressions[0])[0],
                "",
            )
        )
        reason += f", and the output holds a key of {kept.sql}"
    return Rewrite(
        edits,
        "Tests the joined tables with EXISTS, so that they make no duplicates to remove.",
        reason,
    )
