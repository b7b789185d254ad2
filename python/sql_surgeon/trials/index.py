"""An index that does not exist yet."""

from dataclasses import dataclass, field

from sql_surgeon.database.schema import Shape, Table
from sql_surgeon.record import Source
from sql_surgeon.tuning.calibration import COPY_COLUMNS, COPY_SHARE

NOT_IMMUTABLE = "42P17"
UNBUILDABLE = ("42704", "42804", NOT_IMMUTABLE)  # the first two: no operator class, a wrong one


@dataclass(frozen=True)
class Index:
    table: Table
    shape: Shape
    bytes: float = field(default=0, compare=False)
    extensions: tuple[str, ...] = field(default=(), compare=False)
    # The shapes that hypopg simulates in its place; empty if only a real build can tell.
    stand_ins: tuple[Shape, ...] = field(default=(), compare=False)
    # The end of a query on the table alone, for indexes that a real build must confirm.
    probe: str | None = field(default=None, compare=False)
    # Set if hypopg has no statistics on what the index tests, and so guesses far too many rows.
    is_underrated: bool = field(default=False, compare=False)
    source: Source = field(default="rules", compare=False)
    name: str | None = field(default=None, compare=False)  # if the user chose one

    def __str__(self) -> str:
        return f"{self.table.label} {self.shape}"

    @property
    def is_narrow(self) -> bool:
        """Whether it is a B-tree on one key, with no INCLUDE."""
        shape = self.shape
        return shape.method == "btree" and len(shape.keys) == 1 and not shape.include

    @property
    def repeats_a_key(self) -> bool:
        """Whether it only adds INCLUDE columns to those of a unique index that the table has."""
        columns = frozenset(key.column for key in self.shape.keys)
        return bool(self.shape.include) and columns in self.table.unique_keys

    @property
    def copies_its_table(self) -> bool:
        """Whether its INCLUDE columns make it nearly a second copy of a wide table."""
        return (
            len(self.shape.include) >= COPY_COLUMNS and self.bytes > COPY_SHARE * self.table.bytes
        )


Indexes = frozenset[Index]
NamedIndexes = dict[str, Index]  # by the name that a plan has for each


def in_order(indexes: Indexes) -> list[Index]:
    """The indexes sorted by size.

    Ties between equal plans go by order, so that must not depend on hashing.
    """
    return sorted(indexes, key=lambda index: (index.bytes, str(index)))
