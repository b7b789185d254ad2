"""surgeon.analyze_plan."""

import time
from dataclasses import replace

from sql_surgeon.errors import QueryError
from sql_surgeon.findings import identify_issues
from sql_surgeon.findings.case import Case
from sql_surgeon.notes import note
from sql_surgeon.plan.pasted import read_plan
from sql_surgeon.record import Diagnosis
from sql_surgeon.text.statement import require_size
from sql_surgeon.units import MB, counted, duration, number

_LONGEST_PLAN = 8 * MB


def analyze_plan(text: str | None) -> Diagnosis:
    require_size(text, "the plan", _LONGEST_PLAN)
    started, record = time.monotonic(), Diagnosis(original_sql=None)
    try:
        plan = read_plan(text)
        findings = identify_issues(case := Case(plan))
    except QueryError as error:
        return replace(record, status="error", error=error)
    before = f"This plan has a cost of {number(plan.cost)}."
    notes = [note("only_the_plan")]
    if plan.ran and plan.total_ms:
        before = f"This plan took {duration(plan.total_ms)}."
    if not plan.timed:
        notes.append(note("plan_has_no_times"))
    found = (
        f"It shows {counted(len(findings), 'issue')}." if findings else "It shows no known issue."
    )
    return replace(
        record,
        summary=f"{before} {'It is already fast.' if case.already_fast else found}",
        conclusion="already_fast" if case.already_fast else "undecided",
        explain_output=[plan.document],
        timed=plan.timed,
        findings=findings,
        notes=tuple(notes),
        verdict="pass",
        cost_before=plan.cost,
        ms_before=plan.total_ms if plan.ran else None,
        elapsed_ms=(time.monotonic() - started) * 1000,
    )
