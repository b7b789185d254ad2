"""A column of a table that is one foreign key away, and was not joined.

SELECT email FROM purchase   ->   ... LEFT JOIN customer ON customer.id = purchase.customer_id
"""

from collections.abc import Iterator

from sql_surgeon.repairs.fault import UNDEFINED_COLUMN, UNDEFINED_TABLE, Fault, Repair
from sql_surgeon.text.quoting import identifier


def propose(fault: Fault) -> Iterator[Repair]:
    name = fault.name(UNDEFINED_COLUMN, UNDEFINED_TABLE)
    if not name or not (tables := fault.clauses(name.at).get("from")) or name.at in tables:
        return
    sources, column = fault.sources(name.at), name.parts[-1]
    if any(column in source.table.readable_columns for source in sources):
        return
    joined = {source.table for source in sources}
    keys = [
        (source, key)
        for source in sources
        for key in fault.relations.session.catalog.foreign_keys(source.table)
        if key.table is source.table and column in key.target.readable_columns
        if key.target not in joined
    ]
    if len(keys) != 1:  # with two ways to the column, only the author knows which was meant
        return
    [(source, key)] = keys
    own, other = identifier(source.alias), identifier(key.target.name)
    condition = " AND ".join(
        f"{other}.{identifier(theirs)} = {own}.{identifier(ours)}"
        for ours, theirs in zip(key.columns, key.target_columns, strict=True)
    )
    # Towards the one row that a key names, a left join neither adds rows nor loses any.
    edits = [
        fault.swap(name.at, name.stop, f"{other}.{identifier(column)}"),
        fault.after(tables[-1], f" LEFT JOIN {key.target.label} ON {condition}"),
    ]
    yield fault.repair(
        edits, f"Joined {key.target.label}, which has {identifier(column)}.", guess=True
    )
