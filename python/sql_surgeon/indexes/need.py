"""What one access could get from an index. Each kind of index proposes from this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sql_surgeon.database.catalog import Catalog, OperatorClass
from sql_surgeon.database.schema import Column, Key, Shape, Table
from sql_surgeon.indexes.reuse import bound_values, is_reusable
from sql_surgeon.indexes.sizes import estimated_bytes
from sql_surgeon.plan.access import Access, Order
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.plan.predicates import Predicate, local_condition
from sql_surgeon.text.expression import Expression
from sql_surgeon.trials.index import Index
from sql_surgeon.trials.query import Query

# A filter that keeps more than this is not worth an index of its own.
SELECTIVE = 0.4
_FAR_BELOW_GUESS = 0.05
_NO_KEY = (Key("1"),)


@dataclass(frozen=True)
class Need:
    """The conditions and orders of one mention of a table, which an index could serve."""

    access: Access
    filters: tuple[Predicate, ...]
    joins: tuple[Predicate, ...]
    orders: tuple[Order, ...]
    distances: tuple[Predicate, ...]
    counts: Cardinalities
    catalog: Catalog
    calls: Mapping[str, str]  # of the functions that the plan has inlined, by their bodies
    query: Query
    reads_only: bool  # so an index-only scan is possible

    @property
    def table(self) -> Table:
        return self.access.table

    @cached_property
    def arms(self) -> list["Need"]:
        """A Need for each arm of each OR, as an OR needs an index for every arm."""
        return [
            replace(
                self,
                filters=tuple(
                    test for test in arm if test.expression.aliases == {self.access.alias}
                ),
                joins=tuple(test for test in arm if len(test.expression.aliases) > 1),
                orders=(),
                distances=(),
                reads_only=False,
            )
            for predicate in (*self.filters, *self.joins)
            for arm in predicate.arms
        ]

    def share(self, *tests: Predicate) -> float:
        return self.counts.share(self.access, (test.expression for test in tests))

    def column(self, test: Predicate) -> Column | None:
        return self.table.columns.get(test.column or "")

    def is_reusable(self, key: Key) -> bool:
        return is_reusable(key.expression, self.table, bound_values(self.query))

    def operator_classes(self, method: str, test: Predicate) -> list[OperatorClass]:
        """The classes that have the test's operator for its key's type, the default first."""
        classes = [c for c in self.catalog.operator_classes(test.operator) if c.method == method]
        if column := self.column(test):
            return [c for c in classes if c.is_for(column.base_type)]
        # An expression's type shows only in a cast, of itself or of what it is compared with.
        casts = [side.cast[1] for side in (test.key, test.value) if side and side.cast]
        if casts:
            return [c for c in classes if c.is_for(casts[0])]
        return [c for c in classes if c.default]

    def tests(self, *operators: str) -> list[Predicate]:
        """The filters and joins with these operators that are selective enough."""
        tests = (*self.filters, *self.joins)
        return [t for t in tests if t.operator in operators and t.key and self.share(t) < SELECTIVE]

    def index(self, shape: Shape, *tests: Predicate, kept: float = 1) -> Index:
        """A candidate that hypopg can plan with as it is.

        `kept` is the share of rows that it holds.
        """
        served = [test for test in tests if test.stands_alone]
        on_expression = any(not test.column for test in served)
        where = [shape.where, *(test.expression.local for test in served)]
        probe = "WHERE " + " AND ".join(f"({w})" for w in where if w) if on_expression else None
        size = estimated_bytes(self.table, shape, kept)
        # The planner takes a range on an expression to keep a third, and IS NOT NULL nearly all.
        guessed = any(not t.column and (t.is_range or t.operator == "IS NOT NULL") for t in served)
        return Index(
            self.table, shape, size, stand_ins=(self._inlined(shape),), probe=probe,
            is_underrated=guessed and self.share(*served) < _FAR_BELOW_GUESS,
        )  # fmt: skip

    def _inlined(self, shape: Shape) -> Shape:
        """The shape with its SQL functions inlined.

        The planner does that for a real index, and hypopg does not.
        """
        for body, call in self.calls.items():
            keys = tuple(replace(key, sql=body) if key.sql == call else key for key in shape.keys)
            parsed = Expression.parse(body)
            operand = body if parsed.case or parsed.call else f"({body})"
            where = shape.where and shape.where.replace(f"{call} IS ", f"{operand} IS ")
            shape = replace(shape, keys=keys, where=where)
        return shape

    def inverted(self, shape: Shape, tests: Iterable[Predicate], *extensions: str) -> Index:
        """A GIN or GiST candidate.

        Its stand-in for hypopg is a partial B-tree of just the matching rows, which plans much as
        it would.
        """
        tests = list(tests)
        index = Index(self.table, shape, estimated_bytes(self.table, shape, 1), extensions)
        if not all(test.stands_alone for test in tests):
            return index
        where = local_condition(tests)
        return replace(index, stand_ins=(Shape(_NO_KEY, where=where),), probe=f"WHERE {where}")


def key_of(test: Predicate, opclass: str | None = None) -> Key:
    return expression_key(test.key or test.expression, opclass)


def expression_key(expression: Expression, opclass: str | None = None) -> Key:
    parts = expression.split("COLLATE")
    collation = parts[1].text if len(parts) == 2 else None
    return Key(parts[0].local, opclass=opclass, collation=collation)
