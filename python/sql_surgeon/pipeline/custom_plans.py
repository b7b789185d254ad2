"""The step for an SQL function whose statement is quick only if it is planned for its values.

Before PostgreSQL 18 it never is, whatever plan_cache_mode says, so the cure is PL/pgSQL.
"""

from collections import Counter
from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.notes import Note, note
from sql_surgeon.routines.nested import NestedStatement
from sql_surgeon.routines.translation import with_custom_plans
from sql_surgeon.trials.baseline import Baseline, planned
from sql_surgeon.trials.index import Index
from sql_surgeon.trials.session import Session
from sql_surgeon.tuning.advice import Advice, NestedAdvice
from sql_surgeon.tuning.change import NO_CHANGE, AddIndex, Proposal, RewriteQuery, SetSetting
from sql_surgeon.tuning.evaluator import Evaluation, Evaluator
from sql_surgeon.tuning.problem import Statement
from sql_surgeon.tuning.proposers import definitions
from sql_surgeon.tuning.proposers.generic_plan import is_far_slower
from sql_surgeon.tuning.proposers.plans import shape
from sql_surgeon.tuning.values import AS_GIVEN

_PLANS_SQL_FUNCTIONS_FOR_VALUES = 180000


def for_sql_function(evaluator: Evaluator, caller: Baseline, found: NestedAdvice) -> NestedAdvice:
    """Adds a PL/pgSQL version of the function to the advice, if a generic plan is what slows it.

    The `caller` must get the same rows from that version.
    """
    session, advice, place = evaluator.session, found.advice, found.statement.place
    is_generic = session.server.version < _PLANS_SQL_FUNCTIONS_FOR_VALUES
    if not (is_generic and place.routine.language == "sql" and advice):
        return found
    certain = Proposal(advice.certain.changes - advice.certain.only(SetSetting).changes)
    if advice.baseline.query.values and (loss := _loss(evaluator, found.statement, advice)):
        cause = note("planned_without_values", loss=loss)
        certain |= _in_plpgsql(session, caller, found, cause)
    return replace(found, advice=replace(advice, certain=certain))


def _loss(evaluator: Evaluator, statement: NestedStatement, advice: Advice) -> Note | None:
    """What the statement loses by the plan that is made without its values."""
    baseline, fix = advice.baseline, advice.tried.only(AddIndex, RewriteQuery)
    inside, alone = statement.ms / max(1, statement.calls), baseline.plan.total_ms
    is_slower = baseline.plan.ran and is_far_slower(inside, alone)
    if not (fix or is_slower):
        return None
    generic = planned(evaluator.session, replace(baseline.query, values=None))
    if fix:
        on_copies = advice.best is not None and advice.best.site.evidence == "sampled"
        with evaluator.site(Statement(baseline), fix, on_copies=on_copies) as site:
            with_values = evaluator.evaluate(Statement(baseline), AS_GIVEN, fix, site)
            without_values = evaluator.evaluate(Statement(generic), AS_GIVEN, fix, site)
        if _searched(with_values) - _searched(without_values):
            return note("generic_misses_index")
    if is_slower and shape(generic.plan) != shape(baseline.plan):
        return note("generic_is_slower", inside=inside, alone=alone)
    return None


def _searched(evaluation: Evaluation) -> Counter[Index | str]:
    """By how many conditions its plan searches each index."""
    return Counter(
        evaluation.index_names.get(node.index, node.index)
        for node in evaluation.plan.nodes
        if node.index
        for test in node.conditions("Index Cond")
        if not test.bare.text.endswith("IS NOT NULL")  # which the planner adds for min and max
    )


def _in_plpgsql(session: Session, caller: Baseline, found: NestedAdvice, cause: Note) -> Proposal:
    routine = found.statement.place.routine
    translated = None if found.edit or not caller.plan.ran else with_custom_plans(routine)
    try:
        if translated:
            redefinition = definitions.translation(
                routine, translated, note("in_plpgsql", cause=cause)
            )
            with definitions.on_stand_ins(session, caller, redefinition) as changed:
                if definitions.has_same_rows(session, caller, changed):
                    return Proposal.of(redefinition.changes)
    except QueryError as error:
        if error.out_of_time:
            raise
    session.note("at_place", place=found.statement.place, note=note("plpgsql_by_hand", cause=cause))
    return NO_CHANGE
