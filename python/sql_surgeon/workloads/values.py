"""Likely values for the constants that pg_stat_statements has taken out.

A generic plan expects a tenth of the rows from `LIMIT $1`, a third from `at > $1`, and half
from `done = $1`. The rows that the statement really gave show when that is far off.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from math import log

from sql_surgeon.errors import QueryError
from sql_surgeon.plan.tree import Plan
from sql_surgeon.text.lexer import Kind, spliced
from sql_surgeon.text.quoting import literal
from sql_surgeon.trials.baseline import Baseline, planned
from sql_surgeon.trials.query import Query, explain
from sql_surgeon.trials.session import Session

_FAR_OFF = 10
_FEWEST_ROWS = 10  # below it, no estimate is too high to matter
_MOST_PARAMETERS = 3
_PERIODS = ("1 minute", "1 hour", "1 day", "7 days", "30 days")
_RARE_VALUES = """
SELECT DISTINCT value FROM pg_stats,
    LATERAL (SELECT most_common_vals::text::text[] AS common,
                    histogram_bounds::text::text[] AS bounds) lists,
    unnest(ARRAY[common[cardinality(common)], bounds[1], bounds[2],
                 bounds[cardinality(bounds) - 1], bounds[cardinality(bounds)]]) value
WHERE schemaname = $1::name AND tablename = $2::name AND attname = $3::name AND value IS NOT NULL
ORDER BY value
"""


def with_likely_values(session: Session, query: Query, rows: float) -> Baseline:
    """`rows` is what one call gave. The types stay, so no label becomes a partial index."""
    baseline = planned(session, _with_limits(query, rows))
    query, best = baseline.query, baseline.plan
    for parameter, values in list(_choices(session, baseline, rows))[:_MOST_PARAMETERS]:
        for other in [_with(query, parameter, value) for value in values]:
            with suppress(QueryError):
                plan = explain(session, other)
                if _error(plan, rows) < _error(best, rows):
                    query, best = other, plan
        if not _is_far_off(best, rows):
            break
    return baseline if best is baseline.plan else planned(session, query)


def _with_limits(query: Query, rows: float) -> Query:
    wanted = str(max(1, round(rows)))
    counts = {"limit": wanted, "first": wanted, "next": wanted, "offset": "0"}
    edits = [
        (token.start, token.end, counts[before.word])
        for before, token in pairwise(query.tokens)
        if token.kind is Kind.PARAMETER and before.word in counts
    ]
    return replace(query, sql=spliced(query.sql, edits))


def _with(query: Query, parameter: str, value: str) -> Query:
    constant = f"({literal(value)}::{query.types[int(parameter[1:]) - 1]})"
    edits = [(t.start, t.end, constant) for t in query.tokens if t.text == parameter]
    return replace(query, sql=spliced(query.sql, edits))


def _choices(session: Session, baseline: Baseline, rows: float) -> Iterator[tuple[str, list[str]]]:
    """For each parameter of a filter, the values that could make it keep few rows."""
    types = {f"${n}": name for n, name in enumerate(baseline.query.types, 1)}
    for access in baseline.accesses if _is_far_off(baseline.plan, rows) else ():
        table = max(access.table.leaves, key=lambda leaf: leaf.pages, default=access.table)
        for test in access.filters:
            names = [t.text for t in test.value.tokens if t.text in types] if test.value else []
            if len(names) != 1 or not (test.column and test.suits_btree) or test.listed:
                continue
            if types[names[0]] == "interval" and test.is_range:
                yield names[0], list(_PERIODS)
            else:
                found = session.db.query(_RARE_VALUES, table.schema, table.name, test.column)
                yield names[0], [row["value"] for row in found]


def _estimate(plan: Plan) -> float:
    root = plan.root
    return (root.inputs[0] if root.type == "ModifyTable" and root.inputs else root).estimated_rows


def _is_far_off(plan: Plan, rows: float) -> bool:
    return _estimate(plan) > _FAR_OFF * max(rows, _FEWEST_ROWS)


def _error(plan: Plan, rows: float) -> float:
    return abs(log((_estimate(plan) + _FEWEST_ROWS) / (rows + _FEWEST_ROWS)))
