"""Says whether the planner would take a plan's index lookups, once it knew how few rows they find.

A sample cannot settle that where the costs are close, as they do not all shrink alike with it.
"""

from collections.abc import Sequence
from math import ceil, prod

from sql_surgeon.plan.tree import LOOKUPS, TABLE_SCANS, Node, Plan
from sql_surgeon.trials.estimates import Cause, WrongEstimate

_MARGIN = 0.9  # of the present plan's cost, for the steps that are left out here


def stay_too_dear(
    present: Plan, forced: Plan, too_high: Sequence[WrongEstimate], page_cost: float
) -> bool:
    """Whether the forced plan's lookups would still cost too much, even with true row counts.

    Their pages alone are set against the cost of the present plan.
    """
    pages = sum(
        _pages(scan, wrong)
        for wrong in too_high
        for scan in forced.of_type(*TABLE_SCANS)
        if scan.alias == wrong.access.alias and _reads_pages(scan)
    )
    return pages * page_cost > _MARGIN * _corrected_cost(present, too_high)


def _reads_pages(scan: Node) -> bool:
    return scan.type != "Index Only Scan" and bool(scan.expressions(*LOOKUPS))


def _pages(scan: Node, wrong: WrongEstimate) -> float:
    """The pages that a scan would fetch with true row counts, by the planner's own formula.

    That is Mackert and Lohman's, with fewer pages if the column is in physical order.
    """
    table = wrong.access.table
    rows = scan.estimated_rows * _correction(wrong)
    if wrong.cause is Cause.DISTINCT:  # the scan's own figure is after its filter
        rows = max(rows, wrong.found)
    column = table.columns.get(wrong.tests[0].column or "")
    ordered = column.correlation**2 if column else 0
    loops, size = _loops(scan), max(1, table.pages)

    def distinct(visits: float) -> float:
        return min(size, 2 * size * visits / (2 * size + visits))

    packed = distinct(loops * ceil(rows * size / max(1, table.rows)))
    return ordered * packed + (1 - ordered) * distinct(loops * rows)


def _loops(scan: Node) -> float:
    drivers = (node.loop_driver for node in (scan, *scan.ancestors()))
    return prod(driver.estimated_rows for driver in drivers if driver)


def _corrected_cost(present: Plan, too_high: Sequence[WrongEstimate]) -> float:
    """The present plan's cost with true row counts.

    A scan under a LIMIT has further to go if fewer rows match, but no further than its end.
    """
    walks = (
        min(scan.cost, present.cost / _correction(wrong))
        for wrong in too_high
        for scan in wrong.access.scans
        if scan.may_stop_early
    )
    return max([present.cost, *walks])


def _correction(wrong: WrongEstimate) -> float:
    return max(1, wrong.found) / max(1, wrong.expected)
