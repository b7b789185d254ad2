"""The solutions worth building for real: the best by forecast, and others unlike it."""

from sql_surgeon.indexes.review import Rejection, review
from sql_surgeon.indexes.scoring import Outcome
from sql_surgeon.indexes.selection import Selection
from sql_surgeon.trials.session import Session

_MOST_FINALISTS = 8
_CONTENDER = 4  # times the best forecast


def finalists(session: Session, selection: Selection) -> list[Outcome]:
    solutions = [o for o in (selection.best, *selection.alternatives) if o.indexes]
    if not solutions:
        return []
    fastest = sorted(solutions, key=lambda outcome: outcome.ms)
    cheapest = min(solutions, key=lambda outcome: outcome.plan.cost)
    close = [outcome for outcome in solutions if outcome.ms <= fastest[0].ms * _CONTENDER]
    chosen: dict[object, Outcome] = {}
    for outcome in [solutions[0], fastest[0], cheapest, *close]:
        if (
            len(chosen) < _MOST_FINALISTS
            and _outline(outcome) not in chosen
            and _can_be_built(session, outcome)
        ):
            chosen[_outline(outcome)] = outcome
    return list(chosen.values())


def _outline(outcome: Outcome) -> object:
    """Equal for plans that differ only in which of two like indexes they read."""
    return tuple((node.type, node.alias) for node in outcome.plan.nodes)


def _can_be_built(session: Session, outcome: Outcome) -> bool:
    return not any(
        isinstance(review(session, index, build=False), Rejection) for index in outcome.indexes
    )
