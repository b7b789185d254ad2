"""A plan as people paste it: from psql, a log, or a tool's export."""

import json
import re
from typing import Any

from sql_surgeon.errors import QueryError
from sql_surgeon.plan.tree import Plan

INVALID_TEXT = "22P02"
_HINT = "Paste the output of EXPLAIN (ANALYZE, BUFFERS, VERBOSE, FORMAT JSON)."
_PSQL_BORDERS = re.compile(
    r"^[ \t]*(?:QUERY PLAN[ \t]*)?[|\u2502]|[ \t]*[+\u21b5]?[ \t]*[|\u2502]?[ \t]*\r?$", re.M
)
_FIGURE = re.compile(r"(Cost|Rows|Time|Loops|Blocks|Fetches|Batches|Used|Usage)$|^(Rows|Workers) ")
# JSON can spell a NUL or half a character, and PostgreSQL's text can hold neither.
_UNSTORABLE = re.compile(r"(?<!\\)((?:\\\\)*)\\u(?:0000|[dD][89a-fA-F]\w\w)")
_START = re.compile(r'(?:\[\s*)?\{\s*"')


def read_plan(text: str | None) -> Plan:
    text = _PSQL_BORDERS.sub("", (text or "").replace("\u00a0", " "))
    text = _UNSTORABLE.sub(r"\1\\ufffd", text)
    if re.search(r'""(Plan|Node Type)""', text):  # a CSV cell
        text = text.replace('""', '"')
    start = _START.search(text)
    if not start:
        problem = "in text format, not JSON" if "(cost=" in text else "empty or not JSON"
        raise QueryError(INVALID_TEXT, f"the plan is {problem}", _HINT)
    try:
        document, _ = json.JSONDecoder(parse_constant=lambda _: -1).raw_decode(text, start.start())
    except RecursionError:
        raise QueryError(INVALID_TEXT, "the plan is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise QueryError(
            INVALID_TEXT, f"the plan is not valid JSON at line {error.lineno}: {error.msg}", _HINT
        ) from None
    try:
        plan = Plan(_unwrapped(document))
        _require_figures(plan)
    except (LookupError, TypeError, ValueError, AttributeError, QueryError):
        raise QueryError(INVALID_TEXT, "the JSON is not a plan from EXPLAIN", _HINT) from None
    return plan


def _unwrapped(document: Any) -> Any:
    while isinstance(document, list) or "Plan" not in document:
        document = document[0] if isinstance(document, list) else document["QUERY PLAN"]
    return document


def _require_figures(plan: Plan) -> None:
    float(plan.total_ms + plan.jit_ms + len(plan.triggers))
    for node in plan.nodes:
        needed = 2 if "Join Type" in node.fields else 1 if node.type in ("Limit", "Sort") else 0
        if not node.type or len(node.inputs) < needed:
            raise ValueError(node.id)
        for name in node.fields:
            if _FIGURE.search(name) and node.figure(name) < 0:
                raise ValueError(name)
        node.expressions()
