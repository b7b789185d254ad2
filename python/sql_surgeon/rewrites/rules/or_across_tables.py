"""WHERE a.x = 1 OR b.y = 2
->   WHERE a.x = 1  UNION ALL  WHERE b.y = 2 AND (a.x = 1) IS NOT TRUE

Each branch can then start from its own table's index. Grouping, order and LIMIT stay outside.
Under DISTINCT the branches may overlap, and each keeps only the outer joins that it reads.
"""

from sqlglot import exp

from sql_surgeon.rewrites.aggregates import merges_duplicates
from sql_surgeon.rewrites.editing import without_item
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference, Scope
from sql_surgeon.rewrites.facts.stability import may_be_copied
from sql_surgeon.rewrites.nodes import (
    after_rows,
    bare,
    clauses,
    conjuncts,
    is_locked,
    is_star,
    is_whole_or,
    is_within,
    operands,
    outermost,
)
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.lexer import Edit
from sql_surgeon.text.quoting import free_name, identifier

_MOST_ARMS = 4


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_whole_or(node))
    scope, arms = subject.scopes.around(node), operands(node, exp.Or)
    select = scope.node
    require(isinstance(select, exp.Select) and scope.simple and not is_locked(select))
    conditions = relations.filters(scope)
    require(
        any(condition is outermost(node) for condition in conditions) and len(arms) <= _MOST_ARMS
    )
    require(len(relations.read_by(subject, scope, node)) > 1 or _are_lookups(scope, arms))
    require(not can_fail(subject, node))
    require(may_be_copied(subject, *clauses(select, "from_", "joins", "where")))
    require(not _relies_on_a_key(subject, scope))
    rows = subject.rows_span(scope)
    branches, is_distinct = [], merges_duplicates(subject, select)
    rest = [*after_rows(select), *(test for test in conditions if test is not outermost(node))]
    for place, arm in enumerate(arms):
        earlier = [] if is_distinct else arms[:place]
        tests = [subject.text(arm), *(f"({subject.text(bare(e))}) IS NOT TRUE" for e in earlier)]
        needed = relations.needed_for(subject, scope, arm, *rest) if is_distinct else scope.sources
        dropped = [without_item(subject, scope, s) for s in scope.sources if s not in needed]
        branches.append(subject.text(rows, subject.replace(node, " AND ".join(tests)), *dropped))
    alias = subject.fresh("either")
    columns, edits = _moved_outside(subject, scope, alias)
    union = "\n  UNION ALL\n".join(f"  SELECT {columns} FROM {branch}" for branch in branches)
    return Rewrite(
        [*edits, (*rows, f"(\n{union}\n) AS {alias}")],
        "Splits an OR into a UNION ALL, so that each arm can use an index.",
        "a row that several branches find still counts once"
        if is_distinct
        else "each branch leaves out the rows of those before it, and no others",
    )


def _are_lookups(scope: Scope, arms: list[exp.Expr]) -> bool:
    """Each arm tests several columns, which one index could find together with a join's key."""
    is_joined = len(scope.sources) > 1 or any(t.find(exp.Select) for t in conjuncts(scope.node))
    return is_joined and all(isinstance(bare(arm), exp.And) for arm in arms)


def _moved_outside(subject: Subject, scope: Scope, alias: str) -> tuple[str, list[Edit]]:
    """The select list of a branch, and edits by which the outer clauses read from it."""
    names, taken, edits, renamed = dict[Reference, str](), set[str](), [], []

    def outside(column: Reference) -> str:
        if column not in names:
            names[column] = free_name(column.name, "", taken)
        return f"{alias}.{identifier(names[column])}"

    for part in after_rows(scope.node):
        if is_star(part):
            every = [(outside(column), column) for column in subject.scopes.star_columns(part)]
            require(every and all(column.source in scope.sources for _, column in every))
            texts = (t if names[c] == c.name else f"{t} AS {identifier(c.name)}" for t, c in every)
            edits.append(subject.replace(part, ", ".join(texts)))
            continue
        for node, column in subject.scopes.free_columns(part):
            if column.source in scope.sources:
                require(column.name != "*")
                edits.append(subject.replace(node, outside(column)))
                renamed += [node] if names[column] != column.name else []
    columns = (
        c.sql if name == c.name else f"{c.sql} AS {identifier(name)}" for c, name in names.items()
    )
    return ", ".join(columns) or "1", edits + subject.names_kept(*renamed)


def _relies_on_a_key(subject: Subject, scope: Scope) -> bool:
    """It shows a column that is not grouped, which only a real table's primary key allows."""
    select = scope.node
    keys = subject.scopes.group_keys(select)
    if not keys:
        return False
    grouped = {subject.resolve(key) for key in keys if isinstance(key, exp.Column)}
    calls = map(whole_call, subject.aggregates(*after_rows(select)))
    covers = [call for call in calls if not isinstance(call, exp.Window)]
    covers += [node for part in after_rows(select) for node in part.walk() if node in keys]
    shown = subject.output_columns(scope) | {
        column
        for part in after_rows(select)
        for node, column in subject.scopes.free_columns(part)
        if column.name != "*" and not any(is_within(node, cover) for cover in covers)
    }
    return any(column.source in scope.sources for column in shown - grouped)
