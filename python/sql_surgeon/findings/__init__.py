"""One detector a file. Each names a bottleneck, its share of the time, and what to do."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sql_surgeon.findings import (
    deep_offset,
    expressions,
    foreign_key,
    heap_fetches,
    hidden_index,
    index_discards,
    io_wait,
    lossy_bitmap,
    misestimate,
    overhead,
    partitions,
    remainder,
    repetition,
    sequential_scan,
    sort_under_limit,
    spill,
    stale_statistics,
    unfinished,
    workers,
)
from sql_surgeon.findings.case import Case, Issue
from sql_surgeon.findings.steps import thrown_away
from sql_surgeon.plan.tree import FAST_MS, GATHERS, Node
from sql_surgeon.record import Finding

DETECTORS = (
    foreign_key.detect,
    hidden_index.detect,
    sequential_scan.detect,
    index_discards.detect,
    stale_statistics.detect,
    misestimate.detect,
    repetition.detect,
    spill.detect,
    sort_under_limit.detect,
    lossy_bitmap.detect,
    heap_fetches.detect,
    deep_offset.detect,
    partitions.detect,
    workers.detect,
    expressions.detect,
    io_wait.detect,
    overhead.detect,
    unfinished.detect,
)
LEAST_SHARE = 0.05
_MOST_OF_A_KIND = 3
_NOTABLE_WASTE = 0.2


def identify_issues(case: Case, probed: Sequence[Finding] = ()) -> tuple[Finding, ...]:
    """The findings, worst first. They explain four fifths of the time, unless the query is fast.

    `probed` are findings that took more than the plan to make. A finding with no share is one
    whose time no plan can show.
    """
    found = [*probed, *(finding for detect in DETECTORS for finding in detect(case))]
    kept, seen = [], Counter[str]()
    for finding in sorted(found, key=_rank):
        seen[finding.kind] += 1
        matters = finding.share is None or (finding.share >= LEAST_SHARE and not case.already_fast)
        if matters and seen[finding.kind] <= _MOST_OF_A_KIND:
            kept.append(finding)
    if not case.already_fast and (case.plan.ran or case.expected_ms >= FAST_MS):
        kept += remainder.explain(case, kept)
    return tuple(_with_waste(case, sorted(kept, key=_rank)))


def _rank(finding: Finding) -> float:
    """Orders findings by their share, with the start of parallel workers after what needs them."""
    if finding.kind == remainder.NEEDED_WORK and finding.node in GATHERS:
        return 1
    return -1 if finding.share is None else -round(finding.share, 2)


def _with_waste(case: Case, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Turns each issue into a plain Finding, adding once for each step how much work is wasted."""
    told: set[Node] = set()
    for found in findings:
        problem = found.problem
        if isinstance(found, Issue):
            nodes = found.explained
            wasted = case.wasted(nodes) if found.wasted is None else found.wasted
            if wasted >= _NOTABLE_WASTE and case.share(set(nodes) - told) >= LEAST_SHARE:
                problem += f"; {thrown_away(case, wasted)}"
                told.update(nodes)
        yield Finding(found.kind, found.node, found.share, problem, found.action, found.node_id)
