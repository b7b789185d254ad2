"""A folder of .sql files as named queries. The server and the command line read it alike."""

import codecs
from collections.abc import Callable
from pathlib import Path

from sql_surgeon.errors import INSUFFICIENT_PRIVILEGE, INVALID_PARAMETER, CallError, QueryError
from sql_surgeon.text.statement import LONGEST_TEXT, read_statement
from sql_surgeon.units import MB

_UNDEFINED_FILE = "58P01"
_MARKS = (  # UTF-32's begins with UTF-16's
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


class _Skip(Exception):
    """Why a file is left out."""


def read_folder(folder: Path, notice: Callable[[str], None]) -> dict[str, str]:
    """Each file that holds one query, by its name without .sql. A notice names every other."""
    queries: dict[str, str] = {}
    for path in _sql_files(folder):
        name = _printable(path.stem)
        try:
            if name in queries:
                raise _Skip(f"another file has given the name {name}")
            queries[name] = _query_in(path, notice)
        except (_Skip, QueryError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            notice(f"skipped {_printable(path.name)}: {cause}")
    if not queries:
        raise CallError(
            INVALID_PARAMETER,
            f'no file in "{folder}" holds a query',
            "Each query needs a file of its own, with a name that ends in .sql.",
        )
    return queries


def _sql_files(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise CallError(
            INSUFFICIENT_PRIVILEGE if isinstance(error, PermissionError) else _UNDEFINED_FILE,
            f'could not read the folder "{folder}": {error.strerror}',
            "Name a folder of .sql files. For load_workload it must be on the server,"
            " and readable by the server's user.",
        ) from None
    return [p for p in paths if p.suffix.lower() == ".sql" and not p.name.startswith(".")]


def _query_in(path: Path, notice: Callable[[str], None]) -> str:
    if not path.is_file():
        raise _Skip("it is not a file")
    too_long = _Skip(f"a query may have {LONGEST_TEXT // MB} MB at most")
    if path.stat().st_size > LONGEST_TEXT:
        raise too_long
    data = path.read_bytes()
    encoding = next((name for marks, name in _MARKS if data.startswith(marks)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig" or data.startswith(codecs.BOM_UTF8):
            raise _Skip(f"it is not valid {error.encoding.upper()}") from None
        encoding, text = "latin-1", _as_latin_1(data)
    if "\0" in text:
        raise _Skip("it holds NUL bytes. If it is UTF-16, save it with a byte order mark")
    if len(text.encode()) > LONGEST_TEXT:
        raise too_long
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a").strip()
    read_statement(text)
    if encoding == "latin-1":
        notice(f"{_printable(path.name)} is not UTF-8, so it was read as Latin-1")
    return text


def _as_latin_1(data: bytes) -> str:
    """As Windows extends it, with the euro sign and dashes."""
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _printable(name: str) -> str:
    """A file's name may be in any encoding."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
