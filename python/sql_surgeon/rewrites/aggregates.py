"""The aggregates that rules may move: those whose value for no rows is known."""

from sqlglot import exp

from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.facts.sources import Source
from sql_surgeon.rewrites.nodes import after_rows, bare, null_test
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import Declined, require

_IGNORE_DUPLICATES = ("min", "max", "bool_and", "bool_or", "every")
_KNOWN = (
    *_IGNORE_DUPLICATES,
    "count",
    "sum",
    "avg",
    "stddev",
    "stddev_samp",
    "stddev_pop",
    "variance",
)


def plain_aggregates(subject: Subject, *nodes: exp.Expr) -> list[exp.Expr]:
    """The nodes' aggregates, each with its FILTER. Declines unless all are known and built in."""
    calls = subject.aggregates(*nodes)
    for call in calls:
        require(subject.built_in_name(call) in _KNOWN)
        require(not isinstance(whole_call(call), exp.Window))
        # Its text must be all of it, which is not so after a schema's name.
        require(not isinstance(whole_call(call).parent, exp.Dot | exp.Column))
    return [whole_call(call) for call in calls]


def true_aggregates(subject: Subject, *nodes: exp.Expr) -> list[exp.Expr]:
    """The nodes' aggregates, each with its FILTER, but no window or set-returning function."""
    calls = (c for c in subject.aggregates(*nodes) if (r := subject.routine(c)) and r.aggregate)
    wholes = [whole for whole in map(whole_call, calls) if not isinstance(whole, exp.Window)]
    # Its text must be all of it, and as a column it would lose an explicit collation.
    require(not any(isinstance(w.parent, exp.Dot | exp.Column) for w in wholes))
    require(not any(whole.find(exp.Collate) for whole in wholes))
    return wholes


def name_for(subject: Subject, aggregate: exp.Expr) -> str:
    """A new name for an aggregate's value, such as max_price."""
    column = aggregate.find(exp.Column, bfs=False)
    of = column.name.lower() if column and column.name.isidentifier() else "rows"
    return subject.fresh(f"{aggregate_name(subject, aggregate) or 'value'}_{of}")


def ignores_null_row(subject: Subject, aggregate: exp.Expr, source: Source) -> bool:
    """It gives for one row of NULLs from the item what it gives for no rows."""
    try:
        if isinstance(aggregate, exp.Filter):
            column, is_negated = null_test(bare(aggregate.expression.this))
            require(is_negated)
        else:
            require(aggregate_name(subject, aggregate) in _KNOWN)
            column = aggregate.this
            column = column.expressions[0] if isinstance(column, exp.Distinct) else column
        return subject.resolve(column).source is source
    except Declined:
        return False


def aggregate_name(subject: Subject, aggregate: exp.Expr) -> str | None:
    return subject.built_in_name(aggregate.this if isinstance(aggregate, exp.Filter) else aggregate)


def ignores_duplicates(subject: Subject, aggregate: exp.Expr) -> bool:
    is_distinct = subject.words(aggregate)[2] == "distinct"
    return is_distinct or aggregate_name(subject, aggregate) in _IGNORE_DUPLICATES


def merges_duplicates(subject: Subject, select: exp.Expr) -> bool:
    """A SELECT gives the same rows however often its FROM repeats one, and has no bare *."""
    if any(isinstance(output, exp.Star) for output in select.expressions):
        return False
    if calls := true_aggregates(subject, *after_rows(select)):
        return all(ignores_duplicates(subject, call) for call in calls)
    if select.args.get("group"):
        return True
    return bool(select.args.get("distinct")) and not subject.aggregates(*after_rows(select))


def value_for_no_rows(subject: Subject, aggregate: exp.Expr, joined_value: str) -> str:
    """What stands for the aggregate, once an outer join supplies it."""
    counts = aggregate_name(subject, aggregate) == "count"
    return f"coalesce({joined_value}, 0)" if counts else joined_value
