"""Hash indexes, for equality on values that may be too long for a B-tree entry.

WHERE body = $1   ->   USING hash (body)
"""

from collections.abc import Iterator

from sql_surgeon.database.schema import Shape
from sql_surgeon.indexes.need import Need, key_of
from sql_surgeon.trials.index import Index


def propose(need: Need) -> Iterator[Index]:
    for test in need.tests("=") if need.table.has_long_values else ():
        column = need.column(test)
        if column and column.may_be_long and not test.listed:
            yield need.index(Shape((key_of(test),), "hash"), test)
