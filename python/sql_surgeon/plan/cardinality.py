"""How many rows the filters and joins of a query really give, in any join order.

It starts from the textbook estimate and multiplies in a correction for each set of tables whose
true count is known, from the first run or from a sample.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from sql_surgeon.database.schema import Key
from sql_surgeon.plan.access import Access, Accesses
from sql_surgeon.plan.predicates import RANGES, Predicate, read_predicate
from sql_surgeon.plan.tree import (
    CONDITIONS,
    JOIN_CONDITIONS,
    JOINS,
    LOOKUPS,
    REFERENCE,
    RELAYS,
    TABLE_SCANS,
    Node,
    Plan,
)
from sql_surgeon.text.expression import ColumnRef, Expression

Group = frozenset[Access]

FEWEST_ROWS = 0.3  # stands for a count of zero, which would wipe out every product
_HIGHEST_FLOOR = 100
_FEWEST_HEDGED, _EACH_FILTER, _HIGHEST_HEDGE = 3, 2.5, 5000
_DEFAULT_DISTINCT = 200
ASSUMED_ARRAY_LENGTH = 10  # by the planner, of an array that it cannot see
_RANGE_SHARE, _OTHER_SHARE, _SUBPLAN_SHARE = 1 / 3, 0.05, 0.5
_CONTAINED_SHARE = 0.002  # between the planner's figures for a join by @> and by &&
_AGGREGATES = ("min", "max", "sum", "avg", "count")
_ENDS_OF_A_SPAN = 0.1  # what two ranges keep together, of what they would if independent

# What was counted: one filter, a lower and an upper bound together, or under None all filters.
Counted = Expression | frozenset[Expression] | None


class Count(NamedTuple):
    """The matches that were counted in a sample of a table."""

    hits: int
    part: float  # of the table that was read

    def rows(self, guess: float | None) -> float:
        """The estimated matches in the whole table.

        The fewer the hits, the more the guess weighs.
        """
        if self.part == 1 or guess is None:
            return max(self.hits, FEWEST_ROWS) / self.part
        return (self.hits + 1) / (self.part + 1 / max(guess, 1e-9))


@dataclass(frozen=True)
class Samples:
    """Selectivities and join sizes counted on samples. Whatever is missing is guessed."""

    shares: Mapping[Access, Mapping[Counted, float]] = field(default_factory=dict)
    # A table's rows that join a filtered lookup table: with its own filters, and without.
    pairs: Mapping[tuple[Access, Access], tuple[Count, Count]] = field(default_factory=dict)
    # The share of a table's rows that come, along a sort key, before a filter's first match.
    late_matches: Mapping[tuple[Key, Expression], float] = field(default_factory=dict)


class Cardinalities:
    """Row counts for one query's filters and joins, corrected by its run and by samples."""

    def __init__(self, accesses: Accesses, plan: Plan, samples: Samples) -> None:
        self.accesses = accesses
        self._samples = samples
        self._filters = {test.expression for access in accesses for test in access.filters}
        self._corrections = list(self._composite_keys())
        self._rows: dict[Group, float] = {}
        self._groups: dict[Node, Group | None] = {}
        self._aliases: dict[Node, tuple[set[str], set[str]]] = {}
        self._observed: dict[object, float] = {}
        self._known = {frozenset(pair): counts[0] for pair, counts in samples.pairs.items()}
        self._floors: list[tuple[Group, float]] = []
        joins = (join for access in accesses for join in access.joins)
        self._computed = {_columns([join.expression]) for join in joins if _has_computed_key(join)}
        self._join_shares: dict[frozenset[ColumnRef], float] = {}
        for node in plan.nodes:
            self._observe_join_test(node)
            self._observe_computed_join(node)
        for node in plan.nodes:
            self._observe(node)
        self._array_lengths: dict[Expression | None, float] = {}  # by the key that is looked up
        self._array_lengths.update(self._long_arrays(plan))
        for group in sorted(self._known, key=len):
            guess = max(self._product(group), 1e-9)
            self._corrections.append((group, self._known[group].rows(guess) / guess))

    def forget_nodes(self) -> None:
        """Drops what is cached by node, or a search would keep every plan in memory."""
        self._groups.clear()
        self._aliases.clear()

    def _observe(self, node: Node) -> None:
        if not node.loops or node.may_stop_early or self.depends_on_outer(node):
            return
        rows, group = _all_rows(node), self.group(node)
        if not group:
            self._observed[_signature(node)] = rows
        elif node.type in JOINS or all(len(access.scans) == 1 for access in group):
            self._known[group] = Count(round(rows), 1)
            # Rows that came out of a join had their parts in each join within it.
            self._floors.append((group, min(rows, _HIGHEST_FLOOR) ** 0.5))

    def _observe_join_test(self, node: Node) -> None:
        """Records the selectivity of a join's tests other than equality, such as BETWEEN.

        It is kept by their columns, as an index condition spells the same tests differently.
        """
        if node.type in JOINS:
            field, removed = "Join Filter", node.total("Rows Removed by Join Filter")
        else:
            field, removed = "Filter", node.total("Rows Removed by Filter")
        tests = self.accesses.conditions(node, field) if removed else []
        counts_matches = node.text("Join Type") in ("", "Inner", "Left", "Right")
        if tests and counts_matches and all(map(self._is_loose_join, tests)):
            passed = max(node.total("Actual Rows"), FEWEST_ROWS)
            self._join_shares[_columns(tests)] = passed / (passed + removed)

    def _observe_computed_join(self, node: Node) -> None:
        """Records the selectivity of a hash or merge join on an expression."""
        tests = self.accesses.conditions(node, "Hash Cond", "Merge Cond")
        if not (tests and node.loops and all(map(self._is_loose_join, tests))):
            return
        if not (node.may_stop_early or node.tested_side):
            pairs = prod(map(_rows_offered, node.inputs))
            matches = max(_all_rows(node) + node.figure("Rows Removed by Join Filter"), FEWEST_ROWS)
            self._join_shares[_columns(tests)] = min(1, matches / max(1, pairs))

    def _is_loose_join(self, condition: Expression) -> bool:
        """Whether a condition relates two tables by something other than equal columns."""
        equates = condition.comparison and condition.comparison.operator == "="
        return len(condition.aliases) > 1 and (
            not equates or _columns([condition]) in self._computed
        )

    def _composite_keys(self) -> Iterator[tuple[Group, float]]:
        """Yields a correction factor for each pair of tables joined on a multi-column unique key.

        Such a join finds one row, though each column alone matches many.
        """
        for access in self.accesses:
            for key in (key for key in access.table.unique_keys if len(key) > 1):
                own = {ColumnRef(access.alias, name) for name in key}
                linked = [columns for columns in self.accesses.equal_columns if columns & own]
                aliases = [{column.alias for column in columns} for columns in linked]
                partners = (
                    set.intersection(*aliases) - {access.alias}
                    if len(linked) == len(key)
                    else set()
                )
                for partner in partners & self.accesses.by_alias.keys():
                    pair = frozenset([access, self.accesses.by_alias[partner]])
                    yield pair, max(1, prod(map(self.distinct, own)) / max(1, access.table.rows))

    def _long_arrays(self, plan: Plan) -> Iterator[tuple[Expression | None, float]]:
        """Yields each key in `key = ANY (ARRAY(SELECT ...))`, and the length of its array."""
        init_plans = {
            reference: node
            for node in plan.nodes
            if node.role == "InitPlan"
            for reference in REFERENCE.findall(node.text("Subplan Name"))
        }
        for test in (test for access in self.accesses for test in access.filters if test.listed):
            for node in filter(None, map(init_plans.get, REFERENCE.findall(test.expression.text))):
                group = None if node.loops else self.group(node)
                if (length := self._product(group) if group else node.rows) > ASSUMED_ARRAY_LENGTH:
                    yield test.key, length

    @property
    def has_underrated_array(self) -> bool:
        """Whether an array is over ten times as long as the planner assumes."""
        return any(length > 10 * ASSUMED_ARRAY_LENGTH for length in self._array_lengths.values())

    def rows(self, group: Group) -> float:
        """The rows of the inner join of these accesses, with their filters applied."""
        if group not in self._rows:
            floor = max((rows for whole, rows in self._floors if group < whole), default=0)
            self._rows[group] = max(self._product(group), floor if group not in self._known else 0)
        return self._rows[group]

    def _product(self, group: Group) -> float:
        rows = prod(a.rows * self.share(a, (f.expression for f in a.filters)) for a in group)
        aliases = {access.alias for access in group}
        for columns in self.accesses.equal_columns:
            counts = sorted(self.distinct(c) for c in columns if c.alias in aliases)
            rows /= prod(counts[1:])
        return rows * prod(factor for part, factor in self._corrections if part <= group)

    def skew(self, access: Access, lookup: Access) -> float | None:
        """How many rows of `access` join each row that passes the filters of `lookup`.

        None if no sample shows it.
        """
        if counts := self._samples.pairs.get((access, lookup)):
            return counts[1].rows(None) / self.rows(frozenset([lookup])) if counts[1].hits else None
        return None

    def rows_before_match(self, key: Key, filters: Iterable[Expression]) -> float:
        """The share of a table that a scan along the key passes before the filters can match."""
        return max((self._samples.late_matches.get((key, f), 0) for f in filters), default=0)

    def is_join(self, condition: Expression) -> bool:
        return len(condition.aliases) > 1 and condition not in self._filters

    def observed(self, node: Node) -> float | None:
        """The rows that the same step gave in the first run, unless it is a plain join."""
        rows = self._observed.get(_signature(node))
        return None if rows is None or self.depends_on_outer(node) else max(rows, FEWEST_ROWS)

    def recurs(self, node: Node, plan: Plan) -> bool:
        """Whether `plan` has a step that gives the same rows as this node of the first run."""
        steps = (n for n in plan.nodes if not n.may_stop_early and self.observed(n) is not None)
        return _signature(node) in map(_signature, steps)

    def share(self, access: Access, conditions: Iterable[Expression]) -> float:
        """The selectivity of the conditions: the fraction of the table that passes them all."""
        measured = self._samples.shares.get(access, {})
        conditions = [condition.bare for condition in conditions]
        counted = {condition for condition in conditions if condition in measured}
        share = _independent_share(measured, counted)
        for tests, seen in self._observed_tests(conditions):
            share, conditions = share * seen, [c for c in conditions if c not in tests]
        rest = (
            read_predicate(c, access.alias, access.table) for c in conditions if c not in counted
        )
        filters = (
            {test for test in self._filters if test in measured} if len(counted) > 1 else set()
        )
        if len(counted & filters) > 1 and None in measured:
            # Filters overlap, so move towards their joint share as more of them apply.
            overlap = measured[None] / max(_independent_share(measured, filters), 1e-300)
            share *= overlap ** ((len(counted & filters) - 1) / (len(filters) - 1))
        return min(1, share) * prod(self._guess(access, predicate) for predicate in rest)

    def _observed_tests(
        self, conditions: list[Expression]
    ) -> Iterator[tuple[list[Expression], float]]:
        """Yields the join tests that the first run measured, with their selectivity."""
        for columns, seen in self._join_shares.items():
            tests = [c for c in conditions if self._is_loose_join(c) and set(c.columns) <= columns]
            if _columns(tests) == columns:
                yield tests, seen

    def _guess(self, access: Access, predicate: Predicate) -> float:
        if predicate.arms:
            return min(1, sum(prod(self._guess(access, p) for p in arm) for arm in predicate.arms))
        if predicate.operator == "=":
            values = self.distinct(ColumnRef(access.alias, predicate.column or ""))
            wanted = (
                self._array_lengths.get(predicate.key, ASSUMED_ARRAY_LENGTH)
                if predicate.listed
                else 1
            )
            return min(1, wanted / values)
        if predicate.is_range:
            return _RANGE_SHARE
        if predicate.operator in ("@>", "<@", "&&") and len(predicate.expression.aliases) > 1:
            return _CONTAINED_SHARE
        if predicate.expression.call:  # a test such as ST_DWithin
            return _OTHER_SHARE
        return _SUBPLAN_SHARE if predicate.operator in (None, "<>", "IS NOT NULL") else _OTHER_SHARE

    def distinct(self, reference: ColumnRef) -> float:
        access = self.accesses.by_alias.get(reference.alias)
        if not access or reference.name not in access.table.columns:
            return _DEFAULT_DISTINCT
        if frozenset([reference.name]) in access.table.unique_keys:
            return max(1, access.table.rows)
        return access.table.columns[reference.name].distinct or _DEFAULT_DISTINCT

    def distinct_values(self, key: Expression) -> float:
        """The estimated distinct values of a sort key.

        A test or a CASE has few, however many its columns have.
        """
        for suffix in (("NULLS", "FIRST"), ("NULLS", "LAST"), ("DESC",)):
            key = key.without_suffix(*suffix) or key
        if results := [part for word, part in key.case if word in ("THEN", "ELSE")]:
            return sum(map(self.distinct_values, results))
        is_null_test = key.without_suffix("IS", "NULL") or key.without_suffix("NOT", "NULL")
        if is_null_test or (key.comparison and key.comparison.operator in ("=", "<>", *RANGES)):
            return 2
        return prod(map(self.distinct, key.columns))

    def group(self, node: Node) -> Group | None:
        """The accesses that a node joins, if it does nothing but scan and inner-join."""
        if node not in self._groups:
            self._groups[node] = self._group(node)
        return self._groups[node]

    def _group(self, node: Node) -> Group | None:
        if node.type in TABLE_SCANS and (access := self.accesses.by_alias.get(node.alias)):
            return frozenset([access])
        joins = node.text("Join Type") == "Inner" and all(
            map(self.equates, self.accesses.conditions(node, *JOIN_CONDITIONS))
        )
        if joins and (node.type == "Nested Loop" or self._join_shares):
            joins = not any(map(self._has_loose_test, node.inputs[1].walk()))
        appends = node.type in ("Append", "Merge Append")
        parts = (
            [self.group(child) for child in node.inputs]
            if joins or appends or node.type in RELAYS
            else []
        )
        if not parts or None in parts or (appends and len(set(parts)) > 1):
            return None
        return frozenset(access for part in parts for access in part or ())

    def _has_loose_test(self, scan: Node) -> bool:
        """Whether a nested loop has pushed a join test other than equality down to this scan."""
        if any(map(self._is_loose_join, self.accesses.conditions(scan, *LOOKUPS))):
            return True
        return any(self._observed_tests(self.accesses.conditions(scan, *CONDITIONS)))

    def equates(self, condition: Expression) -> bool:
        columns = set(condition.columns)
        return len(columns) > 1 and any(columns <= equal for equal in self.accesses.equal_columns)

    def depends_on_outer(self, node: Node) -> bool:
        """Whether a node's rows depend on the current row of a table that is scanned outside it."""
        scanned, joined = self._aliases_under(node)
        return not joined <= scanned

    def _aliases_under(self, node: Node) -> tuple[set[str], set[str]]:
        """The aliases scanned in a node's subtree, and those that its join conditions mention."""
        if node not in self._aliases:
            access = self.accesses.by_alias.get(node.alias)
            scanned = {access.alias if access else node.alias}
            joins = filter(self.is_join, self.accesses.conditions(node, *CONDITIONS))
            joined = {alias for join in joins for alias in join.aliases}
            for child in node.children:
                more_scanned, more_joined = self._aliases_under(child)
                scanned, joined = scanned | more_scanned, joined | more_joined
            self._aliases[node] = scanned, joined
        return self._aliases[node]


class HedgedCardinalities(Cardinalities):
    """Row counts for a query that never ran, with a floor under joins of three or more tables.

    People filter on values that go together, so a join of many filtered tables gives far more rows
    than the product of their selectivities. Without the floor, every plan of it would look free.
    """

    def rows(self, group: Group) -> float:
        if len(group) < _FEWEST_HEDGED:
            return super().rows(group)
        hedge = _EACH_FILTER ** sum(bool(access.filters) for access in group)
        return max(super().rows(group), min(hedge, _HIGHEST_HEDGE, max(a.rows for a in group)))


def _independent_share(measured: Mapping[Counted, float], tests: set[Expression]) -> float:
    """The product of the tests' selectivities.

    The two bounds of a narrow range count as one test.
    """
    share, left = 1.0, set(tests)
    for ends in (counted for counted in measured if isinstance(counted, frozenset)):
        if ends <= left and measured[ends] < _ENDS_OF_A_SPAN * prod(measured[end] for end in ends):
            share, left = share * measured[ends], left - ends
    return share * prod(measured[test] for test in left)


def _has_computed_key(join: Predicate) -> bool:
    """Whether a join equates an expression on its table's row, as lower(email), with a value."""
    if join.operator != "=" or not join.key or join.column:
        return False
    return not (join.key.call and join.key.call[0] in _AGGREGATES)


def _columns(conditions: Iterable[Expression]) -> frozenset[ColumnRef]:
    return frozenset(column for condition in conditions for column in condition.columns)


def _all_rows(node: Node) -> float:
    """The rows of one run of a node, in all of its processes."""
    return node.rows * (node.processes if _is_partial(node) else 1)


def _rows_offered(side: Node) -> float:
    """The rows of a join's input. A merge join may leave those of a sort unread."""
    while side.type in ("Sort", "Materialize") and side.inputs:
        side = side.inputs[0]
    return _all_rows(side)


def _is_partial(node: Node) -> bool:
    """Whether a node is in a parallel plan in which each process gives only a part of its rows."""
    while not node.fields.get("Parallel Aware") and node.inputs:
        node = node.inputs[0]
    return bool(node.fields.get("Parallel Aware"))


def _signature(node: Node) -> object:
    """A key that is equal for nodes of two plans that give the same rows."""
    below = list(node.walk())
    steps = sum(n.type in ("Aggregate", "Unique", "Limit", "WindowAgg") for n in below)
    return frozenset(n.alias for n in below if n.alias), steps
