"""Chooses the indexes for one query: search, review, and search again without what failed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf

from sql_surgeon.errors import QueryError, Timeout
from sql_surgeon.indexes.candidates import candidates
from sql_surgeon.indexes.review import Confirmation, Rejection, review
from sql_surgeon.indexes.scoring import Outcome, Scorer
from sql_surgeon.indexes.search import Budget, Search
from sql_surgeon.plan.attribution import shares
from sql_surgeon.plan.cardinality import Cardinalities
from sql_surgeon.plan.forecast import Forecast
from sql_surgeon.plan.scan_work import Storage
from sql_surgeon.plan.tree import Plan
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.building import SamplePlanner
from sql_surgeon.trials.hypothetical import HypotheticalPlanner, hypopg_schema
from sql_surgeon.trials.sandbox import open_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes, Planner, WhatIf, in_order
from sql_surgeon.units import duration

MOST_RETRIES = 2
_HEAVY_SCAN = 0.3
GET_HYPOPG = "Install the hypopg package if need be, and run CREATE EXTENSION hypopg."


@dataclass(frozen=True)
class Selection:
    without: Outcome
    best: Outcome
    alternatives: tuple[Outcome, ...] = ()  # every other solution seen, best first
    lacking: Mapping[Index, Outcome] = field(default_factory=dict)  # the best, less one index
    confirmations: Mapping[Index, Confirmation] = field(default_factory=dict)
    rejections: tuple[Rejection, ...] = ()
    retries: int = 0
    passed: bool = True  # the last review had no objection
    searched: bool = True  # if not, a note says why
    sample: str | None = None  # what the plans were made on, if not the real tables


def select_indexes(
    session: Session,
    baseline: Baseline,
    counts: Cardinalities,
    budget: Budget,
    seconds: float,
    proposed: Sequence[Index] = (),
) -> Selection:
    """`proposed` competes with our own candidates."""
    pool = list(dict.fromkeys([*candidates(session, baseline, counts), *proposed]))
    until = session.elapsed + seconds

    def attempt(on_sample: bool, offered: list[Index]) -> Selection | None:
        try:
            with _planner(session, baseline, on_sample) as (planner, sample):
                without = planner.plan(frozenset(), session.remaining)
                assert without is not None  # no hypothetical index, ours or the caller's, is in it
                warm = (
                    planner.plan(frozenset(), session.remaining) or without
                )  # the first filled caches
                scorer = scorer_for(
                    session, baseline, counts, min(w.plan.planning_ms for w in (without, warm))
                )
                search = Search(
                    session,
                    planner,
                    scorer,
                    scorer.outcome(without),
                    budget,
                    until - session.elapsed,
                )
                selection = _search_and_review(session, search, offered)
        except Timeout:
            raise
        except QueryError as error:
            session.note(
                f"Indexes could not be tried {'on a sample' if on_sample else 'with hypopg'}:"
                f" {error}."
            )
            return None
        _report(session, search, planner)
        return replace(selection, sample=sample)

    has_hypopg = hypopg_schema(session) is not None
    first = attempt(False, [index for index in pool if index.stand_ins]) if has_hypopg else None
    doubtful = {index for index in pool if beyond_hypopg(index)}
    if first and not still_read_whole(first.best.plan, doubtful - first.best.indexes):
        return first
    second = attempt(True, pool) if pool else None
    if first and not (second and second.best.indexes & doubtful):
        return first
    if pool and not has_hypopg:
        done = f"indexes were built on {second.sample} instead" if second else "no index was tried"
        session.note(f"hypopg is not created, so {done}. {GET_HYPOPG}")
    elif second:
        session.note(
            "hypopg cannot judge every index for this query,"
            f" so they were built on {second.sample}."
        )
    if second:
        return second
    without = scorer_for(session, baseline, counts, inf).outcome(WhatIf(baseline.plan, {}))
    return Selection(without, without, searched=not pool)


@contextmanager
def _planner(
    session: Session, baseline: Baseline, on_sample: bool
) -> Iterator[tuple[Planner, str | None]]:
    if not on_sample:
        yield HypotheticalPlanner(session, baseline.query), None
        return
    with open_sandbox(session) as sandbox:
        sandbox.fill(baseline)
        yield SamplePlanner(sandbox, baseline), sandbox.description


def beyond_hypopg(index: Index) -> bool:
    """hypopg judges an expression reliably only where a filter tests it against a constant."""
    on_expression = any(shape.has_expression and not shape.where for shape in index.stand_ins)
    return not index.stand_ins or (on_expression and not (index.probe or "").startswith("WHERE"))


def still_read_whole(plan: Plan, indexes: set[Index]) -> bool:
    """The plan spends enough on these indexes' tables to justify copying the tables."""
    tables = {(leaf.schema, leaf.name) for index in indexes for leaf in index.table.leaves}
    scans = [scan for scan in plan.of_type("Seq Scan") if scan.relation in tables]
    nodes = {node for scan in scans for node in (scan, *islice(scan.ancestors(), 2))}
    share = shares(plan)
    return sum(share[node] for node in nodes) >= _HEAVY_SCAN


def scorer_for(
    session: Session, baseline: Baseline, counts: Cardinalities, planning_ms: float
) -> Scorer:
    storage = Storage(session.server.cache_bytes, session.server.random_page_cost)
    return Scorer(
        Forecast(baseline.plan, counts, storage),
        min(planning_ms, baseline.plan.planning_ms),
        max(1, sum(table.bytes for table in baseline.accesses.tables)),
        frozenset(session.catalog.created_extensions),
    )


def _search_and_review(session: Session, search: Search, pool: list[Index]) -> Selection:
    verdicts: dict[Index, Rejection | Confirmation | None] = {}
    rejections: list[Rejection] = []

    def objections(indexes: Indexes) -> list[Rejection]:
        for index in in_order(indexes - verdicts.keys()):
            verdicts[index] = review(session, index, build=session.settings.execute)
        return [v for index in in_order(indexes) if isinstance(v := verdicts[index], Rejection)]

    best, retries = search.run(pool), 0
    while (found := objections(best.indexes)) and retries < MOST_RETRIES:
        rejections += found
        pool = [index for index in pool if not any(r.applies_to(index) for r in found)]
        best, retries = search.run(pool), retries + 1
    if found:  # out of retries: keep to the indexes that passed
        rejections += found
        best = search.run(
            i for i, verdict in verdicts.items() if not isinstance(verdict, Rejection)
        )
    lacking = {index: search.known(best.indexes - {index}) for index in best.indexes}
    return Selection(
        search.without,
        best,
        tuple(search.ranked()[1:]),
        {index: outcome for index, outcome in lacking.items() if outcome},
        {index: v for index, v in verdicts.items() if isinstance(v, Confirmation)},
        tuple(rejections),
        retries,
        passed=not found,
    )


def _report(session: Session, search: Search, planner: Planner) -> None:
    if search.timed_out:
        limit = duration(session.settings.search_timeout * 1000)
        session.note(
            f"The search for indexes ran out of time (search_timeout is {limit});"
            " this is its best so far."
        )
    note_failures(session, planner)


def note_failures(session: Session, planner: Planner) -> None:
    for index, reason in planner.failures.items():
        if len(index.shape.keys) == 1 and not index.shape.include and not index.shape.where:
            session.note(f"An index on {index} could not be tried: {reason}.")
