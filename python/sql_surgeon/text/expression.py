"""The expressions that the server prints in plans and index definitions.

The server brackets every operation, so no precedence is needed to take one apart, and each
part keeps the server's own spelling, which an index on it must match.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from sql_surgeon.text.lexer import Kind, Token, closing_brackets, spliced, tokenize
from sql_surgeon.text.quoting import identifier

_TYPE_WORDS = ("with", "without", "time", "zone", "varying", "precision")
_NOT_COLUMNS = ("true", "false", "hashed", "alternatives", "or")
_MOST_KEPT, _LONGEST_KEPT = 512, 300  # expressions, and characters of each


class ColumnRef(NamedTuple):
    alias: str
    name: str


class Comparison(NamedTuple):
    left: "Expression"
    operator: str
    right: "Expression"
    quantifier: str | None


@dataclass(frozen=True)
class _Source:
    """The text and tokens of a whole expression, which all its parts share."""

    text: str
    tokens: tuple[Token, ...]

    @cached_property
    def closing(self) -> dict[int, int]:
        """Maps the position of each opening bracket or CASE to that of its partner."""
        closing, cases = closing_brackets(self.tokens), []
        for at, token in enumerate(self.tokens):
            if token.text == "CASE":
                cases.append(at)
            elif token.text == "END" and cases:
                closing[cases.pop()] = at
        return closing


class Expression:
    """An expression or a part of one, as a range of tokens. Two are equal if their texts are.

    A part copies nothing and steps over its brackets, so any nesting is read in linear time.
    """

    def __init__(self, source: _Source, places: range) -> None:
        self._source, self._places = source, places

    @staticmethod
    def parse(text: str, alias: str | None = None) -> "Expression":
        """Parses an expression. Unqualified columns are qualified with `alias`, if one is given."""
        return (_parse_once if len(text) <= _LONGEST_KEPT else _parse)(text, alias)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        return self._source.tokens[self._places.start : self._places.stop]

    @cached_property
    def text(self) -> str:
        tokens = self.tokens
        return self._source.text[tokens[0].start : tokens[-1].end] if tokens else ""

    def _part(self, start: int, stop: int | None = None) -> "Expression":
        return Expression(self._source, self._places[start:stop])

    @cached_property
    def _outermost(self) -> list[tuple[int, Token]]:
        """The tokens that no bracket encloses, each with its place."""
        source, first = self._source, self._places.start
        found, at = [], first
        while at < self._places.stop:
            found.append((at - first, source.tokens[at]))
            at = source.closing.get(at, at + 1)
        return found

    @cached_property
    def bare(self) -> "Expression":
        """The expression without its enclosing brackets."""
        source, places = self._source, self._places
        while (
            places
            and source.tokens[places[0]].text == "("
            and source.closing[places[0]] == places[-1]
        ):
            places = places[1:-1]
        return self if places == self._places else Expression(source, places)

    def split(self, separator: str) -> list["Expression"]:
        """The operands of AND, OR or a comma, flattened."""
        operands, pending = [], [self]
        while pending:
            whole = pending.pop()
            bare = whole.bare
            if cuts := [at for at, token in bare._outermost if token.text == separator]:
                bounds = zip([-1, *cuts], [*cuts, None], strict=True)
                pending += reversed([bare._part(a + 1, b) for a, b in bounds])
            else:
                operands.append(whole)
        return operands

    def without_suffix(self, *words: str) -> "Expression | None":
        """The operand of a postfix such as IS NULL or DESC, if the expression ends in it."""
        ending = tuple(token.text for token in self.bare.tokens[-len(words) :])
        return self.bare._part(0, -len(words)) if ending == words else None

    @cached_property
    def negated(self) -> "Expression | None":
        return self.bare._part(1) if self.bare.text.startswith("NOT ") else None

    @cached_property
    def comparison(self) -> Comparison | None:
        bare = self.bare
        for at, token in bare._outermost:
            if at > 0 and token.text == "OPERATOR":
                end = next((i for i, t in bare._outermost if i > at and t.text == ")"), at)
                operator = bare.tokens[end - 1].text
            elif at > 0 and token.kind is Kind.OPERATOR and bare.tokens[at - 1].text != ".":
                end, operator = at, token.text
            else:
                continue
            following = bare._part(end + 1, end + 2).text
            quantifier = following if following in ("ANY", "ALL") else None
            right = bare._part(end + 1 + bool(quantifier))
            return Comparison(bare._part(0, at), operator, right, quantifier)
        return None

    @cached_property
    def cast(self) -> "tuple[Expression, str] | None":
        """The operand and the type, if the whole is a cast."""
        bare = self.bare
        cuts = [at for at, token in bare._outermost if token.text == "::"]
        if not cuts or bare.comparison:
            return None
        return bare._part(0, cuts[-1]), bare._part(cuts[-1] + 1).text

    @property
    def call(self) -> "tuple[str, list[Expression]] | None":
        """The name and the arguments, if the whole is a function call."""
        words = [token.text for _, token in self.bare._outermost]
        named = len(words) == 3 or (len(words) == 5 and words[1] == ".")
        if not named or words[-2:] != ["(", ")"]:
            return None
        opening = len(words) - 2
        return words[opening - 1], self.bare._part(opening + 1, -1).split(",")

    @property
    def case(self) -> "list[tuple[str, Expression]]":
        """Each of its keywords with what follows it, if the whole is a CASE."""
        bare = self.bare
        if [token.text for _, token in bare._outermost] != ["CASE", "END"]:
            return []
        inner = bare._part(1, -1)
        cuts = [(at, t.text) for at, t in inner._outermost if t.text in ("WHEN", "THEN", "ELSE")]
        bounds = zip([(-1, "CASE"), *cuts], [*(at for at, _ in cuts), None], strict=True)
        return [(word, inner._part(at + 1, stop)) for (at, word), stop in bounds]

    @cached_property
    def _column_places(self) -> list[tuple[int, ColumnRef]]:
        tokens, places = self.tokens, []
        for at in range(len(tokens) - 2):
            alias = tokens[at].name if tokens[at + 1].text == "." else None
            name = "*" if tokens[at + 2].text == "*" else alias and tokens[at + 2].name
            names_no_table = at > 0 and tokens[at - 1].text in ("::", "COLLATE")
            is_call = at + 3 < len(tokens) and tokens[at + 3].text == "("
            is_operator = at > 1 and tokens[at - 2].text == "OPERATOR"
            if alias and name and not (names_no_table or is_call or is_operator):
                places.append((at, ColumnRef(alias, name)))
        return places

    @cached_property
    def columns(self) -> tuple[ColumnRef, ...]:
        return tuple(dict.fromkeys(column for _, column in self._column_places))

    @cached_property
    def aliases(self) -> frozenset[str]:
        return frozenset(column.alias for column in self.columns)

    @cached_property
    def column(self) -> ColumnRef | None:
        """The column, if the whole is nothing more."""
        return self.columns[0] if len(self.bare.tokens) == 3 and self.columns else None

    @cached_property
    def has_parameter(self) -> bool:
        """Whether it refers to a parameter or a subplan, whose value only the running query has."""
        return any(
            token.kind is Kind.PARAMETER or token.text in ("SubPlan", "InitPlan")
            for token in self.tokens
        )

    @property
    def is_literal(self) -> bool:
        operand = self.cast[0] if self.cast else self.bare
        return len(operand.tokens) == 1 and operand.tokens[0].kind in (Kind.STRING, Kind.NUMBER)

    @property
    def string(self) -> str | None:
        """The text, if the whole is a quoted literal."""
        text = (self.cast[0] if self.cast else self.bare).text
        return text[1:-1].replace("''", "'") if self.is_literal and text[0] == "'" else None

    def renamed(self, prefix: Callable[[str], str]) -> str:
        """The text with each `alias.` replaced by `prefix(alias)`."""
        offset = self.tokens[0].start if self.tokens else 0
        return spliced(
            self.text,
            [
                (
                    self.tokens[at].start - offset,
                    self.tokens[at + 2].start - offset,
                    prefix(c.alias),
                )
                for at, c in self._column_places
            ],
        )

    @cached_property
    def local(self) -> str:
        """The text without table aliases, as an index definition would spell it."""
        return self.bare.renamed(lambda _: "")

    @property
    def readable(self) -> str:
        """The text for messages: without casts on literals, and with LIKE in place of ~~."""
        tokens, edits = self.bare.tokens, []
        offset = tokens[0].start if tokens else 0
        for at, token in enumerate(tokens[:-2]):
            if token.kind is Kind.STRING and tokens[at + 1].text == "::":
                end = at + 3
                while end < len(tokens) and tokens[end].text in (*_TYPE_WORDS, "[", "]"):
                    end += 1
                if end == len(tokens) or tokens[end].text not in (".", "("):
                    edits.append((token.end - offset, tokens[end - 1].end - offset, ""))
        plain = Expression.parse(spliced(self.bare.text, edits))
        text = plain.local if len(self.aliases) == 1 else plain.text
        for printed, written in (
            ("!~~*", "NOT ILIKE"),
            ("!~~", "NOT LIKE"),
            ("~~*", "ILIKE"),
            ("~~", "LIKE"),
        ):
            text = text.replace(f" {printed} ", f" {written} ")
        return text


def _parse(text: str, alias: str | None) -> Expression:
    tokens = tuple(token for token in tokenize(text) if not token.blank)
    if alias is not None and (starts := list(_unqualified_columns(tokens))):
        prefix = f"{identifier(alias)}."
        return Expression.parse(spliced(text, [(s, s, prefix) for s in starts]))
    return Expression(_Source(text, tokens), range(len(tokens)))


_parse_once = lru_cache(_MOST_KEPT)(_parse)  # the plans of one query repeat its expressions


def _unqualified_columns(tokens: Sequence[Token]) -> Iterator[int]:
    """Yields the offset of each column name that has no alias before it.

    The server prints keywords in capitals, so any other bare name is a column or a type.
    """
    in_type = False
    for at, token in enumerate(tokens):
        before = tokens[at - 1].text if at else ""
        after = tokens[at + 1].text if at + 1 < len(tokens) else ""
        in_type = before in ("::", "COLLATE") or (
            token.text in _TYPE_WORDS and (in_type or before == ")")
        )
        is_name = token.kind is Kind.QUOTED or (
            token.kind is Kind.WORD and token.text == token.word and token.text not in _NOT_COLUMNS
        )
        is_field = at > 1 and tokens[at - 2].text == "EXTRACT"
        if is_name and not (in_type or is_field or before == "." or after in (".", "(", "=>")):
            yield token.start
