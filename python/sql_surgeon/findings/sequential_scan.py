"""A sequential scan most of whose rows are thrown away, by its filter or by the join above it."""

from collections.abc import Iterator
from functools import cache

from sql_surgeon.findings.case import Case, Scan
from sql_surgeon.findings.hidden_index import hidden_column
from sql_surgeon.plan.tree import JOIN_CONDITIONS, JOINS, RELAYS, Node
from sql_surgeon.record import Finding
from sql_surgeon.units import clipped, counted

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
        reads = f"reads {'' if case.plan.ran else 'about '}{counted(read, 'row')}"
        # A scan's rows are rounded for each loop, so a few in all can show as none.
        keeps = "few" if not kept and scan.first.loops > 1 else f"{round(kept):,}"
        join = readers.get(scan.first)
        if kept <= read * _MOST_KEPT and scan.filters:
            action = "An index on the filter can skip the rest."
            if any("SubPlan" in test.expression.text for test in scan.filters):
                action = "No index serves a test on a subquery; as a join, one could."
            problem = f"{reads} to keep {keeps} ({scan.condition})"
            yield case.at_scan(scan, "sequential_scan", problem, action)
        elif (
            join
            and _needs_only_matches(join, scan.first)
            and (joined := _all_rows(case, join)) <= kept * _MOST_JOINED
            and (condition := condition_of(join))
        ):
            problem = f"{reads} for a join that gives {round(joined):,} ({condition})"
            yield case.at_scan(
                scan, "sequential_scan", problem, "An index on the join key can fetch just those."
            )


def _rows(case: Case, scan: Scan) -> tuple[float, float]:
    """Read and kept."""
    kept = sum(_all_rows(case, node) for node in scan.nodes)
    if case.plan.ran:
        return kept + scan.total("Rows Removed by Filter"), kept
    return (scan.access.rows if scan.access else 0), kept


def _all_rows(case: Case, node: Node) -> float:
    return node.total("Actual Rows") if case.plan.ran else node.estimated_rows


def _needs_only_matches(join: Node, scan: Node) -> bool:
    """An anti join that gives few rows has still had to look at all of them."""
    return join.type in JOINS and join.text("Join Type") != "Anti" and scan.role != "SubPlan"


def _join_condition(join: Node) -> str:
    return clipped(" AND ".join(part.readable for part in join.conditions(*JOIN_CONDITIONS)))
