"""Shows a query to every rule."""

from collections.abc import Iterator, Sequence
from types import ModuleType

from sqlglot import exp

from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.rules import RULES
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.session import Session
from sql_surgeon.units import listed

# sqlglot cannot be cancelled, and reads this much in about half a second.
_MOST_TOKENS = 20_000
_LEAVES = (exp.Identifier, exp.Literal, exp.Column, exp.Table, exp.TableAlias, exp.DataType)
_NODES_BETWEEN_PAUSES = 50


def find_rewrites(
    session: Session, baseline: Baseline, rules: Sequence[ModuleType] = RULES
) -> list[Rewrite]:
    """Every rewrite that applies somewhere. A note says if the rules could not be tried."""
    if baseline.volatile_names:
        names = listed(f"{name}()" for name in sorted(baseline.volatile_names))
        reason = f"a volatile function, {names}, could be called a different number of times"
    elif len(baseline.query.tokens) > _MOST_TOKENS:
        reason = f"the query has more than {_MOST_TOKENS:,} tokens"
    else:
        try:
            return list(_applicable(Subject(session, baseline), rules))
        except (Declined, RecursionError):
            reason = "sqlglot cannot read this query"
    session.note(f"Rewrites were skipped: {reason}.")
    return []


def _applicable(subject: Subject, rules: Sequence[ModuleType]) -> Iterator[Rewrite]:
    nodes = [node for node in subject.root.walk() if not isinstance(node, _LEAVES)]
    for rule in rules:
        for count, node in enumerate(nodes, 1):
            if count % _NODES_BETWEEN_PAUSES == 0:
                subject.session.db.check_cancel()
            try:
                yield rule.rewrite(subject, node)
            except Declined:
                continue
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                # A tree that a rule did not foresee must not cost the user the other advice.
                name = rule.__name__.rpartition(".")[2]
                subject.session.note(
                    f"The rule {name} could not read part of this query: {error!r}."
                )
