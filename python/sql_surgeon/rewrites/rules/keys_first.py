"""a.k IN (SELECT k FROM b WHERE rare)   ->   a.k = ANY (ARRAY(SELECT k FROM b WHERE rare))

The array is worked out first, and its values are looked up in an index, even under an OR. As a
join or a subplan, the planner may read all of `a` instead.
"""

from sqlglot import exp

from sql_surgeon.plan.cardinality import ASSUMED_ARRAY_LENGTH
from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.memberships import membership
from sql_surgeon.rewrites.nodes import clause_of, clauses, is_within, only_filters
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

_FEW = 10_000  # a scan compares each row with every element


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Exists) or (isinstance(node, exp.In) and node.args.get("query")))
    require(only_filters(node) and clause_of(node) in ("where", "joins"))
    column, values = membership(subject, node)
    require(column.source.relation and column.source in subject.scopes.around(node).sources)
    require(not relations.splits_work(subject, column))  # that is `restrict_to_keys`
    expected = subject.rows_expected(values, node)
    is_judged_fairly = subject.baseline.may_run or not _has_other_work(subject, node)
    require(expected <= (_FEW if is_judged_fairly else ASSUMED_ARRAY_LENGTH))
    return Rewrite(
        [subject.replace(node, f"{column.sql} = ANY (ARRAY({values}))")],
        f"Collects the wanted values of {column.sql} in an array first, so that an index can look"
        " each one up. That suits up to some thousands of values.",
        "the array holds just the values that the subquery gives",
        aim=subject.tables_in(column.source.node),
        effect=Effect.RESHAPES,
    )


def _has_other_work(subject: Subject, test: exp.Expr) -> bool:
    """Whether a join or a subquery follows for each row that passes the test.

    Its cost would fall only because fewer rows are expected, which takes a run to find out.
    """
    scope = subject.scopes.around(test)
    parts = clauses(scope.node, "expressions", "where", "order", "returning")
    selects = (select for part in parts for select in part.find_all(exp.Select))
    others = (select for select in selects if not is_within(select, test))
    return len(scope.sources) > 1 or any(map(subject.scopes.sources_in, others))
