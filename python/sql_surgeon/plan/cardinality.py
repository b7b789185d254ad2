"""How many rows the filters and joins of a query really give, in any join order.

It starts from the textbook estimate and multiplies in a correction for each set of tables whose
true count is known, from the first run or from a sample.
"""

from collections.abc import Iterable, Mapping
from math import prod
from typing import NamedTuple

from sql_surgeon.plan.access import Access, Accesses
from sql_surgeon.plan.predicates import Predicate, read_predicate
from sql_surgeon.plan.tree import CONDITIONS, JOINS, RELAYS, TABLE_SCANS, Node, Plan
from sql_surgeon.text.expression import ColumnRef, Expression

Group = frozenset[Access]
Shares = Mapping[Access, Mapping[Expression | None, float]]

FEWEST_ROWS = 0.3  # stands for a count of zero, which would wipe out every product
_DEFAULT_DISTINCT = 200
_RANGE_SHARE, _OTHER_SHARE, _SUBPLAN_SHARE = 1 / 3, 0.05, 0.5


class Count(NamedTuple):
    hits: int
    part: float  # of the table that was read

    def rows(self, guess: float | None) -> float:
        """In the whole table. The fewer the hits, the more the guess weighs."""
        if self.part == 1 or guess is None:
            return max(self.hits, FEWEST_ROWS) / self.part
        return (self.hits + 1) / (self.part + 1 / max(guess, 1e-9))


class Cardinalities:
    def __init__(
        self, accesses: Accesses, plan: Plan, shares: Shares, pairs: Mapping[Group, Count]
    ) -> None:
        """`shares` has each filter's share of its table, and under None that of all together."""
        self.accesses = accesses
        self._shares = shares
        self._corrections: list[tuple[Group, float]] = []
        self._rows: dict[Group, float] = {}
        self._observed: dict[object, float] = {}
        known: dict[Group, Count] = dict(pairs)
        for node in plan.nodes:
            if node.loops and not node.may_stop_early and not self.depends_on_outer(node):
                rows = node.rows * (node.processes if _is_partial(node) else 1)
                group = self.group(node)
                if group and (node.type in JOINS or all(len(a.scans) == 1 for a in group)):
                    known[group] = Count(round(rows), 1)
                elif not group:
                    self._observed[_signature(node)] = rows
        for group in sorted(known, key=len):
            guess = max(self.rows(group), 1e-9)
            self._corrections.append((group, known[group].rows(guess) / guess))
            self._rows.clear()

    def rows(self, group: Group) -> float:
        """Of the inner join of these accesses, filters applied."""
        if group not in self._rows:
            rows = prod(a.rows * self.share(a, (f.expression for f in a.filters)) for a in group)
            aliases = {access.alias for access in group}
            for columns in self.accesses.equal_columns:
                counts = sorted(self.distinct(c) for c in columns if c.alias in aliases)
                rows /= prod(counts[1:])
            self._rows[group] = rows * prod(c for part, c in self._corrections if part <= group)
        return self._rows[group]

    def observed(self, node: Node) -> float | None:
        """The rows that the same step gave in the first run, where it is no plain join."""
        rows = self._observed.get(_signature(node))
        return None if rows is None or self.depends_on_outer(node) else max(rows, FEWEST_ROWS)

    def share(self, access: Access, conditions: Iterable[Expression]) -> float:
        """The part of a table that passes the conditions."""
        measured = self._shares.get(access, {})
        conditions = [condition.bare for condition in conditions]
        counted = {condition for condition in conditions if condition in measured}
        rest = (
            read_predicate(c, access.alias, access.table) for c in conditions if c not in counted
        )
        share = prod(measured[condition] for condition in counted)
        filters = {test.expression for test in access.filters} & measured.keys()
        if len(counted & filters) > 1 and None in measured:
            # Filters overlap, so move towards their joint share as more of them apply.
            overlap = measured[None] / max(prod(measured[test] for test in filters), 1e-300)
            share *= overlap ** ((len(counted & filters) - 1) / (len(filters) - 1))
        return min(1, share) * prod(self._guess(access, predicate) for predicate in rest)

    def _guess(self, access: Access, predicate: Predicate) -> float:
        if predicate.arms:
            return min(1, sum(prod(self._guess(access, p) for p in arm) for arm in predicate.arms))
        if predicate.operator == "=":
            values = self.distinct(ColumnRef(access.alias, predicate.column or ""))
            return min(1, (10 if predicate.listed else 1) / values)
        if predicate.is_range:
            return _RANGE_SHARE
        return _SUBPLAN_SHARE if predicate.operator in (None, "<>", "IS NOT NULL") else _OTHER_SHARE

    def distinct(self, reference: ColumnRef) -> float:
        access = self.accesses.by_alias.get(reference.alias)
        if not access or reference.name not in access.table.columns:
            return _DEFAULT_DISTINCT
        if frozenset([reference.name]) in access.table.unique_keys:
            return max(1, access.table.rows)
        return access.table.columns[reference.name].distinct or _DEFAULT_DISTINCT

    def group(self, node: Node) -> Group | None:
        """The accesses that a node joins, if it does nothing but scan and inner-join."""
        members, stack = set(), [node]
        while stack:
            node = stack.pop()
            access = self.accesses.by_alias.get(node.alias)
            if node.type in TABLE_SCANS and access:
                members.add(access)
            elif node.type in JOINS:
                plain = all(self.equates(c) for c in node.conditions("Join Filter"))
                if node.text("Join Type") != "Inner" or not plain:
                    return None
                stack += node.inputs
            elif node.type in RELAYS or self._appends_partitions(node):
                stack += node.inputs
            else:
                return None
        return frozenset(members)

    def equates(self, condition: Expression) -> bool:
        columns = set(self.accesses.canonical(condition).columns)
        return any(columns <= equal for equal in self.accesses.equal_columns)

    def _appends_partitions(self, node: Node) -> bool:
        accesses = {self.accesses.by_alias.get(scan.alias) for scan in node.walk() if scan.relation}
        return node.type in ("Append", "Merge Append") and len(accesses) == 1

    def depends_on_outer(self, node: Node) -> bool:
        """Its rows are those for one row of some other table."""
        inside = {n.alias for n in node.walk()}
        inside |= {self.accesses.by_alias[a].alias for a in inside & self.accesses.by_alias.keys()}
        return any(c.aliases - inside for n in node.walk() for c in n.expressions(*CONDITIONS))


def _is_partial(node: Node) -> bool:
    """Each process gave only its part of the rows."""
    while not node.fields.get("Parallel Aware") and node.inputs:
        node = node.inputs[0]
    return bool(node.fields.get("Parallel Aware"))


def _signature(node: Node) -> object:
    """The same for nodes of two plans that give the same rows."""
    below = list(node.walk())
    steps = sum(n.type in ("Aggregate", "Unique", "Limit", "WindowAgg") for n in below)
    return frozenset(n.alias for n in below if n.alias), steps
