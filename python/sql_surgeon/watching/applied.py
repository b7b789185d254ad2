"""Finds a stored change in the database, by what it does and whatever its name."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.schema import ExistingIndex, Key, Shape, Table
from sql_surgeon.database.statistics import statistics_objects
from sql_surgeon.indexes import recipe
from sql_surgeon.notes import Note
from sql_surgeon.trials.index import Index
from sql_surgeon.tuning.change import AddIndex, AddStatistics, Defined, Maintain, Redefine
from sql_surgeon.watching.history import array

Stored = Mapping[str, Any]  # a change in its JSON form

_NO_WORDS = Note("", {})
# A backend reports its counts late, so this one's own are added.
_SCANS = """
SELECT coalesce(sum(pg_stat_get_numscans(indexrelid) + pg_stat_get_xact_numscans(indexrelid)), 0)
    ::float8 AS scans
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid = ANY ($1::oid[]) AND relname::text IN (SELECT json_array_elements_text($2::json))
"""
_ANALYZED = """
SELECT FROM unnest($1::oid[]) oid
WHERE greatest(pg_stat_get_last_analyze_time(oid), pg_stat_get_last_autoanalyze_time(oid))
    > to_timestamp($2::float8)
"""


class Applied(NamedTuple):
    undo: list[str] | None = None  # by the names that it really has; None leaves the advised undo
    indexes: frozenset[str] = frozenset()  # that it built
    scans: float | None = None  # of those


def find(catalog: Catalog, change: Stored, advised_at: float) -> Applied | None:
    """Looks for a change to a table or a definition. Returns None if it is not in place."""
    if change["type"] == "Redefine":
        before = Defined(**change["before"])
        redefine = Redefine(change["sql"], change["undo"], before, _NO_WORDS, _NO_WORDS)
        return Applied() if redefine.is_applied(catalog) else None
    if not (table := catalog.find(change["schema"], change["table"])):
        return None
    match change["type"]:
        case "AddIndex":
            return _index(catalog, table, _shape(change))
        case "AddStatistics":
            return _statistics(catalog, table, change)
        case "DropIndex":
            is_applied = not _has_index(table, change["name"], _shape(change))
        case "Analyze":
            oids = array(part.oid for part in table.family)
            is_applied = bool(catalog.db.query(_ANALYZED, oids, repr(advised_at)))
        case "Maintain":
            is_applied = _maintenance(table, change).is_applied(catalog)
        case _:
            is_applied = False
    return Applied() if is_applied else None


def _shape(change: Stored) -> Shape:
    keys = tuple(Key(**key) for key in change["keys"])
    return Shape(keys, change["method"], tuple(change["include"]), change["where"])


def _index(catalog: Catalog, table: Table, shape: Shape) -> Applied | None:
    if not AddIndex.of(Index(table, shape)).is_applied(catalog):
        return None
    found = [(part, index) for part in table.family if (index := _closest(part, shape))]
    undo = [
        recipe.drop(part, index.name, if_exists=True)
        for part, index in found
        if not (index.attached or index.required or index.unique)
    ]
    names = frozenset(index.name for _, index in found)
    oids = array(part.oid for part, _ in found)
    scans = catalog.db.query(_SCANS, oids, json.dumps(sorted(names)))[0]["scans"]
    return Applied(undo, names, scans)


def _has_index(table: Table, name: str, shape: Shape) -> bool:
    """Whether the table has the index, under this name or another.

    A unique index of the same shape is not it, as no advice drops one in passing.
    """
    return any(i.name == name or (i.shape == shape and not i.unique) for i in table.indexes)


def _closest(table: Table, shape: Shape) -> ExistingIndex | None:
    covering = (index for index in table.indexes if index.valid and index.shape.covers(shape))
    return min(covering, key=lambda index: len(str(index.shape)), default=None)


def _statistics(catalog: Catalog, table: Table, change: Stored) -> Applied | None:
    keys = tuple(map(Key, change["keys"]))
    wanted = AddStatistics(table, keys, (), change["target"], change["n_distinct"])
    if not wanted.is_applied(catalog):
        return None
    if not wanted.is_object:
        return Applied()
    return Applied(
        [
            f"DROP STATISTICS IF EXISTS {name}"
            for leaf in table.leaves
            for name, has in statistics_objects(catalog, leaf).items()
            if has == set(change["keys"])
        ]
    )


def _maintenance(table: Table, change: Stored) -> Maintain:
    return Maintain(
        table,
        change["task"],
        change["sql"],
        _NO_WORDS,
        _NO_WORDS,
        before=change["before"],
        index=change["index"],
        parameters=tuple(change["parameters"].items()),
    )
