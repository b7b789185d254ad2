"""The reasons not to trust a proposal's forecast."""

from collections.abc import Iterator
from typing import NamedTuple

from sql_surgeon.notes import Note, note
from sql_surgeon.plan.misestimates import error_factor, is_misestimated
from sql_surgeon.plan.tree import JOINS, Node
from sql_surgeon.tuning import calibration as fitted
from sql_surgeon.tuning.change import AddIndex, RewriteQuery
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.search import Search

# The steps that do more than hand on the rows, and so the errors, of the one below.
_OWN_ESTIMATES = (*JOINS, "Aggregate", "CTE Scan", "Function Scan", "Subquery Scan", "Foreign Scan")


class Doubt(NamedTuple):
    """A reason to time a proposal rather than believe its forecast."""

    reason: Note
    # False if the error can only make the proposal better than it looks, so no gain need be shown.
    needs_proof: bool = True


def doubt_about(search: Search, evaluation: Evaluation) -> Doubt | None:
    """The strongest reason not to trust a proposal's forecast, or None if there is none."""
    proposal = evaluation.proposal
    # Our own statistics rest on counts, and keep the plan that the query has now.
    if proposal.settings or (proposal.needs_copies and evaluation.plan is not search.baseline.plan):
        return Doubt(note("needs_a_clock"))
    if not proposal.only(AddIndex, RewriteQuery):
        return None
    if proposal.rewrite and evaluation.plan.cost >= evaluation.cost_before:
        return Doubt(note("no_lower_cost"))
    if _gain_is_imagined(search, evaluation):
        return Doubt(note("forecast_too_high"))
    doubts = (
        Doubt(
            note("wrong_estimate", node=node.label, expected=node.estimated_rows, found=node.rows),
            _bets_on(node, evaluation),
        )
        for node in _uncorrected_misestimates(search, evaluation)
    )
    return max(doubts, key=lambda doubt: doubt.needs_proof, default=None)


def _gain_is_imagined(search: Search, evaluation: Evaluation) -> bool:
    """Whether the query ran far faster than its forecast, and even than the proposal's."""
    plan = search.baseline.plan
    overestimated = plan.ran and evaluation.ms_before > fitted.OVERESTIMATE * plan.total_ms
    return overestimated and evaluation.ms > plan.total_ms


def _uncorrected_misestimates(search: Search, evaluation: Evaluation) -> Iterator[Node]:
    """The steps whose rows the planner gets badly wrong, and where the forecast must believe it.

    The forecast knows the true rows of scans and inner joins in any order. Those of any other
    step it knows only where the new plan has the same step.
    """
    counts = search.evaluator.counts(search.baseline)
    for node in reversed(search.baseline.plan.nodes):
        unknown = node.type in _OWN_ESTIMATES and not counts.group(node) and is_misestimated(node)
        if unknown and (evaluation.proposal.rewrite or not counts.recurs(node, evaluation.plan)):
            yield node


def _bets_on(misestimated: Node, evaluation: Evaluation) -> bool:
    """Whether the proposal's plan depends on a misestimate.

    Too low an estimate makes loops look cheap, and too high a one makes a LIMIT look soon filled.
    """
    scans = [
        node
        for node in evaluation.plan.nodes
        if node.index in evaluation.index_names or (node.relation and evaluation.proposal.rewrite)
    ]
    if error_factor(misestimated) > 1:
        return any(scan.is_looped for scan in scans)
    stopping = (scan for scan in scans if scan.may_stop_early)
    return any(above.type == "Limit" for scan in stopping for above in scan.ancestors())
