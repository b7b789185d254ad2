"""How much of a run's time went into rows that never reached its result."""

import re

from sql_surgeon.plan.attribution import shares
from sql_surgeon.plan.tree import JOINS, Node, Plan

_REMOVED = (
    "Rows Removed by Filter",
    "Rows Removed by Join Filter",
    "Rows Removed by Index Recheck",
)
_CALLED = re.compile(r"\b(\w+)\(")
_FAN_OUT = 2


def waste(plan: Plan) -> dict[Node, float]:
    """Each node's share of the whole time that is thrown away, by it or by a later step."""
    share, wasted = shares(plan), {}
    wanted = {plan.root: 1.0}  # the part of each node's rows that reaches the result
    for node in plan.nodes:  # parents come first
        given = node.total("Actual Rows")
        tested = given + sum(map(node.total, _REMOVED))
        passing = wanted[node] * (given / tested if tested else 1)
        kept = {child: _kept(node, child, tested) for child in node.inputs}
        wanted |= {child: passing * kept.get(child, 1) for child in node.children}
        useful = passing * min(kept.values(), default=1) * _not_multiplied(node)
        wasted[node] = share[node] * (1 - useful)
    return wasted


def _kept(node: Node, child: Node, given: float) -> float:
    """The part of a child's rows that the node makes use of."""
    if node.type == "ModifyTable" or _sums_up(node):
        return 1
    sources = [child] if node.type in JOINS else node.inputs
    taken = sum(source.total("Actual Rows") for source in sources)
    return min(1, given / taken) if taken else 1


def _sums_up(node: Node) -> bool:
    """Every row counts towards its result, which is not so for DISTINCT, min or max."""
    calls = set(_CALLED.findall(node.text("Output")))
    return node.type == "Aggregate" and bool(calls - {"min", "max"})


def _not_multiplied(node: Node) -> float:
    """A join that multiplies rows only for a later step to merge them did needless work."""
    merged = any(above.type in ("Aggregate", "Unique", "Group") for above in node.ancestors())
    if node.type not in JOINS or not merged:
        return 1
    taken = max(child.total("Actual Rows") for child in node.inputs)
    return min(1, _FAN_OUT * taken / max(1, node.total("Actual Rows")))
