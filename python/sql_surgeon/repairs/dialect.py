"""A query written for SQLite or MySQL.

SELECT IFNULL(a, 0) FROM t LIMIT 5, 10   ->   SELECT COALESCE(a, 0) FROM t LIMIT 10 OFFSET 5
"""

from collections.abc import Iterator
from contextlib import suppress

from sql_surgeon.repairs.fault import Fault, Repair

_DIALECTS = {"sqlite": "SQLite", "mysql": "MySQL"}


def propose(fault: Fault) -> Iterator[Repair]:
    from sql_surgeon.dialects import to_postgres  # most repairs need no sqlglot

    if not fault.error.from_text:
        return
    schema = {
        source.table.name: {
            name: column.base_type for name, column in source.table.readable_columns.items()
        }
        for source in fault.sources()
    }
    for dialect, label in _DIALECTS.items():
        with suppress(ValueError):
            sql = to_postgres(fault.sql, dialect, schema)
            yield Repair(sql, f"Translated it from {label}.", guess=True, translates=True)
