"""Finds on a sample how far a scan in the query's order must go before a filter first matches.

The planner takes matches to be spread evenly. But `price > 900 OR ...` along `price`, or a closed
account's rows along time, all lie at one end, and an index on the order alone then gains nothing.
"""

from collections.abc import Iterator, Sequence

from sql_surgeon.database.schema import Key
from sql_surgeon.plan.access import Access
from sql_surgeon.plan.predicates import Predicate
from sql_surgeon.text.expression import Expression
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.session import Session

_MOST_ORDERS, _MOST_FILTERS = 2, 10
FEWEST_MATCHES = 10  # in the sample. Fewer say nothing, so the sample is not sorted for them
_BEYOND_CHANCE = 8  # times the mean gap between matches, which an even spread exceeds once in 3,000
_LEAST_SHARE = 0.05


def walked_keys(baseline: Baseline, access: Access) -> list[Key]:
    """The keys along which a LIMIT could stop a scan: of each order, the first that varies."""
    if not any(above.type == "Limit" for above in access.scans[0].ancestors()):
        return []
    fixed = {t.key.local for t in access.filters if t.key and t.is_equality and not t.listed}
    leads = (next((key for key in order if key.sql not in fixed), None) for order in access.orders)
    keys = [k for k in leads if k and not k.opclass and baseline.is_row_value(k.expression)]
    return list(dict.fromkeys(keys))[:_MOST_ORDERS]


def late_matches(
    session: Session, source: str, key: Key, filters: Sequence[Predicate], seconds: float
) -> Iterator[tuple[Expression, float]]:
    """Each filter whose matches begin late along the key, with the share of rows before them."""
    tests = dict(enumerate(test.expression for test in filters[:_MOST_FILTERS]))
    passes = ", ".join(f"({test.text}) AS passes_{n}" for n, test in tests.items())
    figures = ", ".join(
        f"ARRAY[pg_catalog.count(*) FILTER (WHERE passes_{n}),"
        f" pg_catalog.min(place) FILTER (WHERE passes_{n})]"
        for n in tests
    )
    rows, *found = session.fetch(
        f"SELECT pg_catalog.json_build_array(pg_catalog.count(*), {figures}) FROM"
        f" (SELECT pg_catalog.row_number() OVER (ORDER BY {key}) AS place, {passes}"
        f" FROM {source}) sample",
        seconds,
    )
    for test, (matches, first) in zip(tests.values(), found, strict=True):
        if matches and first / rows > max(_LEAST_SHARE, _BEYOND_CHANCE / matches):
            yield test, (first - 1) / rows
