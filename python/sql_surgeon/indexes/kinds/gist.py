"""GiST, for ranges, shapes, networks and nearest neighbours.

WHERE during && $1                    ->   USING gist (during)
ORDER BY place <-> point(1, 2) LIMIT 5   ->   USING gist (place)
"""

from collections.abc import Iterator
from dataclasses import replace

from sql_surgeon.database.schema import Key, Shape
from sql_surgeon.indexes.kinds.combined import alone_and_combined
from sql_surgeon.indexes.need import Need, expression_key, key_of
from sql_surgeon.plan.predicates import without_relabel
from sql_surgeon.trials.index import Index

_OPERATORS = ("&&", "@>", "<@", "-|-", "<<", ">>", "<<=", ">>=", "&<", "&>", "~=")
_RANGE, _GEOMETRIC, _NETWORK = "R", "G", "I"
_EXTENSION_TYPES = ("geometry", "geography", "ltree", "cube")


def propose(need: Need) -> Iterator[Index]:
    for test in need.tests(*_OPERATORS):
        column = need.column(test)
        call = test.key.call if test.key else None
        if column and column.category == _NETWORK:
            yield from alone_and_combined(need, "gist", key_of(test, "inet_ops"), test)
        elif (
            (column and column.category in (_RANGE, _GEOMETRIC))
            or (column and column.base_type.rpartition(".")[2] in _EXTENSION_TYPES)
            or (call and call[0].endswith(("range", "point", "box")))
        ):
            yield from alone_and_combined(need, "gist", key_of(test), test)
    for order in need.orders:
        yield from _nearest(need, order[0])


def _nearest(need: Need, distance: Key) -> Iterator[Index]:
    comparison = distance.expression.comparison
    if not comparison or comparison.operator != "<->" or distance.descending:
        return
    operand = without_relabel(
        comparison.left if comparison.left.columns else comparison.right, need.table
    )
    column = need.table.columns.get(operand.column.name) if operand.column else None
    key, extensions = expression_key(operand), []
    if column and column.category == "S":
        key, extensions = (
            replace(key, opclass=need.catalog.opclass("pg_trgm", "gist_trgm_ops")),
            ["pg_trgm"],
        )
    elif column and column.category in ("N", "D"):
        extensions = ["btree_gist"]
    # A B-tree on the distance from this one point gives the same order, so it can stand in.
    index = need.inverted(Shape((key,), "gist"), [], *extensions)
    yield replace(index, stand_ins=(Shape((distance,)),), probe=f"ORDER BY {distance.sql} LIMIT 10")
