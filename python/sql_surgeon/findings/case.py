"""What the detectors look at."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sql_surgeon.database.schema import ForeignKey, Table
from sql_surgeon.plan.access import Access, Accesses
from sql_surgeon.plan.attribution import estimated_repeats, shares
from sql_surgeon.plan.predicates import Predicate, read_predicate
from sql_surgeon.plan.tree import JOINS, TABLE_SCANS, Node, Plan
from sql_surgeon.record import Finding
from sql_surgeon.units import clipped


@dataclass(frozen=True)
class Scan:
    """The scans of one mention of a table: one, or one for each partition."""

    nodes: Sequence[Node]
    access: Access | None

    @property
    def first(self) -> Node:
        return self.nodes[0]

    @property
    def table(self) -> Table | None:
        return self.access.table if self.access else None

    @property
    def label(self) -> str:
        if len(self.nodes) == 1 or not self.table:
            return self.first.label
        return f"{self.first.type} on {len(self.nodes)} partitions of {self.table.label}"

    @cached_property
    def filters(self) -> list[Predicate]:
        node = self.first
        return [read_predicate(c, node.alias, self.table) for c in node.conditions("Filter")]

    @property
    def condition(self) -> str:
        parts = [test.expression.readable for test in self.filters]
        if len(parts) > 1:
            parts = [f"({part})" if " OR " in part else part for part in parts]
        return clipped(" AND ".join(parts))

    def total(self, name: str) -> float:
        return sum(node.total(name) for node in self.nodes)


@dataclass(frozen=True)
class Case:
    plan: Plan
    accesses: Accesses | None = None  # a pasted plan has no catalog behind it
    unindexed_keys: Sequence[ForeignKey] = ()

    @property
    def already_fast(self) -> bool:
        return self.plan.is_fast

    @cached_property
    def _shares(self) -> dict[Node, float]:
        return shares(self.plan)

    @cached_property
    def _subtree_shares(self) -> dict[Node, float]:
        totals = dict(self._shares)
        for node in reversed(self.plan.nodes):
            if node.parent:
                totals[node.parent] += totals[node]
        return totals

    def share(self, nodes: Iterable[Node]) -> float:
        return sum(self._shares[node] for node in nodes)

    def share_under(self, *nodes: Node) -> float:
        return sum(self._subtree_shares[node] for node in nodes)

    @cached_property
    def highest_joins(self) -> dict[Node, Node]:
        """For each node under a join, the highest join above it."""
        found: dict[Node, Node] = {}
        for node in self.plan.nodes:
            if join := found.get(node) or (node.type in JOINS and node):
                found.update(dict.fromkeys(node.children, join))
        return found

    def access(self, node: Node) -> Access | None:
        return self.accesses.by_alias.get(node.alias) if self.accesses else None

    def scans(self, *types: str) -> list[Scan]:
        return [scan for scan in self._scans if scan.first.type in types]

    @cached_property
    def _scans(self) -> list[Scan]:
        groups: dict[object, list[Node]] = {}
        for node in self.plan.of_type(*TABLE_SCANS):
            if node.loops or not self.plan.ran:
                groups.setdefault((self.access(node) or node, node.type), []).append(node)
        return [Scan(nodes, self.access(nodes[0])) for nodes in groups.values()]

    def repeats(self, node: Node) -> float:
        """How often it ran, or would, for one run of its parent."""
        if not self.plan.ran:
            return estimated_repeats(node)
        return node.loops / max(1, node.parent.loops if node.parent else 1)

    def at(self, node: Node, kind: str, share: float, problem: str, action: str) -> Finding:
        return Finding(kind, node.label, share, problem, action, node.id)

    def at_scan(self, scan: Scan, kind: str, problem: str, action: str) -> Finding:
        """A bitmap scan's time is partly in the index scans under it."""
        nodes = [n for node in scan.nodes for n in (node, *node.inputs)]
        return Finding(kind, scan.label, self.share(nodes), problem, action, scan.first.id)
