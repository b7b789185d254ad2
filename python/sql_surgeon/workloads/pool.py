"""The candidates of all the statements, each index once."""

from dataclasses import replace

from sql_surgeon.indexes.sizes import cautious_bytes
from sql_surgeon.trials.index import Index


class Pool:
    """Sets of indexes are compared millions of times, and one object equals itself at no cost."""

    def __init__(self) -> None:
        self._indexes: dict[Index, Index] = {}

    def __call__(self, index: Index) -> Index:
        if index not in self._indexes:
            size = cautious_bytes(index.table, index.shape, index.bytes)
            self._indexes[index] = replace(index, bytes=size)
        return self._indexes[index]
