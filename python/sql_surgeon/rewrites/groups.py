"""Visits each group of a table through an index, in place of reading all its rows."""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import conjuncts
from sql_surgeon.rewrites.sources import Reference, Scope
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.lexer import Edit
from sql_surgeon.text.quoting import identifier

_ROWS_FOR_A_PROBE = 20  # with smaller groups, probing for each is no faster than reading


def require_large_groups(group: Reference) -> None:
    table, column = group.source.table, group.column
    require(table and column.sortable and column.distinct)
    require(table and table.rows >= _ROWS_FOR_A_PROBE * (column.distinct or 0))


def distinct_values(subject: Subject, scope: Scope, group: Reference, name: str) -> str:
    """A query for each value, NULL too, that the column has among the scope's rows."""
    walk, table, filters = subject.fresh("walk"), subject.item(group.source), conjuncts(scope.node)

    def least(*more: str) -> str:
        return (
            f"(SELECT {group.sql} FROM {table}{subject.where([*filters, *more])} ORDER BY"
            f" {group.sql} LIMIT 1)"
        )

    last = f"{walk}.{name}"
    null = f"\nUNION ALL {least(f'{group.sql} IS NULL')}" * (not group.not_null)
    return (
        f"WITH RECURSIVE {walk} ({name}) AS (\n  {least()}\n  UNION ALL\n"
        f"  SELECT {least(f'{group.sql} > {last}')}\n  FROM {walk} WHERE {last} IS NOT NULL)\n"
        f"SELECT {last} FROM {walk} WHERE {last} IS NOT NULL{null}"
    )


def first_of_each(
    subject: Subject, scope: Scope, group: Reference, ordering: str, count: int
) -> list[Edit]:
    """Edits after which the scope reads only the first `count` rows of each group."""
    require(group.source is scope.only_source and group.not_null)
    require(not scope.node.args.get("locks"))
    require_large_groups(group)
    driver, key = subject.fresh("each_group"), subject.fresh("group_key")
    groups = _parent_keys(subject, group, key) or distinct_values(subject, scope, group, key)
    filters: list[exp.Expr | str] = [f"{group.sql} = {driver}.{key}", *conjuncts(scope.node)]
    rows = subject.item(group.source) + subject.where(filters)
    lateral = f"SELECT * FROM {rows}\n  ORDER BY {ordering} LIMIT {count}"
    text = f"({groups}) AS {driver}\nCROSS JOIN LATERAL (\n  {lateral}\n) AS {group.source.sql}"
    return [*subject.pinned_stars(scope), (*subject.rows_span(scope), text)]


def _parent_keys(subject: Subject, group: Reference, name: str) -> str | None:
    """A small table that a foreign key proves to list every group, once."""
    table = group.source.table
    for key in subject.session.catalog.foreign_keys(table) if table else ():
        parent = key.target
        holds = (
            key.table is table
            and key.columns == (group.name,)
            and key.validated
            and not key.deferrable
        )
        if (
            holds
            and not parent.row_security
            and parent.rows <= 2 * (group.column.distinct or 0) + 100
        ):
            column = parent.columns[key.target_columns[0]]
            if column.readable and (column.base_type, column.collation) == (
                group.column.base_type,
                group.column.collation,
            ):
                return f"SELECT {identifier(column.name)} AS {name} FROM {parent.own_rows}"
    return None


def one_column(subject: Subject, keys: list[exp.Expr]) -> Reference:
    require(len(keys) == 1)
    return subject.resolve(keys[0])
