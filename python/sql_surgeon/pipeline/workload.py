"""surgeon.advise_workload. It uses none of the extension's objects, so a client can run it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Literal, NamedTuple

from sql_surgeon.database.protocol import Database
from sql_surgeon.errors import QueryError
from sql_surgeon.indexes.advice import recommendations
from sql_surgeon.indexes.recipe import Recipes
from sql_surgeon.indexes.search import Budget
from sql_surgeon.pipeline.ownership import trusted
from sql_surgeon.report.document import document
from sql_surgeon.settings import Settings, require_no_parameters
from sql_surgeon.trials.session import Session, open_session
from sql_surgeon.units import clipped, counted, listed
from sql_surgeon.workloads import pg_stat_statements
from sql_surgeon.workloads.account import Account, skipped_result
from sql_surgeon.workloads.admission import Skipped, admit
from sql_surgeon.workloads.planners import planners
from sql_surgeon.workloads.record import WorkloadDiagnosis, WorkloadQuery
from sql_surgeon.workloads.rewriting import closer_looks
from sql_surgeon.workloads.search import search
from sql_surgeon.workloads.writes import Writes

_MOST_REASONS = 10


class _Owned(NamedTuple):
    owner: str
    query: WorkloadQuery


def advise_workload(
    db: Database,
    queries: Sequence[WorkloadQuery] | None,
    settings: Settings,
    name: str | None = None,
) -> WorkloadDiagnosis:
    """None for `queries` reads pg_stat_statements. `name` only labels the summary."""
    require_no_parameters(settings)
    with open_session(db, replace(settings, trial="none")) as session:
        if settings.trial != "none":
            session.note("The trial setting was ignored: a workload's statements are never run.")
        try:
            record = _steps(session, queries, name)
        except QueryError as error:
            record = WorkloadDiagnosis(
                None, status="timeout" if error.out_of_time else "error", error=error
            )
    return replace(record, notes=tuple(session.notes), elapsed_ms=session.elapsed * 1000)


def workload_document(record: WorkloadDiagnosis) -> dict[str, Any]:
    return document(record) | {"statements": [asdict(result) for result in record.statements]}


def _steps(
    session: Session, given: Sequence[WorkloadQuery] | None, name: str | None
) -> WorkloadDiagnosis:
    pg_stat_statements.stop_tracking(session)
    if given is None:
        source = "pg_stat_statements"
        queries, seconds = pg_stat_statements.read(session)
        queries = pg_stat_statements.merged(_trusted(session, queries))
    else:
        source = f'the workload "{name}"' if name else "the workload"
        queries, seconds = _trusted(session, given), None
    members, skipped, in_time = admit(session, queries)
    _note_skipped(session, skipped)
    unplanned = tuple(skipped_result(*pair) for pair in skipped)
    if not members:
        summary = f"No statement of {source} could be planned on this database's tables."
        return WorkloadDiagnosis(
            None, status=_status(session, in_time), summary=summary, statements=unplanned
        )
    with planners(session, members):
        solution = search(session, members, Writes(session, members, seconds))
    account = Account(members, solution, Budget.of(session))
    for note in (*account.notes(), *closer_looks(session, solution)):
        session.note(note)
    advice = recommendations(session, Recipes(session.catalog), account.choices)
    cost_before, cost_after = account.costs(members)
    return WorkloadDiagnosis(
        None,
        status=_status(session, in_time),
        summary=account.summary(source),
        timed=account.measured,
        findings=tuple(account.findings()),
        recommendations=tuple({item.sql: item for item in advice}.values()),
        verdict="pass",
        cost_before=cost_before,
        cost_after=cost_after,
        statements=(*account.results(), *unplanned),
    )


def _status(session: Session, in_time: bool) -> Literal["success", "timeout"]:
    return "success" if in_time and session.remaining > 0 else "timeout"


def _trusted(session: Session, queries: Sequence[WorkloadQuery]) -> list[WorkloadQuery]:
    caller = session.db.query("SELECT current_user::text AS name")[0]["name"]
    owned = [_Owned(query.owner or caller, query) for query in queries]
    return [item.query for item in trusted(session, owned)]


def _note_skipped(session: Session, skipped: Skipped) -> None:
    by_reason: dict[str, list[WorkloadQuery]] = defaultdict(list)
    for query, error in skipped:
        by_reason[clipped(str(error), 200)].append(query)
    for reason, queries in list(by_reason.items())[:_MOST_REASONS]:
        names = listed([queries[0].label, *(query.name for query in queries[1:])])
        session.note(f"Skipped {names}: {reason}.")
    if rest := sum(map(len, list(by_reason.values())[_MOST_REASONS:])):
        session.note(f"Skipped {counted(rest, 'statement')} more, for other reasons.")
