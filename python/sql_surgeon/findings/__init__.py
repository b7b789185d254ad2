"""One detector a file. Each names a bottleneck, its share of the time, and what to do."""

from collections import Counter

from sql_surgeon.findings import (
    deep_offset,
    foreign_key,
    heap_fetches,
    hidden_index,
    index_discards,
    lossy_bitmap,
    misestimate,
    overhead,
    partitions,
    repetition,
    sequential_scan,
    sort_under_limit,
    spill,
    stale_statistics,
    workers,
)
from sql_surgeon.findings.case import Case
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
    overhead.detect,
)
LEAST_SHARE = 0.05
_MOST_OF_A_KIND = 3


def identify_issues(case: Case) -> tuple[Finding, ...]:
    """Worst first. A finding with no share is one whose time no plan can show."""
    found = [finding for detect in DETECTORS for finding in detect(case)]
    found.sort(key=lambda finding: -1 if finding.share is None else -round(finding.share, 2))
    kept, seen = [], Counter[str]()
    for finding in found:
        seen[finding.kind] += 1
        matters = finding.share is None or (finding.share >= LEAST_SHARE and not case.already_fast)
        if matters and seen[finding.kind] <= _MOST_OF_A_KIND:
            kept.append(finding)
    return tuple(kept)
