"""An index scan that fetches many rows only to discard them."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.findings.cures import index_cure, indexes_for
from sql_surgeon.findings.hidden_index import hidden_column
from sql_surgeon.plan.tree import INDEX_SCANS
from sql_surgeon.record import Finding
from sql_surgeon.units import counted

_FEWEST_DISCARDED = 1000
_MOST_KEPT = 0.25


def detect(case: Case) -> Iterator[Finding]:
    for scan in case.scans(*INDEX_SCANS, "Bitmap Heap Scan"):
        kept, discarded = scan.total("Actual Rows"), scan.total("Rows Removed by Filter")
        wasteful = discarded >= _FEWEST_DISCARDED and kept <= (kept + discarded) * _MOST_KEPT
        if wasteful and not hidden_column(scan):
            existing = indexes_for(scan.access, scan.access.filters if scan.access else ())
            yield case.at_scan(
                scan,
                "index_discards",
                f"fetches {counted(kept + discarded, 'row')} to keep {round(kept):,}"
                f" ({scan.condition})",
                index_cure(scan.access, "that covers the filter too", existing),
            )
