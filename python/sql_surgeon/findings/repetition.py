"""The inner side of a nested loop, or a subplan, that runs again for each of many rows."""

from collections.abc import Iterator
from math import inf

from sql_surgeon.findings.case import Case, Issue
from sql_surgeon.findings.cures import index_cure, indexes_for
from sql_surgeon.plan.attribution import is_hashed
from sql_surgeon.plan.tree import Node
from sql_surgeon.record import Finding
from sql_surgeon.units import clipped, counted

_MANY_SCANS = 20
_MANY_PROBES = 10_000
_TIMES_OVER = 3
_LEAST_SHARE = 0.2


def detect(case: Case) -> Iterator[Finding]:
    whole_reads = case.plan.first_below(lambda node: node.type in ("Seq Scan", "CTE Scan"))
    sources = case.plan.first_below(lambda node: node.alias)
    for node in case.plan.nodes:
        parent = node.parent
        in_loop = node.loop_driver is not None
        if not parent or not (in_loop or (node.role == "SubPlan" and not is_hashed(node))):
            continue
        reads_whole = node.type == "Materialize" or node in whole_reads
        reads_whole |= not in_loop and _reads_again(case, sources.get(node, node))
        times = case.flow.runs[node]
        share = case.share_under(node) + case.share([parent])
        if (
            case.repeats(node) >= (_MANY_SCANS if reads_whole else _MANY_PROBES)
            and share >= _LEAST_SHARE
        ):
            runs, source = "runs" if case.plan.ran else "would run", sources.get(node, node)
            problem = f"{runs} {source.label} {counted(times, 'time')}"
            cure = _cheaper_lookup(case, whole_reads.get(node, source))
            if not in_loop:
                name = f"{node.text('Subplan Name')} of {parent.label}"
                action = f"As a join or as EXISTS, the subquery need not run for each row. {cure}"
                own = []
                if node.type == "Materialize":  # the parent compares each row with all of them
                    own = [parent]
                    problem = f"{runs} through the rows of {source.label} {counted(times, 'time')}"
                    action = "As a join, EXISTS or NOT EXISTS, it need not do so for each row."
                share = case.share_under(node) + case.share(own)
                yield Issue("subplan", name, share, problem, action.strip(), node.id, own, [node])
                continue
            outer = parent.inputs[0]
            if tests := parent.conditions("Join Filter"):
                pairs = clipped(" AND ".join(test.readable for test in tests), 80)
                problem += f", and tests {pairs} on each pair of rows"
            if outer.rows > 10 * outer.estimated_rows:
                cure = "The planner expected far fewer outer rows; a better estimate lets it hash."
            action = cure or "Only fewer outer rows, or a hash join, would save much of that."
            yield Issue(
                "nested_loop", parent.label, share, problem, action, parent.id, [parent], [node]
            )


def _reads_again(case: Case, scan: Node) -> bool:
    """Whether the runs of a scan together read its table's rows several times over."""
    return case.flow.tested[scan] > _TIMES_OVER * case.table_rows.get(scan, inf)


def _cheaper_lookup(case: Case, scan: Node) -> str:
    """What would make each run of the scan cheaper. Empty if no index could."""
    access = case.access(scan)
    if scan.type == "Seq Scan":
        tests = [*access.filters, *access.joins] if access else []
        existing = indexes_for(access, [test for test in tests if not test.stands_alone])
        return index_cure(access, "on the columns that it looks up", existing)
    if scan.type in ("Index Scan", "Bitmap Heap Scan"):
        return "Each lookup uses an index already, and is cheaper only if that holds every column."
    return ""
