"""Questions about a syntax tree that need no catalog."""

import re
from collections.abc import Iterator

from sqlglot import exp

from sql_surgeon.rewrites.syntax import Declined, require

_OPERATORS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
STATEMENTS = (exp.Select, exp.Update, exp.Delete, exp.Merge)

Sides = tuple[exp.Expr, str, exp.Expr]


def bare(node: exp.Expr) -> exp.Expr:
    """Without the brackets around it."""
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def outermost(node: exp.Expr) -> exp.Expr:
    """With the brackets around it."""
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    return node


def operands(node: exp.Expr | None, connector: type[exp.Expr]) -> list[exp.Expr]:
    """The terms of an AND or of an OR, each with its own brackets."""
    terms, stack = [], [node] if node else []
    while stack:
        term = stack.pop()
        if isinstance(inner := bare(term), connector):
            stack += [inner.expression, inner.this]
        else:
            terms.append(term)
    return terms


def conjuncts(statement: exp.Expr) -> list[exp.Expr]:
    where = statement.args.get("where")
    return operands(where and where.this, exp.And)


def is_whole_or(node: exp.Expr) -> bool:
    return isinstance(node, exp.Or) and not isinstance(outermost(node).parent, exp.Or)


def sides(node: exp.Expr) -> Iterator[Sides]:
    """A comparison as it is written, and turned round."""
    operator = _OPERATORS.get(type(node))
    if operator and not isinstance(node.expression, exp.Any | exp.All):
        yield bare(node.this), operator, bare(node.expression)
        yield bare(node.expression), MIRRORED[operator], bare(node.this)


def tested(node: exp.Expr, *kinds: type[exp.Expr]) -> Sides:
    """The comparison of a node of one of these kinds with a constant, that node first."""
    for left, operator, right in sides(node):
        if isinstance(left, kinds) and not is_constant(left) and is_constant(right):
            return left, operator, right
    raise Declined


def bounds(node: exp.Expr, *kinds: type[exp.Expr]) -> tuple[exp.Expr, list[tuple[str, exp.Expr]]]:
    """Like `tested`, for =, <, >, and BETWEEN as two of them."""
    if isinstance(node, exp.Between):
        low, high = bare(node.args["low"]), bare(node.args["high"])
        require(isinstance(bare(node.this), kinds) and not node.args.get("symmetric"))
        require(is_constant(low) and is_constant(high))
        return bare(node.this), [(">=", low), ("<=", high)]
    left, operator, right = tested(node, *kinds)
    require(operator != "<>")
    return left, [(operator, right)]


def is_constant(node: exp.Expr) -> bool:
    """The same for every row. A query that has a volatile function gets no rewrite at all."""
    return not node.find(exp.Column, exp.Select, exp.AggFunc, exp.Window, exp.Star)


def only_filters(node: exp.Expr) -> bool:
    """It stands where false and NULL both just drop the row."""
    while isinstance(node.parent, exp.And | exp.Or | exp.Paren):
        node = node.parent
    return isinstance(node.parent, exp.Where | exp.Having) or (
        isinstance(node.parent, exp.Join) and node.arg_key == "on"
    )


def string(node: exp.Expr) -> str | None:
    return node.name if isinstance(node, exp.Literal) and node.is_string else None


def numeral(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Neg):
        return (digits := numeral(node.this)) and f"-{digits}".removeprefix("--")
    plain = isinstance(node, exp.Literal) and not node.is_string
    return node.name if plain and re.fullmatch(r"\d{1,20}(\.\d{1,7})?", node.name) else None


def integer(node: exp.Expr | None) -> int | None:
    digits = numeral(node) if node else None
    return int(digits) if digits and "." not in digits else None


def name_of(identifier: exp.Expr | None) -> str:
    """As the catalog has it."""
    if not isinstance(identifier, exp.Identifier):
        return ""
    name = identifier.name
    return name if identifier.quoted else "".join(c.lower() if c.isascii() else c for c in name)


def own_nodes(node: exp.Expr) -> Iterator[exp.Expr]:
    """The node and those below it, but not inside a subquery."""
    return node.walk(prune=lambda below: below is not node and isinstance(below, exp.Query))


def subquery(node: exp.Expr | None) -> exp.Select:
    """The plain SELECT inside any brackets."""
    while isinstance(node, exp.Subquery | exp.Paren) and has_only(node, "this"):
        node = node.this
    if not isinstance(node, exp.Select):
        raise Declined
    return node


def has_only(node: exp.Expr, *clauses: str) -> bool:
    return all(name in clauses for name, value in node.args.items() if value)


def is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (
        isinstance(node, exp.Column) and isinstance(node.this, exp.Star)
    )


def can_fail(node: exp.Expr) -> bool:
    """It could raise an error on a row that it was not evaluated on before."""
    safe = (
        exp.AggFunc
        | exp.Connector
        | exp.Coalesce
        | exp.Case
        | exp.If
        | exp.Lower
        | exp.Upper
        | exp.Exists
    )
    return any(
        isinstance(below, exp.Div | exp.Mod | exp.Func)
        and not isinstance(below, safe)
        and not is_constant(below)
        for below in node.walk()
    )
