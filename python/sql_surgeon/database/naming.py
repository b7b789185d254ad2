"""Names for the objects that a script creates."""

import hashlib
import re
from collections.abc import Sequence

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.schema import Table
from sql_surgeon.text.quoting import NAME_BYTES, free_name


class Names:
    """Gives each object one name, which the database and the rest of the script do not use.

    A name follows from the object's definition, so that separate diagnoses never give one name
    to different objects: `orders_status_idx`, but `orders_status_3f2a_idx` for a partial one.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._taken: dict[str, set[str]] = {}
        self._given: dict[tuple[Table, str], str] = {}

    def of(
        self,
        table: Table,
        columns: Sequence[str],
        suffix: str,
        definition: str,
        *,
        plain: bool,
        wanted: str | None = None,
    ) -> str:
        """The name of one object. `plain` says that the columns alone define it."""
        key = table, suffix + definition
        if key not in self._given:
            stem = re.sub(r"\s+", "_", "_".join([table.name, *columns]))
            names_another = len(columns) > 1 and "_".join(columns) in table.columns
            if wanted:
                stem, suffix = wanted, ""
            elif not plain or names_another or len((stem + suffix).encode()) > NAME_BYTES:
                digest = hashlib.sha256(f"{table.name} {definition}".encode()).hexdigest()
                suffix = f"_{digest[:4]}{suffix}"
            taken = self._taken.setdefault(table.schema, set())
            while self.catalog.has_name(table.schema, name := free_name(stem, suffix, taken)):
                pass
            self._given[key] = name
        return self._given[key]
