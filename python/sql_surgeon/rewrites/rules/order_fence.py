"""WHERE rare ORDER BY c LIMIT 10   ->   ORDER BY c + 0

The planner walks c's index in the hope of meeting matches soon. This makes it filter first.
"""

from sqlglot import exp

from sql_surgeon.rewrites import periods
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference
from sql_surgeon.rewrites.nodes import is_locked
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Select) and all(node.args.get(c) for c in ("order", "limit", "where"))
    )
    require(not subject.combines_rows(node) and not is_locked(node))
    keys = subject.order_keys(node)
    column = subject.resolve(keys[0])
    require(_walks_index(subject, column))
    if column.type.is_exact_number or column.type.base_type == "date":
        zero, zero_type = "0", "integer"
    else:
        periods.time_type(subject, keys[0])
        zero, zero_type = "interval '0'", "interval"
    subject.require_operator(column, "+", zero_type)
    require(not can_fail(subject, node))  # it is now evaluated for every row, not the first few
    name = identifier(column.name)
    return Rewrite(
        [subject.replace(node.args["order"].expressions[0].this, f"{column.sql} + {zero}")],
        f"Sorts by {name} + {zero}, so that PostgreSQL finds the rows that pass the WHERE and"
        f" sorts only those. Now it reads the table in the order of {name} until enough rows have"
        " passed, which takes long if few do. Keep the original for values that many rows match.",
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
