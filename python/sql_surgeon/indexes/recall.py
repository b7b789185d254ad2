"""Builds an approximate index on a sample, and counts the nearest rows that it finds."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sql_surgeon.indexes.nearest import NearestSearch
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.building import build
from sql_surgeon.trials.counts import all_of, own_filters
from sql_surgeon.trials.query import TIME, Query, explain
from sql_surgeon.trials.sandbox import open_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.timing import Clock

# HNSW takes about a second to build for each megabyte or two.
_SAMPLE_BYTES = 3_000_000
_FEWEST_ROWS, _MOST_ROWS = 1000, 4000
_SEARCHES = 10
_RUNS = 2
_BY_INDEX = {"enable_sort": "off"}  # on so few rows the planner may prefer to sort


class Recall(NamedTuple):
    rows: int  # of the sample
    share: float  # of the nearest rows that the index found
    ms_before: float  # of one search
    ms_after: float
    bytes: float  # of the index on the whole table


def recall_on_sample(
    session: Session, baseline: Baseline, search: NearestSearch, clock: Clock
) -> Recall | None:
    """Measures an HNSW index's recall and speed on a sample.

    None if the query cannot use it. Raises QueryError if no sample can be made.
    """
    table, seconds = search.index.table, session.settings.search_timeout
    most = min(max(round(_SAMPLE_BYTES / search.entry_bytes), _FEWEST_ROWS), _MOST_ROWS)
    with open_sandbox(session, most) as sandbox:
        sandbox.fill(baseline)
        copy, name = sandbox.sql(table), sandbox.free_name("surgeon_trial")
        sql = _searches(baseline, search, copy)
        exact = session.fetch(sql, seconds) or []
        before = clock(partial(explain, session, Query(sql), TIME), seconds, _RUNS)
        session.progress(f"building an HNSW index on a sample of {table.label}")
        build(session, search.index, copy, name, seconds)
        query = sandbox.query(baseline.query)
        plan = explain(session, replace(query, settings={**query.settings, **_BY_INDEX}))
        if name not in plan.index_names:
            return None
        forced = Query(sql, settings={**search.settings, **_BY_INDEX})
        found = session.fetch(sql, seconds, forced.settings) or []
        after = clock(partial(explain, session, forced, TIME), seconds, _RUNS)
        size = sandbox.index_bytes(name)
        rows = max(1, round(min(table.rows, sandbox.rows)))
    share, size = _share_found(exact, found), size * table.rows / rows
    return Recall(rows, share, before.ms / _SEARCHES, after.ms / _SEARCHES, size)


def _searches(baseline: Baseline, search: NearestSearch, copy: str) -> str:
    """A query for the distances from some of the table's vectors to their nearest others."""
    distance, alias = search.distance, identifier(search.access.alias)
    assert distance.key and distance.value
    gap = distance.expression.text.replace(distance.value.text, "surgeon_origin.value")
    filters = [
        test
        for test in own_filters(baseline, search.access)
        if set(test.expression.columns).isdisjoint(distance.key.columns)
    ]
    return (
        f"SELECT pg_catalog.json_agg(ARRAY(SELECT {gap} FROM {copy} AS {alias}"
        f" WHERE {alias}.ctid <> surgeon_origin.place AND {all_of(filters)}"
        f" ORDER BY 1 LIMIT {search.wanted}))"
        f" FROM (SELECT ctid AS place, {distance.key.text} AS value FROM {copy} AS {alias}"
        f" WHERE {distance.key.text} IS NOT NULL LIMIT {_SEARCHES}) surgeon_origin"
    )


def _share_found(exact: list[list[object]], found: list[list[object]]) -> float:
    """The recall. It is judged by distance, so a row counts as found if an equally near one was."""
    hits = wanted = 0
    for true, given in zip(exact, found, strict=True):
        # NULL and NaN, as of a zero vector's cosine, are no numbers in JSON.
        nearest, near = ([d for d in row if isinstance(d, int | float)] for row in (true, given))
        hits += sum(gap <= max(nearest, default=gap) for gap in near)
        wanted += len(nearest)
    return hits / wanted if wanted else 1
