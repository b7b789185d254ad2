"""A parallel plan that got fewer workers than it was costed with."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.plan.tree import GATHERS
from sql_surgeon.record import Finding
from sql_surgeon.units import counted


def detect(case: Case) -> Iterator[Finding]:
    for gather in case.plan.of_type(*GATHERS):
        planned, launched = gather.figure("Workers Planned"), gather.figure("Workers Launched")
        if gather.loops and launched < planned:
            yield case.at(
                gather,
                "workers_not_launched",
                case.share_under(gather),
                f"planned {counted(planned, 'worker')} and got {launched:.0f}",
                "Raise max_parallel_workers and max_worker_processes,"
                " or run it when the server is less busy.",
            )
