"""Temporary copies of a query's tables, on which real indexes block nobody."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sql_surgeon.database.schema import ExistingIndex, Table
from sql_surgeon.errors import NOT_SUPPORTED, QueryError
from sql_surgeon.plan.tree import Plan
from sql_surgeon.text.lexer import Token, significant
from sql_surgeon.text.names import dotted_names, moved_to_temp
from sql_surgeon.text.quoting import free_name, identifier, qualified
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.query import Query, explain
from sql_surgeon.trials.sampling import matching_rows, sample_query
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted

_TEMP_NAMES = "SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()"
_SIZE = "SELECT pg_relation_size($1::regclass) AS bytes"
_RELATIONS_NAMED = """
SELECT DISTINCT relname FROM pg_class
WHERE relname = ANY (ARRAY(SELECT json_array_elements_text($1::json)::name))
  AND relkind IN ('r', 'p', 'm', 'v', 'f')
"""
_COLUMN_DEFINITIONS = """
SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                            'COLLATE ' || nullif(attcollation, 0)::regcollation::text,
                            'GENERATED ALWAYS AS (' || pg_get_expr(adbin, adrelid) || ') VIRTUAL'),
                  ', ' ORDER BY attnum) AS sql
FROM pg_attribute
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated = 'v'
WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
"""


def stored_columns(table: Table) -> list[str]:
    """The columns whose values a copy of the table stores.

    A virtual generated column stays virtual, so that an index on its expression serves it. But it
    is stored if the copy lacks some columns, which the expression may need.
    """
    readable = table.readable_columns
    if len(readable) < len(table.columns):
        return list(readable)
    return [name for name, column in readable.items() if not column.virtual]


def stored_list(table: Table) -> str:
    return ", ".join(map(identifier, stored_columns(table)))


class Sandbox:
    def __init__(self, session: Session, rows: int) -> None:
        self.session = session
        self.rows = rows
        self._taken = {row["relname"] for row in session.db.query(_TEMP_NAMES)}
        self._names: dict[Table, str] = {}
        self.copied_indexes: dict[tuple[Table, str], str] = {}  # by the names of the real ones

    def sql(self, table: Table) -> str:
        if table not in self._names:
            raise QueryError(
                NOT_SUPPORTED, f"the query names a partition, so {table.label} was not copied"
            )
        return qualified("pg_temp", self._names[table])

    def free_name(self, stem: str) -> str:
        return free_name(stem, "", self._taken)

    def index_bytes(self, name: str) -> float:
        return float(self.session.db.query(_SIZE, qualified("pg_temp", name))[0]["bytes"])

    @property
    def tables(self) -> list[Table]:
        return [table for table in self._names if table.kind != "v"]

    @property
    def complete(self) -> bool:
        return all(table.rows <= self.rows for table in self._names)

    @property
    def description(self) -> str:
        if self.complete:
            return "a full copy of each table"
        return f"a sample of up to {counted(self.rows, 'row')} a table"

    def copy(self, table: Table, ctids: Sequence[str] = (), *, indexes: bool = True) -> None:
        """Copies a sample of a table, with its indexes.

        The copy takes the table's own name if that is free, so that a bare name finds it.
        """
        self._names[table] = self._names.get(table) or self.free_name(table.name)
        copy = self.sql(table)
        statements = self._table_statements(table, ctids)
        for index in _indexes_of(table) if indexes else ():
            if index.valid and index.shape.columns <= table.readable_columns.keys():
                statements.append(self._index_statement(table, index))
        self.session.progress(f"copying a sample of {table.label}")
        self.session.build("; ".join([*statements, f"ANALYZE {copy}"]))

    def _table_statements(self, table: Table, ctids: Sequence[str]) -> list[str]:
        copy, columns = self.sql(table), stored_list(table)
        sample = sample_query(table, columns, self.rows, list(ctids))
        if stored_columns(table) == list(table.readable_columns):
            return [f"CREATE TABLE {copy} AS {sample}"]
        definitions = self.session.db.query(_COLUMN_DEFINITIONS, str(table.oid))[0]["sql"]
        return [f"CREATE TABLE {copy} ({definitions})", f"INSERT INTO {copy} ({columns}) {sample}"]

    def _index_statement(self, table: Table, index: ExistingIndex) -> str:
        self.copied_indexes[table, index.name] = self.free_name(index.name)
        copy, name = self.sql(table), identifier(self.copied_indexes[table, index.name])
        on_whole_table = index in table.indexes
        is_temporal = index.unique and index.shape.method == "gist"
        if index.primary and on_whole_table:  # GROUP BY can depend on it
            columns = ", ".join(key.sql for key in index.shape.keys)
            if is_temporal:
                columns += " WITHOUT OVERLAPS"
            return f"ALTER TABLE {copy} ADD CONSTRAINT {name} PRIMARY KEY ({columns})"
        unique = "UNIQUE " if index.unique and on_whole_table and not is_temporal else ""
        return f"CREATE {unique}INDEX {name} ON {copy} {index.shape}"

    def fill(self, baseline: Baseline, *others: Query) -> None:
        """Copy what the baseline's query and its variants read, and rebuild their views on it."""
        session = self.session
        named = [r for q in (baseline.query, *others) for r in self._named_relations(q.tokens)]
        relations = list(dict.fromkeys([*named, *baseline.tables.values()]))
        if any(relation.temporary or relation.has_children for relation in relations):
            raise QueryError(
                NOT_SUPPORTED, "temporary tables and inheritance trees cannot be copied"
            )
        for relation in sorted(relations, key=lambda relation: not relation.visible):
            self._names[relation] = self.free_name(relation.name)
        seconds = min(session.settings.query_timeout, session.settings.search_timeout)
        matches = matching_rows(session, baseline, self.rows, seconds)
        planned = {table for query in others for table in self._planned_tables(query)}
        planned |= {part for table in baseline.tables.values() for part in table.family}
        for table in (relation for relation in relations if relation.kind != "v"):
            if table in planned and (table in named or not set(table.family) & set(named)):
                self.copy(table, matches.get(table, ()))
            else:  # only a column or an alias had its name, or the plan never reads it
                del self._names[table]
        for view in (relation for relation in relations if relation.kind == "v"):
            definition = self._moved(session.catalog.view_definition(view))
            session.build(f"CREATE VIEW {self.sql(view)} AS {definition}")

    def _planned_tables(self, query: Query) -> list[Table]:
        return list(self.session.catalog.roots_of(explain(self.session, query).relations).values())

    def _named_relations(self, tokens: Sequence[Token]) -> Iterator[Table]:
        """The tables and views that a text may name; a view comes after those that it names."""
        catalog = self.session.catalog
        names = list(dict.fromkeys(name.relation for name in dotted_names(tokens)))
        rows = self.session.db.query(_RELATIONS_NAMED, json.dumps([name for _, name in names]))
        existing = {row["relname"] for row in rows}
        for relation in filter(
            None, (catalog.find(*name) for name in names if name[1] in existing)
        ):
            if relation.kind == "v":
                yield from self._named_relations(significant(catalog.view_definition(relation)))
            yield relation

    def _moved(self, sql: str) -> str:
        return moved_to_temp(sql, {(t.schema, t.name): name for t, name in self._names.items()})

    def query(self, original: Query) -> Query:
        """The same query on the copies. Raises if its plan would still read a real table."""
        settings = {
            **original.settings,
            "search_path": self.session.server.temp_first,
            "hypopg.enabled": "off",
        }
        query = replace(original, sql=self._moved(original.sql), settings=settings)
        _require_copies_only(explain(self.session, query))
        return query


def _indexes_of(table: Table) -> list[ExistingIndex]:
    """The indexes for a table's copy: its own, and those that all its partitions have."""
    shared = (
        [i for i in table.leaves[0].indexes if table.has_index(i.shape)] if table.leaves else []
    )
    own = {index.shape for index in table.indexes}
    return [*(index for index in shared if index.shape not in own), *table.indexes]


def _require_copies_only(plan: Plan) -> None:
    for schema, name in plan.relations:
        if not schema.startswith("pg_temp"):
            raise QueryError(NOT_SUPPORTED, f"the query would still read {qualified(schema, name)}")


@contextmanager
def open_sandbox(session: Session, rows: int | None = None) -> Iterator[Sandbox]:
    if reason := session.why_no_copies:
        raise QueryError(NOT_SUPPORTED, reason)
    with session.db.scratch(), session.temporary_tables_last():
        yield Sandbox(
            session, min(rows or session.settings.sandbox_rows, session.settings.sandbox_rows)
        )
