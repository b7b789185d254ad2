"""What one access could get from an index. Each kind of index proposes from this."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.schema import Column, Key, Shape, Table
from sql_surgeon.indexes.sizes import estimated_bytes
from sql_surgeon.plan.access import Access, Order
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.plan.predicates import Predicate, local_condition
from sql_surgeon.text.expression import Expression
from sql_surgeon.text.lexer import Kind
from sql_surgeon.trials.effects import called_names
from sql_surgeon.trials.index import Index

# A filter that keeps more than this is not worth an index of its own.
SELECTIVE = 0.4
_EXTRACTING = frozenset(
    """-> ->> #> #>> || % / * & btrim coalesce date_part date_trunc extract floor
    json_extract_path_text jsonb_extract_path jsonb_extract_path_text left lower ltrim md5 nullif
    numeric regexp_replace replace reverse right round rtrim split_part substr substring timezone
    translate trim trunc upper varying zone""".split()
)
_NO_KEY = (Key("1"),)


@dataclass(frozen=True)
class Need:
    access: Access
    filters: tuple[Predicate, ...]
    joins: tuple[Predicate, ...]
    orders: tuple[Order, ...]
    counts: Cardinalities
    catalog: Catalog
    literals_stay: bool  # the query has no parameters
    reads_only: bool  # so an index-only scan is possible

    @property
    def table(self) -> Table:
        return self.access.table

    @cached_property
    def arms(self) -> list["Need"]:
        """An OR needs an index for each of its arms."""
        return [
            replace(
                self,
                filters=tuple(
                    test for test in arm if test.expression.aliases == {self.access.alias}
                ),
                joins=tuple(test for test in arm if len(test.expression.aliases) > 1),
                orders=(),
                reads_only=False,
            )
            for predicate in (*self.filters, *self.joins)
            for arm in predicate.arms
        ]

    def share(self, *tests: Predicate) -> float:
        return self.counts.share(self.access, (test.expression for test in tests))

    def column(self, test: Predicate) -> Column | None:
        return self.table.columns.get(test.column or "")

    def tests(self, *operators: str) -> list[Predicate]:
        """The filters and joins with these operators that are selective enough."""
        tests = (*self.filters, *self.joins)
        return [t for t in tests if t.operator in operators and t.key and self.share(t) < SELECTIVE]

    def index(self, shape: Shape, *tests: Predicate, kept: float = 1) -> Index:
        """One that hypopg can plan with as it is. `kept` is the share of rows that it holds."""
        served = [test for test in tests if test.stands_alone]
        on_expression = any(not test.column for test in served)
        where = [shape.where, *(test.expression.local for test in served)]
        probe = "WHERE " + " AND ".join(f"({w})" for w in where if w) if on_expression else None
        size = estimated_bytes(self.table, shape, kept)
        return Index(self.table, shape, size, stand_ins=(shape,), probe=probe)

    def inverted(self, shape: Shape, tests: Iterable[Predicate], *extensions: str) -> Index:
        """A GIN or GiST. A partial B-tree of just the matching rows plans much as it would."""
        tests = list(tests)
        index = Index(self.table, shape, estimated_bytes(self.table, shape, 1), extensions)
        if not all(test.stands_alone for test in tests):
            return index
        where = local_condition(tests)
        return replace(index, stand_ins=(Shape(_NO_KEY, where=where),), probe=f"WHERE {where}")


def is_reusable(key: Key) -> bool:
    """Its literals, if any, say what to extract, and are not a value that this call looks for."""
    tokens = key.expression.tokens
    if not any(token.kind in (Kind.STRING, Kind.NUMBER) for token in tokens):
        return True
    operators = {token.text for token in tokens if token.kind is Kind.OPERATOR}
    return operators | called_names(tokens) <= _EXTRACTING


def key_of(test: Predicate, opclass: str | None = None) -> Key:
    return expression_key(test.key or test.expression, opclass)


def expression_key(expression: Expression, opclass: str | None = None) -> Key:
    parts = expression.split("COLLATE")
    collation = parts[1].text if len(parts) == 2 else None
    return Key(parts[0].local, opclass=opclass, collation=collation)
