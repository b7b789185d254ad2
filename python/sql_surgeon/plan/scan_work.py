"""The work of reading one table, by each kind of scan."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import exp, inf, prod

from sql_surgeon.database.schema import Column, Shape, Table
from sql_surgeon.plan.access import Access
from sql_surgeon.plan.attribution import own_amounts
from sql_surgeon.plan.cardinality import Cardinalities, Group
from sql_surgeon.plan.locality import comes_in_key_order
from sql_surgeon.plan.predicates import read_predicate
from sql_surgeon.plan.tree import LOOKUPS, Node, Plan
from sql_surgeon.text.expression import ColumnRef, Expression
from sql_surgeon.text.lexer import Kind
from sql_surgeon.tuning import calibration as fitted

BRIN_RANGE_PAGES = 128
_LARGE_TABLE_ROWS = 1_000_000
_LONG_WALK = 100  # rows passed over in one run of a scan; fewer say little of where matches lie
_POSTINGS_READ = 0.003  # of a table's rows, by a GIN or GiST scan on top of its matches


@dataclass(frozen=True)
class Storage:
    cache_bytes: float
    random_page_cost: float
    has_skip_scan: bool


@dataclass(frozen=True)
class Work:
    """The rows and the nanoseconds of one run of a node."""

    rows: float
    run: float  # shrinks when the reader stops early
    startup: float = 0
    once: float = 0  # is not repeated on a rescan

    def first(self, rows: float) -> float:
        return self.startup + self.run * min(1, rows / max(self.rows, 1e-9))

    @property
    def whole(self) -> float:
        return self.startup + self.run


def evaluation(conditions: list[Expression]) -> float:
    """The nanoseconds that testing these conditions takes for one row."""
    operators = [t.text for c in conditions for t in c.tokens if t.kind is Kind.OPERATOR]
    return fitted.OPERATOR_NS * len(conditions) + sum(
        fitted.PATTERN_NS if "~" in o else fitted.OPERATOR_NS for o in operators
    )


class ScanWork:
    def __init__(self, baseline: Plan, counts: Cardinalities, storage: Storage) -> None:
        self._counts = counts
        self._accesses = counts.accesses
        total = sum(table.bytes for table in self._accesses.tables)
        self._page_read = fitted.DISK_READ_NS * max(0, 1 - storage.cache_bytes / max(1, total))
        self._random_read = self._page_read * storage.random_page_cost
        self._has_skip_scan = storage.has_skip_scan
        self._slow_filters = self._measured_filters(baseline) if baseline.timed else {}
        self._late_matches = dict(self._measured_walks(baseline))

    def _measured_filters(self, baseline: Plan) -> dict[Access, float]:
        """The nanoseconds per row that slow filters took in the first run, by access.

        A function such as to_tsvector costs a hundred comparisons, and only a run shows it.
        """
        own, measured = own_amounts(baseline), {}
        for access in self._accesses:
            scans = access.scans
            tested = sum(s.total("Actual Rows") + s.total("Rows Removed by Filter") for s in scans)
            if tested > 100 and any(_is_slow(test.expression) for test in access.filters):
                measured[access] = sum(own[s] * s.processes for s in scans) * 1e6 / tested
        return measured

    def _measured_walks(self, baseline: Plan) -> Iterator[tuple[object, float]]:
        """For each scan that was stopped early, the share of its rows before the matches began.

        The planner takes the matches to be spread evenly, but they can all lie at the far end.
        A scan that is repeated for each row of another table counts by its mean run.
        """
        for access in self._accesses:
            for scan in access.scans:
                runs = max(1, scan.loops / scan.processes)
                passed_over = scan.total("Rows Removed by Filter") / runs
                if passed_over >= _LONG_WALK and scan.may_stop_early:
                    leaf = access.table.leaves_by_name.get(scan.text("Relation Name"), access.table)
                    lookups = self._accesses.conditions(scan, *LOOKUPS)
                    tests = self._accesses.conditions(scan, "Filter")
                    reach = max(1, leaf.rows * self._counts.share(access, lookups))
                    matches = leaf.rows * self._counts.share(access, lookups + tests)
                    expected = scan.total("Actual Rows") / runs / max(matches, 1e-9)
                    late = min(1, passed_over / reach) - expected
                    if late > expected:
                        yield self._walk(scan, _existing_shape(access.table, scan.index)), late

    def _walk(self, scan: Node, shape: Shape) -> object:
        """A key that is equal for two scans that pass over the same rows in the same order."""
        tests = frozenset(self._accesses.conditions(scan, "Filter"))
        backward = scan.text("Scan Direction") == "Backward"
        lead = [key.reversed if backward else key for key in shape.keys[:1]]
        return scan.text("Relation Name"), tests, tuple(lead)

    def of(self, node: Node, access: Access, outer: Group, trial: Mapping[str, Shape]) -> Work:
        work = self._even(node, access, outer, trial)
        if not node.expressions("Filter") or not node.may_stop_early:
            return work
        shape = trial.get(node.index or "") or _existing_shape(access.table, node.index)
        measured = self._late_matches.get(self._walk(node, shape))
        late = work.run * (measured or self._sampled_lateness(node, access, shape))
        return Work(work.rows, work.run - late, work.startup + late)

    def _sampled_lateness(self, scan: Node, access: Access, shape: Shape) -> float:
        """The share of an index scan's rows that a sample puts before its first match."""
        lookups = self._accesses.conditions(scan, "Index Cond")
        tests = [read_predicate(lookup, access.alias, access.table) for lookup in lookups]
        fixed = {test.key.local for test in tests if test.key and test.is_equality}
        bounded = {test.key.local for test in tests if test.key}
        key = next((key for key in shape.keys if key.sql not in fixed), None)
        if not key or key.sql in bounded:  # the sample says nothing of a part of the key's range
            return 0
        key = key.reversed if scan.text("Scan Direction") == "Backward" else key
        return self._counts.rows_before_match(key, self._accesses.conditions(scan, "Filter"))

    def _even(self, node: Node, access: Access, outer: Group, trial: Mapping[str, Shape]) -> Work:
        """The work of a scan, if its matches are spread evenly among the rows it reads."""
        table = access.table
        leaf = table.leaves_by_name.get(node.text("Relation Name"), table)
        shapes = {
            scan: trial.get(scan.index) or _existing_shape(table, scan.index)
            for scan in node.walk()
            if scan.index and (scan is node or scan.type == "Bitmap Index Scan")
            if next(n for n in (scan, *scan.ancestors()) if n.alias) is node
        }
        lookups = self._accesses.conditions(node, *LOOKUPS)
        ensured = lookups + _implied(next(iter(shapes.values())), access) if shapes else []
        residual = [c for c in self._accesses.conditions(node, "Filter") if c not in ensured]
        rows = self._rows(access, lookups + residual, outer) * leaf.rows / max(1, access.rows)
        test, passing = 0.0, 1.0
        for condition in residual:  # each is tested only on the rows that passed those before it
            test += passing * evaluation([condition])
            passing *= self._counts.share(access, [condition])
        if any(map(_is_slow, residual)):
            test = max(test, self._slow_filters.get(access, 0) - fitted.SCANNED_ROW_NS)
        if not shapes:
            pages = leaf.pages * (fitted.SCANNED_PAGE_NS + self._page_read)
            return Work(
                rows, pages + leaf.rows * (fitted.SCANNED_ROW_NS + test) + rows * fitted.ROW_NS
            )
        shape = next(iter(shapes.values()))
        narrowing = ensured + self._behind_bitmap(shapes, ensured, residual)
        share = self._found(access, narrowing, [c for c in residual if c not in narrowing], outer)
        found = min(leaf.rows, max(rows, leaf.rows * share))
        if not residual and not any(map(self._counts.is_join, lookups)):
            found = rows  # however the index spells the filters, nothing that it finds is dropped
        if shape.method == "brin":
            found = min(leaf.rows, found + leaf.rows * BRIN_RANGE_PAGES / max(1, leaf.pages))
            test += evaluation(lookups)
        entries = sum(
            self._entries(s, shapes[s], access, leaf, found if len(shapes) == 1 else None)
            for s in shapes
        )
        pages = _pages(node, shape, leaf, found)
        if node.type == "Bitmap Heap Scan":
            run = (
                pages * (fitted.BITMAP_PAGE_NS + self._random_read)
                + found * (fitted.FETCHED_ROW_NS + test)
                + rows * fitted.ROW_NS
            )
            return Work(
                rows,
                run,
                2 * fitted.INDEX_DESCENT_NS * len(shapes) + entries * fitted.BITMAP_ENTRY_NS,
            )
        index_misses, heap_misses = self._cache_misses(node, access, shape, leaf)
        heap = (
            pages * (fitted.FETCHED_PAGE_NS * heap_misses + self._random_read)
            + found * fitted.FETCHED_ROW_NS
        )
        if node.type == "Index Only Scan" and shape.method == "btree":
            heap *= 1 - leaf.all_visible
        return Work(
            rows,
            entries * fitted.INDEX_ENTRY_NS + heap + found * test + rows * fitted.ROW_NS,
            fitted.INDEX_DESCENT_NS * index_misses,
        )

    def _cache_misses(
        self, scan: Node, access: Access, shape: Shape, leaf: Table
    ) -> tuple[float, float]:
        """How many times slower the processor's caches make a visit to the index, and the table.

        In a large table, each random visit misses them.
        """
        missed, lead = min(1, leaf.rows / _LARGE_TABLE_ROWS), _lead(shape, leaf)
        if lead and comes_in_key_order(scan, ColumnRef(access.alias, lead.name), self._accesses):
            return 1, 1 + missed * (1 - lead.orderliness)
        return 1 + missed, 1 + missed

    def _behind_bitmap(
        self, scans: Iterable[Node], ensured: list[Expression], residual: list[Expression]
    ) -> list[Expression]:
        """The filters from which the planner derived an index condition, as from LIKE 'abc%'.

        A bitmap scan does not recheck such a lookup, so only its index scans show it.
        """
        lookups = (c for scan in scans for c in self._accesses.conditions(scan, "Index Cond"))
        derived = {column for lookup in lookups for column in lookup.columns}
        derived -= {column for condition in ensured for column in condition.columns}
        return [c for c in residual if c.columns and set(c.columns) <= derived]

    def _rows(self, access: Access, conditions: list[Expression], outer: Group) -> float:
        counts = self._counts
        joins = list(filter(counts.is_join, conditions))
        equal = [join for join in joins if counts.equates(join)]
        partners = {self._accesses.by_alias.get(alias) for join in equal for alias in join.aliases}
        if equal and partners - {access} <= outer:
            rows = counts.rows(outer | {access}) / max(counts.rows(outer), 1e-12)
            return rows * counts.share(access, (join for join in joins if join not in equal))
        return counts.rows(frozenset([access])) * counts.share(access, joins)

    def _found(
        self, access: Access, lookups: list[Expression], residual: list[Expression], outer: Group
    ) -> float:
        """The fraction of the table's rows that the index conditions find."""
        counts = self._counts
        # The planner derives a range from a pattern, and that range does the pattern's work.
        ranged = {column for lookup in lookups for column in lookup.columns}
        if patterns := [c for c in residual if _is_pattern(c) and set(c.columns) <= ranged]:
            matched = {column for pattern in patterns for column in pattern.columns}
            lookups = [*patterns, *(c for c in lookups if not matched & set(c.columns))]
        keys = [
            c
            for c in lookups
            if len(c.aliases) > 1 and c.comparison and c.comparison.operator == "="
        ]
        partners = [
            self._accesses.by_alias.get(a) for key in keys for a in key.aliases - {access.alias}
        ]
        share = counts.share(access, keys)
        if partners and partners[0] and len(set(partners)) == 1:
            skew = counts.skew(access, partners[0]) if partners[0] in outer else None
            # Several columns of one partner are a composite key, and not independent.
            share = (
                skew / max(1, access.rows)
                if skew
                else max(share, (len(keys) > 1) / max(1, partners[0].table.rows))
            )
        return share * counts.share(access, (c for c in lookups if c not in keys))

    def _entries(
        self, scan: Node, shape: Shape, access: Access, leaf: Table, found: float | None
    ) -> float:
        """The index entries that a scan reads.

        They exceed the rows found if a leading key is open.
        """
        lookups = self._accesses.conditions(scan, "Index Cond")
        implied = _implied(shape, access)
        if found is None:  # one of several under a BitmapAnd or a BitmapOr
            found = (
                leaf.rows * self._counts.share(access, lookups + implied)
                if lookups or implied
                else scan.estimated_rows
            )
        if shape.method == "brin":
            return leaf.pages
        if shape.method in ("gin", "gist"):
            # Each trigram of a pattern has a list of at least the rows that match the pattern.
            patterns = filter(_is_pattern, lookups + implied)
            listed = sum(self._counts.share(access, [p]) * _trigrams(p) for p in patterns)
            return found + leaf.rows * (_POSTINGS_READ + listed * fitted.POSTING)
        bounding = _bounding(lookups, shape, access)
        share = self._counts.share
        unbounded = share(access, lookups) / max(share(access, bounding), 1e-300)
        entries = min(leaf.rows, found / max(unbounded, 1e-12))
        if self._has_skip_scan and bounding != lookups:
            descents = _skipped_groups(lookups, shape, access)
            return min(entries, found + descents * fitted.INDEX_DESCENT_NS / fitted.INDEX_ENTRY_NS)
        return entries


def _existing_shape(table: Table, name: str | None) -> Shape:
    index = table.index_named(name)
    return index.shape if index else Shape(())


def _implied(shape: Shape, access: Access) -> list[Expression]:
    conditions = Expression.parse(shape.where, access.alias).split("AND") if shape.where else []
    return [condition.bare for condition in conditions]


def _is_pattern(condition: Expression) -> bool:
    return bool(re.search(r"~|\^@|\bstarts_with\(", condition.text))


def _is_slow(condition: Expression) -> bool:
    return bool(re.search(r"\w\(| ~~?\*| ~ ", condition.text))


def _lead(shape: Shape, table: Table) -> Column | None:
    return table.columns.get(shape.keys[0].column or "") if shape.keys else None


def _pages(node: Node, shape: Shape, table: Table, found: float) -> float:
    """The heap pages that an index scan visits, given the correlation of its leading column."""
    lead = _lead(shape, table)
    ordered = lead.orderliness if lead else 0
    if "IS NULL" in node.text("Index Cond") + node.text("Recheck Cond"):  # NULLs have no order
        ordered = 0
    scattered = found
    if node.type == "Bitmap Heap Scan":
        scattered = table.pages * (1 - exp(-found / max(1, table.pages)))
    packed = min(found, 1 + found * table.pages / max(1, table.rows))
    return packed if shape.method == "brin" else ordered * packed + (1 - ordered) * scattered


def _skipped_groups(lookups: list[Expression], shape: Shape, access: Access) -> float:
    """The searches of a skip scan: one for each value of the open keys before the last tested."""
    tests = [read_predicate(lookup, access.alias, access.table) for lookup in lookups]
    tested = {test.key.local for test in tests if test.key}
    fixed = {test.key.local for test in tests if test.key and test.operator in ("=", "IS NULL")}
    last = max((place for place, key in enumerate(shape.keys) if key.sql in tested), default=0)
    skipped = (key.column or "" for key in shape.keys[:last] if key.sql not in fixed)
    columns = map(access.table.columns.get, skipped)
    return prod((column and column.distinct) or inf for column in columns)


def _bounding(lookups: list[Expression], shape: Shape, access: Access) -> list[Expression]:
    """The conditions that bound a B-tree scan: those on leading keys, up to the first range."""
    tests = [read_predicate(lookup, access.alias, access.table) for lookup in lookups]
    keys = {key.sql for key in shape.keys}
    if not all(test.key and test.key.local in keys for test in tests):  # as of an inlined function
        return lookups
    bounding = []
    for key in shape.keys:
        on_key = [test for test in tests if test.key and test.key.local == key.sql]
        bounding += [test.expression for test in on_key]
        if not any(test.operator in ("=", "IS NULL") for test in on_key):
            break
    return bounding


def _trigrams(condition: Expression) -> int:
    """About how many trigrams a condition's pattern has: one for each letter or digit."""
    pattern = condition.comparison.right.string if condition.comparison else None
    return sum(map(str.isalnum, pattern or ""))
