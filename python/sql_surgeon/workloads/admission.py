"""Turns texts into planned statements, or into the reason why not."""

from dataclasses import replace

from sql_surgeon.errors import CallError, QueryError, SqlError
from sql_surgeon.text.statement import read_statement, require_size
from sql_surgeon.trials.baseline import Baseline, planned
from sql_surgeon.trials.parameters import with_parameters
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted, duration
from sql_surgeon.workloads.member import Member
from sql_surgeon.workloads.pool import Pool
from sql_surgeon.workloads.record import WorkloadQuery
from sql_surgeon.workloads.values import with_likely_values

Skipped = list[tuple[WorkloadQuery, SqlError]]

_SHARE_OF_CALL = 0.5
_NOT_USERS = ("pg_catalog", "information_schema", "surgeon")


def admit(session: Session, queries: list[WorkloadQuery]) -> tuple[list[Member], Skipped, bool]:
    """Those of pg_stat_statements are numbered as they come, up to max_statements.

    The last value says whether there was time for all of them.
    """
    members: list[Member] = []
    skipped: Skipped = []
    pool = Pool()
    for place, query in enumerate(queries):
        taken = len(members) + len(skipped)
        if query.measured and taken == session.settings.max_statements:
            _note_the_rest(session, queries, place)
            break
        if session.elapsed > session.settings.total_timeout * _SHARE_OF_CALL:
            session.note(
                f"{counted(len(queries) - place, 'statement')} could not be read in half of"
                f" total_timeout, which is {duration(session.settings.total_timeout * 1000)}."
            )
            return members, skipped, False
        session.progress(f"planning statement {taken + 1}")
        query = replace(query, name=query.name or f"#{taken + 1}")
        try:
            baseline = _planned(session, query)
            if not query.measured or _reads_users_tables(baseline):
                members.append(Member(session, query, baseline, pool))
        except (QueryError, CallError) as error:
            skipped.append((query, error))
    return members, skipped, True


def _planned(session: Session, source: WorkloadQuery) -> Baseline:
    require_size(source.query, "the query")
    query = with_parameters(session, read_statement(source.query, session.db.check_cancel).sql)
    if source.measured:
        return with_likely_values(session, query, source.measured.rows / source.weight)
    return planned(session, query)


def _reads_users_tables(baseline: Baseline) -> bool:
    return any(table.schema not in _NOT_USERS for table in baseline.tables.values())


def _note_the_rest(session: Session, queries: list[WorkloadQuery], place: int) -> None:
    times = [query.measured.total_ms for query in queries if query.measured]
    session.note(
        f"Beyond max_statements, pg_stat_statements has {counted(len(times) - place, 'statement')}"
        f" more, with {duration(sum(times[place:]))} of the {duration(sum(times))} in all."
    )
