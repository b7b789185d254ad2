"""A file's bytes as the text of a query."""

import codecs
from collections.abc import Callable

from sql_surgeon.errors import BAD_CHARACTER, CallError

_MARKS = (  # UTF-32's begins with UTF-16's
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)


def decoded(data: bytes, name: str, notice: Callable[[str], None]) -> str:
    """By its byte order mark; without one as UTF-8, or else as Latin-1."""
    encoding = next((encoding for marks, encoding in _MARKS if data.startswith(marks)), None)
    if b"\0" in data and not encoding:
        raise CallError(
            BAD_CHARACTER,
            f"{name} holds NUL bytes, as UTF-16 without a byte order mark would",
            "Save it as UTF-8.",
        )
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise CallError(
                BAD_CHARACTER, f"{name} is not valid {error.encoding.upper()}", "Save it as UTF-8."
            ) from None
        notice(f"{name} is not UTF-8, so it was read as Latin-1")
        text = _as_latin_1(data)
    if "\0" in text:
        raise CallError(BAD_CHARACTER, f"{name} holds NUL characters", "Remove them.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _as_latin_1(data: bytes) -> str:
    """As Windows extends it, with the euro sign and dashes."""
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return data.decode("latin-1")
