"""A file's bytes as SQL text, with LF at the end of each line."""

import math
import re
from collections.abc import Callable

from charset_normalizer import CharsetMatch, from_bytes

from sql_surgeon.errors import BAD_CHARACTER, INVALID_PARAMETER, CallError
from sql_surgeon.text.lexer import readable_tokens, spliced
from sql_surgeon.units import clipped

_UNICODE = ("utf_8", "utf_16", "utf_32")
# A query has too few words to tell more code pages apart. Of equally likely ones, the first wins.
_GUESSED = (*_UNICODE, "cp1252", "latin_1", "cp1251")
_HOW_TO_NAME = "name its encoding (--encoding, or load_workload's encoding), or save it as UTF-8"
_LINE_END = re.compile(r"\r\n?|\n")


def decoded(
    data: bytes, name: str, notice: Callable[[str], None], encoding: str | None = None
) -> str:
    """Decodes a file in the named encoding, or else in the likeliest. A guess gets a notice."""
    match = None if encoding else _likeliest(data)
    text = _in_named_encoding(data, name, encoding) if encoding else str(match)
    if "\0" in text:
        raise CallError(
            BAD_CHARACTER,
            f"{name} holds NUL characters, as UTF-16 does if it is cut short"
            " or has no byte order mark",
            f"Remove them, {_HOW_TO_NAME}.",
        )
    if match and match.encoding not in _UNICODE:
        word = next((word for word in text.split(" ") if not word.isascii()), "")
        notice(
            f"{name} is not UTF-8, and its encoding can only be guessed. It was read as"
            f" {match.encoding}, which gives {clipped(word, 40)}. If that is wrong, {_HOW_TO_NAME}"
        )
    return _with_lf_line_ends(text.removeprefix("\ufeff").rstrip("\x1a"))


def python_encoding(encoding: str) -> str:
    """Checks an encoding's name, and turns PostgreSQL's WIN1251 into Python's cp1251."""
    name = re.sub(r"(?i)^win(?=\d)", "cp", encoding)
    try:
        " ".encode(name)
    except (LookupError, ValueError):
        raise CallError(
            INVALID_PARAMETER,
            f'"{encoding}" is not a known encoding',
            "Use a name such as utf-8, utf-16-le, cp1251, latin2 or shift_jis.",
        ) from None
    return name


def _likeliest(data: bytes) -> CharsetMatch:
    # SQL is no prose. Judged as prose, valid UTF-8 can be rejected as a mess,
    # and the English keywords vote for a Western code page whatever the literals hold.
    matches = from_bytes(
        data,
        cp_isolation=list(_GUESSED),
        chunk_size=8192,
        threshold=math.inf,
        language_threshold=math.inf,
        preemptive_behaviour=False,
    )
    return min(matches, key=lambda m: (m.encoding not in _UNICODE, m.chaos, _rank(m)))


def _rank(match: CharsetMatch) -> int:
    return min(map(_GUESSED.index, match.could_be_from_charset))


def _in_named_encoding(data: bytes, name: str, encoding: str) -> str:
    try:
        return data.decode(python_encoding(encoding))
    except UnicodeError as error:
        hint = "Name the encoding that it was saved in."
        raise CallError(BAD_CHARACTER, f"{name} is not valid {encoding}: {error}", hint) from None


def _with_lf_line_ends(text: str) -> str:
    """Turns line ends into LF. In a literal, any but the file's own kind is data, and stays."""
    if "\r" not in text:
        return text
    tokens = [token for token in readable_tokens(text) if _LINE_END.search(token.text)]
    own = next((_LINE_END.findall(token.text)[0] for token in tokens if token.blank), "\n")
    edits = (
        (t.start, t.end, _LINE_END.sub("\n", t.text) if t.blank else t.text.replace(own, "\n"))
        for t in tokens
    )
    return spliced(text, edits)
