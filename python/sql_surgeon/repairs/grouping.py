"""A column that is neither grouped nor aggregated.

SELECT store, count(*) FROM purchase   ->   SELECT store, count(*) FROM purchase GROUP BY store
"""

from collections.abc import Iterator

from sql_surgeon.repairs.fault import Fault, Repair

_GROUPING_ERROR = "42803"


def propose(fault: Fault) -> Iterator[Repair]:
    name = fault.name(_GROUPING_ERROR)
    if not name or fault.word(name.stop) in ("(", "."):  # a misplaced aggregate, or t.*
        return
    clauses, column = fault.clauses(name.at), fault.text(name.at, name.stop)
    if last := clauses.get("group") or clauses.get("where") or clauses.get("from"):
        addition = f", {column}" if "group" in clauses else f" GROUP BY {column}"
        edit = fault.after(last[-1], addition)
        yield fault.repair([edit], f"Added {column} to GROUP BY.", guess=True)
