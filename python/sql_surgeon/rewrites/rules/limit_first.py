"""SELECT ... FROM a LEFT JOIN b ON ... GROUP BY a.id ORDER BY a.c LIMIT 10
->   ... WHERE a.id IN (SELECT a.id FROM a ORDER BY a.c LIMIT 10) GROUP BY a.id ORDER BY a.c

Each row of the result must come from one row of a table that has a key. The page is then picked
without the joins that neither add rows nor remove any, and rows that an OFFSET skips can be read
from an index alone.
"""

from contextlib import suppress

from sqlglot import exp

from sql_surgeon.rewrites.editing import portable_where, refiltered
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.facts.sources import Scope, Source
from sql_surgeon.rewrites.facts.stability import is_repeatable, may_be_copied
from sql_surgeon.rewrites.nodes import after_rows, clauses, conjuncts, integer, is_locked
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require

_DEEP = 500


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Select) and node.args.get("order") and node.args.get("limit"))
    require(not clauses(node, "distinct", "having") and not is_locked(node))
    for call in subject.aggregates(*after_rows(node)):
        routine = subject.routine(call)
        require(node.args.get("group") and routine and not routine.returns_set)
        require(not isinstance(whole_call(call), exp.Window))
    scope, keys = subject.scopes.of(node), subject.order_keys(node)
    require(len(scope.sources) > 1 or _is_deep(node))  # spares a plain page every probe
    require(scope.simple and not subject.aggregates(*keys))
    require(is_repeatable(subject, *keys))  # both queries sort by them
    for main in scope.sources:
        with suppress(Declined):
            return _paged_by(subject, scope, main, keys)
    raise Declined


def _paged_by(subject: Subject, scope: Scope, main: Source, keys: list[exp.Expr]) -> Rewrite:
    select, key = scope.node, subject.key_of(main)
    require(not main.nullable)
    single = relations.determined(subject, scope, [main])
    if groups := subject.scopes.group_keys(select):
        grouped = [relations.as_value(subject, group) for group in groups]
        require(all(column in grouped for column in key))
        require(relations.read_by(subject, scope, *groups) <= single)
    else:
        require(not select.args.get("group") and single == set(scope.sources))
    paged = _needed(subject, scope, main, keys)
    later = [source for source in scope.sources if source not in paged]
    require(set(paged) <= single)
    skips_wide_rows = _is_deep(select) and subject.output_columns(scope) - set(key)
    require(later or (skips_wide_rows and len(paged) == 1))
    tests, items = conjuncts(select), [source.join or source.node for source in paged]
    require(len(paged) == 1 or may_be_copied(subject, *items, *tests))

    order = select.args["order"].expressions
    order_end, select_end = subject.span(order[-1])[1], subject.select_span(select)[1]
    columns = ", ".join(column.sql for column in key)
    page = (
        f"SELECT {columns} FROM {' '.join(map(subject.text, items))}"
        f"{portable_where(subject, tests)}\n"
        f"  ORDER BY {subject.ordering(order)}{subject.text((order_end, select_end))}"
    )
    test = f"{columns if len(key) == 1 else f'({columns})'} IN (\n  {page})"
    followed = (relations.followed_key(subject, s) for s in later if not s.nullable)
    return Rewrite(
        [
            *refiltered(subject, scope, tests if len(paged) == 1 else (), [test]),
            (order_end, select_end, ""),
        ],
        f"Picks the page by {columns} alone, and does the rest of the work only for its rows.",
        f"each row comes from one row of {main.sql}, and the order has no ties",
        # A deferrable key may be broken until its transaction ends.
        proven=subject.is_total_order(main, keys) and not any(k and k.deferrable for k in followed),
        effect=Effect.LEADS_ON,
    )


def _needed(subject: Subject, scope: Scope, main: Source, keys: list[exp.Expr]) -> list[Source]:
    """The items that decide which rows are on the page."""
    needed = {main, scope.sources[0]}
    needed |= relations.read_by(subject, scope, *keys, *conjuncts(scope.node))
    for source in reversed(scope.sources):  # a join depends only on those before it
        if source in needed or not relations.keeps_every_row(subject, source):
            needed |= {source, *relations.depends_on(subject, scope, source)}
    return [source for source in scope.sources if source in needed]


def _is_deep(select: exp.Expr) -> bool:
    """It skips many rows, or an unknown number."""
    skipped = (integer(offset.expression) for offset in clauses(select, "offset"))
    return any(count is None or count >= _DEEP for count in skipped)
