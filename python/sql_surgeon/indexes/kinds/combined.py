"""A GIN or GiST index alone, and with an equality column through btree_gin or btree_gist."""

from collections.abc import Iterator

from sql_surgeon.database.schema import Key, Shape
from sql_surgeon.indexes.need import Need, key_of
from sql_surgeon.plan.predicates import Predicate
from sql_surgeon.trials.index import Index

# Types for which both extensions have an operator class: numbers, text, dates, enums and uuid.
_CATEGORIES = ("N", "S", "D", "E")


def alone_and_combined(
    need: Need, method: str, key: Key, test: Predicate, *extensions: str
) -> Iterator[Index]:
    yield need.inverted(Shape((key,), method), [test], *extensions)
    equalities = [
        other for other in need.tests("=") if other in need.filters and _fits(need, other)
    ]
    if equalities and test in need.filters:
        best = min(equalities, key=need.share)
        shape = Shape((key_of(best), key), method)
        yield need.inverted(shape, [best, test], *extensions, f"btree_{method}")


def _fits(need: Need, test: Predicate) -> bool:
    column = need.column(test)
    return bool(
        column
        and not test.listed
        and (column.category in _CATEGORIES or column.base_type == "uuid")
    )
