"""The aggregates that rules may move: those whose value for no rows is known."""

from sqlglot import exp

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


def plain_aggregates(subject: Subject, *nodes: exp.Expr | None) -> list[exp.Expr]:
    """Each with its FILTER, if it has one. Declines on any other aggregate, or a window."""
    calls = subject.aggregates(*nodes)
    require(
        not any(isinstance(call, exp.Window) or isinstance(call.parent, exp.Dot) for call in calls)
    )
    whole = [call.parent if isinstance(call.parent, exp.Filter) else call for call in calls]
    require(all(subject.words(call)[0] in _KNOWN for call in whole))
    return whole


def ignores_duplicates(subject: Subject, call: exp.Expr) -> bool:
    words = subject.words(call)
    return words[0] in _IGNORE_DUPLICATES or words[2] == "distinct"


def value_for_no_rows(call: exp.Expr, joined_value: str) -> str:
    """What stands for the aggregate, once an outer join supplies it."""
    counts = isinstance(call.this if isinstance(call, exp.Filter) else call, exp.Count)
    return f"coalesce({joined_value}, 0)" if counts else joined_value
