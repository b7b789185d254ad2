"""A DELETE or UPDATE whose foreign-key checks each read a whole table."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.findings.cures import usual_cure
from sql_surgeon.record import Finding
from sql_surgeon.text.quoting import identifier
from sql_surgeon.units import counted


def detect(case: Case) -> Iterator[Finding]:
    plan = case.plan
    for key in case.unindexed_keys:
        spent = sum(trigger.ms for trigger in plan.triggers if trigger.constraint == key.name)
        columns = ", ".join(map(identifier, key.columns))
        yield Finding(
            "unindexed_foreign_key",
            f"Foreign key {identifier(key.name)}",
            spent / plan.total_ms if spent else None,
            f"each row changed in {key.target.label} makes the server search all"
            f" {counted(key.table.rows, 'row')} of {key.table.label}",
            usual_cure(f"on {key.table.label} ({columns})"),
            plan.of_type("ModifyTable")[0].id,
        )
