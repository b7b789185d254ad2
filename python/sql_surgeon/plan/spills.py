"""The steps of a run that went to disk, and the work_mem that would have kept them off it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, log2

from sql_surgeon.plan.tree import Node, Plan
from sql_surgeon.units import MB

_KB = 1024
_SORT_ROW_OVERHEAD = 56  # in memory, over its size on disk
_HASH_MEM_MULTIPLIER = 2  # the server's default
_HEADROOM = 1.2


@dataclass(frozen=True)
class Spill:
    node: Node
    bytes: float
    batches: float
    memory: float

    @property
    def work_mem(self) -> float:
        """A power of two megabytes."""
        return float(2 ** ceil(log2(max(1, self.memory * _HEADROOM / MB))) * MB)


def spills(plan: Plan) -> Iterator[Spill]:
    for node in plan.nodes:
        reports = [node.fields, *node.fields.get("Workers", [])]
        on_disk = [
            r["Sort Space Used"] * _KB for r in reports if r.get("Sort Space Type") == "Disk"
        ]
        if on_disk:
            rows = node.inputs[0].rows
            yield Spill(node, sum(on_disk), 1, max(on_disk) * 1.3 + rows * _SORT_ROW_OVERHEAD)
        elif (batches := node.figure("Hash Batches")) > 1:
            whole = node.figure("Peak Memory Usage") * _KB * batches
            yield Spill(node, whole, batches, whole / _HASH_MEM_MULTIPLIER)
        elif (batches := node.figure("HashAgg Batches")) > 1:
            groups = node.rows + node.figure("Rows Removed by Filter")
            whole = max(
                node.figure("Peak Memory Usage") * _KB * 2,
                groups * (200 + 4 * node.figure("Plan Width")),
            )
            yield Spill(
                node, node.figure("Disk Usage") * _KB, batches, whole / _HASH_MEM_MULTIPLIER
            )
