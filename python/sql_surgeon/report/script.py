"""A diagnosis as a script for psql: set-up to run once, then the query."""

import textwrap

from sql_surgeon.record import Diagnosis
from sql_surgeon.report.sentences import in_order
from sql_surgeon.workloads.record import WorkloadDiagnosis

_WIDTH = 97


def script(record: Diagnosis) -> str | None:
    if record.query is None and not (isinstance(record, WorkloadDiagnosis) and not record.error):
        return None
    advice = in_order(record.recommendations)
    set_up = [item for item in advice if item.kind not in ("setting", "rewrite")]
    lines = ["-- Step 1: set-up. Run once, outside a transaction block."]
    lines += [f"{_comment(item.message)}\n{item.sql};" for item in set_up] or [
        "-- Nothing to set up."
    ]
    if record.query is None:
        return "\n".join([*lines, "", "-- Step 2: run the workload as before."])
    lines += ["", "-- Step 2: the query."]
    lines += [f"{_comment(item.message)}\n{item.sql};" for item in advice if item.kind == "setting"]
    lines += [_comment(item.message) for item in advice if item.kind == "rewrite"]
    return "\n".join([*lines, f"{record.query};"])


def _comment(text: str) -> str:
    """Wrapping turns a line break in a name into a space, so nothing escapes the comment."""
    return "\n".join(f"-- {line}" for line in textwrap.wrap(text, _WIDTH, break_on_hyphens=False))
