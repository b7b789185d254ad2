"""GIN on jsonb, arrays and text search vectors.

WHERE body @> '{"a": 1}'   ->   USING gin (body jsonb_path_ops)
WHERE tags && '{a,b}'      ->   USING gin (tags)
"""

from collections.abc import Iterator

from sql_surgeon.indexes.kinds.combined import alone_and_combined
from sql_surgeon.indexes.need import Need, key_of
from sql_surgeon.plan.predicates import Predicate
from sql_surgeon.trials.index import Index

_PATH_OPERATORS = ("@>", "@?", "@@")  # jsonb_path_ops serves these, and is far smaller
_KEY_OPERATORS = ("?", "?|", "?&")


def propose(need: Need) -> Iterator[Index]:
    tests = need.tests(*_PATH_OPERATORS, *_KEY_OPERATORS, "&&", "<@")
    asks_for_keys = {key_of(test) for test in tests if test.operator in _KEY_OPERATORS}
    for test in tests:
        kind = _operand_type(need, test)
        if kind == "jsonb" and test.operator in (*_PATH_OPERATORS, *_KEY_OPERATORS):
            opclass = None if key_of(test) in asks_for_keys else "jsonb_path_ops"
            yield from alone_and_combined(need, "gin", key_of(test, opclass), test)
        elif kind in ("array", "tsvector", "hstore"):
            yield from alone_and_combined(need, "gin", key_of(test), test)


def _operand_type(need: Need, test: Predicate) -> str:
    if column := need.column(test):
        return "array" if column.category == "A" else column.base_type.rpartition(".")[2]
    # An expression's type shows only in what it is compared with.
    value = test.value.bare if test.value else test.expression
    other = value.cast[1] if value.cast else ""
    if other in ("jsonb", "jsonpath") or test.operator in _KEY_OPERATORS:
        return "jsonb"
    if other.endswith("[]") or value.text.startswith("ARRAY["):
        return "array"
    return "tsvector" if test.operator == "@@" else other
