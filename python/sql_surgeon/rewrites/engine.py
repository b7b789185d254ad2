"""Shows a query to every rule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import ModuleType

from sqlglot import exp

from sql_surgeon.errors import LOCK_NOT_AVAILABLE, QueryError
from sql_surgeon.rewrites.facts.stability import is_volatile
from sql_surgeon.rewrites.nodes import is_whole_or, operands
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.rules import RULES
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require
from sql_surgeon.text.lexer import spliced
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.session import Session
from sql_surgeon.units import listed

# sqlglot cannot be cancelled, and reads this much in about half a second.
_MOST_TOKENS = 20_000
_MOST_ARMS = 200
# No rule starts from one of these, which are most of a query's nodes.
_NO_STARTS = (
    exp.Identifier, exp.Literal, exp.Column, exp.Star, exp.Table, exp.TableAlias, exp.DataType,
    exp.Where, exp.Order, exp.Limit,
)  # fmt: skip
_NODES_BETWEEN_PAUSES = 50


def find_rewrites(
    session: Session, baseline: Baseline, rules: Sequence[ModuleType] = RULES
) -> list[Rewrite]:
    """Applies every rule at every node, and returns the rewrites. A note says if it could not."""
    try:
        if len(baseline.query.tokens) > _MOST_TOKENS:
            reason = f"the query has more than {_MOST_TOKENS:,} tokens"
        elif volatile := _volatile_part(subject := Subject(session, baseline)):
            reason = f"{volatile} could be called a different number of times"
        else:
            return list(_applicable(subject, rules))
    except (Declined, RecursionError):
        reason = "sqlglot cannot read this query"
    except QueryError as error:
        if error.sqlstate != LOCK_NOT_AVAILABLE:
            raise
        reason = "another session locked one of the query's tables"
    session.note("rewrites_skipped", reason=reason)
    return []


def _volatile_part(subject: Subject) -> str | None:
    """Says what is volatile in the query, if anything. A name alone is only a suspicion."""
    if subject.baseline.plan.of_type("Sample Scan"):
        return "TABLESAMPLE's random choice"
    names = listed(f"{name}()" for name in sorted(subject.baseline.volatile_names))
    if not (names or subject.session.catalog.has_volatile_operators) or not is_volatile(subject):
        return None
    return f"a volatile function, {names}," if names else "a volatile operator or cast"


def _applicable(subject: Subject, rules: Sequence[ModuleType]) -> Iterator[Rewrite]:
    nodes = [
        node for node in subject.root.walk(prune=_is_long_list) if not isinstance(node, _NO_STARTS)
    ]
    for rule in rules:
        taken = set(subject.names_taken)
        found = list(_by_rule(subject, rule, nodes))
        # they are never combined with another rule's, so their new names are free again
        if all(rewrite.effect for rewrite in found):
            subject.names_taken = taken
        yield from found


def _is_long_list(node: exp.Expr) -> bool:
    """Whether a node is an OR of so many arms that it is rewritten whole or not at all."""
    return is_whole_or(node) and len(operands(node, exp.Or)) > _MOST_ARMS


def _by_rule(subject: Subject, rule: ModuleType, nodes: Sequence[exp.Expr]) -> Iterator[Rewrite]:
    name = rule.__name__.rpartition(".")[2]
    for count, node in enumerate(nodes, 1):
        if count % _NODES_BETWEEN_PAUSES == 0:
            subject.session.db.check_cancel()
        try:
            subject.overflows.clear()
            rewrite = replace(rule.rewrite(subject, node), rule=name)
            _require_same_parameters(subject, rewrite)
            yield _with_overflow(rewrite) if subject.overflows else rewrite
        except Declined:
            continue
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # A tree that a rule did not foresee must not cost the user the other advice.
            subject.session.note("rule_failed", name=name, error=type(error).__name__)


def _with_overflow(rewrite: Rewrite) -> Rewrite:
    risk = (
        " Arithmetic may then be done for rows that it skipped before, and is an error if a result"
        " there is too large for its type."
    )
    return replace(rewrite, change=rewrite.change + risk, proven=False, may_overflow=True)


def _require_same_parameters(subject: Subject, rewrite: Rewrite) -> None:
    """Declines if a rewrite changes the types that the server infers for the parameters.

    An application may leave those to the server, which goes by their context.
    """
    if not any("$" in subject.text((start, end)) for start, end, _ in rewrite.edits):
        return
    try:
        before = subject.probes.parameter_types(subject.sql)
    except Declined:  # then the application states them
        return
    require(subject.probes.parameter_types(spliced(subject.sql, rewrite.edits)) == before)
