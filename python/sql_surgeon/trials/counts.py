"""Bounded counts on samples, for the row numbers that the planner only guesses."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from sql_surgeon.database.schema import Key
from sql_surgeon.errors import QueryError
from sql_surgeon.plan.access import Access
from sql_surgeon.plan.cardinality import FEWEST_ROWS, Cardinalities, Count, Counted, Samples
from sql_surgeon.plan.predicates import Predicate
from sql_surgeon.text.expression import Expression
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.query import Query, explain
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.walks import FEWEST_MATCHES, late_matches, walked_keys

SAMPLE_ROWS = 10_000
_ROWS_DRAWN, _ROWS_DRAWN_FROM = 3000, 100_000  # the pages of a small sample would be too few
_LARGEST_LOOKUP = 100_000  # it is read whole
_SECONDS_EACH = 1.0
_SHARE_OF_SEARCH = 0.25
_TRUSTED_HITS = 20
_MOST_TESTS, _MOST_SPANS = 40, 4  # the filters, as many arms and the spans fit one function call


def own_filters(baseline: Baseline, access: Access) -> list[Predicate]:
    """The filters of an access that are safe to evaluate in a query of our own on its table."""
    return [
        test
        for test in access.filters
        if test.stands_alone and baseline.is_row_value(test.expression)
    ]


def all_of(filters: list[Predicate]) -> str:
    """The filters as one condition, joined by AND."""
    return " AND ".join(f"({test.expression.text})" for test in filters) or "true"


def sample_of(access: Access, rows: float) -> tuple[str, float]:
    """A FROM item that samples about `rows` of the table's rows, and the fraction that it reads."""
    table, part = access.table, min(1, rows / max(1, access.rows))
    sampling = f" TABLESAMPLE SYSTEM ({part * 100:.9f}) REPEATABLE (0)" if part < 1 else ""
    return f"{table.own_rows} AS {identifier(access.alias)}{sampling}", part


def planner_rows(session: Session, access: Access, test: str) -> float:
    sql = f"SELECT FROM {sample_of(access, access.rows)[0]} WHERE {test}"
    return explain(session, Query(sql, settings={"hypopg.enabled": "off"})).root.estimated_rows


def distinct_values(
    session: Session, access: Access, column: str, common: int, seconds: float
) -> float:
    """Estimates the distinct values of an indexed column, erring on the low side.

    A row whose value has n rows is 1/n of a value. So the sum over a sample holds for the table
    however its values are spread, which ANALYZE's figure does not. Counting stops at `common`.
    """
    name, (source, _) = identifier(column), sample_of(access, _ROWS_DRAWN_FROM)
    sampled, rare, frequent = session.fetch(
        f"""SELECT pg_catalog.json_build_array(
            pg_catalog.sum(drawn),
            pg_catalog.sum(drawn / rows::float8) FILTER (WHERE rows BETWEEN 1 AND {common - 1}),
            pg_catalog.count(*) FILTER (WHERE rows = {common}))
        FROM (SELECT value, pg_catalog.count(*) AS drawn
              FROM (SELECT {name} AS value FROM {source}
                    ORDER BY pg_catalog.hashtid(ctid) LIMIT {_ROWS_DRAWN}) picked
              GROUP BY 1) sample,
        LATERAL (SELECT pg_catalog.count(*) AS rows
                 FROM (SELECT FROM {access.table.own_rows} whole
                       WHERE whole.{name} = sample.value LIMIT {common}) same) counted""",
        seconds,
        {"enable_seqscan": "off", "enable_bitmapscan": "off"},
    )
    return float(frequent + (rare or 0) * access.table.rows / (sampled or 1))


def count_rows(
    session: Session, baseline: Baseline, kind: type[Cardinalities] = Cardinalities
) -> Cardinalities:
    """The query's row counts, with its filters and lookups counted on samples."""
    return kind(baseline.accesses, baseline.plan, _Counter(session, baseline).samples())


def _opposite_bounds(filters: list[Predicate]) -> Iterator[tuple[Predicate, Predicate]]:
    """Pairs each lower bound with each upper one, as together they can keep far fewer rows."""
    ranges = [test for test in filters if test.is_range]
    lower = [test for test in ranges if test.operator in (">", ">=")]
    pairs = product(lower, (test for test in ranges if test not in lower))
    return iter(sorted(pairs, key=lambda pair: pair[0].key != pair[1].key))


def _share_in_run(baseline: Baseline, access: Access, test: Predicate) -> float | None:
    """The share of a table that passed a test, if the run tried just that on every row."""
    scan, *others = access.scans
    if scan.type != "Seq Scan" or scan.may_stop_early or others or access.table.partitions:
        return None
    if test.arms or baseline.accesses.conditions(scan, "Filter") != [test.expression]:
        return None
    passed = scan.total("Actual Rows")
    tested = passed + scan.total("Rows Removed by Filter")
    return max(passed, FEWEST_ROWS) / tested if tested else None


class _Counter:
    def __init__(self, session: Session, baseline: Baseline) -> None:
        self._session = session
        self._baseline = baseline
        self._until = session.elapsed + session.settings.search_timeout * _SHARE_OF_SEARCH
        self._parts: dict[Access, float] = {}
        self._hits: dict[tuple[Access, Counted], float] = {}  # in a sample
        self._accesses = [a for a in baseline.accesses if a.table.kind != "f" and a.rows]

    def samples(self) -> Samples:
        shares = {access: self._shares(access) for access in self._accesses}
        return Samples(shares, dict(self._pairs()), dict(self._late_matches()))

    def _shares(self, access: Access) -> dict[Counted, float]:
        filters = own_filters(self._baseline, access)
        if len(filters) == 1 and (share := _share_in_run(self._baseline, access, filters[0])):
            self._hits[access, filters[0].expression] = share * min(SAMPLE_ROWS, access.rows)
            return {filters[0].expression: share}
        tests: dict[Counted, str] = {
            test.expression: all_of([test]) for test in filters[:_MOST_TESTS]
        }
        if len(tests) > 1:
            tests[None] = all_of(filters[:_MOST_TESTS])
        if len(filters) > 2:
            for ends in islice(_opposite_bounds(filters[:_MOST_TESTS]), _MOST_SPANS):
                tests[frozenset(end.expression for end in ends)] = all_of(list(ends))
        arms = [p for test in filters for arm in test.arms for p in arm]
        tests |= {arm.expression.bare: all_of([arm]) for arm in arms[:_MOST_TESTS]}
        counts = self._count(access, list(tests.values()))
        shares = {}
        for (key, test), count in zip(tests.items(), counts, strict=True):
            self._hits[access, key] = count.hits if count else 0
            guess = (
                None if count and count.hits >= _TRUSTED_HITS else self._planner_rows(access, test)
            )
            if (rows := count.rows(guess) if count else guess) is not None:
                shares[key] = min(1, rows / access.rows)
        return shares

    def _pairs(self) -> Iterator[tuple[tuple[Access, Access], tuple[Count, Count]]]:
        """Counts the rows of each table that join a small, filtered lookup table.

        The filter picks keys that can be far more common, or rarer, than the average.
        """
        for access in self._accesses:
            for lookup, matches in self._lookups(access):
                filtered, whole = self._count(access, [all_of(access.filters), "true"], matches)
                if filtered and whole:
                    yield (access, lookup), (filtered, whole)

    def _late_matches(self) -> Iterator[tuple[tuple[Key, Expression], float]]:
        for access in self._accesses:
            if not self._may_sample(access):
                continue
            filters = [
                test
                for test in own_filters(self._baseline, access)
                if self._hits.get((access, test.expression), 0) >= FEWEST_MATCHES
            ]
            source, _ = sample_of(access, SAMPLE_ROWS)
            for key in walked_keys(self._baseline, access) if filters else ():
                with suppress(QueryError):  # then the matches count as evenly spread
                    for test, late in late_matches(
                        self._session, source, key, filters, self._seconds
                    ):
                        yield (key, test), late

    def _may_sample(self, access: Access) -> bool:
        return self._session.settings.execute and len(access.scans) == len(access.table.leaves)

    @property
    def _seconds(self) -> float:
        """The time limit for the next count."""
        return min(_SECONDS_EACH, self._until - self._session.elapsed)

    def _lookups(self, access: Access) -> Iterator[tuple[Access, str]]:
        accesses = self._baseline.accesses
        for columns in map(sorted, accesses.equal_columns):
            own = next((column for column in columns if column.alias == access.alias), None)
            for other in columns:
                lookup = accesses.by_alias.get(other.alias)
                if own and lookup and self._is_lookup(lookup, other.name, access):
                    keys = (
                        f"SELECT {identifier(other.name)} FROM"
                        f" {sample_of(lookup, lookup.rows)[0]} WHERE {all_of(lookup.filters)}"
                    )
                    yield lookup, f"{identifier(own.alias)}.{identifier(own.name)} IN ({keys})"

    def _is_lookup(self, lookup: Access, key: str, access: Access) -> bool:
        return (
            bool(lookup.filters)
            and lookup is not access
            and lookup.rows <= _LARGEST_LOOKUP
            and frozenset([key]) in lookup.table.unique_keys
            and all(own_filters(self._baseline, a) == a.filters for a in (lookup, access))
        )

    def _count(self, access: Access, tests: list[str], among: str = "true") -> list[Count | None]:
        if tests and self._may_sample(access):
            source, part = sample_of(access, SAMPLE_ROWS)
            counts = ", ".join(
                f"pg_catalog.count(*) FILTER (WHERE {test})" for test in ["true", *tests]
            )
            # Evaluated out of order, or without a view's rights, a filter can fail.
            with suppress(QueryError):
                sql = f"SELECT pg_catalog.json_build_array({counts}) FROM {source} WHERE {among}"
                seen, *hits = self._session.fetch(sql, self._seconds)
                if among == "true" and part < 1:  # whole pages are sampled, so the part varies
                    self._parts[access] = min(0.999, seen / access.rows)
                part = self._parts.get(access, part)
                return [Count(count, part) if part else None for count in hits]
        return [None] * len(tests)

    def _planner_rows(self, access: Access, test: str) -> float | None:
        if self._session.elapsed > self._until:
            return None
        try:
            rows = planner_rows(self._session, access, test)
        except QueryError:
            return None
        pruned = len(access.scans) < len(access.table.leaves)
        keyed = any(identifier(column) in test for column in access.table.partition_key)
        return rows * access.rows / access.table.rows if pruned and not keyed else rows
