"""Points out the statements that stay slow, and that a rewrite should speed up."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.notes import Note, note
from sql_surgeon.rewrites.rewrite import Rewrite, applied, compatible
from sql_surgeon.trials.baseline import planned
from sql_surgeon.tuning.evaluator import Evaluator
from sql_surgeon.tuning.problem import Statement
from sql_surgeon.workloads.member import Member
from sql_surgeon.workloads.pool import Pool
from sql_surgeon.workloads.search import Solution

_MOST_STATEMENTS = 20
_LEAST_SHARE = 0.01  # of the time that is left
_MUCH_FASTER = 0.5


def closer_looks(evaluator: Evaluator, solution: Solution) -> Iterator[Note]:
    """Only a run can verify a rewrite, so that is left to diagnose."""
    from sql_surgeon.rewrites.engine import find_rewrites  # sqlglot is slow to load

    session = evaluator.session
    left = {member: plan.ms for member, plan in solution.plans.items()}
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
            steps = found if found and _pays(evaluator, member, found, solution, until) else []
        if steps:
            changes = " ".join(dict.fromkeys(step.change for step in steps))
            yield note("rewrite_worth_a_look", statement=member.source.label, changes=changes)


def _pays(
    evaluator: Evaluator, member: Member, steps: list[Rewrite], solution: Solution, until: float
) -> bool:
    """With the advised indexes and any of its own, against the best plan of the original."""
    source, query = replace(member.source, measured=None), applied(member.baseline.query, steps)
    statement = Statement(planned(evaluator.session, query), calls=member.calls)
    rewritten = Member(evaluator, source, statement, Pool())
    if evaluator.real_tables.hypopg:
        rewritten.site = evaluator.real_tables
        rewritten.ask(solution.indexes | rewritten.candidates, until)
    return rewritten.best_call_ms < member.best_call_ms * _MUCH_FASTER
