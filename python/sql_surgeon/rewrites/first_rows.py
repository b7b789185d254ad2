"""Recognizes a SELECT that wants only the first rows of each group, however that is spelled.

It may have a LIMIT, a DISTINCT ON, a test of its row_number(), or only min and max for each group.
"""

from typing import NamedTuple

from sqlglot import exp

from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.facts.sources import Reference, Source
from sql_surgeon.rewrites.nodes import (
    GROUPING_SETS,
    after_rows,
    bare,
    clauses,
    has_only,
    integer,
    is_locked,
    sides,
)
from sql_surgeon.rewrites.pages import rows_needed
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.suppliers import decides_alone
from sql_surgeon.rewrites.syntax import Declined, require


class FirstRows(NamedTuple):
    select: exp.Expr
    groups: list[exp.Expr]
    order: list[tuple[exp.Expr, str]]  # within a group: each key, and its item of an ORDER BY
    size: str = "1"
    extreme: Reference | None = None  # the column of a min or a max

    @property
    def keys(self) -> list[exp.Expr]:
        return [key for key, _ in self.order]

    def query(self, subject: Subject, source: Source, shown: str, tests: list[str]) -> str:
        """A query for the first of an item's rows that pass the tests."""
        own = (item for key, item in self.order if source in subject.scopes.sources_in(key))
        order = ", ".join(own)

        def first(*more: str) -> str:
            rows = subject.item(source) + subject.where([*tests, *more])
            return f"SELECT {shown} FROM {rows}\n  ORDER BY {order} LIMIT {self.size}"

        column = self.extreme
        if column and order.endswith(" DESC") and not relations.is_never_null(subject, column):
            # A plain index gives NULLs first. A group that has nothing else still needs a row.
            known, unknown = (first(f"{column.sql} IS {test}") for test in ("NOT NULL", "NULL"))
            return f"({known})\n  UNION ALL ({unknown})"
        return first()

    def has_no_ties(self, subject: Subject, source: Source) -> bool:
        """Whether the result is the same whichever of two rows that sort alike comes first."""
        if not self.extreme:
            return subject.is_total_order(source, [*self.groups, *self.keys])
        # Of equal values that differ, as 1.0 and 1.00 do, it may show another.
        return all(subject.type_of(key).equal_means_identical for key in (*self.groups, *self.keys))


def first_rows(subject: Subject, node: exp.Expr) -> FirstRows:
    """Reads a SELECT, or a test of a subquery's row_number(), as FirstRows, or declines."""
    first, *others = in_each_order(subject, node)
    require(not others)
    return first


def in_each_order(subject: Subject, node: exp.Expr) -> list[FirstRows]:
    """Like `first_rows`, but also reads a SELECT with several extremes, as one FirstRows each."""
    if not isinstance(node, exp.Select):
        found = [_numbered(subject, node)]
    else:
        found = _extremes(subject, node) if node.args.get("group") else [_sorted(subject, node)]
    require(found and found[0].order and not is_locked(found[0].select))
    return found


def rank_test(subject: Subject, test: exp.Expr) -> tuple[exp.Expr, exp.Window, int]:
    """Reads a test that keeps a subquery's first ranks. Returns its SELECT, window and count."""
    require(any(integer(value) for _, _, value in sides(test)))  # before the catalog is asked
    column, operator, value = subject.tested(test, exp.Column)
    count = (integer(value) or 0) - (operator == "<")
    require(0 < count < 2**31 and operator in ("=", "<", "<="))
    place, scope = subject.resolve(column), subject.scopes.around(test)
    require(place.source in scope.sources and decides_alone(scope, test, place.source))
    body = relations.own_query(subject, place.source)
    window = body.value_of(place)
    if not (isinstance(window, exp.Window) and window.args.get("order")):
        raise Declined
    require(subject.built_in_name(window.this) in ("row_number", "rank", "dense_rank"))
    require(not window.args.get("alias"))
    return body.query, window, count


def _numbered(subject: Subject, test: exp.Expr) -> FirstRows:
    select, window, count = rank_test(subject, test)
    require(subject.built_in_name(window.this) == "row_number")  # rank() keeps ties
    require(has_only(select, "expressions", "from_", "joins", "where", "order"))
    require(len(subject.aggregates(*after_rows(select))) == 1)
    order = [(bare(i.this), subject.ordering([i])) for i in window.args["order"].expressions]
    return FirstRows(select, clauses(window, "partition_by"), order, str(count))


def _sorted(subject: Subject, select: exp.Expr) -> FirstRows:
    require(select.args.get("order") and not select.args.get("having"))
    on = [key for distinct in clauses(select, "distinct") for key in clauses(distinct, "on")]
    require(on or not select.args.get("distinct"))
    size = "1" if on else rows_needed(subject, select)
    require(not subject.aggregates(*after_rows(select)))
    groups = [subject.scopes.output_for(key) for listed in on for key in listed.expressions]
    grouped = [relations.as_value(subject, key) for key in groups]
    order = [
        (key, subject.ordering([item]))
        for key, item in zip(
            subject.order_keys(select), select.args["order"].expressions, strict=True
        )
        if relations.as_value(subject, key) not in grouped
    ]
    return FirstRows(select, groups, order, size)


def _extremes(subject: Subject, select: exp.Expr) -> list[FirstRows]:
    require(has_only(select.args["group"], "expressions"))
    require(not select.args["group"].find(*GROUPING_SETS))
    calls = subject.aggregates(*after_rows(select))
    different = {subject.words(whole_call(call)): call for call in calls}
    return [_extreme(subject, select, call) for call in different.values()]


def _extreme(subject: Subject, select: exp.Expr, call: exp.Expr) -> FirstRows:
    groups = subject.scopes.group_keys(select)
    require(isinstance(call, exp.Min | exp.Max) and whole_call(call) is call)
    require(subject.built_in_name(call) in ("min", "max"))
    column = subject.resolve(call.this)
    require(column.type.sortable and column.type.built_in and not column.type.is_row)
    # Grouped by its key, the table may show other columns, which a subquery could not.
    grouped = map(subject.resolve, groups)
    require(not column.source.has_key_in(c.name for c in grouped if c.source is column.source))
    item = f"{column.sql} DESC" if isinstance(call, exp.Max) else column.sql
    return FirstRows(select, groups, [(bare(call.this), item)], extreme=column)
