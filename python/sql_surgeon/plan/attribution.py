"""Divides a plan's time, or its cost, among its nodes.

EXPLAIN's figures include children, are rounded and averaged over loops and workers, and count an
InitPlan's time in whichever node first needed it. Subtraction alone gives negative times, so
each node's amount is handed down from the top and never exceeds what its parent had.
"""

from collections import defaultdict
from collections.abc import Callable

from sql_surgeon.plan.tree import GATHERS, REFERENCE, Node, Plan

Amounts = dict[Node, float]
# The least share of the mean compile time that the delayed node must show. In a parallel plan the
# processes' times differ.
_LEAST_JIT_IN_A_NODE = 0.5


def own_amounts(plan: Plan) -> Amounts:
    """Each node's own milliseconds, without JIT and triggers, or else its own cost."""
    own = dict.fromkeys(plan.nodes, 0.0)
    if not plan.timed:
        _hand_down(plan.root, plan.cost, own, _costs_of_children)
        return own
    _hand_down(plan.root, elapsed(plan.root), own, _times_of_children)
    # A CTE can read the ones before it, so the later ones claim their time first.
    pending = _init_plans(plan.root)
    readers_of = _readers(plan) if pending else {}
    while pending:
        init_plan = pending.pop()
        readers = readers_of.get(init_plan, [_owner(init_plan)])
        available = sum(own[reader] for reader in readers)
        claimed = min(elapsed(init_plan), available)
        for reader in readers:
            own[reader] *= 1 - claimed / available if available else 0
        _hand_down(init_plan, claimed, own, _times_of_children)
        pending += _init_plans(init_plan)
    _take_out_jit(plan, own)
    _take_out_triggers(plan, own)
    return own


def shares(plan: Plan) -> Amounts:
    """Each node's own part of the whole, which includes planning, JIT and triggers."""
    own = own_amounts(plan)
    whole = max(sum(own.values()), plan.total_ms if plan.timed else 0)
    return {node: amount / whole if whole else 0 for node, amount in own.items()}


def elapsed(node: Node) -> float:
    """The milliseconds on the clock of a node and its subtree, over all its loops."""
    return node.total("Actual Total Time") / node.processes


def estimated_repeats(node: Node) -> float:
    """How often the planner expects to run a node for one run of its parent."""
    parent = node.parent
    if node.loop_driver:
        return max(1, node.loop_driver.estimated_rows)
    if parent and node.role == "SubPlan" and node.cost:
        others = parent.cost_of_children - node.cost
        return max(1, (parent.cost - others) / node.cost) if not is_hashed(node) else 1
    return 1


def is_hashed(subplan: Node) -> bool:
    name = f"hashed {subplan.text('Subplan Name')}"
    return subplan.parent is not None and name in subplan.parent.references


def _hand_down(
    top: Node, amount: float, own: Amounts, claims: Callable[[Node], tuple[float, Amounts]]
) -> None:
    stack = [(top, amount)]
    while stack:
        node, amount = stack.pop()
        whole, wanted = claims(node)
        whole = max(whole, sum(wanted.values()))
        granted = {child: amount * claim / whole if whole else 0 for child, claim in wanted.items()}
        own[node] += max(0, amount - sum(granted.values()))
        stack.extend(granted.items())


def _take_out_jit(plan: Plan, own: Amounts) -> None:
    """Subtracts the time of JIT compilation from the node that it delayed.

    The whole query is compiled when its first expression is needed. The plan does not say in which
    node that was, so take the first to run whose startup time is long enough.
    """
    left = compiling = plan.jit_ms_in_nodes
    # A Limit works out its count before it asks for a row. Other nodes wait for their inputs.
    in_order = (
        sorted(plan.nodes, key=lambda n: (n.type != "Limit", n.last_id, -n.id)) if left else []
    )
    for node in in_order:
        room = min(own[node], node.total("Actual Startup Time") / node.processes)
        if room >= compiling * _LEAST_JIT_IN_A_NODE:
            taken = min(room, left)
            own[node] -= taken
            left -= taken


def _take_out_triggers(plan: Plan, own: Amounts) -> None:
    """Takes BEFORE triggers' time out of the node that writes. AFTER triggers are in no node."""
    after_nodes = max(0, plan.execution_ms - elapsed(plan.root))
    left = max(0, sum(trigger.ms for trigger in plan.triggers) - after_nodes)
    for node in plan.of_type("ModifyTable") if left else ():
        taken = min(own[node], left)
        own[node] -= taken
        left -= taken


def _times_of_children(node: Node) -> tuple[float, Amounts]:
    return elapsed(node), {c: elapsed(c) for c in node.children if c.role != "InitPlan"}


def _costs_of_children(node: Node) -> tuple[float, Amounts]:
    def claim(child: Node) -> float:
        return child.cost * (1 if child.type == "Materialize" else estimated_repeats(child))

    return node.cost, {child: claim(child) for child in node.children}


def _init_plans(top: Node) -> list[Node]:
    """The InitPlans under a node, but not those within another."""
    found, stack = [], list(top.children)
    while stack:
        node = stack.pop()
        if node.role == "InitPlan":
            found.append(node)
        else:
            stack += node.children
    return sorted(found, key=lambda node: node.id)


def _readers(plan: Plan) -> dict[Node, list[Node]]:
    """For each InitPlan or CTE that is used, the nodes whose times include its time."""
    in_scope: dict[str, list[Node]] = defaultdict(list)
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in plan.nodes:
        for child in (child for child in node.children if child.role == "InitPlan"):
            name = child.text("Subplan Name")
            for reference in [name] if name.startswith("CTE ") else REFERENCE.findall(name):
                in_scope[reference].append(child)
        for definitions in (in_scope[reference] for reference in node.references):
            while definitions and not _owner(definitions[-1]).encloses(node):
                definitions.pop()
            if definitions and not definitions[-1].encloses(node):
                readers[definitions[-1]].append(node)
    # A Gather works the value out for its workers.
    return {
        init_plan: list(dict.fromkeys([node for node in nodes if node.type in GATHERS] or nodes))
        for init_plan, nodes in readers.items()
    }


def _owner(init_plan: Node) -> Node:
    return init_plan.parent or init_plan
