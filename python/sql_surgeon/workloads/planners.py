"""Gives each statement a planner: hypopg, or real indexes on copies where that cannot judge."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.indexes.selection import GET_HYPOPG, beyond_hypopg, note_failures, still_read_whole
from sql_surgeon.trials.baseline import planned
from sql_surgeon.trials.building import SamplePlanner
from sql_surgeon.trials.hypothetical import HypotheticalPlanner, hypopg_schema
from sql_surgeon.trials.query import Query
from sql_surgeon.trials.sandbox import Sandbox, open_sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.units import listed
from sql_surgeon.workloads.member import Member

_SCALED = "The costs with them are scaled from there."


@contextmanager
def planners(session: Session, members: Sequence[Member]) -> Iterator[None]:
    """Sets each member's planner. Those on copies work only inside."""
    has_hypopg = hypopg_schema(session) is not None
    if has_hypopg:
        wanting = [member for member in members if _needs_copies(session, member)]
    else:
        wanting = [member for member in members if member.candidates]
    with ExitStack() as stack:
        try:
            sample = (
                _plan_on_copies(stack.enter_context(open_sandbox(session)), wanting)
                if wanting
                else None
            )
        except QueryError as error:
            stack.close()
            sample = None
            session.note(f"Indexes could not be tried on a sample: {error}.")
        if wanting and not has_hypopg:
            done = (
                f"indexes were built on {sample} instead. {_SCALED}"
                if sample
                else "no index was tried."
            )
            session.note(f"hypopg is not created, so {done} {GET_HYPOPG}")
        elif sample:
            session.note(
                f"hypopg cannot judge every index for {listed(m.source.name for m in wanting)},"
                f" so they were built on {sample}. {_SCALED}"
            )
        for member in members if has_hypopg else ():
            query = _on_real_tables(session, member) if sample else member.baseline.query
            member.planner = member.planner or HypotheticalPlanner(session, query)
        yield
    for planner in filter(None, (member.planner for member in members)):
        note_failures(session, planner)


def _needs_copies(session: Session, member: Member) -> bool:
    baseline, doubtful = member.baseline, set(filter(beyond_hypopg, member.candidates))
    if not still_read_whole(baseline.plan, doubtful):
        return False
    try:
        best = HypotheticalPlanner(session, baseline.query).plan(
            member.candidates, session.remaining
        )
    except QueryError:
        return True
    return best is None or still_read_whole(best.plan, doubtful - set(best.used.values()))


def _plan_on_copies(sandbox: Sandbox, members: Sequence[Member]) -> str:
    """Gives the description of the copies."""
    session = sandbox.session
    copyable = []
    for member in members:
        if any(table.temporary or table.has_children for table in member.baseline.tables.values()):
            session.note(
                f"The tables of {member.source.label} cannot be copied, to try indexes on."
            )
        else:
            copyable.append(member)
    # The first query would be searched for matching rows, and none of the workload may run.
    sandbox.fill(planned(session, Query("SELECT")), *(m.baseline.query for m in copyable))
    for member in copyable:
        try:
            member.planner = SamplePlanner(sandbox, member.baseline)
        except QueryError as error:
            session.note(
                f"Indexes could not be tried on a sample for {member.source.label}: {error}."
            )
    return sandbox.description


def _on_real_tables(session: Session, member: Member) -> Query:
    """A bare name finds a copy first, unless search_path lists the temporary schema."""
    query = member.baseline.query
    path = f"{session.server.search_path}, pg_temp".lstrip(", ")
    return replace(query, settings={**query.settings, "search_path": path})
