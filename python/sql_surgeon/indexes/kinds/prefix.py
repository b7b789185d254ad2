"""B-trees for patterns that are fixed at their start.

    WHERE name LIKE 'Abc%'   ->   (name text_pattern_ops)

Outside the C collation, only that operator class can turn the prefix into a range.
"""

import re
from collections.abc import Iterator

from sql_surgeon.database.schema import Shape
from sql_surgeon.indexes.need import Need, key_of
from sql_surgeon.plan.predicates import Predicate
from sql_surgeon.trials.index import Index

_FIXED_START = {"~~": r"[^%_]", "~": r"\^[\w -]", "^@": r"."}


def propose(need: Need) -> Iterator[Index]:
    equalities = [t for t in need.filters if t.is_equality and (c := need.column(t)) and c.sortable]
    for test in filter(has_fixed_start, need.tests(*_FIXED_START)):
        column = need.column(test)
        padded = column and column.base_type == "bpchar"
        opclass = "bpchar_pattern_ops" if padded else "text_pattern_ops"
        key = key_of(test, None if column and column.bytewise else opclass)
        yield need.index(Shape((key,)), test)
        if equalities:
            best = min(equalities, key=need.share)
            yield need.index(Shape((key_of(best), key)), best, test)


def has_fixed_start(test: Predicate) -> bool:
    pattern = test.value.string if test.value and not test.listed else None
    start = _FIXED_START.get(test.operator or "")
    return bool(pattern and start and re.match(start, pattern))
