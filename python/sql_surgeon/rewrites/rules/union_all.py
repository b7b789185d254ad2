"""a UNION b   ->   a UNION ALL b, where duplicates cannot arise or cannot matter"""

from itertools import pairwise

from sqlglot import exp

from sql_surgeon.rewrites.nodes import has_only, integer, is_star, string, subquery
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Union)
        and node.args.get("distinct")
        and not isinstance(node.parent, exp.SetOperation)
    )
    branches = _branches(node)
    consumer = node.parent.parent if isinstance(node.parent, exp.Subquery) else node.parent
    in_list = isinstance(consumer, exp.In) and node.parent is consumer.args.get("query")
    if (
        (in_list or isinstance(node.parent, exp.Exists))
        and not node.args.get("limit")
        and not node.args.get("offset")
    ):
        reason = "IN and EXISTS ignore duplicates"
    else:
        require(
            all(_has_no_duplicates(subject, branch) for branch in branches)
            and _are_tagged(branches)
        )
        reason = "no branch has duplicates, and a constant column tells the branches apart"
    edits = []
    for before, after in pairwise(branches):
        gap = subject.tokens_in((subject.select_span(before)[1], subject.select_span(after)[0]))
        keywords = [token for token in gap if token.word in ("union", "distinct", "all")]
        edits.append((keywords[0].start, keywords[-1].end, "UNION ALL"))
    return Rewrite(edits, "Uses UNION ALL, which need not look for duplicates.", reason)


def _branches(node: exp.Expr) -> list[exp.Select]:
    if isinstance(node, exp.Union):
        return [*_branches(node.this), subquery(node.expression)]
    return [subquery(node)]


def _has_no_duplicates(subject: Subject, select: exp.Expr) -> bool:
    scope = subject.scopes.of(select)
    require(has_only(select, "expressions", "from_", "where") and not subject.combines_rows(select))
    # An integer or a uuid stays unique under whatever type the union gives it.
    exact = [
        c
        for c in subject.output_columns(scope)
        if c.column.is_integer or c.column.base_type == "uuid"
    ]
    return scope.only_source.has_key_in(c.name for c in exact if c.source is scope.only_source)


def _are_tagged(branches: list[exp.Select]) -> bool:
    for column in zip(*(branch.expressions for branch in branches), strict=False):
        if any(map(is_star, column)):
            break
        for read in (string, integer):
            tags = {read(output.unalias()) for output in column}
            if None not in tags and len(tags) == len(branches):
                return True
    return False
