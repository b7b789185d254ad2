"""WHERE a.x = 1 OR b.y = 2
->   WHERE a.x = 1  UNION ALL  WHERE b.y = 2 AND (a.x = 1) IS NOT TRUE

Each branch can then start from its own table's index. Grouping, order and LIMIT stay outside.
"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import (
    bare,
    can_fail,
    conjuncts,
    is_star,
    is_whole_or,
    operands,
    outermost,
)
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.sources import Reference, Scope
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.lexer import Edit
from sql_surgeon.text.quoting import free_name, identifier

_MOST_ARMS = 4
_OUTSIDE = ("group", "having", "order", "distinct", "windows")


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_whole_or(node))
    scope, arms = subject.scopes.around(node), operands(node, exp.Or)
    select = scope.node
    require(isinstance(select, exp.Select) and scope.simple and not select.args.get("locks"))
    inner_joins = [s.join.args.get("on") for s in scope.sources if s.join and not s.join.side]
    conditions = [*conjuncts(select), *(c for on in inner_joins for c in operands(on, exp.And))]
    require(
        any(condition is outermost(node) for condition in conditions) and len(arms) <= _MOST_ARMS
    )
    require(len(subject.scopes.sources_in(node) & set(scope.sources)) > 1 and not can_fail(node))
    rows = subject.rows_span(scope)
    branches = []
    for place, arm in enumerate(arms):
        others = (f"({subject.text(bare(earlier))}) IS NOT TRUE" for earlier in arms[:place])
        branches.append(
            subject.text(rows, subject.replace(node, " AND ".join([subject.text(arm), *others])))
        )
    alias = subject.fresh("either")
    columns, edits = _moved_outside(subject, scope, alias)
    union = "\n  UNION ALL\n".join(f"  SELECT {columns} FROM {branch}" for branch in branches)
    return Rewrite(
        [*edits, (*rows, f"(\n{union}\n) AS {alias}")],
        "Splits an OR across tables into a UNION ALL, so that each arm can use an index.",
        "each branch leaves out the rows of those before it, and no others",
    )


def _moved_outside(subject: Subject, scope: Scope, alias: str) -> tuple[str, list[Edit]]:
    """The select list of a branch, and edits by which the outer clauses read from it."""
    select, names, taken, edits = scope.node, dict[Reference, str](), set[str](), []

    def outside(column: Reference, *, as_output: bool) -> str:
        name = names.setdefault(column, names.get(column) or free_name(column.name, "", taken))
        label = f" AS {identifier(column.name)}" if as_output and name != column.name else ""
        return f"{alias}.{identifier(name)}{label}"

    clauses = [
        c
        for name in _OUTSIDE
        if (value := select.args.get(name))
        for c in (value if isinstance(value, list) else [value])
    ]
    for part in (*select.expressions, *clauses):
        if is_star(part):
            every = subject.star_columns(scope, part)
            edits.append(
                subject.replace(part, ", ".join(outside(c, as_output=True) for c in every))
            )
            continue
        for node, column in subject.scopes.free_columns(part):
            if column.source in scope.sources:
                require(column.name != "*")
                edits.append(subject.replace(node, outside(column, as_output=node is part)))
    columns = (
        c.sql if name == c.name else f"{c.sql} AS {identifier(name)}" for c, name in names.items()
    )
    return ", ".join(columns) or "1", edits
