"""Drivers' placeholders, and the texts of pg_stat_statements, in a form the server can prepare."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from sql_surgeon.errors import SYNTAX_ERROR, QueryError
from sql_surgeon.text.lexer import Edit, Kind, Token

# After these, a value begins. After a value, `?`, `%` and `:` are operators.
_BEFORE_A_VALUE = frozenset(
    """( [ , select distinct all where having on and or not when then else case like ilike to
    between in from for by limit offset first next returning escape zone interval""".split()
)
_TYPE_PREFIXES = frozenset(
    """interval date time timestamp timestamptz timetz text varchar numeric decimal int integer
    bigint smallint boolean uuid json jsonb inet cidr bytea char real float float8 int4 int8
    bool money xml point tsquery tsvector jsonpath daterange tsrange tstzrange regclass""".split()
)
_TWO_WORD_TYPES = ("double precision", "character varying", "bit varying")
_INTERVAL_FIELDS = frozenset(["year", "month", "day", "hour", "minute", "second", "to"])
_LITERALS = (Kind.STRING, Kind.NUMBER)
_CONSTANTS = (*_LITERALS, Kind.PARAMETER)
_LEAST_CONTEXT, _MOST_CONTEXT = 2, 20  # tokens around a constant
_PLACEHOLDER = re.compile(r"\?|%s\b|%\((\w+)\)s|:([^\W\d]\w*)")


def numbered(text: str, tokens: Sequence[Token]) -> list[Edit]:
    """Edits that turn `?`, `%s`, `%(name)s` and `:name` into `$n`."""
    numbers: dict[object, int] = {}
    edits: list[Edit] = []
    for match in _placeholders(text, tokens):
        number = numbers.setdefault(match[1] or match[2] or match.start(), len(numbers) + 1)
        gap = " " if text[match.start() - 1].isalnum() else ""
        edits.append((match.start(), match.end(), f"{gap}${number}"))
    if edits and any(token.kind is Kind.PARAMETER for token in tokens):
        raise QueryError(
            SYNTAX_ERROR,
            "the query mixes $n with another style of placeholder",
            "Use one style.",
            position=edits[0][0] + 1,
        )
    return edits + list(_undoubled(tokens, {text[start] for start, _, _ in edits}))


def _placeholders(text: str, tokens: Sequence[Token]) -> Iterator[re.Match[str]]:
    value_ends = 0
    for at, token in enumerate(tokens):
        if at == 0 or token.text[-1] not in "?%:" or token.text in ("::", "@?", "??"):
            continue
        previous = tokens[at - 1]
        after_operator = previous.kind is Kind.OPERATOR and previous.end != value_ends
        in_slice = token.text == ":" and previous.text == "[" and tokens[at - 2].word != "array"
        glued_to_operator = len(token.text) > 1 and token.text != "%%"
        expected = after_operator or glued_to_operator or previous.word in _BEFORE_A_VALUE
        if expected and not in_slice and (match := _PLACEHOLDER.match(text, token.end - 1)):
            value_ends = match.end()
            yield match


def _undoubled(tokens: Sequence[Token], styles: set[str]) -> Iterator[Edit]:
    """Drivers have their placeholder's character doubled where it means itself."""
    for token in tokens if styles else ():
        is_operator = token.kind is Kind.OPERATOR
        if "?" in styles and is_operator and token.text.startswith("??"):
            yield token.start, token.start + 1, ""
        elif "%" in styles and (is_operator or token.kind is Kind.STRING):
            for double in re.finditer("%%", token.text):
                yield token.start + double.start(), token.start + double.start() + 1, ""


def mended(tokens: Sequence[Token]) -> Iterator[Edit]:
    """Edits for parameters that stand where the grammar wants a literal, as in `interval $1`."""
    for at, token in enumerate(tokens):
        if token.kind is not Kind.PARAMETER:
            continue
        before = [t.word for t in tokens[max(0, at - 4) : at]]
        after = tokens[at + 1] if at + 1 < len(tokens) else token
        if before[-2:] == ["extract", "("] and after.word == "from":
            yield tokens[at - 2].start, after.end, f"pg_catalog.extract({token.text},"
        elif before[-2:] == ["time", "zone"] and before[0] in ("timestamp", "time"):
            yield tokens[at - 4].start, token.end, f"{token.text}::{' '.join(before)}"
        elif " ".join(before[-2:]) in _TWO_WORD_TYPES:
            yield tokens[at - 2].start, token.end, f"{token.text}::{' '.join(before[-2:])}"
        elif before[-1:] == [")"] and before[0] in _TYPE_PREFIXES and before[1:2] == ["("]:
            yield tokens[at - 4].start, token.end, f"{token.text}::{''.join(before)}"
        elif before and before[-1] in _TYPE_PREFIXES:
            fields = takewhile(lambda t: t.word in _INTERVAL_FIELDS, tokens[at + 1 : at + 4])
            yield tokens[at - 1].start, [token, *fields][-1].end, f"{token.text}::{before[-1]}"


def restored(tokens: Sequence[Token]) -> Iterator[Edit]:
    """Edits that give parameters back the literals which a copy of their expression has kept.

    pg_stat_statements writes `SELECT date_trunc($1, at) ... GROUP BY date_trunc('day', at)`.
    """
    literals = [at for at, token in enumerate(tokens) if token.kind in _LITERALS]
    for at, token in enumerate(tokens):
        if token.kind is Kind.PARAMETER and literals:
            shared, twin = max((_shared_context(tokens, at, other), other) for other in literals)
            if shared >= _LEAST_CONTEXT:
                yield token.start, token.end, tokens[twin].text


def _shared_context(tokens: Sequence[Token], one: int, other: int) -> int:
    def alike(pair: tuple[Token, Token]) -> bool:
        return pair[0].word == pair[1].word or all(t.kind in _CONSTANTS for t in pair)

    def around(at: int) -> tuple[Sequence[Token], Sequence[Token]]:
        return tokens[max(0, at - _MOST_CONTEXT) : at][::-1], tokens[at + 1 : at + _MOST_CONTEXT]

    sides = zip(around(one), around(other), strict=True)
    return sum(1 for side in sides for _ in takewhile(alike, zip(*side, strict=False)))
