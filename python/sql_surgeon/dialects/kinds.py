"""What kind of value an expression gives, and finished PostgreSQL text that remembers its kind."""

from enum import Enum, auto

from sqlglot import ErrorLevel, exp

from sql_surgeon.dialects.effort import spend
from sql_surgeon.text.quoting import literal
from sql_surgeon.text.statement import LONGEST_TEXT


class Kind(Enum):
    UNKNOWN = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    REAL = auto()
    TEXT = auto()
    DIGITS = auto()  # text that is known to spell a whole number
    DATE = auto()
    TIMESTAMP = auto()


NUMBERS = (Kind.INTEGER, Kind.REAL)
TEXTS = (Kind.TEXT, Kind.DIGITS)
MOMENTS = (Kind.DATE, Kind.TIMESTAMP)
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.IntDiv, exp.Neg)

_TYPE_NAMES = {
    Kind.BOOLEAN: "boolean bool",
    Kind.INTEGER: "smallint integer int bigint ubigint tinyint int2 int4 int8",
    Kind.REAL: "real double float float4 float8 numeric decimal",
    Kind.TEXT: "text character varchar char bpchar name citext",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp timestamptz datetime",
}
_RESULTS = {
    Kind.BOOLEAN: (exp.Predicate, exp.Connector, exp.Not, exp.Boolean, exp.Escape),
    Kind.INTEGER: (exp.Count, exp.Length, exp.StrPosition, exp.Rank, exp.DenseRank, exp.RowNumber),
    Kind.REAL: (exp.Avg, exp.Round),
    Kind.TEXT: (
        *(exp.Substring, exp.DPipe, exp.Concat, exp.Lower, exp.Upper),
        *(exp.Trim, exp.Replace, exp.GroupConcat),
    ),
    Kind.DATE: (exp.CurrentDate,),
    Kind.TIMESTAMP: (exp.CurrentTimestamp, exp.AtTimeZone),
}
_AS_THEIR_OPERAND = (exp.Paren, exp.Alias, exp.Window, exp.Filter, exp.Subquery, exp.Order)
CHOICES = (exp.Case, exp.If, exp.Coalesce, exp.Min, exp.Max, exp.Greatest, exp.Least, exp.Nullif)


def kind_of_type(name: str) -> Kind:
    word = name.lower().partition("(")[0].partition(" ")[0]
    kinds = (kind for kind, names in _TYPE_NAMES.items() if word in names.split())
    return Kind.UNKNOWN if name.endswith("]") else next(kinds, Kind.UNKNOWN)


def kind_of(node: exp.Expr) -> Kind:
    spend()
    if isinstance(known := node.meta.get("kind"), Kind):
        return known
    if isinstance(node, exp.Literal):
        return Kind.TEXT if node.is_string else Kind.INTEGER if node.is_int else Kind.REAL
    if isinstance(node, exp.Cast):
        return kind_of_type(node.to.this.name)
    if isinstance(node, _AS_THEIR_OPERAND):
        return kind_of(node.this)
    if isinstance(node, exp.Query | exp.Distinct):
        first = node.selects if isinstance(node, exp.Query) else node.expressions
        return kind_of(first[0]) if len(first) == 1 else Kind.UNKNOWN
    if isinstance(node, CHOICES):
        return widest({kind_of(choice) for choice in choices(node)})
    if isinstance(node, (*ARITHMETIC, exp.Sum, exp.Abs)):
        return _of_arithmetic({kind_of(operand) for operand in node.iter_expressions()})
    if isinstance(node, exp.Any | exp.All):
        return Kind.UNKNOWN
    return next((kind for kind, nodes in _RESULTS.items() if isinstance(node, nodes)), Kind.UNKNOWN)


def choices(node: exp.Expr) -> list[exp.Expr]:
    """The expressions, one of which is the node's value."""
    if isinstance(node, exp.Case):
        found = [*(when.args["true"] for when in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.If):
        found = [node.args["true"], node.args.get("false")]
    else:
        found = list(node.iter_expressions())
    return [choice for choice in found if choice and not isinstance(choice, exp.Null)]


def widest(kinds: set[Kind]) -> Kind:
    order = (Kind.TEXT, Kind.DIGITS, Kind.UNKNOWN, Kind.TIMESTAMP, Kind.DATE, Kind.REAL)
    return next((k for k in (*order, Kind.INTEGER, Kind.BOOLEAN) if k in kinds), Kind.UNKNOWN)


def _of_arithmetic(kinds: set[Kind]) -> Kind:
    if kinds <= {Kind.INTEGER, Kind.BOOLEAN, Kind.DIGITS}:
        return Kind.INTEGER
    return Kind.UNKNOWN if kinds & {Kind.UNKNOWN, *MOMENTS} else Kind.REAL


def written(kind: Kind, template: str, *operands: exp.Expr | str) -> exp.Expr:
    """PostgreSQL text that sqlglot prints as it stands. A str operand is a text constant."""
    text = template.format(*map(_printed, operands))
    if len(text) > LONGEST_TEXT:  # a template that repeats an operand doubles it at each level
        raise ValueError("the converted statement would be too long")
    node = exp.Var(this=text)
    node.meta["kind"] = kind
    return node


def _printed(operand: exp.Expr | str) -> str:
    if isinstance(operand, str):
        return literal(operand)
    text = operand.sql("postgres", unsupported_level=ErrorLevel.RAISE, comments=False)
    return f"({text})" if isinstance(operand, exp.Binary | exp.Predicate | exp.Not) else text


def constant_text(node: exp.Expr) -> str:
    if not node.is_string:
        raise ValueError(f"{node.sql()} must be a constant to be converted")
    return node.name
