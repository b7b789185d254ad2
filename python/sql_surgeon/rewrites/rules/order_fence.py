"""WHERE rare ORDER BY c LIMIT 10   ->   ORDER BY c + 0

The planner walks c's index in the hope of meeting matches soon. This makes it filter first.
"""

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.sources import Reference
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Select) and all(node.args.get(c) for c in ("order", "limit", "where"))
    )
    require(not subject.combines_rows(node) and not node.args.get("locks"))
    keys = subject.order_keys(node)
    column = subject.resolve(keys[0])
    require(_walks_index(subject, column))
    if column.column.is_integer or column.column.base_type in ("numeric", "date"):
        zero = "0"
    else:
        periods.time_type(subject, keys[0])
        zero = "interval '0'"
    return Rewrite(
        [subject.replace(node.args["order"].expressions[0].this, f"{column.sql} + {zero}")],
        f"Keeps the planner from walking the index on {identifier(column.name)}."
        " That is slower for a filter that many rows pass.",
        "adding zero changes no value, and the order has no ties",
        proven=len(subject.scopes.of(node).sources) == 1
        and subject.is_total_order(column.source, keys),
    )


def _walks_index(subject: Subject, column: Reference) -> bool:
    table = column.source.table
    for scan in subject.baseline.plan.of_type("Index Scan", "Index Only Scan"):
        index = table.index_named(scan.index) if table else None
        if index and index.shape.keys[0].column == column.name and scan.may_stop_early:
            return True
    return False
