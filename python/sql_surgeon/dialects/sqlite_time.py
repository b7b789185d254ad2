"""SQLite's date and time functions: a moment, its modifiers, and a format."""

import re
from collections.abc import Callable

from sqlglot import exp

from sql_surgeon.dialects.formats import pattern
from sql_surgeon.dialects.kinds import NUMBERS, Kind, constant_text, kind_of, written

_CODES = {
    **{"Y": "YYYY", "m": "MM", "d": "DD", "j": "DDD", "u": "ID", "V": "IW", "G": "IYYY"},
    **{"H": "HH24", "I": "HH12", "M": "MI", "S": "SS", "f": "SS.MS", "p": "AM", "%": "%"},
    **{"F": "YYYY-MM-DD", "T": "HH24:MI:SS", "R": "HH24:MI"},
}
# The formats that TO_CHAR has no pattern for.
_COMPUTED = {
    "%w": "CAST(EXTRACT(DOW FROM {0}) AS TEXT)",
    "%s": "CAST(FLOOR(EXTRACT(EPOCH FROM {0})) AS TEXT)",
    "%W": "TO_CHAR(FLOOR((EXTRACT(DOY FROM {0}) + 7 - EXTRACT(ISODOW FROM {0})) / 7), 'FM00')",
}
_SHIFT = re.compile(r"[-+]?\d+(\.\d+)? +(second|minute|hour|day|month|year)s?")
_START = re.compile(r"start of (day|month|year)")
_JULIAN_DAY_OF_1970 = 2440587.5


def _moment(value: exp.Expr | None = None, *modifiers: exp.Expr) -> exp.Expr:
    steps = [constant_text(modifier).strip().lower() for modifier in modifiers]
    if value is None or (value.is_string and value.name.lower() == "now"):
        moment = written(Kind.TIMESTAMP, "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')")
    elif steps[:1] == ["unixepoch"]:
        moment = written(Kind.TIMESTAMP, "(TO_TIMESTAMP({}) AT TIME ZONE 'UTC')", value)
        del steps[0]
    elif kind_of(value) in NUMBERS:
        seconds = f"({{}} - {_JULIAN_DAY_OF_1970}) * 86400"
        moment = written(Kind.TIMESTAMP, f"(TO_TIMESTAMP({seconds}) AT TIME ZONE 'UTC')", value)
    else:
        moment = written(Kind.TIMESTAMP, "CAST({} AS TIMESTAMP)", value)
    for step in steps:
        moment = _modified(moment, step)
    return moment


def _modified(moment: exp.Expr, modifier: str) -> exp.Expr:
    if _SHIFT.fullmatch(modifier):
        return written(Kind.TIMESTAMP, "({} + INTERVAL {})", moment, modifier)
    if start := _START.fullmatch(modifier):
        return written(Kind.TIMESTAMP, "DATE_TRUNC({}, {})", start[1], moment)
    if modifier == "localtime":
        return written(Kind.TIMESTAMP, "CAST({} AT TIME ZONE 'UTC' AS TIMESTAMP)", moment)
    raise ValueError(f"the time modifier '{modifier}' has no counterpart in PostgreSQL")


def _strftime(form: exp.Expr, *moment: exp.Expr) -> exp.Expr:
    text = constant_text(form)
    if text in _COMPUTED:
        return written(Kind.DIGITS, _COMPUTED[text], _moment(*moment))
    kind = Kind.DIGITS if re.fullmatch(r"(%[YmdjuVGHIMS])+", text) else Kind.TEXT
    return written(kind, "TO_CHAR({}, {})", _moment(*moment), pattern(text, _CODES))


def _of_moment(kind: Kind, template: str) -> Callable[..., exp.Expr]:
    return lambda *moment: written(kind, template, _moment(*moment))


FUNCTIONS: dict[str, Callable[..., exp.Expr]] = {
    "STRFTIME": _strftime,
    "DATE": _of_moment(Kind.DATE, "CAST({} AS DATE)"),
    "DATETIME": _of_moment(Kind.TIMESTAMP, "DATE_TRUNC('second', {})"),
    "TIME": _of_moment(Kind.TEXT, "TO_CHAR({}, 'HH24:MI:SS')"),
    "UNIXEPOCH": _of_moment(Kind.INTEGER, "CAST(FLOOR(EXTRACT(EPOCH FROM {})) AS BIGINT)"),
    "JULIANDAY": _of_moment(
        Kind.REAL, f"(EXTRACT(EPOCH FROM {{}}) / 86400 + {_JULIAN_DAY_OF_1970})"
    ),
}
