"""How many rows pass through each node over all its loops: as counted, or else as expected."""

from collections.abc import Mapping
from functools import cached_property
from math import prod

from sql_surgeon.plan.attribution import Amounts, estimated_repeats, shares
from sql_surgeon.plan.tree import GATHERS, JOINS, Node, Plan

_REMOVED = (
    "Rows Removed by Filter",
    "Rows Removed by Join Filter",
    "Rows Removed by Index Recheck",
)
_MOST = 1e15  # products of estimates would overflow


class Flow:
    """The runs and rows of each node, and its share of the time or cost.

    `table_rows` are the sizes of the scans' tables. For a plan that did not run, `errors` say by
    what factor a sample found more rows in a scan than the planner expects.
    """

    def __init__(
        self,
        plan: Plan,
        table_rows: Mapping[Node, float] | None = None,
        errors: Mapping[Node, float] | None = None,
    ) -> None:
        self.plan = plan
        self.shares = shares(plan)
        self._table_rows = table_rows or {}
        self.growth = 1.0  # of the whole cost, once the errors are allowed for
        self.runs: Amounts = {}
        self.given: Amounts = {}
        self.tested: Amounts = {}  # rows before the node's filters
        if plan.ran:
            for node in plan.nodes:
                self.runs[node], self.given[node] = node.loops, node.total("Actual Rows")
                self.tested[node] = self.given[node] + sum(map(node.total, _REMOVED))
        else:
            self._estimate(_carried_up(plan, errors or {}))

    def taken(self, node: Node) -> float:
        """The rows that a node gets from its inputs, or reads itself."""
        if not node.inputs or node.type == "Bitmap Heap Scan":
            return self.tested[node]
        return sum(self.given[source] for source in node.inputs)

    @cached_property
    def unrepeated(self) -> Amounts:
        """The most rows that each node would give if no join below it repeated any."""
        found: Amounts = {}
        for node in reversed(self.plan.nodes):
            below = [found[source] for source in node.inputs]
            if node.relation or not below or node.type == "ProjectSet":
                most = self._table_rows.get(node) or self.given[node]
            else:
                most = max(below) if node.type in JOINS else sum(below)
            found[node] = min(most, self.given[node])
        return found

    def _estimate(self, errors: Amounts) -> None:
        table_rows = {n: rows for n, rows in self._table_rows.items() if n.type == "Seq Scan"}
        more_runs: Amounts = {}  # times as many runs as the planner expects
        parts: Amounts = {}  # the processes among which the planner divides its rows
        for node in self.plan.nodes:
            parent = node.parent
            if parent is None or node.role == "InitPlan":
                self.runs[node] = more_runs[node] = parts[node] = 1
            else:
                more = errors[node.loop_driver] if node.loop_driver else 1
                if node.role == "SubPlan" and estimated_repeats(node) > 1:
                    more = errors[parent]
                stored = parent.type == "Materialize"  # its input runs once
                runs = self.runs[parent] * estimated_repeats(node) * more
                self.runs[node] = 1 if stored else min(_MOST, runs)
                more_runs[node] = 1 if stored else min(_MOST, more_runs[parent] * more)
                parts[node] = _processes(parent) if parent.type in GATHERS else parts[parent]
            rows = node.estimated_rows * errors[node] * parts[node]
            self.given[node] = min(_MOST, rows * self.runs[node])
        for node in self.plan.nodes:
            read = table_rows.get(node, 0) * self.runs[node]
            if node.type == "Nested Loop" and node.text("Join Filter"):
                read = self.given[node.inputs[-1]]
            self.tested[node] = max(self.given[node], read)
            if node not in table_rows:  # which costs the same, whatever its filter keeps
                self.shares[node] *= errors[node]
            self.shares[node] *= more_runs[node]
        self.growth = sum(self.shares.values()) or 1
        self.shares = {node: share / self.growth for node, share in self.shares.items()}


def _carried_up(plan: Plan, errors: Mapping[Node, float]) -> Amounts:
    """Each node's error factor, carried up from the errors of the scans below it.

    An Aggregate or a Limit stops an error.
    """
    found: Amounts = {}
    for node in reversed(plan.nodes):
        below = [found[source] for source in node.inputs]
        if node.type in ("Aggregate", "Limit"):
            below = []
        carried = prod(below) if node.type in JOINS else max(below, default=1)
        found[node] = errors.get(node, min(_MOST, carried))
    return found


def _processes(gather: Node) -> float:
    """The planner's parallel divisor for a Gather: the leader helps less with each worker."""
    workers = gather.figure("Workers Planned")
    return workers + max(0, 1 - 0.3 * workers)
