"""Accounts for the rest of the time: names the heaviest steps that no detector has explained."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sql_surgeon.findings import overhead
from sql_surgeon.findings.case import Case, Issue, Scan
from sql_surgeon.findings.steps import (
    dropping_step,
    family_of,
    rows_in_words,
    thrown_away,
    with_condition,
    work_of,
)
from sql_surgeon.plan.tree import GATHERS, JOINS, Node
from sql_surgeon.record import Finding
from sql_surgeon.units import counted, listed

ACCOUNTED = 0.8
NEEDED_WORK, WASTED_WORK = "needed_work", "wasted_work"
_AIM = 0.83  # so that the shares still add up once each is rounded
_STANDS_ALONE = 0.15  # a lighter step is grouped with others of its family
_MOSTLY = 0.5
_TOTAL = re.compile(r"\b(count|sum|avg|min|max)\(")
_PARTS_OF_A_STEP = ("Hash", "Materialize", "Memoize", "Bitmap Index Scan", "BitmapAnd", "BitmapOr")

Step = list[Node]  # a join with its hash table, or the scans of one table


def explain(case: Case, found: Sequence[Finding]) -> Iterator[Finding]:
    """The findings that bring what is `found` up to four fifths of the time."""
    covered = {node for issue in found if isinstance(issue, Issue) for node in issue.explained}
    told = {(finding.kind, finding.node) for finding in found}
    outside = overhead.outside_the_nodes(case)
    explained = case.share(covered) + sum(f.share or 0 for f in outside if (f.kind, f.node) in told)
    # An issue may claim only a part of its nodes' time.
    explained = min(explained, sum(finding.share or 0 for finding in found))
    rest = [(f.share or 0, f) for f in outside if (f.kind, f.node) not in told]
    groups = _groups(case, _steps(case, covered))
    parts: list[tuple[float, Finding | list[Step]]] = [
        *rest,
        *((sum(map(case.share, group)), group) for group in groups),
    ]
    for share, part in sorted(parts, key=lambda part: -part[0]):
        if explained >= _AIM or not share:
            return
        explained += share
        yield part if isinstance(part, Finding) else _finding(case, part)


def _steps(case: Case, covered: set[Node]) -> list[Step]:
    heads: dict[Node, Node] = {}
    steps: dict[object, Step] = defaultdict(list)
    for node in case.plan.nodes:
        parent = node.parent
        is_part = node.type in _PARTS_OF_A_STEP and parent is not None and parent not in covered
        heads[node] = head = heads[parent] if parent and is_part else node
        if node not in covered:
            steps[(case.access(head) if head.relation else None) or head, head.type].append(node)
    return list(steps.values())


def _groups(case: Case, steps: list[Step]) -> list[list[Step]]:
    """Groups the steps whose rows are dropped at one place, and the light ones of one family."""
    groups: dict[object, list[Step]] = defaultdict(list)
    for step in sorted(filter(case.share, steps), key=case.share, reverse=True):
        if _is_waste(case, step):
            groups[WASTED_WORK, dropping_step(case, step)].append(step)
        else:
            alone = case.share(step) >= _STANDS_ALONE
            groups[NEEDED_WORK, step[0] if alone else family_of(step[0])].append(step)
    return list(groups.values())


def _is_waste(case: Case, nodes: Step) -> bool:
    """Whether a step's work is mostly thrown away.

    A Gather's never is, as starting workers costs the same whatever becomes of their rows.
    """
    return nodes[0].type not in GATHERS and case.wasted(nodes) >= _MOSTLY


def _finding(case: Case, steps: list[Step]) -> Finding:
    first, nodes = steps[0][0], [node for step in steps for node in step]
    label, work = _described(case, [[n for n in step if n.type == step[0].type] for step in steps])
    waste = thrown_away(case, case.wasted(nodes))
    if _is_waste(case, nodes):
        action = _against_waste(case, dropping_step(case, nodes), steps)
        return Finding(WASTED_WORK, label, case.share(nodes), f"{work}; {waste}", action, first.id)
    if case.plan.ran and first.type not in GATHERS:  # estimates do not show all that filters drop
        work += f"; {waste}"
    return Finding(NEEDED_WORK, label, case.share(nodes), work, family_of(first).action, first.id)


def _described(case: Case, steps: list[Step]) -> tuple[str, str]:
    """A name for the steps, the heaviest first, and what they do."""
    first, family = steps[0][0], family_of(steps[0][0])
    if len(steps) == 1:
        return Scan(steps[0], case.access(first)).label, work_of(case, steps[0])
    most = rows_in_words(case, first, max(sum(map(case.flow.taken, step)) for step in steps))
    names = listed(with_condition(s[0]) if s[0].type in JOINS else s[0].label for s in steps[:2])
    alike = all(family_of(step[0]) == family for step in steps)
    noun, verb = (family.noun, family.verb) if alike else ("step", "handle")
    heaviest = names if len(steps) == 2 else f"above all {names}"
    return counted(len(steps), noun), f"{verb} up to {most} each: {heaviest}"


def _against_waste(case: Case, dropping: Node, steps: list[Step]) -> str:
    """Says where the steps' rows are dropped, and how not to make them."""
    if dropping.type in ("Limit", "Sort"):
        sort = dropping.inputs[0] if dropping.type == "Limit" and dropping.inputs else dropping
        if _TOTAL.search(sort.text("Sort Key")):
            return "LIMIT keeps few groups, but all must be ranked. Keep the totals in a table."
        if any(node.type == "Aggregate" for node in (sort, *sort.inputs)):
            return (
                "LIMIT drops most groups at the end: pick the groups first, and total only those."
            )
        return "LIMIT drops those rows at the end: pick the rows first, and do the rest for them."
    if len(steps) == 1 and dropping in steps[0]:
        return _cure(dropping)
    kept = rows_in_words(case, dropping, case.flow.given[dropping])
    return f"{with_condition(dropping)} keeps only {kept}. {_cure(dropping)}"


def _cure(dropping: Node) -> str:
    if family_of(dropping).noun == "aggregate":
        if any(node.type in JOINS for node in dropping.walk()):
            return "Aggregate before joining, or test with EXISTS."
        if dropping.text("Filter"):
            return "Filter before grouping, or keep the totals in a table."
        return "With an index on those columns, it could look up just one row for each."
    if dropping.text("Join Type").endswith("Anti"):
        return "It must test every row to find those without a match, so give it fewer."
    if dropping.type in JOINS:
        return "Start from the few rows that the join wants, and look the others up."
    return "Apply that test sooner, or by an index."
