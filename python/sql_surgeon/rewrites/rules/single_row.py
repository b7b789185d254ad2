"""FROM spot s, origin o ORDER BY s.pos <-> o.pos LIMIT 10
->   FROM spot s WHERE EXISTS (...) ORDER BY s.pos <-> (SELECT o.pos FROM origin o) LIMIT 10

An index can give an order only by a value that is fixed before its scan starts. An item that has
at most one row holds such values, but the planner does not see that through a join.
"""

from sqlglot import exp

from sql_surgeon.rewrites.editing import portable_where, refiltered, source_of, uses, without_item
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.stability import may_be_copied
from sql_surgeon.rewrites.nodes import clause_of, is_locked, is_star, is_within
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Join) and not node.side)
    scope, source = source_of(subject, node)
    select = scope.node
    require(select.args.get("limit") and not subject.combines_rows(select))
    sorted_by = relations.read_by(subject, scope, *subject.order_keys(select)[:1])
    require(source in sorted_by and len(sorted_by) == 2 and not is_locked(select))
    require(not isinstance(source.node, exp.Lateral) and not subject.scopes.sources_in(source.node))
    own = [t for t in relations.filters(scope) if subject.scopes.sources_in(t) == {source}]
    pairs = relations.equalities(subject, own)
    fixed = {column.name for column, other in pairs if isinstance(other, exp.Expr)}
    require(relations.is_unique(subject, source, fixed))
    on = [test for test in relations.join_tests(source) if test != exp.true()]
    require(all(any(test is other for other in own) for test in on))
    require(may_be_copied(subject, source.node, *own) and not can_fail(subject, source.node, *own))
    read = [u for u in uses(subject, scope, source) if not any(is_within(u, t) for t in own)]
    require(all(clause_of(use) in ("expressions", "order") and not is_star(use) for use in read))
    require(all(use.parent_select is select for use in read))
    rows = subject.item(source) + portable_where(subject, own)
    return Rewrite(
        [
            *(subject.replace(u, f"(SELECT {subject.resolve(u).sql} FROM {rows})") for u in read),
            without_item(subject, scope, source),
            *refiltered(subject, scope, own, [f"EXISTS (SELECT 1 FROM {rows})"]),
        ],
        f"Fetches the values of {source.sql} first, in place of joining it, so that an index can"
        " give the order.",
        f"{source.sql} has at most one row, and without it there are no rows",
        proven=subject.is_total_order(scope.sources[0], subject.order_keys(select))
        and len(scope.sources) == 2,
        effect=Effect.RESHAPES,
    )
