"""A filtered query that reads every partition of a table."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.plan.tree import TABLE_SCANS
from sql_surgeon.record import Finding
from sql_surgeon.text.quoting import identifier
from sql_surgeon.units import clipped, listed

_MANY = 4


def detect(case: Case) -> Iterator[Finding]:
    for scan in case.scans(*TABLE_SCANS):
        table, count = scan.table, len(scan.nodes)
        if not (table and scan.access and scan.access.filters and 1 < count == len(table.leaves)):
            continue
        key = listed(map(identifier, table.partition_key)) or "the partition key"
        on_key = [
            test
            for test in scan.access.filters
            if {column.name for column in test.expression.columns} & set(table.partition_key)
        ]
        wrapped = [test for test in on_key if test.key and not test.column]
        if wrapped:
            problem = (
                f"no partition is skipped, as {clipped(wrapped[0].expression.readable)} hides {key}"
            )
            yield case.at_scan(
                scan, "partitions_not_pruned", problem, "Compare the bare column with a range."
            )
        elif not on_key and count >= _MANY:
            problem = f"no partition is skipped, as no condition is on {key}"
            yield case.at_scan(
                scan, "partitions_not_pruned", problem, "Add one, if the application knows it."
            )
