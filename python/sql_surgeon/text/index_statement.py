"""Takes a CREATE INDEX apart, so that its pieces can be checked and none is run as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from sql_surgeon.errors import Refused
from sql_surgeon.text.lexer import Token, significant, with_depth
from sql_surgeon.text.names import name_at
from sql_surgeon.text.quoting import identifier
from sql_surgeon.text.statement import split_statements

_NOT_AN_INDEX = "it is not a single CREATE INDEX statement"


@dataclass(frozen=True)
class KeyText:
    expression: str
    collation: str | None
    opclass: str | None
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class IndexStatement:
    table: tuple[str | None, str]
    method: str
    keys: tuple[KeyText, ...]
    include: tuple[str, ...]
    where: str | None


def read_index_statement(sql: str) -> IndexStatement:
    statements = list(split_statements(significant(sql)))
    if len(statements) != 1 or any(depth < 0 for depth, _ in with_depth(statements[0])):
        raise Refused(_NOT_AN_INDEX)
    reader = _Reader(sql, statements[0])
    if reader.takes("create", "unique"):
        raise Refused("a unique index would change what the table accepts")
    if not reader.takes("create", "index"):
        raise Refused(_NOT_AN_INDEX)
    reader.takes("concurrently")
    reader.takes("if", "not", "exists")
    if not reader.takes("on"):
        reader.name()
        reader.require("on")
    reader.takes("only")
    *schema, table = reader.name()
    method = reader.name()[-1] if reader.takes("using") else "btree"
    keys = tuple(_key(part) for part in reader.items())
    include = tuple(part.name()[-1] for part in reader.items()) if reader.takes("include") else ()
    if reader.takes("with"):  # storage parameters sway no plan
        reader.bracketed()
    where = reader.rest() if reader.takes("where") else None
    reader.require_end()
    return IndexStatement((schema[-1] if schema else None, table), method, keys, include, where)


def _key(reader: "_Reader") -> KeyText:
    start = reader.at
    if not reader.sees("("):
        reader.name()
    if reader.sees("("):
        reader.bracketed()
    expression = reader.text_since(start)
    collation = reader.quoted_name() if reader.takes("collate") else None
    ends = reader.done or any(map(reader.sees, ("asc", "desc", "nulls")))
    opclass = None if ends else reader.quoted_name()
    descending = not reader.takes("asc") and reader.takes("desc")
    nulls_first = reader.takes("nulls", "first") or (
        not reader.takes("nulls", "last") and descending
    )
    reader.require_end()
    return KeyText(expression, collation, opclass, descending, nulls_first)


class _Reader:
    def __init__(self, sql: str, tokens: Sequence[Token]) -> None:
        self._sql, self._tokens, self.at = sql, tokens, 0

    @property
    def done(self) -> bool:
        return self.at == len(self._tokens)

    def sees(self, *words: str) -> bool:
        return tuple(t.word for t in self._tokens[self.at : self.at + len(words)]) == words

    def takes(self, *words: str) -> bool:
        seen = self.sees(*words)
        self.at += len(words) * seen
        return seen

    def require(self, word: str) -> None:
        if not self.takes(word):
            raise self._unexpected()

    def require_end(self) -> None:
        if not self.done:
            raise self._unexpected()

    def name(self) -> tuple[str, ...]:
        if not (name := name_at(self._tokens, self.at)):
            raise self._unexpected()
        self.at = name.stop
        return name.parts

    def quoted_name(self) -> str:
        return ".".join(map(identifier, self.name()))

    def bracketed(self) -> Sequence[Token]:
        self.require("(")
        inside = self._tokens[self.at :]
        size = next(
            (n for n, (depth, _) in enumerate(with_depth(inside)) if depth < 0), len(inside)
        )
        self.at += size
        self.require(")")
        return inside[:size]

    def items(self) -> list["_Reader"]:
        tokens = self.bracketed()
        cuts = [n for n, (depth, t) in enumerate(with_depth(tokens)) if not depth and t.text == ","]
        bounds = zip([-1, *cuts], [*cuts, len(tokens)], strict=True)
        return [_Reader(self._sql, tokens[a + 1 : b]) for a, b in bounds]

    def rest(self) -> str:
        if self.done:
            raise self._unexpected()
        start, self.at = self.at, len(self._tokens)
        return self.text_since(start)

    def text_since(self, start: int) -> str:
        return self._sql[self._tokens[start].start : self._tokens[self.at - 1].end]

    def _unexpected(self) -> Refused:
        place = "its end" if self.done else f'"{self._tokens[self.at].text}"'
        return Refused(f"this CREATE INDEX cannot be read at {place}")
