"""Whether an index on an expression would serve the next call of the query too.

lower(email), CASE WHEN status = 'open' THEN 0 ELSE 1 END   ->   yes
abs(price - 500), CASE WHEN owner_id = 42 THEN 0 ELSE 1 END   ->   only this call
"""

from collections.abc import Set
from functools import lru_cache

from sql_surgeon.database.schema import Table
from sql_surgeon.plan.predicates import RANGES
from sql_surgeon.text.expression import Expression
from sql_surgeon.text.lexer import Kind
from sql_surgeon.trials.effects import called_names
from sql_surgeon.trials.query import Query

_EXTRACTING = frozenset(
    """-> ->> #> #>> || % / * & array_length btrim coalesce date_part date_trunc extract floor
    greatest json_extract_path_text jsonb_extract_path jsonb_extract_path_text least left length
    lower lpad ltrim md5 nullif numeric regexp_replace replace reverse right round rpad rtrim
    split_part substr substring timezone translate trim trunc upper varying zone""".split()
)
_SCORING = {"+", "exp", "ln", "log", "log10", "sqrt"}  # with no minus, which measures a distance
_COMPARISONS = {"=", "<>", "<", "<=", ">", ">="}
_OF_THE_SESSION = ("CURRENT_", "LOCALTIME", "SESSION_USER")
_MOST_LABELS = 25
_EMPTY = {"", "{}", "[]"}
_NEUTRAL = {"0", *_EMPTY}  # nobody searches for these: they ask whether there is any
_NOT_LIKE = ("!~", "!~*", "!~~", "!~~*")


def is_reusable(expression: Expression, table: Table, bound: Set[str]) -> bool:
    """Whether an index on the expression would serve later calls too.

    It would if its literals say what to extract or how to rank, and are not values that this call
    looks for. `bound` are the values that the query has only from its parameters.
    """
    literals, tokens = _literals(expression), expression.tokens
    operators = {token.text for token in tokens if token.kind is Kind.OPERATOR}
    if not literals or operators | called_names(tokens) <= _EXTRACTING:
        return True
    if literals & bound:
        return False
    if len(expression.columns) > 1 and operators | called_names(tokens) <= _EXTRACTING | _SCORING:
        return True
    if all(_is_label(table, column.name) for column in expression.columns):
        return _ranks(expression)
    if parts := [part for _, part in expression.case]:
        # In CASE x WHEN 5, the value stands apart from its column.
        tests = (test for part in parts for arm in part.split("OR") for test in arm.split("AND"))
        return all(_is_label(table, column.name) for column in parts[0].columns) and all(
            is_reusable(test, table, bound) or _is_threshold(test, table)
            for test in tests
            if test.columns
        )
    comparison = expression.comparison
    if comparison and comparison.operator in ("+", "-"):  # of two values of the row
        sides = (comparison.left, comparison.right)
        return all(side.columns and is_reusable(side, table, bound) for side in sides)
    return bool(
        comparison
        and comparison.operator in _COMPARISONS
        and _literals(comparison.right) <= _NEUTRAL
        and is_reusable(comparison.left, table, bound)
    )


def is_fixed_condition(condition: Expression, table: Table) -> bool:
    """Whether a condition picks the same rows at every call, as it tests only the row's own state.

    synced_at < updated_at; sent IS NOT TRUE; status <> ALL ('{paid,void}'); balance > 0;
    tags = '{}'; NOT (doc ? 'version')
    """
    parts = [part for arm in condition.split("OR") for part in arm.split("AND")]
    if len(parts) > 1:
        return all(is_fixed_condition(part, table) for part in parts)
    if any(token.text.startswith(_OF_THE_SESSION) for token in condition.tokens):
        return False
    literals, comparison = _literals(condition), condition.comparison
    if not literals or (comparison and comparison.left.columns and comparison.right.columns):
        return bool(condition.columns)
    if _is_broken_rule(condition):
        return True
    if comparison and asks_for_any(condition):
        return is_reusable(comparison.left, table, frozenset())
    return _ranks(condition) and all(_is_label(table, c.name) for c in condition.columns)


def asks_for_any(condition: Expression) -> bool:
    """Whether a condition asks if there is any at all, like `balance > 0` or `tags = '{}'`."""
    comparison = condition.comparison
    if not (comparison and comparison.right.is_literal and _ranks(condition)):
        return False
    # An id or a code can be 0 like any other value.
    is_lookup = comparison.operator == "=" and not comparison.left.call
    return _literals(comparison.right) <= (_EMPTY if is_lookup else _NEUTRAL)


def _is_broken_rule(condition: Expression) -> bool:
    """Whether a condition picks the rows that lack a JSON key, or that do not fit a pattern."""
    if negated := condition.negated:
        return bool(negated.comparison and negated.comparison.operator == "?")
    return bool(condition.comparison and condition.comparison.operator in _NOT_LIKE)


def bound_values(query: Query) -> frozenset[str]:
    """The values of a query's parameters, less those that it also has in its text."""
    given = frozenset(value for value in query.values or () if value is not None)
    return given - _written_literals(query.sql) if given else given


def literals_stay(condition: Expression, query: Query) -> bool:
    """Whether a plan's condition has its constants from the query's text, and not a parameter."""
    return not query.types or _literals(condition) <= _written_literals(query.sql)


@lru_cache(maxsize=1)  # it is asked again for each condition of one query
def _written_literals(sql: str) -> frozenset[str]:
    return frozenset(_literals(Expression.parse(sql)))


def _literals(expression: Expression) -> set[str]:
    return {t.text.strip("'") for t in expression.tokens if t.kind in (Kind.STRING, Kind.NUMBER)}


def _is_label(table: Table, name: str) -> bool:
    """Whether a column is a status, a priority or a type.

    Its few values are written into the application.
    """
    column = table.columns.get(name)
    if not column or _is_id(name):
        return False
    few = 0 < (column.distinct or 0) <= _MOST_LABELS
    return column.category in ("B", "E") or (few and (column.category == "S" or column.is_integer))


def _is_threshold(test: Expression, table: Table) -> bool:
    """Whether a test is like score >= 900, by which a CASE puts an amount into bands."""
    comparison = test.comparison
    if not (comparison and comparison.operator in RANGES and comparison.right.is_literal):
        return False
    name = comparison.left.column.name if comparison.left.column else ""
    return name in table.columns and table.columns[name].category == "N" and not _is_id(name)


def _is_id(name: str) -> bool:
    return name.lower() == "id" or name.lower().endswith("_id") or name.endswith("Id")


def _ranks(expression: Expression) -> bool:
    """Whether an expression has no operator but comparisons, so no distance and no pattern."""
    operators = {token.text for token in expression.tokens if token.kind is Kind.OPERATOR}
    return operators <= _COMPARISONS
