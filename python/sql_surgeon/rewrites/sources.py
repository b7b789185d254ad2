"""A statement's tables and columns, and what the catalog proves about them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from sql_surgeon.database.schema import Column, Table
from sql_surgeon.rewrites.syntax import Declined, require
from sql_surgeon.text.quoting import identifier

Columns = dict[str, Column | None]


@dataclass(eq=False)
class Source:
    """An item of a FROM clause."""

    alias: str
    node: exp.Expr
    join: exp.Join | None
    table: Table | None  # if it is a real table, whose constraints hold for every row read
    columns: Columns | None  # None if they are not known
    nullable: bool = False  # through an outer join or a grouping set

    @property
    def sql(self) -> str:
        return identifier(self.alias)

    def has_key_in(self, names: Iterable[str]) -> bool:
        """No two of its rows agree in all these columns."""
        return self.key(set(names)) is not None

    def key(self, among: set[str] | None = None) -> list[str] | None:
        table = self.table
        for key in sorted(table.unique_keys, key=len) if table else ():
            if (
                table
                and all(table.columns[name].not_null for name in key)
                and (among is None or key <= among)
            ):
                return [name for name in table.columns if name in key]
        return None


@dataclass(frozen=True)
class Reference:
    source: Source
    name: str

    @property
    def column(self) -> Column:
        column = (self.source.columns or {}).get(self.name)
        if column is None:
            raise Declined
        return column

    @property
    def not_null(self) -> bool:
        return bool(self.source.table) and not self.source.nullable and self.column.not_null

    @property
    def sql(self) -> str:
        return f"{self.source.sql}.{identifier(self.name)}"

    def groups_like(self, other: "Reference") -> bool:
        """Values that equal one of the other column's are equal to each other too."""
        a, b = self.column, other.column
        alike = (
            a.base_type == b.base_type
            or (a.is_integer and b.is_integer)
            or (a.is_plain_text and b.is_plain_text)
        )
        return alike and a.sortable and a.collation == b.collation


@dataclass(eq=False)
class Scope:
    node: exp.Expr
    outer: "Scope | None"
    sources: list[Source] = field(default_factory=list)
    simple: bool = True  # no USING, NATURAL, RIGHT, FULL or bracketed join

    @property
    def only_source(self) -> Source:
        require(self.simple and len(self.sources) == 1)
        return self.sources[0]
