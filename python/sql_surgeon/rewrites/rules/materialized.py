"""WITH c AS MATERIALIZED (...)   <->   WITH c AS NOT MATERIALIZED (...)

Inlined, a CTE takes its readers' filters and indexes. Materialized, it is worked out only once.
"""

from sqlglot import exp

from sql_surgeon.plan.tree import Plan
from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.stability import is_repeatable
from sql_surgeon.rewrites.nodes import is_materialized, readers_of
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

_COSTLY = ("Aggregate", "Sort", "Hash Join", "Seq Scan")


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.CTE) and isinstance(node.this, exp.Query))
    require(node.parent and not node.parent.args.get("recursive"))
    require(is_repeatable(subject, node.this))
    tokens = subject.tokens_in(node)
    keyword = next(at for at, token in enumerate(tokens) if token.word == "as")
    opening = next(token for token in tokens[keyword:] if token.text == "(")
    name = tokens[0].text
    if is_materialized(node):
        # Inlined, a reader's cast or division could reach rows that the CTE filters out.
        filters = subject.root.find_all(exp.Where, exp.Join, exp.Having)
        require(not can_fail(subject, node.this, *filters))
        option, change = (
            "NOT MATERIALIZED " if readers_of(node) > 1 else "",
            f"Lets the planner inline {name}, and push filters into it.",
        )
    else:
        require(_repeats_work(subject.baseline.plan))
        require(not can_fail(subject, node.this))  # it would now be evaluated for every row
        option, change = "MATERIALIZED ", f"Has {name} worked out once, on its own."
    return Rewrite(
        [(tokens[keyword].end, opening.start, f" {option}")],
        change,
        "it only reads, and gives the same rows each time",
    )


def _repeats_work(plan: Plan) -> bool:
    """Whether a loop or a subplan repeats costly work, as it would for an inlined CTE."""
    rerun = (node for node in plan.nodes if node.role == "SubPlan" or node.loop_driver)
    return any(
        below.type in _COSTLY and (below.loops > 1 or not plan.ran)
        for node in rerun
        for below in node.walk()
    )
