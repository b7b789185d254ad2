"""Finds the lookups of a nested loop that come in the order of their key.

Each of those reads the pages that the one before has left in the processor's caches. So an index
that only changes the order of a join's outer rows can make every later lookup twice as slow.
"""

from sql_surgeon.plan.access import Accesses
from sql_surgeon.plan.tree import GATHERS, Node
from sql_surgeon.text.expression import ColumnRef

_KEEP_ORDER = ("Nested Loop", "Hash Join", *GATHERS)  # that of their first input
_READ_AS_STORED = ("Seq Scan", "Bitmap Heap Scan")
_IN_ORDER = 0.95


def comes_in_key_order(scan: Node, key: ColumnRef, accesses: Accesses) -> bool:
    """Whether a scan looks `key` up for the rows of a table that is read, and stored, by it."""
    lookup = scan.parent if scan.parent and scan.parent.type == "Memoize" else scan
    driver = lookup.loop_driver
    while driver and driver.type in _KEEP_ORDER:
        driver = driver.inputs[0]
    if not (driver and driver.type in _READ_AS_STORED and driver.alias in accesses.by_alias):
        return False
    access = accesses.by_alias[driver.alias]
    equal = next((columns for columns in accesses.equal_columns if key in columns), ())
    return any(
        column.orderliness > _IN_ORDER and ColumnRef(access.alias, name) in equal
        for name, column in access.table.columns.items()
    )
