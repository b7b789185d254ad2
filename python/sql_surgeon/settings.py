"""The registry of settings: each one's type, default and description."""

import difflib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from sql_surgeon.errors import INVALID_PARAMETER, CallError

SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60, "h": 3600}
LONGEST_DURATION = 24 * 3600
TRIALS = ("none", "sandbox", "in_place")


@dataclass(frozen=True)
class Type:
    name: str
    expected: str
    parse: Callable[[str], Any]


def _boolean(text: str) -> bool:
    return {"true": True, "on": True, "false": False, "off": False}[text.strip().lower()]


def _seconds(text: str) -> float:
    amount, unit = re.findall(r"^\s*([\d.]+)\s*([a-z]*)\s*$", text)[0]
    return _within(float(amount) * SECONDS_IN[unit or "ms"], 0.001, LONGEST_DURATION)


def _within(value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError(value)
    return value


def _whole(low: int, high: int) -> Type:
    return Type(
        "integer", f"a whole number from {low} to {high}", lambda t: _within(int(t), low, high)
    )


def _array(text: str) -> tuple[Any, ...]:
    # Numbers stay as written: a float would round a long numeric.
    value = json.loads(text, parse_float=Numeral)
    if not isinstance(value, list):
        raise ValueError(text)
    return tuple(value)


def _names(text: str) -> tuple[str | None, ...]:
    names = _array(text)
    if not all(name is None or isinstance(name, str) for name in names):
        raise ValueError(text)
    return names


class Numeral(float):
    """A JSON number that remembers its digits."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


def json_text(value: object) -> str:
    """A decoded JSON value as JSON again, with every digit of its numbers."""
    if isinstance(value, Numeral):
        return value.digits
    if isinstance(value, list):
        return f"[{', '.join(map(json_text, value))}]"
    return json.dumps(value, ensure_ascii=False)


BOOLEAN = Type("boolean", "true or false", _boolean)
DURATION = Type("duration", "a time from 1ms to 24h, such as '500ms', '30s' or '5min'", _seconds)
MEGABYTES = Type("number", "a number of megabytes", lambda text: _within(float(text), 0, 1e9))
VALUES = Type("array", 'a JSON array, such as [42, "pending"]', _array)
NAMES = Type("array", 'a JSON array of type names, such as ["int", "text"]', _names)
TRIAL = Type("choice", "none, sandbox or in_place", lambda text: TRIALS[TRIALS.index(text)])


@dataclass(frozen=True)
class Definition:
    type: Type
    default: str | None
    description: str


def _setting(type_: Type, default: str | None, description: str) -> Any:
    value = None if default is None else type_.parse(default)
    return field(default=value, metadata={"definition": Definition(type_, default, description)})


@dataclass(frozen=True)
class Settings:
    """Durations are in seconds."""

    execute: bool = _setting(BOOLEAN, "true", "Run the query; when false, only plan it.")
    execute_writes: bool = _setting(
        BOOLEAN, "false", "Also run queries that write or lock rows, and roll them back."
    )
    query_timeout: float = _setting(DURATION, "30s", "Limit on one execution of the query.")
    search_timeout: float = _setting(
        DURATION, "10s", "Limit on the search, which then returns its best so far."
    )
    total_timeout: float = _setting(
        DURATION, "5min", "Limit on a whole call, which then returns what it has."
    )
    lock_timeout: float = _setting(DURATION, "1s", "Limit on any wait for a lock.")
    params: tuple[Any, ...] | None = _setting(VALUES, None, "Values for $1, $2 and so on.")
    param_types: tuple[str | None, ...] | None = _setting(
        NAMES, None, "Types for $1, $2 and so on; null lets the server infer one."
    )
    trial: str = _setting(
        TRIAL, "none", "Time the advice: none, sandbox (on copies) or in_place (blocks writers)."
    )
    sandbox_rows: int = _setting(
        _whole(1, 100_000_000), "100000", "Most rows copied from one table."
    )
    max_indexes: int | None = _setting(_whole(0, 1000), None, "Most indexes to advise.")
    max_index_mb: float | None = _setting(
        MEGABYTES, None, "Most megabytes that the advised indexes may take together."
    )


DEFINITIONS: dict[str, Definition] = {f.name: f.metadata["definition"] for f in fields(Settings)}


def definition(name: str) -> Definition:
    if name not in DEFINITIONS:
        close = difflib.get_close_matches(name, DEFINITIONS, n=1)
        hint = f'Did you mean "{close[0]}"? ' if close else ""
        raise CallError(
            INVALID_PARAMETER,
            f'unknown setting "{name}"',
            f"{hint}surgeon.settings lists them all.",
        )
    return DEFINITIONS[name]


def parse(name: str, text: str | None) -> Any:
    """The value that `text` gives a setting. None gives the default."""
    known = definition(name)
    text = known.default if text is None else text
    try:
        return None if text is None else known.type.parse(text)
    except (ValueError, LookupError):
        raise CallError(
            INVALID_PARAMETER,
            f'invalid value for setting "{name}": {text}',
            f"Expected {known.type.expected}.",
        ) from None


def resolve(stored: Mapping[str, str], options: str | None) -> Settings:
    """The defaults, overridden by stored values, overridden by one call's JSON options."""
    given = json.loads(options or "{}", parse_float=Numeral)
    if not isinstance(given, dict):
        raise CallError(
            INVALID_PARAMETER,
            "options must be a JSON object",
            """For example: options => '{"query_timeout": "5s"}'.""",
        )
    texts: dict[str, str | None] = {name: stored[name] for name in stored if name in DEFINITIONS}
    for name, value in given.items():
        texts[name] = value if value is None or isinstance(value, str) else json_text(value)
    return Settings(**{name: parse(name, text) for name, text in texts.items()})
