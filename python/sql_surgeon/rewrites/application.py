"""Changes that only the application can make, as they change what the query returns."""

from collections.abc import Iterator
from itertools import pairwise

from sql_surgeon.notes import Note, note
from sql_surgeon.trials.baseline import Baseline

_WIDE_ROW = 100
_MUCH_DATA = 2**20
_MANY_ROWS = 50_000


def application_advice(baseline: Baseline) -> Iterator[Note]:
    plan, root = baseline.plan, baseline.plan.root
    words = pairwise(token.word for token in baseline.query.tokens)
    star = any(after == "*" and before in ("select", ".", ",") for before, after in words)
    width = root.figure("Plan Width")
    carried = max(
        node.rows
        for node in (root, *plan.of_type("Sort"), *(s.inputs[0] for s in plan.of_type("Limit")))
    )
    if star and width >= _WIDE_ROW and carried * width >= _MUCH_DATA:
        yield note("select_star", bytes=carried * width)
    if root.rows >= _MANY_ROWS and not plan.writes:
        rows = root.rows
        yield note("many_rows", rows=rows) if plan.ran else note("many_rows_expected", rows=rows)
    accesses = baseline.accesses.all
    counts_all = [output.text for output in root.expressions("Output")] == [
        "count(*)"
    ] and root.text("Strategy") == "Plain"
    if (
        counts_all
        and len(accesses) == 1
        and not accesses[0].filters
        and accesses[0].rows >= _MANY_ROWS
    ):
        yield note("exact_count")
