"""SELECT p.id, count(c.id) FROM p LEFT JOIN c ON c.p_id = p.id GROUP BY p.id
->   SELECT p.id, c.count_id FROM p CROSS JOIN LATERAL (SELECT count(c.id) FROM c WHERE ...) c

The groups must be the rows of the other tables' join. Each chain of joins that multiplies those
rows is then aggregated on its own, and only for the rows that are wanted. Two such chains multiply
each other, and so a sum; then only aggregates that ignore duplicates may move.
"""

from sqlglot import exp

from sql_surgeon.rewrites.aggregates import (
    ignores_duplicates,
    ignores_null_row,
    name_for,
    true_aggregates,
)
from sql_surgeon.rewrites.editing import portable, portable_where, refiltered, without_item
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.sources import Reference, Scope, Source
from sql_surgeon.rewrites.facts.stability import is_repeatable
from sql_surgeon.rewrites.nodes import (
    GROUPING_SETS,
    clauses,
    conjuncts,
    cte_for,
    is_recursive,
    is_within,
)
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.lexer import Edit


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Select) and node.args.get("group") and node.args.get("joins"))
    require(not node.args["group"].find(*GROUPING_SETS) and not node.args.get("windows"))
    require(not any(isinstance(output, exp.Star) for output in node.expressions))
    scope, having = subject.scopes.of(node), node.args.get("having")
    branches = _branches(subject, scope, _parents(subject, scope))
    calls = true_aggregates(subject, *clauses(node, "expressions", "distinct", "having", "order"))
    require(len(branches) == 1 or all(ignores_duplicates(subject, call) for call in calls))
    edits: list[Edit] = []
    joins, moved, values = "", [], []
    for branch in branches:
        tests = [t for t in conjuncts(node) if relations.read_by(subject, scope, t) & set(branch)]
        own = [call for call in calls if _is_of(subject, call, branch)]
        others = {source for other in branches if other is not branch for source in other}
        require(not relations.read_by(subject, scope, *tests, *own) & others)
        # They may now be evaluated for a row that another join goes on to drop.
        require(not can_fail(subject, *own, *tests, *(s.join or s.node for s in branch)))
        alias = subject.fresh(f"{branch[0].alias}_totals")
        named = [(call, name_for(subject, call)) for call in own]
        listed = ", ".join(f"{portable(subject, call)} AS {name}" for call, name in named)
        rows = _rows(subject, branch, own, tests)
        joins += f"\nCROSS JOIN LATERAL (\n  SELECT {listed or 'count(*)'}\n  {rows}\n) AS {alias}"
        values += [subject.replace(call, f"{alias}.{name}") for call, name in named]
        edits += [without_item(subject, scope, source) for source in branch]
        moved += tests
    require(calls and len(values) == len(calls))  # each aggregate is of exactly one chain
    require(not can_fail(subject, *clauses(node, "having")))  # it is no longer tested last

    start, end = subject.from_span(scope)[1], subject.span(having or node.args["group"])[1]
    tested = [edit for edit in values if start <= edit[0] < end]
    added = [f"({subject.text(having.this, *tested)})"] if having else []
    where = subject.text(
        (start, subject.rows_span(scope)[1]), *refiltered(subject, scope, moved, added)
    )
    return Rewrite(
        [
            *edits,
            *(edit for edit in values if edit not in tested),
            *subject.names_kept(*calls),
            (start, end, joins + where),
        ],
        f"Aggregates {', '.join(branch[0].sql for branch in branches)} separately for each row of"
        f" {scope.sources[0].sql} that is wanted, in place of joining everything and grouping it.",
        "each group is one row of the other tables, and no aggregate counted on duplicates",
        proven=is_repeatable(subject, *calls, *(s.node for branch in branches for s in branch)),
        effect=Effect.RESHAPES,
    )


def _parents(subject: Subject, scope: Scope) -> set[Source]:
    """The items that have one row in each group, and that alone decide what the groups are."""
    keys = subject.scopes.group_keys(scope.node)
    values = (relations.as_value(subject, key) for key in keys)
    columns = [
        value
        for value in values
        if isinstance(value, Reference) and not value.source.nullable
        if relations.is_never_null(subject, value)
    ]
    keyed = [
        source
        for source in scope.sources
        if not source.nullable and not isinstance(source.node, exp.Lateral)
        if relations.is_unique(subject, source, {c.name for c in columns if c.source is source})
    ]
    parents = relations.determined(subject, scope, keyed)
    require(scope.sources[0] in parents and relations.read_by(subject, scope, *keys) <= parents)
    require(all(relations.depends_on(subject, scope, parent) <= parents for parent in parents))
    return parents


def _branches(subject: Subject, scope: Scope, parents: set[Source]) -> list[list[Source]]:
    """The other items, in chains that are joined to nothing but the parents."""
    branches: list[list[Source]] = []
    for source in scope.sources:
        if source not in parents:
            cte = cte_for(source.node)
            require(relations.join_tests(source) and isinstance(source.node, exp.Table))
            require(not (cte and is_recursive(cte) and is_within(source.node, cte)))
            needed = relations.depends_on(subject, scope, source)
            linked = [branch for branch in branches if needed & set(branch)]
            require(len(linked) <= 1)
            if linked:
                linked[0].append(source)
            else:
                branches.append([source])
    require(branches)
    return branches


def _is_of(subject: Subject, call: exp.Expr, branch: list[Source]) -> bool:
    read = subject.scopes.sources_in(call)
    return not read or not read.isdisjoint(branch)


def _rows(
    subject: Subject, branch: list[Source], calls: list[exp.Expr], tests: list[exp.Expr]
) -> str:
    """The clauses of a subquery that gives a chain's rows for one parent row."""
    first, *rest = branch
    is_plain = not first.nullable or (
        not rest and not tests and all(ignores_null_row(subject, call, first) for call in calls)
    )
    if is_plain:
        rows, joined = subject.item(first), rest
        where = portable_where(subject, [*relations.join_tests(first), *tests])
    else:  # a parent with no children had one row of NULLs, which an aggregate can see
        rows, joined = f"(SELECT) AS {subject.fresh('parent_row')}", branch
        where = portable_where(subject, tests)
    for source in joined:
        on = " AND ".join(portable(subject, test) for test in relations.join_tests(source))
        rows += f" {'LEFT JOIN' if source.nullable else 'JOIN'} {subject.item(source)} ON {on}"
    drops_parents = tests or not all(source.nullable for source in branch)
    return f"FROM {rows}{where}{' HAVING count(*) > 0' if drops_parents else ''}"
