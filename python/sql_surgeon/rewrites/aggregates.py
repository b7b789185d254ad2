"""The aggregates that rules may move: those whose value for no rows is known."""

from sqlglot import exp

from sql_surgeon.rewrites.facts.expressions import whole_call
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require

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


def aggregate_name(subject: Subject, aggregate: exp.Expr) -> str | None:
    return subject.built_in_name(aggregate.this if isinstance(aggregate, exp.Filter) else aggregate)


def ignores_duplicates(subject: Subject, aggregate: exp.Expr) -> bool:
    is_distinct = subject.words(aggregate)[2] == "distinct"
    return is_distinct or aggregate_name(subject, aggregate) in _IGNORE_DUPLICATES


def value_for_no_rows(subject: Subject, aggregate: exp.Expr, joined_value: str) -> str:
    """What stands for the aggregate, once an outer join supplies it."""
    counts = aggregate_name(subject, aggregate) == "count"
    return f"coalesce({joined_value}, 0)" if counts else joined_value
