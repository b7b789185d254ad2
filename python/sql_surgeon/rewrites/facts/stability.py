"""Whether two evaluations of a part of a query, in one statement, must agree."""

from itertools import pairwise

from sqlglot import exp

from sql_surgeon.rewrites.facts.expressions import Facts
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.nodes import WRITES, clauses, cte_for, has_only, is_recursive, is_within
from sql_surgeon.rewrites.syntax import Declined, require
from sql_surgeon.text.lexer import Edit, Kind, Token, significant, spliced

# These give the same value whatever the order of their rows, but for the last digits of a float.
_ORDERLESS = frozenset(
    """count min max sum avg bool_and bool_or every bit_and bit_or stddev stddev_samp stddev_pop
    variance var_samp var_pop grouping""".split()
)


def is_volatile(facts: Facts) -> bool:
    """The query calls something volatile: by name, or through an operator, a cast or a view.

    The planner inlines a CTE unless it is volatile, so the query is planned as one.
    """
    try:
        select = _without_locks(_as_select(facts))
        plan = facts.probes.plan(f'WITH "?" AS ({select}\n) SELECT FROM "?"')
    except Declined:
        return True
    return any(node.text("Subplan Name") == "CTE ?" for node in plan.nodes)


def _as_select(facts: Facts) -> str:
    """A SELECT that holds all the query's expressions."""
    root, probes = facts.root, facts.probes
    writes = list(root.find_all(*WRITES))
    if not writes:
        return facts.sql
    if isinstance(root, exp.Insert) and isinstance(select := root.expression, exp.Select):
        require(len(writes) == 1 and has_only(root, "this", "expression", "with_"))
        return probes.in_context(facts.text(facts.select_span(select)), select, inside=True)
    require(len(writes) == 1 and isinstance(root, exp.Update | exp.Delete))
    values = [assignment.expression for assignment in root.expressions]
    values += [where.this for where in clauses(root, "where")]
    values += [output for part in clauses(root, "returning") for output in part.expressions]
    require(values)
    return probes.selecting(", ".join(map(facts.text, values)), values[0])


def _without_locks(select: str) -> str:
    """FOR UPDATE and the like would also keep a CTE from being inlined."""
    edits: list[Edit] = []
    locking = False
    for token, after in pairwise([*significant(select), Token(Kind.SPACE, "")]):
        starts = token.word == "for" and after.word in ("update", "share", "no", "key")
        locking = starts or (locking and token.word not in (")", "limit", "offset", "fetch"))
        if locking:
            edits.append((token.start, token.end, ""))
    return spliced(select, edits)


def is_repeatable(facts: Facts, *nodes: exp.Expr) -> bool:
    """The nodes give the same rows each time: no LIMIT, window or the like picks among ties."""
    try:
        return all(_is_repeatable(facts, below) for node in nodes for below in node.walk())
    except Declined:
        return False


def may_be_copied(facts: Facts, *nodes: exp.Expr) -> bool:
    """The query stays the same with two copies of the nodes.

    A CTE that gains a reader is materialized, and so is computed for all its rows.
    """
    tables = (table for node in nodes for table in node.find_all(exp.Table))
    return is_repeatable(facts, *nodes) and not any(
        is_within(table, cte) or (not is_recursive(cte) and can_fail(facts, cte.this))
        for table in tables
        if (cte := cte_for(table))
    )


def _is_repeatable(facts: Facts, node: exp.Expr) -> bool:
    if isinstance(node, exp.Limit | exp.Fetch | exp.Offset | exp.Lock | exp.Window):
        return isinstance(node.parent and node.parent.parent, exp.Exists)
    if isinstance(node, exp.Distinct):
        return not node.args.get("on")
    if cte := cte_for(node):
        return is_recursive(cte) or is_repeatable(facts, cte.this)
    if isinstance(node, exp.Table):
        sources = facts.scopes.around(node).sources
        views = (s.relation for s in sources if s.node is node and s.relation)
        return all(
            is_repeatable(own := facts.of_view(view), own.root)
            for view in views
            if view.kind == "v"
        )
    routine = facts.routine(node)
    return not (routine and routine.aggregate) or facts.built_in_name(node) in _ORDERLESS
