"""Time that no node holds: planning, JIT compilation, serialization and triggers."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.findings.cures import index_cure
from sql_surgeon.record import Finding
from sql_surgeon.text.quoting import identifier
from sql_surgeon.units import counted, duration, size

_LEAST_SHARE = 0.2
_LEAST_PLANNING_MS = 10


def detect(case: Case) -> Iterator[Finding]:
    plan = case.plan
    if not plan.ran or not plan.total_ms:
        return
    if plan.planning_ms >= max(_LEAST_PLANNING_MS, plan.total_ms * _LEAST_SHARE):
        yield Finding(
            "planning_time",
            "Planning",
            plan.planning_ms / plan.total_ms,
            f"takes {duration(plan.planning_ms)}, against {duration(plan.execution_ms)} to run",
            "Use a prepared statement, so that the plan can be reused.",
        )
    if plan.jit_ms >= plan.total_ms * _LEAST_SHARE:
        problem = f"spends {duration(plan.jit_ms)} compiling"
        share = min(1, plan.jit_ms / plan.total_ms)
        yield Finding("jit_time", "JIT", share, problem, "SET jit = off for this query.")
    if (output := plan.serialization).ms >= plan.total_ms * _LEAST_SHARE:
        yield Finding(
            "serialization_time",
            "Serialization",
            min(1, output.ms / plan.total_ms),
            f"takes {duration(output.ms)} to fetch long values and turn the rows into"
            f" {size(output.bytes)} for the client",
            "Select fewer rows or columns, above all long text, JSON and bytea.",
        )
    explained = {key.name for key in case.unindexed_keys}
    for trigger in plan.triggers:
        if trigger.constraint not in explained:
            action = "Speed up its function, or have it fire once a statement."
            if trigger.constraint and case.accesses:
                action = "It enforces the constraint for each changed row, so change fewer rows."
            elif trigger.constraint:
                action = index_cure(None, "on a foreign key's referencing columns")
            yield Finding(
                "trigger_time",
                f"Trigger {identifier(trigger.constraint or trigger.name)}",
                trigger.ms / plan.total_ms,
                f"takes {duration(trigger.ms)} in {counted(trigger.calls, 'call')}",
                action,
            )
