"""A sequential scan most of whose rows are thrown away, by its filter or by the join above it."""

import math
from collections.abc import Iterator
from functools import cache

from sql_surgeon.findings.case import Case, Scan
from sql_surgeon.findings.cures import index_cure, indexes_for, join_tests
from sql_surgeon.findings.hidden_index import hidden_column
from sql_surgeon.findings.steps import rows_in_words
from sql_surgeon.plan.tree import JOIN_CONDITIONS, JOINS, RELAYS, Node
from sql_surgeon.record import Finding
from sql_surgeon.units import clipped

_FEWEST_ROWS = 1000
_MOST_KEPT = 0.2
_MOST_JOINED = 0.05


def detect(case: Case) -> Iterator[Finding]:
    readers = case.plan.nearest_above(lambda node: node.type not in (*RELAYS, "Append"))
    condition_of = cache(_join_condition)  # the scans of many partitions share a join
    for scan in case.scans("Seq Scan"):
        read, kept = _rows(case, scan)
        if read < _FEWEST_ROWS or hidden_column(scan):
            continue
        reads = f"reads {rows_in_words(case, scan.first, read)}"
        # A scan's rows are rounded for each loop, so a few in all can show as none.
        keeps = "few" if not kept and scan.first.loops > 1 else f"{round(kept):,}"
        join = readers.get(scan.first)
        if kept <= read * _MOST_KEPT and scan.filters:
            action = index_cure(
                scan.access, "on the filter", indexes_for(scan.access, scan.filters)
            )
            if any("SubPlan" in test.expression.text for test in scan.filters):
                action = "No index serves a test on a subquery; as a join, one could."
            problem = f"{reads} to keep {keeps} ({scan.condition})"
            yield case.at_scan(scan, "sequential_scan", problem, action)
        elif (
            join
            and (wanted := _rows_wanted(case, join, scan.first)) <= kept * _MOST_JOINED
            and (condition := condition_of(join))
        ):
            verb = "tests" if _is_anti(join) else "gives"
            problem = f"{reads} for a join that {verb} {round(wanted):,} ({condition})"
            existing = indexes_for(scan.access, join_tests(case, scan.access, join))
            action = index_cure(scan.access, "on the join key", existing)
            yield case.at_scan(scan, "sequential_scan", problem, action)


def _rows(case: Case, scan: Scan) -> tuple[float, float]:
    """The rows that a scan reads, and those that it keeps."""
    kept = sum(_all_rows(case, node) for node in scan.nodes)
    if case.plan.ran:
        return kept + scan.total("Rows Removed by Filter"), kept
    return (scan.access.rows if scan.access else 0), kept


def _all_rows(case: Case, node: Node) -> float:
    return (
        node.total("Actual Rows")
        if case.plan.ran
        else node.estimated_rows * case.errors.get(node, 1)
    )


def _rows_wanted(case: Case, join: Node, scan: Node) -> float:
    """How many lookups in the scanned table the join could make do with."""
    if join.type not in JOINS or scan.role == "SubPlan":
        return math.inf
    if _is_anti(join) and (tested := join.tested_side):  # however few rows it gives
        return math.inf if tested.encloses(scan) else _all_rows(case, tested)
    return _all_rows(case, join)


def _is_anti(join: Node) -> bool:
    return join.text("Join Type").endswith("Anti")


def _join_condition(join: Node) -> str:
    return clipped(" AND ".join(part.readable for part in join.conditions(*JOIN_CONDITIONS)))
