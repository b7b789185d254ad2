"""SQL folded to a width, with its meaning unchanged."""

import re

from sql_surgeon.text.lexer import Kind, tokenize

_CLAUSES = ("on", "include", "attach", "from", "where", "and", "or", "group", "order", "limit")
_INDENT = "  "


def wrapped_sql(sql: str, width: int) -> str:
    """Lines break only between tokens, and before a clause where one fits."""
    if sql.startswith("--"):
        if "\n" in sql or "\r" in sql:  # in a name
            return sql
        return "-- " + wrapped_sql(sql[3:], width - 3).replace("\n", "\n-- ")
    lines, margin = [""], ""
    for gap, piece, clause_length in _pieces(sql):
        needed = min(clause_length, width - len(margin + _INDENT))
        if "\n" in gap or "\r" in gap:
            margin = re.split(r"[\r\n]", gap)[-1].expandtabs(2)[: width // 4]
            lines.append(margin + piece)
        elif lines[-1] and len(lines[-1].rpartition("\n")[2]) + 1 + needed > width:
            lines.append(margin + _INDENT + piece)
        else:
            lines[-1] += " " * bool(gap) + piece
    return "\n".join(lines)


def _pieces(sql: str) -> list[tuple[str, str, int]]:
    """Each run of tokens with the space before it, and the length that should stay on its line."""
    pieces: list[list[str]] = [["", ""]]
    for token in tokenize(sql):
        if token.kind is Kind.SPACE:
            pieces.append([token.text, ""])
        else:
            pieces[-1][1] += token.text
    result, following = [], 0
    for gap, piece in reversed(pieces):
        begins_clause = piece.lower() in _CLAUSES or piece.startswith("(") or piece == "USING"
        result.append((gap, piece, len(piece) + (following if begins_clause else 0)))
        following = 0 if begins_clause or "\n" in gap else following + 1 + len(piece)
    return [piece for piece in reversed(result) if piece[1]]
