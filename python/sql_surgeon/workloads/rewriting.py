"""Points out the statements that stay slow, and that a rewrite should speed up."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.rewrites.rewrite import Rewrite, applied, compatible
from sql_surgeon.trials.baseline import planned
from sql_surgeon.trials.hypothetical import HypotheticalPlanner, hypopg_schema
from sql_surgeon.trials.session import Session
from sql_surgeon.workloads.member import Member
from sql_surgeon.workloads.pool import Pool
from sql_surgeon.workloads.search import Solution

_MOST_STATEMENTS = 20
_LEAST_SHARE = 0.01  # of the time that is left
_MUCH_FASTER = 0.5


def closer_looks(session: Session, solution: Solution) -> Iterator[str]:
    """Only a run can verify a rewrite, so that is left to diagnose."""
    from sql_surgeon.rewrites.engine import find_rewrites  # sqlglot is slow to load

    left = {member: trial.ms for member, trial in solution.trials.items()}
    least, until = (
        sum(left.values()) * _LEAST_SHARE,
        session.elapsed + session.settings.search_timeout,
    )
    for member in sorted(left, key=lambda member: -left[member])[:_MOST_STATEMENTS]:
        if left[member] < least or session.elapsed > until or session.remaining <= 0:
            break
        steps: list[Rewrite] = []
        with session.notes_aside(), suppress(QueryError):
            found = compatible(find_rewrites(session, member.baseline))
            steps = found if found and _pays(session, member, found, solution, until) else []
        if steps:
            changes = " ".join(dict.fromkeys(step.change for step in steps))
            yield (
                f"A rewrite of {member.source.label} is worth a closer look. {changes}"
                " surgeon.diagnose writes it out and verifies it."
            )


def _pays(
    session: Session, member: Member, steps: list[Rewrite], solution: Solution, until: float
) -> bool:
    """With the advised indexes and any of its own, against the best plan of the original."""
    source, query = replace(member.source, measured=None), applied(member.baseline.query, steps)
    rewritten = Member(session, source, planned(session, query), Pool())
    if hypopg_schema(session):
        rewritten.planner = HypotheticalPlanner(session, query)
        rewritten.ask(solution.indexes | rewritten.candidates, until)
    return rewritten.best_call_ms < member.best_call_ms * _MUCH_FASTER
