"""A diagnosis of a query whose tables exist only in the `ddl` argument."""

from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.indexes.advice import Choice
from sql_surgeon.indexes.search import Budget
from sql_surgeon.indexes.structure import as_given, by_structure
from sql_surgeon.llm.endpoint import model_name
from sql_surgeon.pipeline.fix import Fix, recommendations
from sql_surgeon.record import Diagnosis
from sql_surgeon.text.statement import Statement
from sql_surgeon.trials.baseline import planned
from sql_surgeon.trials.given_ddl import GivenSchema
from sql_surgeon.trials.parameters import with_parameters
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted, listed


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
    while Budget.of(session).indexes < len(indexes):
        indexes.pop()
    chosen = [
        Choice(
            replace(index, table=as_given(index.table, given.moves)),
            "It matches the query's conditions and order.",
        )
        for index in indexes
    ]
    session.note(
        "The tables come from ddl and have no data, so this advice rests on structure alone."
        " Nothing was timed."
    )
    if model_name(session.settings):
        session.note("The model was not consulted, as its advice cannot be checked without data.")
    if real := [table.label for table in baseline.accesses.tables if not table.temporary]:
        session.note(f"No index is proposed on {listed(real)}, which ddl did not create.")
    found = (
        f"calls for {counted(len(chosen), 'new index', 'new indexes')}"
        if chosen
        else "calls for no new index"
    )
    return replace(
        request,
        summary=f"The query was not run. Its structure {found}.",
        query=statement.sql,
        explain_output=[baseline.plan.document],
        recommendations=recommendations(session, Fix(baseline, searched=tuple(chosen))),
        verdict="pass",
        cost_before=baseline.plan.cost,
    )
