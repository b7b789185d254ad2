"""A diagnosis of a query whose tables exist only in the `ddl` argument."""

from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.indexes.structure import as_given, by_structure
from sql_surgeon.llm.endpoint import model_name
from sql_surgeon.notes import note
from sql_surgeon.record import Diagnosis
from sql_surgeon.report.advice import advised_index, recommendations
from sql_surgeon.report.notes import sentence
from sql_surgeon.text.fingerprint import fingerprint
from sql_surgeon.text.lexer import significant
from sql_surgeon.text.statement import Statement
from sql_surgeon.trials.baseline import planned
from sql_surgeon.trials.given_ddl import GivenSchema
from sql_surgeon.trials.parameters import with_parameters
from sql_surgeon.trials.session import Session
from sql_surgeon.tuning.change import NO_CHANGE
from sql_surgeon.tuning.problem import Budget


def diagnose_from_ddl(session: Session, request: Diagnosis, statement: Statement) -> Diagnosis:
    given = GivenSchema(session)
    with session.db.scratch():
        try:
            given.create(request.ddl or "")
            baseline = planned(
                session, with_parameters(session, given.moved(statement.sql), given.settings)
            )
        except QueryError as error:
            error.position = None  # it is one in the DDL, or in the query with its names changed
            raise
        indexes = by_structure(session, baseline)
    while Budget.of(session.settings).indexes < len(indexes):
        indexes.pop()
    indexes = [replace(index, table=as_given(index.table, given.moves)) for index in indexes]
    gain = sentence(note("matches_structure"))
    advised = [advised_index(index, gain, "estimated", None, None) for index in indexes]
    session.note("structure_alone")
    if model_name(session.settings):
        session.note("model_needs_data")
    if real := [table.label for table in baseline.accesses.tables if not table.temporary]:
        session.note("tables_not_from_ddl", tables=real)
    proposal = NO_CHANGE.with_indexes(indexes)
    return replace(
        request,
        summary=sentence(
            note("structure_calls_for", proposal=proposal)
            if proposal
            else note("structure_is_served")
        ),
        conclusion="advised" if proposal else "undecided",
        fingerprint=fingerprint(significant(statement.sql)),
        query=statement.sql,
        unfit_to_run=note("unfit_writes") if baseline.plan.writes else note("unfit_not_run"),
        explain_output=[baseline.plan.document],
        recommendations=recommendations(session.catalog, advised),
        verdict="pass",
        cost_before=baseline.plan.cost,
    )
