"""WITH RECURSIVE tree AS (roots UNION ALL their children) SELECT * FROM tree WHERE id = 7
->   WITH RECURSIVE ancestors AS (node 7 UNION their parents), tree AS (... WHERE id IN (ancestors))

A recursion from the roots builds every tree to show a few nodes. Only the branches that lead to
those are needed. For `7 = ANY (path)`, so is all that lies below them.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from sql_surgeon.rewrites.editing import refiltered
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.recursions import (
    Recursion,
    has_recursion,
    recursion,
    recursive_column,
)
from sql_surgeon.rewrites.facts.sources import Reference
from sql_surgeon.rewrites.facts.stability import may_be_copied
from sql_surgeon.rewrites.nodes import bare, conjuncts, outermost
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.suppliers import decides_alone, wanted_keys
from sql_surgeon.rewrites.syntax import Declined, require


class _Descent(NamedTuple):
    """How a recursion walks down a table."""

    root: Reference  # a node's id, in the first SELECT
    child: Reference  # the same column, in the step
    parent: Reference  # the step's column that holds the id of the node above


class _Wanted(NamedTuple):
    column: Reference  # the recursion's
    test: Callable[[Reference], str]  # which its wanted rows pass, spelled for any column


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Predicate | exp.ArrayContainsAll) and has_recursion(subject))
    is_filter = len(list(node.find_all(exp.Column))) == 1 and not node.find(exp.Select)
    column, test = _filtered(subject, node) if is_filter else _joined(subject, node)
    walk = recursion(subject, column.source)
    root, child, parent = descent = _descent(subject, walk, column)
    name = subject.fresh("ancestors")
    above = [f"{own.sql} IN (SELECT id FROM {name})" for own in (root, child)]
    if column.type.category == "A":
        # Of several members, one must do: the others may lie anywhere below it.
        member, path = _member(subject, node, child), _path_so_far(subject, walk, column, descent)
        wanted = f"{child.sql} = {member}"
        above[1] = f"({above[1]} OR {member} = ANY ({path.sql}))"
    else:
        wanted = test(_from_each_node(walk, column, descent))
    rows = f"SELECT {child.sql}, {parent.sql} FROM {subject.item(child.source)}"
    cte = (
        f"{name} (id, parent) AS (\n  {rows} WHERE {wanted}\n  UNION\n"
        f"  {rows} JOIN {name} ON {child.sql} = {name}.parent\n),\n"
    )
    start = subject.span(walk.cte)[0]
    edits = [(start, start, cte)]
    for select, needed in zip((walk.start.query, walk.step.query), above, strict=True):
        edits += refiltered(subject, subject.scopes.of(select), (), [needed])
    return Rewrite(
        edits,
        f"Walks up from the wanted rows first, so that {column.source.sql} follows only the"
        " branches that lead to them.",
        "a row that passes the test is reached only through its ancestors",
        aim=subject.tables_in(column.source.node),
        effect=Effect.RESHAPES,
    )


def _filtered(subject: Subject, node: exp.Expr) -> _Wanted:
    """Reads a test of a recursion's column, or of one that the query equates with it."""
    scope, [mention] = subject.scopes.around(node), node.find_all(exp.Column)
    filters, tested = relations.filters(scope), subject.resolve(mention)
    require(any(test is outermost(node) for test in filters))
    require(not can_fail(subject, node, columns_given=True))
    equal = (
        other
        for column, other in relations.equalities(subject, filters)
        if column == tested and isinstance(other, Reference)
        if other.type.type_name == tested.type.type_name and other.type.equal_means_identical
    )
    for column in (tested, *equal):
        if column.source in scope.sources and (found := recursive_column(subject, column)):
            require(not column.source.nullable)
            return _Wanted(found, lambda own: subject.text(node, subject.replace(mention, own.sql)))
    raise Declined


def _joined(subject: Subject, node: exp.Expr) -> _Wanted:
    """Reads a join of a recursion with a few rows of other tables, or an IN on its column."""
    keys = wanted_keys(subject, node, lambda *given: bool(recursive_column(*given)))
    require(decides_alone(subject.scopes.around(node), node, keys.column.source))
    found = recursive_column(subject, keys.column)
    if not (found and may_be_copied(subject, *keys.parts)):
        raise Declined
    require(keys.mean_the_same_in(recursion(subject, found.source).start.query))
    return _Wanted(found, lambda own: f"{own.sql} IN ({keys.sql})")


def _descent(subject: Subject, walk: Recursion, column: Reference) -> _Descent:
    step = subject.scopes.of(walk.step.query)
    require(subject.scopes.of(walk.start.query).simple)
    require(not subject.combines_rows(walk.start.query))
    require(not any(test.find(exp.Select) for test in conjuncts(step.node)))  # as after this rule
    for parent, above in relations.equalities(subject, relations.filters(step)):
        with suppress(Declined):
            if isinstance(above, Reference) and above.source is walk.earlier:
                root, child = _in_both(walk, Reference(column.source, above.name))
                require(child.source is parent.source and root.not_null and child.not_null)
                # A recursive UNION hashes its rows.
                require(
                    child.type.is_integer
                    or child.type.is_plain_text
                    or child.type.base_type == "uuid"
                )
                subject.require_ordering(child.type, "=")
                require(above.type.type_name == child.type.type_name)
                return _Descent(root, child, parent)
    raise Declined


def _in_both(walk: Recursion, column: Reference) -> tuple[Reference, Reference]:
    """The one column of one table that gives a column in the first SELECT and in the step."""
    first, later = walk.start.value_of(column), walk.step.value_of(column)
    if not (isinstance(first, Reference) and isinstance(later, Reference)):
        raise Declined
    require(first.column is later.column)
    return first, later


def _from_each_node(walk: Recursion, column: Reference, descent: _Descent) -> Reference:
    first, later = _in_both(walk, column)
    require(first.source is descent.root.source and later.source is descent.child.source)
    return later


def _path_so_far(
    subject: Subject, walk: Recursion, column: Reference, descent: _Descent
) -> Reference:
    """The earlier row's array, if it starts as ARRAY[id] and each step adds its own id."""
    path = Reference(walk.earlier, column.name)
    first, later = walk.start.value_of(column), walk.step.value_of(column)
    if not (isinstance(first, exp.Array) and isinstance(later, exp.DPipe | exp.ArrayAppend)):
        raise Declined
    require(list(_elements(subject, first)) == [descent.root])
    parts = [c for part in later.iter_expressions() for c in _elements(subject, bare(part))]
    require(len(parts) == 2 and set(parts) == {path, descent.child})
    if isinstance(later, exp.DPipe):
        subject.require_operator(later.this, "||", later.expression)
    else:
        require(subject.built_in_name(later))
    return path


def _elements(subject: Subject, node: exp.Expr) -> Iterator[Reference]:
    return map(subject.resolve, node.expressions if isinstance(node, exp.Array) else [node])


def _member(subject: Subject, test: exp.Expr, child: Reference) -> str:
    """The value in `value = ANY (path)` or `path @> ARRAY[value, ...]`."""
    if isinstance(test, exp.ArrayContainsAll):
        array = test.expression
        require(isinstance(bare(test.this), exp.Column) and isinstance(array, exp.Array))
        require(array.expressions)
        value = array.expressions[0]
    else:
        require(isinstance(test, exp.EQ) and isinstance(test.expression, exp.Any))
        require(isinstance(bare(test.expression.this), exp.Column))
        value = test.this
    require(subject.is_constant(value))
    subject.require_operator(child, "=", value)
    return subject.operand(value)
