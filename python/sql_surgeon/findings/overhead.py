"""Time that no node holds: planning, JIT compilation and triggers."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.record import Finding
from sql_surgeon.text.quoting import identifier
from sql_surgeon.units import counted, duration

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
        share = min(1, plan.jit_ms / plan.total_ms)  # workers compile side by side
        yield Finding("jit_time", "JIT", share, problem, "SET jit = off for this query.")
    explained = {key.name for key in case.unindexed_keys}
    for trigger in plan.triggers:
        if trigger.constraint not in explained:
            action = "Speed up its function, or have it fire once a statement."
            if trigger.constraint:
                action = "If it is a foreign key, index the referencing columns."
            yield Finding(
                "trigger_time",
                f"Trigger {identifier(trigger.constraint or trigger.name)}",
                trigger.ms / plan.total_ms,
                f"takes {duration(trigger.ms)} in {counted(trigger.calls, 'call')}",
                action,
            )
