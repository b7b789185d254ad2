"""The inner side of a nested loop, or a subplan, that runs again for each of many rows."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.plan.attribution import is_hashed
from sql_surgeon.plan.tree import Node
from sql_surgeon.record import Finding
from sql_surgeon.units import counted

_MANY_SCANS = 20
_MANY_PROBES = 10_000
_LEAST_SHARE = 0.2


def detect(case: Case) -> Iterator[Finding]:
    whole_reads = case.plan.first_below(lambda node: node.type in ("Seq Scan", "CTE Scan"))
    sources = case.plan.first_below(lambda node: node.alias)
    for node in case.plan.nodes:
        parent = node.parent
        in_loop = parent is not None and parent.type == "Nested Loop" and node.role == "Inner"
        if not parent or not (in_loop or (node.role == "SubPlan" and not is_hashed(node))):
            continue
        reads_whole = node.type == "Materialize" or node in whole_reads
        times = node.loops if case.plan.ran else case.repeats(node)
        share = case.share_under(node) + case.share([parent])
        if (
            case.repeats(node) >= (_MANY_SCANS if reads_whole else _MANY_PROBES)
            and share >= _LEAST_SHARE
        ):
            runs = "runs" if case.plan.ran else "would run"
            problem = f"{runs} {sources.get(node, node).label} {counted(times, 'time')}"
            if in_loop:
                yield case.at(
                    parent, "nested_loop", share, problem, _loop_action(parent, reads_whole)
                )
            else:
                action = (
                    "Write the subquery as a join or as EXISTS,"
                    " or index the columns that it looks up."
                )
                yield Finding(
                    "subplan",
                    f"{node.text('Subplan Name')} of {parent.label}",
                    share,
                    problem,
                    action,
                    node.id,
                )


def _loop_action(join: Node, reads_whole: bool) -> str:
    outer = join.inputs[0]
    if outer.rows > 10 * outer.estimated_rows:
        return "The planner expected far fewer outer rows; with a better estimate it would hash."
    return (
        "Index the join key on the inner side."
        if reads_whole
        else "A covering index makes each probe cheaper."
    )
