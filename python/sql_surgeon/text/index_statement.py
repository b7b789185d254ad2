"""Takes a CREATE INDEX apart, so that its pieces can be checked and none is run as it stands."""

from dataclasses import dataclass

from sql_surgeon.text.reader import Reader


@dataclass(frozen=True)
class KeyText:
    expression: str
    collation: str | None
    opclass: str | None
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class IndexStatement:
    table: tuple[str | None, str]
    method: str
    keys: tuple[KeyText, ...]
    include: tuple[str, ...] = ()
    where: str | None = None
    name: str | None = None


def read_index_statement(reader: Reader) -> IndexStatement:
    """Reads what follows the words CREATE INDEX."""
    reader.takes("concurrently")
    reader.takes("if", "not", "exists")
    name = None if reader.sees("on") else reader.name()[-1]
    reader.require("on")
    reader.takes("only")
    table = reader.relation()
    method = reader.name()[-1] if reader.takes("using") else "btree"
    keys = tuple(_key(part) for part in reader.items())
    include = tuple(part.name()[-1] for part in reader.items()) if reader.takes("include") else ()
    if reader.takes("with"):  # storage parameters sway no plan
        reader.bracketed()
    where = reader.rest() if reader.takes("where") else None
    return IndexStatement(table, method, keys, include, where, name)


def _key(reader: Reader) -> KeyText:
    expression = reader.expression()
    collation = reader.quoted_name() if reader.takes("collate") else None
    ends = reader.done or any(map(reader.sees, ("asc", "desc", "nulls")))
    opclass = None if ends else reader.quoted_name()
    descending = not reader.takes("asc") and reader.takes("desc")
    nulls_first = reader.takes("nulls", "first") or (
        not reader.takes("nulls", "last") and descending
    )
    reader.require_end()
    return KeyText(expression, collation, opclass, descending, nulls_first)
