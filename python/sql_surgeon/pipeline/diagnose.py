"""surgeon.diagnose."""

from dataclasses import replace
from typing import TYPE_CHECKING

from sql_surgeon.database.protocol import Database
from sql_surgeon.errors import LOCK_NOT_AVAILABLE, QueryError, Timeout
from sql_surgeon.findings import identify_issues
from sql_surgeon.findings.case import Case
from sql_surgeon.indexes import advice
from sql_surgeon.indexes.foreign_keys import unindexed_keys
from sql_surgeon.llm.endpoint import model_name
from sql_surgeon.pipeline.advise import generate_advice
from sql_surgeon.pipeline.fix import Fix, recommendations
from sql_surgeon.pipeline.from_ddl import diagnose_from_ddl
from sql_surgeon.pipeline.summary import summary
from sql_surgeon.pipeline.trial import benchmark
from sql_surgeon.record import Diagnosis
from sql_surgeon.settings import Settings
from sql_surgeon.text.lexer import tokenize
from sql_surgeon.text.statement import read_statement, require_size
from sql_surgeon.trials.baseline import Baseline, run_explain
from sql_surgeon.trials.parameters import with_parameters
from sql_surgeon.trials.session import Session, open_session

if TYPE_CHECKING:
    from sql_surgeon.pipeline.consultation import Consultation

_REPAIRS = 2
# An undefined table, schema, or type.
_MISSING_OBJECT = ("42P01", "3F000", "42704")


def diagnose(db: Database, request: Diagnosis, settings: Settings) -> Diagnosis:
    """`request` holds the arguments. A bad query gives a record with an error."""
    return diagnosis_and_fix(db, request, settings)[0]


def diagnosis_and_fix(
    db: Database, request: Diagnosis, settings: Settings
) -> tuple[Diagnosis, Fix | None]:
    require_size(request.original_sql, "the query")
    require_size(request.ddl, "ddl")
    if request.run_benchmark and settings.trial == "none":
        settings = replace(settings, trial="sandbox")
    with open_session(db, settings) as session:
        try:
            record, fix = _steps(session, request)
        except QueryError as error:
            record, fix = _failed(request, error), None
    record = replace(record, notes=tuple(session.notes))
    if record.status == "error" and not request.ddl:
        record = _with_repair(db, record, replace(settings, total_timeout=session.remaining))
    return replace(record, elapsed_ms=session.elapsed * 1000), fix


def _steps(session: Session, request: Diagnosis) -> tuple[Diagnosis, Fix | None]:
    statement = read_statement(request.original_sql, session.db.check_cancel)
    try:
        baseline = run_explain(session, with_parameters(session, statement.sql))
    except QueryError as error:
        if request.ddl and error.sqlstate in _MISSING_OBJECT:
            return diagnose_from_ddl(session, request, statement), None
        raise statement.located(error) from None
    if request.ddl:
        session.note("The query's tables exist, so ddl was not run: the catalog describes them.")
    keys = unindexed_keys(session, baseline)
    record = replace(
        request, findings=identify_issues(Case(baseline.plan, baseline.accesses, keys))
    )
    consultation = _consultation(session, record)
    try:
        fix = generate_advice(
            session, baseline, keys, consultation.improve if consultation else None
        )
    except QueryError as error:  # the findings still stand
        cause = "total_timeout was reached" if isinstance(error, Timeout) else error
        fix = Fix(baseline, why_nothing=f"No advice was ready when the search stopped: {cause}.")
    fix = benchmark(session, baseline, fix)
    record = _recorded(session, record, baseline, fix)
    return consultation.recorded(record) if consultation else record, fix


def _consultation(session: Session, record: Diagnosis) -> "Consultation | None":
    if not (name := model_name(session.settings)):
        return None
    from sql_surgeon.pipeline.consultation import Consultation  # only a model needs requests

    return Consultation(session, record, name)


def _recorded(session: Session, record: Diagnosis, baseline: Baseline, fix: Fix) -> Diagnosis:
    plan, selection, measured = baseline.plan, fix.selection, fix.measured
    by_forecast = fix.searched and not (measured or fix.rewrite)
    if selection and by_forecast and (smaller := advice.smaller_set(selection)):
        session.note(smaller)
    ms_before = plan.total_ms if plan.ran else None
    rejections = selection.rejections if selection else ()
    return replace(
        record,
        status="success" if session.remaining > 0 else "timeout",
        summary=summary(baseline, fix),
        query=fix.baseline.query.sql,
        explain_output=[plan.document],
        explain_after=fix.plan and [fix.plan.document],
        timed=plan.timed,
        recommendations=recommendations(session, fix),
        benchmark=fix.benchmark,
        verdict="retry" if selection and not selection.passed else "pass",
        feedback=" ".join(rejection.reason for rejection in rejections) or None,
        retry_count=selection.retries if selection else 0,
        cost_before=plan.cost,
        cost_after=fix.cost,
        ms_before=measured.ms_before if measured and measured.plan_before else ms_before,
        ms_after=measured.ms_after if measured else None,
    )


def _failed(request: Diagnosis, error: QueryError) -> Diagnosis:
    if error.sqlstate == LOCK_NOT_AVAILABLE:
        error.hint = (
            "Another session holds a lock that blocks even planning. Try again,"
            " or raise lock_timeout."
        )
    elif isinstance(error, Timeout):
        error.hint = "The query could not even be planned within total_timeout."
    return replace(request, status="timeout" if error.out_of_time else "error", error=error)


def _with_repair(db: Database, record: Diagnosis, settings: Settings) -> Diagnosis:
    """The repair is planned but not run, as the caller has not yet seen it."""
    from sql_surgeon.pipeline.heal import heal  # only a broken query needs the repairs

    if not (record.original_sql or "").strip():
        return record
    healing = heal(db, record.original_sql, None, _REPAIRS, replace(settings, execute=False))
    record = record.with_model(healing.use, healing.model_error)
    if healing.status != "healed":
        return record
    changes = " ".join(change for step in healing.trace for change in step.changes)
    # A note is wrapped, which would let a comment run on into the next line.
    tokens = tokenize(read_statement(healing.sql).sql)
    sql = "".join(" " if token.blank else token.text for token in tokens)
    note = (
        f"{'A guess at a repair' if healing.guess else 'A repair'}:"
        f" {changes} Diagnose this instead: {sql}"
    )
    return replace(record, notes=(*record.notes, note))
