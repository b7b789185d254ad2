"""The statements that build an index without blocking writers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.schema import ExistingIndex, Shape, Table
from sql_surgeon.indexes.existing import invalid_twin
from sql_surgeon.text.quoting import free_name, identifier, qualified
from sql_surgeon.trials.what_if import Index


@dataclass(frozen=True)
class Step:
    sql: str
    purpose: str = ""


class Recipes:
    """Remembers the names that it has given, so that no two statements of a script collide."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._taken: dict[str, set[str]] = {}

    def steps(self, index: Index) -> list[Step]:
        table, shape = index.table, index.shape
        if twin := invalid_twin(index):
            return [Step(f"REINDEX INDEX CONCURRENTLY {qualified(table.schema, twin.name)}")]
        leaves = [leaf for leaf in table.leaves if leaf.kind != "f"]
        if len(leaves) < len(table.leaves):  # a parent's index would stay invalid for good
            return [self._create(leaf, shape)[1] for leaf in leaves if not leaf.has_index(shape)]
        return list(self._tree(table, shape, parent=None))

    def _tree(self, table: Table, shape: Shape, parent: str | None) -> Iterator[Step]:
        """A partitioned table takes no CONCURRENTLY: declare its index, build each part, attach."""
        if parent and (ready := _attachable(table, shape)):
            name = qualified(table.schema, ready.name)
        else:
            name, step = self._create(table, shape)
            yield step
            for partition in table.partitions:
                yield from self._tree(partition, shape, name)
        if parent:
            yield Step(
                f"ALTER INDEX {parent} ATTACH PARTITION {name}",
                "Attaches it to the parent's index.",
            )

    def _create(self, table: Table, shape: Shape) -> tuple[str, Step]:
        columns = [column.name for key in shape.keys for column in key.expression.columns]
        stem = re.sub(r"\s+", "_", "_".join([table.name, *dict.fromkeys(columns)]))
        name = self.free_name(table.schema, stem, "_idx")
        how, only = ("", "ONLY ") if table.kind == "p" else ("CONCURRENTLY ", "")
        sql = f"CREATE INDEX {how}{identifier(name)} ON {only}{table.sql} {shape}"
        purpose = "Declares" if table.kind == "p" else "Builds"
        return qualified(table.schema, name), Step(sql, f"{purpose} it on {table.label}.")

    def free_name(self, schema: str, stem: str, suffix: str) -> str:
        taken = self._taken.setdefault(schema, set())
        while self._catalog.has_name(schema, name := free_name(stem, suffix, taken)):
            pass
        return name


def _attachable(partition: Table, shape: Shape) -> ExistingIndex | None:
    equal = (index for index in partition.indexes if index.shape == shape)
    return next((i for i in equal if i.valid and not i.attached and not i.unique), None)
