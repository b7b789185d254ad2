"""A sort, a hash join or a hash aggregate that outgrew work_mem and went to disk."""

from collections.abc import Iterator

from sql_surgeon.findings.case import Case
from sql_surgeon.plan.spills import spills
from sql_surgeon.record import Finding
from sql_surgeon.units import size


def detect(case: Case) -> Iterator[Finding]:
    for spill in spills(case.plan):
        node = spill.node
        # Writing and reading the batches is done by the join.
        nodes = [node, node.parent] if node.type == "Hash" and node.parent else [node]
        action = f"Raise work_mem to about {size(spill.work_mem)} for this query"
        if node.type == "Sort":
            problem = f"spills {size(spill.bytes)} to disk"
            yield case.at(
                node, "sort_spill", case.share(nodes), problem, f"{action}, or read in index order."
            )
        else:
            problem = f"splits {size(spill.bytes)} into {spill.batches:,.0f} batches on disk"
            yield case.at(node, "hash_spill", case.share(nodes), problem, f"{action}.")
