"""SELECT DISTINCT a.* FROM a JOIN b ON ...
->   SELECT a.* FROM a WHERE EXISTS (SELECT 1 FROM b WHERE ...)

DISTINCT stays unless the output holds a key of a.
"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import after_rows, conjuncts, cte_for, has_only, is_within, operands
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
    scope, shown = subject.scopes.of(node), after_rows(node)
    require(scope.simple and len(scope.sources) > 1 and not subject.aggregates(*shown))
    require(not any(isinstance(output, exp.Star) for output in node.expressions))
    require(all(s.relation or cte_for(s.node) for s in scope.sources))
    # A recursive CTE cannot read itself in a subquery.
    ctes = [cte for source in scope.sources if (cte := cte_for(source.node))]
    require(
        not any(s.nullable for s in scope.sources) and not any(is_within(node, c) for c in ctes)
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
