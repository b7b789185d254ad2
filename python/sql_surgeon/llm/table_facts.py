"""A table as the model sees it: only the columns that the caller may read."""

from collections.abc import Set

from sql_surgeon.database.schema import Column, ExistingIndex, ForeignKey, Table
from sql_surgeon.errors import QueryError
from sql_surgeon.llm.disclosure import Disclosure
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.session import Session
from sql_surgeon.units import clipped, counted, number, percent

_MOST_COLUMNS = 60
_LONGEST_COMMENT = 200
_LONGEST_EXAMPLE = 60
_EXAMPLE_SECONDS = 1
_COMMENTS = """
SELECT attname AS name, description FROM pg_description
LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
WHERE classoid = 'pg_class'::regclass AND objoid = $1::oid
"""


def table_facts(
    session: Session, table: Table, disclosure: Disclosure, used: Set[str], *, tuning: bool
) -> dict[str, object]:
    """`used` are the names to keep of a wide table. `tuning` adds indexes and statistics."""
    readable = list(table.readable_columns.values())
    kept = sorted(readable, key=lambda column: column.name not in used)[:_MOST_COLUMNS]
    columns = [column for column in readable if column in kept]
    names = set(table.readable_columns)
    comments = {
        row["name"]: clipped(row["description"], _LONGEST_COMMENT)
        for row in session.db.query(_COMMENTS, str(table.oid))
    }
    indexes = [i for i in table.indexes if i.valid and i.shape.columns <= names]
    keys = [
        key
        for key in session.catalog.foreign_keys(table)
        if key.table is table and set(key.columns) <= names
        if all(key.target.columns[name].readable for name in key.target_columns)
    ]
    facts: dict[str, object] = {
        "view" if table.kind == "v" else "table": table.label,
        "comment": comments.get(None),
        "columns": ", ".join(_column(column, comments.get(column.name)) for column in columns),
        "keys": [*(disclosure.sql(_index(i)) for i in indexes if i.unique), *map(_key, keys)],
        "examples": _examples(session, table, columns),
    }
    if tuning:
        facts |= {
            "size": counted(table.rows, "row"),
            "partitioned_by": ", ".join(map(identifier, table.partition_key)),
            "indexes": [disclosure.sql(_index(index)) for index in indexes if not index.unique],
            "statistics": [_statistics(c) for c in columns if c.name in used and c.distinct],
        }
    return {name: value for name, value in facts.items() if value}


def _column(column: Column, comment: str | None) -> str:
    text = f"{identifier(column.name)} {column.type}{' NOT NULL' * column.not_null}"
    return f"{text} /* {comment} */" if comment else text


def _index(index: ExistingIndex) -> str:
    kind = "PRIMARY KEY" if index.primary else "UNIQUE" if index.unique else identifier(index.name)
    return f"{kind} {index.shape}"


def _key(key: ForeignKey) -> str:
    own, other = (", ".join(map(identifier, names)) for names in (key.columns, key.target_columns))
    return f"FOREIGN KEY ({own}) REFERENCES {key.target.label} ({other})"


def _statistics(column: Column) -> str:
    return (
        f"{identifier(column.name)}: {number(column.distinct or 0)} distinct,"
        f" {percent(column.null_share)} NULL, correlation {column.correlation:.1f}"
    )


def _examples(session: Session, table: Table, columns: list[Column]) -> list[str]:
    """The first rows, read as the caller. A view could run anything, so it gives none."""
    count = session.settings.schema_examples
    if not (count and columns and session.settings.execute) or table.kind in ("v", "f"):
        return []
    values = ", ".join(
        f"pg_catalog.left({identifier(column.name)}::text, {_LONGEST_EXAMPLE})"
        for column in columns
    )
    rows = f"SELECT ROW({values})::text AS line FROM {table.sql} LIMIT {count}"
    try:
        sql = f"SELECT pg_catalog.json_agg(line) FROM ({rows}) lines"
        return list(session.fetch(sql, _EXAMPLE_SECONDS) or [])
    except QueryError as error:
        session.note(f"The model got no example rows of {table.label}: {error}.")
        return []
