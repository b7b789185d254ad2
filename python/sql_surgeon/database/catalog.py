"""Reads tables, with their columns, indexes and statistics, and remembers them for one call."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import NamedTuple

from sql_surgeon.database import catalog_queries as queries
from sql_surgeon.database.protocol import Database, Row
from sql_surgeon.database.schema import (
    Activity,
    Column,
    ExistingIndex,
    ForeignKey,
    Key,
    Shape,
    Table,
    ValueType,
)
from sql_surgeon.text.expression import Expression
from sql_surgeon.text.names import without_schemas
from sql_surgeon.text.quoting import identifier

_ROW_OVERHEAD = 28
_USABLE_PAGE_BYTES = 8168
_DESCENDING, _NULLS_FIRST = 1, 2

Name = tuple[str, str]


class Extension(NamedTuple):
    schema: str
    version: str


class Function(NamedTuple):
    name: str
    volatile: bool
    compiled: bool
    aggregate: bool
    returns_set: bool
    built_in: bool
    schema: str
    immutable: bool


class OperatorClass(NamedTuple):
    method: str
    type: str  # without its schema
    built_in_type: bool
    default: bool
    spelled: str | None  # in the caller's CREATE INDEX, where the default needs no name

    def is_for(self, type_name: str) -> bool:
        return type_name.partition("(")[0].rpartition(".")[2].strip('"') == self.type


class Operator(NamedTuple):
    schema: str
    left: str
    right: str
    orders_type: bool  # it agrees with ORDER BY and GROUP BY, being of a default B-tree class


class Catalog:
    def __init__(self, db: Database, search_path: Sequence[str]) -> None:
        self.db = db
        self.search_path = search_path
        self._tables: dict[int, Table] = {}
        self._operators: dict[str, list[Operator]] = {}
        self._classes: dict[str | None, list[OperatorClass]] = {}
        self._value_types: dict[tuple[int, int, int | None], ValueType] = {}

    def roots_of(self, names: Iterable[Name]) -> dict[Name, Table]:
        """For each relation that exists, the table at the top of its partition tree."""
        rows = self.db.query(queries.ROOTS, json.dumps(sorted(set(names))))
        self._load(row["root"] for row in rows)
        return {(row["schema"], row["name"]): self._tables[row["root"]] for row in rows}

    def find(self, schema: str | None, name: str) -> Table | None:
        """The table or view that the caller means by a name."""
        return self.find_first([schema] if schema else self.search_path, name)

    def find_first(self, schemas: Sequence[str], name: str) -> Table | None:
        """The table or view of this name in the first of the schemas that has one."""
        rows = self.db.query(queries.ROOTS, json.dumps([(each, name) for each in schemas]))
        if row := min(rows, key=lambda row: schemas.index(row["schema"]), default=None):
            self._load([row["root"]])
            return self._tables[row["oid"]]
        return None

    def tables(self, oids: Collection[int]) -> list[Table]:
        """The tables with these OIDs that still exist.

        A partition is read without the rest of its tree.
        """
        self._load(oids)
        return [self._tables[oid] for oid in oids if oid in self._tables]

    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        """The keys that lead to the table, or from it."""
        rows = self.db.query(queries.FOREIGN_KEYS, str(table.oid))
        self._load(oid for row in rows for oid in (row.pop("root"), row.pop("target_root")))
        for row in rows:
            row |= {name: self._tables[row[name]] for name in ("table", "target")}
            row |= {name: tuple(row[name]) for name in ("columns", "target_columns")}
        return [ForeignKey(**row) for row in rows]

    def functions(self, names: Iterable[str]) -> list[Function]:
        rows = self.db.query(queries.FUNCTIONS, json.dumps(sorted(set(names))))
        return [Function(**row) for row in rows]

    def operators(self, symbol: str) -> list[Operator]:
        """Every operator with this symbol, in any schema."""
        if symbol not in self._operators:
            rows = self.db.query(queries.OPERATORS, symbol)
            self._operators[symbol] = [Operator(**row) for row in rows]
        return self._operators[symbol]

    def operator_classes(self, symbol: str | None) -> list[OperatorClass]:
        """The operator classes that have an operator with this symbol, the defaults first."""
        if symbol not in self._classes:
            rows = self.db.query(queries.OPERATOR_CLASSES, symbol, json.dumps(self.search_path))
            self._classes[symbol] = [OperatorClass(**row) for row in rows]
        return self._classes[symbol]

    @cached_property
    def indexable_functions(self) -> set[str]:
        """The names of extensions' tests, such as ST_DWithin, that the planner can index."""
        return {row["name"] for row in self.db.query(queries.INDEXABLE_FUNCTIONS)}

    def value_type(self, oid: int, modifier: int, collation: int | None = None) -> ValueType:
        """Describe a type, under its own collation unless one is given."""
        key = oid, modifier, collation
        if key not in self._value_types:
            values = (None if number is None else str(number) for number in key)
            self._value_types[key] = ValueType(**self.db.query(queries.VALUE_TYPE, *values)[0])
        return self._value_types[key]

    @cached_property
    def added_casts(self) -> set[tuple[str, str]]:
        """The source and target type of each cast that a user or an extension has created."""
        return {(row["source"], row["target"]) for row in self.db.query(queries.ADDED_CASTS)}

    @cached_property
    def has_volatile_operators(self) -> bool:
        """Whether any added operator or cast is volatile.

        A query can then be volatile without naming a function.
        """
        return bool(self.db.query(queries.UNNAMED_VOLATILE))

    def has_name(self, schema: str, name: str) -> bool:
        """Whether the schema has a relation or a statistics object of this name."""
        return bool(self.db.query(queries.NAMED, schema, name))

    def opclass(self, extension: str, name: str) -> str:
        """An extension's operator class, qualified unless the caller's search_path finds it."""
        created = self.created_extensions.get(extension)
        hidden = created and created.schema not in self.search_path
        return f"{identifier(created.schema)}.{name}" if created and hidden else name

    def is_barrier(self, view: Table) -> bool:
        """Whether the view has security_barrier set."""
        return bool(self.db.query(queries.BARRIER, str(view.oid)))

    def view_definition(self, view: Table) -> str:
        return str(self.db.query(queries.VIEW_DEFINITION, str(view.oid))[0]["sql"]).rstrip(";")

    @cached_property
    def created_extensions(self) -> dict[str, Extension]:
        rows = self.db.query(queries.CREATED_EXTENSIONS)
        return {row["name"]: Extension(row["schema"], row["version"]) for row in rows}

    @cached_property
    def available_extensions(self) -> set[str]:
        return {row["name"] for row in self.db.query("SELECT name FROM pg_available_extensions()")}

    def _load(self, roots: Iterable[int]) -> None:
        missing = sorted(set(roots) - set(self._tables))
        if not missing:
            return
        rows = self.db.query(queries.TABLES, json.dumps(missing))
        oids = json.dumps([row["oid"] for row in rows])
        indexes: dict[int, list[ExistingIndex]] = defaultdict(list)
        for row in self.db.query(queries.INDEXES, oids):
            indexes[row.pop("table")].append(_index(row, self.search_path))
        # Autovacuum never analyzes a partitioned table, so its largest partition stands in.
        largest = {row["root"]: row["oid"] for row in sorted(rows, key=lambda row: row["pages"])}
        columns: dict[int, list[Row]] = defaultdict(list)
        for row in self.db.query(queries.COLUMNS, json.dumps(list(largest.items()))):
            columns[row.pop("table")].append(row)
        partitions: dict[int, list[Table]] = defaultdict(list)
        shared: dict[int, dict[str, Column]] = defaultdict(dict)
        for row in rows:  # partitions come before their parents
            self.db.check_cancel()
            oid, root = row["oid"], row["root"]
            width = _ROW_OVERHEAD + sum(column["width"] for column in columns[root])
            found = [schema for schema in self.search_path if schema in row["namesakes"]]
            table = Table(
                **{name: row[name] for name in queries.PLAIN_TABLE_FIELDS},
                visible=found[:1] == [row["schema"]],
                rows=row["pages"] * (row["rows_per_page"] or _USABLE_PAGE_BYTES / width),
                partition_key=tuple(row["partition_key"]),
                activity=Activity(row["seconds"], *row["counters"]),
                columns=shared[root],
                indexes=tuple(indexes[oid]),
                partitions=tuple(partitions[oid]),
            )
            self._tables[oid] = table = _summed(table) if table.partitions else table
            partitions[row["parent"]].append(table)
            if oid == root:
                shared[root].update({c["name"]: _column(c, table.rows) for c in columns[root]})


def _summed(parent: Table) -> Table:
    parts = parent.partitions
    pages = sum(part.pages for part in parts)
    _, *counters = map(sum, zip(*(astuple(part.activity) for part in parts), strict=True))
    return replace(
        parent,
        rows=sum(part.rows for part in parts),
        pages=pages,
        all_visible=sum(part.all_visible * part.pages for part in parts) / max(1, pages),
        has_long_values=any(part.has_long_values for part in parts),
        analyzed=all(part.analyzed or not part.pages for part in parts),
        activity=Activity(parent.activity.seconds, *counters),
    )


def _column(row: Row, rows: float) -> Column:
    distinct = row["distinct"]
    if distinct is not None:  # a negative figure is a share of the rows
        distinct = max(1.0, -distinct * rows if distinct < 0 else distinct)
    return Column(**row | {"distinct": distinct})


def _index(row: Row, search_path: Sequence[str]) -> ExistingIndex:
    def spelled(sql: str | None) -> str | None:
        """The text as the caller's plans spell it, so that the two can be compared."""
        return sql and Expression.parse(without_schemas(sql, search_path)).bare.text

    keys = tuple(
        Key(
            spelled(key["sql"]) or "",
            bool(key["options"] & _DESCENDING),
            bool(key["options"] & _NULLS_FIRST),
            spelled(key["opclass"]),
            spelled(key["collation"]),
        )
        for key in json.loads(row.pop("keys"))
    )
    shape = Shape(keys, row.pop("method"), tuple(row.pop("include")), spelled(row.pop("where")))
    return ExistingIndex(shape=shape, **row)
