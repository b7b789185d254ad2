"""FROM p JOIN a ON ... JOIN b ON ... GROUP BY p.id
->   FROM p JOIN (a, grouped) ON ... JOIN (b, grouped) ON ...

Two children multiply each other's rows, and so a sum; then only aggregates that ignore duplicates
may move.
"""

from sqlglot import exp

from sql_surgeon.rewrites.aggregates import (
    aggregate_name,
    ignores_duplicates,
    plain_aggregates,
    value_for_no_rows,
)
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Source
from sql_surgeon.rewrites.nodes import bare, clauses, conjuncts, has_only, operands
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require
from sql_surgeon.text.lexer import Edit


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Select) and node.args.get("group") and node.args.get("joins"))
    require(
        has_only(
            node,
            "expressions",
            "from_",
            "joins",
            "where",
            "group",
            "having",
            "order",
            "limit",
            "offset",
            "with_",
        )
    )
    scope, having = subject.scopes.of(node), node.args.get("having")
    parent, *children = scope.sources
    grouped = [
        subject.resolve(subject.scopes.output_for(key)) for key in node.args["group"].expressions
    ]
    require(scope.simple and not parent.nullable and all(key.source is parent for key in grouped))
    require(parent.has_key_in(key.name for key in grouped))
    require(not subject.scopes.sources_in(*conjuncts(node)) & set(children))
    shown = clauses(node, "expressions", "having", "order")
    require(not any(isinstance(part, exp.Star) or part.find(exp.Select) for part in shown))
    calls = plain_aggregates(subject, *shown)
    require(len(children) == 1 or all(ignores_duplicates(subject, call) for call in calls))
    edits: list[Edit] = []
    for child in children:
        own = [call for call in calls if subject.scopes.sources_in(call) in ({child}, set())]
        edits += _grouped_child(subject, parent, child, own)
    require(len(edits) == len(children) + len(calls))  # each aggregate is of exactly one child
    require(not can_fail(subject, *clauses(node, "having")))  # it is no longer tested last

    start, end = subject.from_span(scope)[1], subject.span(having or node.args["group"])[1]
    within = [edit for edit in edits if start <= edit[0] < end]
    filters: list[exp.Expr | str] = [
        *conjuncts(node),
        *([f"({subject.text(having.this, *within)})"] if having else []),
    ]
    return Rewrite(
        [
            *(edit for edit in edits if edit not in within),
            *subject.names_kept(*calls),
            (start, end, subject.where(filters)),
        ],
        "Aggregates each joined table before the join.",
        f"the groups are the rows of {parent.sql},"
        " and no aggregate counted on the join's duplicates",
    )


def _grouped_child(
    subject: Subject, parent: Source, child: Source, calls: list[exp.Expr]
) -> list[Edit]:
    join = child.join
    if not (join and join.args.get("on") and isinstance(child.node, exp.Table)):
        raise Declined
    tests = operands(join.args["on"], exp.And)
    links = [bare(test) for test in tests if subject.scopes.sources_in(test) != {child}]
    require(len(links) == 1)
    own, other = subject.equated(links[0], [child])
    require(other.source is parent)
    filters = [test for test in tests if bare(test) is not links[0]]
    # They are now evaluated for the children of every parent, and of none.
    require(not can_fail(subject, child.node, *calls, *filters))
    key, listed, edits = subject.fresh("group_key"), [], []
    for call in calls:
        name = subject.fresh(f"{aggregate_name(subject, call)}_value")
        listed.append(f"{subject.text(call)} AS {name}")
        value = f"{child.sql}.{name}"
        if join.side:
            value = _for_childless(subject, call, value)
        edits.append(subject.replace(call, value))
    rows = f"{subject.item(child)}{subject.where(filters)} GROUP BY {own.sql}"
    text = (
        f"{'LEFT ' * bool(join.side)}JOIN (SELECT {', '.join([f'{own.sql} AS {key}', *listed])}\n"
        f"  FROM {rows}) AS {child.sql} ON {child.sql}.{key} = {other.sql}"
    )
    return [subject.replace(join, text), *edits]


def _for_childless(subject: Subject, call: exp.Expr, value: str) -> str:
    """Such a parent had one row of NULLs, which count(*) counted and an expression could change."""
    if isinstance(call.this, exp.Star):
        return f"coalesce({value}, 1)"
    argument = call.this.expressions[0] if isinstance(call.this, exp.Distinct) else call.this
    require(
        all(
            isinstance(
                n,
                exp.Column | exp.Identifier | exp.Literal | exp.Paren | exp.Add | exp.Sub | exp.Mul,
            )
            for n in argument.walk()
        )
    )
    require(argument.find(exp.Column))
    return value_for_no_rows(subject, call, value)
