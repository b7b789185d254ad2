"""Changing a function, a policy or a view."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.naming import Names
from sql_surgeon.notes import Note
from sql_surgeon.record import Evidence
from sql_surgeon.tuning.change.base import Change, Step

_DEFINITIONS = {
    "function": "SELECT pg_get_functiondef(oid) AS sql FROM pg_proc WHERE oid = $1::oid",
    "view": "SELECT pg_get_viewdef(oid) AS sql FROM pg_class WHERE oid = $1::oid",
    "policy": "SELECT pg_get_expr(polqual, polrelid) AS sql FROM pg_policy WHERE oid = $1::oid",
}


class Defined(NamedTuple):
    """An object of the database, and its definition as the server prints it."""

    kind: Literal["function", "view", "policy"]
    oid: int
    sql: str | None

    @staticmethod
    def now(catalog: Catalog, kind: Literal["function", "view", "policy"], oid: int) -> "Defined":
        rows = catalog.db.query(_DEFINITIONS[kind], str(oid))
        return Defined(kind, oid, rows[0]["sql"] if rows else None)


@dataclass(frozen=True)
class Redefine(Change):
    sql: str
    undo_sql: str = field(compare=False)
    before: Defined = field(compare=False)
    label: Note = field(compare=False)  # follows "With" in the summary
    cause: Note = field(compare=False)
    evidence: Evidence = field(default="estimated", compare=False)

    def statements(self, names: Names) -> list[Step]:
        return [Step("definition", self.sql)]

    def undo(self, names: Names) -> list[str]:
        return [self.undo_sql]

    def is_applied(self, catalog: Catalog) -> bool:
        """Whether the object has gained and lost at least half the words that this change would.

        The texts cannot be compared whole, as the server prints a definition in its own way.
        """
        now = Defined.now(catalog, self.before.kind, self.before.oid)
        if now.sql in (None, self.before.sql):  # None if it was dropped
            return False
        before, after, new, old = map(_words, (self.before.sql, now.sql, self.sql, self.undo_sql))
        to_gain, to_lose = new - old, (old - new) & before  # a default is not printed
        done = (to_gain & (after - before)) + (to_lose & (before - after))
        return 2 * done.total() >= (to_gain + to_lose).total()

    def definition(self) -> dict[str, Any]:
        return {"sql": self.sql, "undo": self.undo_sql, "before": self.before._asdict()}


def _words(sql: str | None) -> Counter[str]:
    """Counts the words and numbers of a definition, with those in a function's quoted body."""
    return Counter(re.findall(r"\w+", (sql or "").lower()))
