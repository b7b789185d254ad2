"""A diagnosis as JSON, which is also the form in which it is stored."""

from dataclasses import asdict
from typing import Any

from sql_surgeon.record import Diagnosis
from sql_surgeon.report.notes import sentences
from sql_surgeon.report.script import script, undo_script
from sql_surgeon.report.sentences import error_text, finding_text, in_order

_AS_THEY_ARE = (
    "id", "status", "original_sql", "ddl", "run_benchmark", "summary", "explain_output",
    "explain_after", "verdict", "feedback", "retry_count", "cost_before", "cost_after",
    "ms_before", "ms_after", "elapsed_ms", "model", "prompt_tokens", "completion_tokens",
    "model_ms", "model_error", "conclusion", "fingerprint",
)  # fmt: skip


def document(record: Diagnosis) -> dict[str, Any]:
    recommendations = in_order(record.recommendations)
    notes = sentences(record.notes)
    return {name: getattr(record, name) for name in _AS_THEY_ARE} | {
        "issues": [finding_text(finding, record.timed) for finding in record.findings],
        "advice": [f"{advice.sql}: {advice.message}" for advice in recommendations],
        "notes": list(notes),
        "note_codes": list(notes.values()),
        "optimized_sql": script(record),
        "undo_sql": undo_script(record),
        "benchmark_result": record.benchmark and vars(record.benchmark),
        "error": record.error and error_text(record.error),
        "sqlstate": record.error and record.error.sqlstate,
        "findings": [asdict(finding) for finding in record.findings],
        "recommendations": [asdict(advice) for advice in recommendations],
        "attempts": [asdict(attempt) for attempt in record.attempts],
    }
