"""An index-only scan that had to visit the table, as its pages are not marked all-visible."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.record import Finding
from sql_surgeon.text.quoting import identifier
from sql_surgeon.units import counted

_FEWEST_FETCHES = 1000
_LEAST_PART = 0.2


def detect(case: Case) -> Iterator[Finding]:
    for scan in case.scans("Index Only Scan"):
        fetches = sum(node.figure("Heap Fetches") for node in scan.nodes)
        rows = scan.total("Actual Rows")
        if fetches >= max(_FEWEST_FETCHES, rows * _LEAST_PART):
            table = scan.table.sql if scan.table else identifier(scan.first.text("Relation Name"))
            problem = f"visits the table {counted(fetches, 'time')} for {counted(rows, 'row')}"
            yield case.at_scan(scan, "heap_fetches", problem, f"Run VACUUM {table}.")
