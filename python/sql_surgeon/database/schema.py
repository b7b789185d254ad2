"""Tables and indexes as values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sql_surgeon.text.expression import Expression
from sql_surgeon.text.quoting import identifier, qualified

PAGE_BYTES = 8192
LONGEST_BTREE_ENTRY = 2680  # the server's 2704, less the entry's header
_LONGEST_CHARACTER = 4


@dataclass(frozen=True)
class ValueType:
    """The type and collation of a column or an expression."""

    type: str
    type_name: str  # without its length or precision
    base_type: str  # under any domain
    category: str  # pg_type.typcategory
    built_in: bool  # its comparisons come with PostgreSQL, as an enum's do and citext's do not
    sortable: bool  # the type has a default B-tree operator class
    collation: int  # its OID, or 0
    deterministic: bool  # under its collation, only the same bytes are equal
    equal_means_identical: bool  # unlike 1.0 and 1.00, 0 and -0, or '1 mon' and '30 days'

    @property
    def is_plain_text(self) -> bool:
        """Whether it is text or varchar with bytewise equality, unlike citext or char(n)."""
        return self.base_type in ("text", "character varying") and self.deterministic

    @property
    def is_integer(self) -> bool:
        return self.base_type in ("smallint", "integer", "bigint")

    @property
    def is_exact_number(self) -> bool:
        return self.is_integer or self.base_type == "numeric"

    @property
    def is_row(self) -> bool:
        """Whether it is a composite or a record, for which IS NULL tests the fields."""
        return self.category in ("C", "P")


@dataclass(frozen=True)
class Column(ValueType):
    name: str
    not_null: bool
    readable: bool
    virtual: bool  # generated each time that it is read
    bytewise: bool  # its collation is C or built in, so a plain index serves LIKE
    fixed_width: bool
    width: int
    null_share: float
    distinct: float | None  # None without statistics
    correlation: float

    @property
    def orderliness(self) -> float:
        """From 0 to 1, how closely the table's rows lie in the order of this column."""
        # A column of few values has a high correlation by chance.
        return self.correlation**2 if (self.distinct or 0) > 20 else 0

    @property
    def may_be_long(self) -> bool:
        """Whether its type allows values that are too long for a B-tree entry."""
        limit = re.fullmatch(r"character(?: varying)?\((\d+)\)", self.type)
        short = limit and int(limit[1]) * _LONGEST_CHARACTER < LONGEST_BTREE_ENTRY
        return not (self.fixed_width or short or self.base_type == "numeric")


@dataclass(frozen=True)
class Key:
    """One key of an index, or one item of a sort order."""

    sql: str  # a column or an expression, as the server prints it
    descending: bool = False
    nulls_first: bool = False
    opclass: str | None = None
    collation: str | None = None

    @cached_property
    def expression(self) -> Expression:
        return Expression.parse(self.sql, "t")

    @property
    def column(self) -> str | None:
        return self.expression.column.name if self.expression.column else None

    @property
    def reversed(self) -> "Key":
        return replace(self, descending=not self.descending, nulls_first=not self.nulls_first)

    @property
    def unordered(self) -> "Key":
        return replace(self, descending=False, nulls_first=False)

    def __str__(self) -> str:
        plain = self.column or (self.expression.call and self.sql[0].islower())
        parts = [
            self.sql if plain else f"({self.sql})",
            self.collation and f"COLLATE {self.collation}",
            self.opclass,
            "DESC" if self.descending else None,
        ]
        if self.nulls_first != self.descending:
            parts.append("NULLS FIRST" if self.nulls_first else "NULLS LAST")
        return " ".join(filter(None, parts))


@dataclass(frozen=True)
class Shape:
    """What an index holds, whatever its name and table."""

    keys: tuple[Key, ...]
    method: str = "btree"
    include: tuple[str, ...] = ()
    where: str | None = None

    @cached_property
    def stored_columns(self) -> frozenset[str]:
        """The columns that an index-only scan can return."""
        return frozenset([*(key.column for key in self.keys if key.column), *self.include])

    @cached_property
    def columns(self) -> frozenset[str]:
        """Every column that the index depends on: in its keys, its INCLUDE or its WHERE."""
        parts = [key.expression for key in self.keys] + [Expression.parse(self.where or "", "t")]
        return frozenset([*(c.name for part in parts for c in part.columns), *self.include])

    @property
    def has_expression(self) -> bool:
        return not all(key.column for key in self.keys)

    def covers(self, other: "Shape") -> bool:
        """Whether this index serves every scan that the other can, and no slower.

        A whole index does not cover a partial one: it would also visit the rows that the partial
        one omits.
        """
        leading = self.keys[: len(other.keys)]
        return (
            self.method == other.method
            and self.where == other.where
            and other.keys in (leading, tuple(key.reversed for key in leading))
            and other.stored_columns <= self.stored_columns
        )

    @cached_property
    def clauses(self) -> list[str]:
        using = "" if self.method == "btree" else f"USING {self.method} "
        clauses = [f"{using}({', '.join(map(str, self.keys))})"]
        if self.include:
            clauses.append(f"INCLUDE ({', '.join(map(identifier, self.include))})")
        return [*clauses, f"WHERE {self.where}"] if self.where else clauses

    def __str__(self) -> str:
        return " ".join(self.clauses)


@dataclass(frozen=True)
class ExistingIndex:
    name: str
    shape: Shape
    valid: bool
    primary: bool
    unique: bool
    immediate: bool
    required: bool  # by a constraint, as the replica identity, or for CLUSTER
    attached: bool  # to a partitioned index
    bytes: int


@dataclass(frozen=True)
class Activity:
    """The table's counters since statistics were last reset."""

    seconds: float
    inserts: int
    updates: int
    hot_updates: int
    deletes: int
    changes_since_analyze: int


@dataclass(frozen=True, eq=False)
class Table:
    oid: int
    schema: str
    name: str
    kind: str  # pg_class.relkind
    visible: bool  # its bare name finds it on the caller's search_path
    temporary: bool
    owned: bool
    row_security_enabled: bool  # it applies to some role
    has_column_grants: bool  # some role may read only some of its columns
    has_children: bool
    rows: float
    pages: int
    all_visible: float
    has_long_values: bool
    analyzed: bool
    partition_key: tuple[str, ...]
    activity: Activity
    columns: Mapping[str, Column] = field(repr=False)
    indexes: tuple[ExistingIndex, ...] = field(repr=False)
    partitions: tuple["Table", ...] = field(repr=False)

    @property
    def sql(self) -> str:
        return qualified("pg_temp" if self.temporary else self.schema, self.name)

    @property
    def label(self) -> str:
        return identifier(self.name) if self.visible else self.sql

    @property
    def own_rows(self) -> str:
        """The table for a FROM clause, with its partitions but without inheritance children."""
        return self.sql if self.kind == "p" else f"ONLY {self.sql}"

    @property
    def bytes(self) -> int:
        return self.pages * PAGE_BYTES

    @property
    def readable_columns(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if column.readable}

    @property
    def indexed_columns(self) -> set[str]:
        """The columns that some index depends on. An update that changes one cannot be HOT."""
        return {name for leaf in self.leaves for old in leaf.indexes for name in old.shape.columns}

    @cached_property
    def leaves(self) -> tuple["Table", ...]:
        if self.kind != "p":
            return (self,)
        return tuple(leaf for partition in self.partitions for leaf in partition.leaves)

    @cached_property
    def leaves_by_name(self) -> dict[str, "Table"]:
        return {leaf.name: leaf for leaf in self.leaves}

    @property
    def family(self) -> list["Table"]:
        """The table and its partitions at every level, parents first."""
        return [self, *(member for partition in self.partitions for member in partition.family)]

    @property
    def is_stale(self) -> bool:
        """Whether its changes since ANALYZE exceed twice autovacuum's default threshold."""
        return self.activity.changes_since_analyze > 100 + 0.2 * self.rows

    def explains_by_change(self, rows: float) -> bool:
        """Whether changes since ANALYZE could explain an estimate that misses `rows` rows."""
        return self.is_stale or self.activity.changes_since_analyze >= max(100, rows / 2)

    @property
    def why_no_index(self) -> str | None:
        if self.schema in ("pg_catalog", "information_schema"):
            return "it is a system catalog"
        return "it is a foreign table: index it on its own server" if self.kind == "f" else None

    def index_named(self, name: str | None) -> ExistingIndex | None:
        return self._indexes_by_name.get(name or "")

    @cached_property
    def _indexes_by_name(self) -> dict[str, ExistingIndex]:
        return {index.name: index for leaf in self.leaves for index in leaf.indexes}

    def has_index(self, shape: Shape) -> bool:
        """Whether a valid index covers the shape, on every partition if there are any."""
        return all(
            any(index.valid and index.shape.covers(shape) for index in leaf.indexes)
            for leaf in self.leaves
            if leaf.kind != "f"
        )

    @cached_property
    def unique_keys(self) -> list[frozenset[str]]:
        """Sets of columns in which no two rows agree, NULLs aside."""
        return [
            frozenset(key.column or "" for key in index.shape.keys)
            for index in self.indexes
            if index.valid and index.unique and index.immediate and not index.shape.where
            if all(key.column and not (key.opclass or key.collation) for key in index.shape.keys)
        ]


@dataclass(frozen=True)
class ForeignKey:
    name: str
    table: Table
    columns: tuple[str, ...]
    target: Table
    target_columns: tuple[str, ...]
    cascades: bool  # on delete
    validated: bool
    deferrable: bool
    enforced: bool
    has_period: bool  # its last column is a range, which the target's rows need only cover

    @property
    def guarantees_match(self) -> bool:
        """Whether each row with no NULL in the key has a row in the target with equal values."""
        return self.validated and not self.has_period

    @property
    def equality_columns(self) -> tuple[str, ...]:
        """The columns that its checks compare with `=`."""
        return self.columns[:-1] if self.has_period else self.columns

    def is_searchable_by(self, shape: Shape) -> bool:
        """Whether an index of this shape finds the rows that refer to a row of the target."""
        lead = shape.keys[0]
        if shape.where not in (None, f"{lead.sql} IS NOT NULL"):
            return False
        if shape.method == "gist":
            return lead.column in self.columns
        return shape.method in ("btree", "hash") and lead.column in self.equality_columns

    @property
    def indexed(self) -> bool:
        """Whether an index serves its checks, so that they need not read the table."""
        return all(
            any(index.valid and self.is_searchable_by(index.shape) for index in leaf.indexes)
            for leaf in self.table.leaves
        )
