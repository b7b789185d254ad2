"""Whether a query's conditions are sure to keep only rows that a partial index holds.

The planner can prove more, such as a < 5 from a < 3. So "not ensured" here means "not known".
"""

import csv
from collections.abc import Sequence

from sql_surgeon.database.schema import Shape
from sql_surgeon.plan.access import Access
from sql_surgeon.plan.predicates import Predicate, read_predicate
from sql_surgeon.text.expression import Expression
from sql_surgeon.text.lexer import Kind

_TRUTHS = {"IS TRUE": "true", "IS FALSE": "false"}


def index_conditions(shape: Shape, access: Access) -> list[Predicate]:
    """The conjuncts of a partial index's WHERE, as conditions of this mention of its table."""
    parts = Expression.parse(shape.where, access.alias).split("AND") if shape.where else []
    return [read_predicate(part.bare, access.alias, access.table) for part in parts]


def not_ensured(shape: Shape, access: Access) -> list[Predicate]:
    """The index's conditions that do not plainly follow from the query's."""
    given = [*access.filters, *access.joins]
    return [wanted for wanted in index_conditions(shape, access) if not _follows(wanted, given)]


def _follows(wanted: Predicate, given: Sequence[Predicate]) -> bool:
    if any(all(_follows(part, given) for part in arm) for arm in wanted.arms):
        return True
    return any(_implies(test, wanted) for test in given)


def _implies(test: Predicate, wanted: Predicate) -> bool:
    if test.expression.local == wanted.expression.local:
        return True
    if not (test.key and wanted.key and test.key.local == wanted.key.local):
        return False
    if wanted.operator == "IS NOT NULL":
        return test.operator != "IS NULL"
    values = _allowed_values(test)
    return bool(values) and values <= _allowed_values(wanted)


def _allowed_values(test: Predicate) -> set[str]:
    """The constants of an equality or an IN list. Empty for any other condition."""
    if test.operator in _TRUTHS:
        return {_TRUTHS[test.operator]}
    if test.operator != "=" or not test.value:
        return set()
    value = test.value.bare
    if (text := value.string) is None and test.listed:
        # An index's definition has ARRAY['a'::text, 'b'::text] where a plan has '{a,b}'::text[].
        constants = (t.text for t in value.tokens if t.kind in (Kind.STRING, Kind.NUMBER))
        is_constant = not (value.columns or value.has_parameter)
        return {Expression.parse(c).string or c for c in constants} if is_constant else set()
    if text is not None and test.listed:
        try:
            return set(next(csv.reader([text[1:-1]], escapechar="\\"), []))
        except csv.Error:  # an element is longer than it reads
            return set()
    return {value.text if text is None else text}
