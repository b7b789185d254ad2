"""A plan as people paste it: from psql, a log, or a tool's export."""

import json
import re
from typing import Any

from sql_surgeon.errors import LIMIT_EXCEEDED, QueryError
from sql_surgeon.plan.spills import spills
from sql_surgeon.plan.tree import Node, Plan
from sql_surgeon.text.lexer import Pause, with_depth

INVALID_TEXT = "22P02"
DEEPEST = 1000  # levels of nodes, and of brackets in an expression
_LONGEST_NAME = 256  # the server's have 63 bytes
_LARGEST_FIGURE = 1e101  # the planner expects at most 1e100 rows
_HINT = "Paste the output of EXPLAIN (ANALYZE, BUFFERS, VERBOSE, FORMAT JSON)."
# No two runs of spaces may meet in these, or a long run is tried at every split.
_LEFT_BORDER = re.compile(r"^(?:[ \t]*(?:QUERY PLAN[ \t]*)?[|\u2502]){1,2}", re.M)
_RIGHT_BORDER = re.compile(r"(?:[+\u21b5][ \t]*)?[|\u2502][ \t\r]*$|[+\u21b5][ \t\r]*$", re.M)
_FIGURE = re.compile(r"(Cost|Rows|Time|Loops|Blocks|Fetches|Batches|Used|Usage)$|^(Rows|Workers) ")
_NAMES = (
    "Node Type", "Parent Relationship", "Join Type", "Strategy", "Operation", "Alias", "Schema",
    "Relation Name", "Index Name", "CTE Name", "Function Name",
)  # fmt: skip
# JSON can spell a NUL or half a character, and PostgreSQL's text can hold neither.
_UNSTORABLE = re.compile(r"(?<!\\)((?:\\\\)*)\\u(?:0000|[dD][89a-fA-F]\w\w)")
_START = re.compile(r'(?:\[\s*)?\{\s*"')


class _TooDeep(Exception):
    pass


def read_plan(text: str | None, pause: Pause = lambda: None) -> Plan:
    """Reads a plan in time linear in its length. `pause` is called for each node, for cancels."""
    try:
        return _checked(_json_in(_unframed(text or "")), pause)
    except (RecursionError, _TooDeep):
        message = f"the plan is nested too deeply: the limit is {DEEPEST:,} levels"
        raise QueryError(LIMIT_EXCEEDED, message) from None


def _unframed(text: str) -> str:
    """Removes psql's borders and CSV's quoting."""
    text = _RIGHT_BORDER.sub("", _LEFT_BORDER.sub("", text.replace("\u00a0", " ")))
    return text.replace('""', '"') if re.search(r'""(Plan|Node Type)""', text) else text


def _json_in(text: str) -> Any:
    text = _UNSTORABLE.sub(r"\1\\ufffd", text)
    start = _START.search(text)
    if not start:
        problem = "in text format, not JSON" if "(cost=" in text else "empty or not JSON"
        raise QueryError(INVALID_TEXT, f"the plan is {problem}", _HINT)
    decoder = json.JSONDecoder(parse_constant=_number, parse_float=_number, parse_int=_number)
    try:
        return decoder.raw_decode(text, start.start())[0]
    except json.JSONDecodeError as error:
        raise QueryError(
            INVALID_TEXT, f"the plan is not valid JSON at line {error.lineno}: {error.msg}", _HINT
        ) from None


def _number(digits: str) -> float:
    """A JSON number. NaN, and one too large to work with, become -1, which no figure may be."""
    if not abs(value := float(digits)) < _LARGEST_FIGURE:
        return -1
    return int(digits) if digits.lstrip("-").isdigit() else value


def _checked(document: Any, pause: Pause) -> Plan:
    """Reads all that the findings will, so that nothing fails later."""
    problem = QueryError(INVALID_TEXT, "the JSON is not a plan from EXPLAIN", _HINT)
    try:
        plan = Plan(_unwrapped(document))
        times = [plan.planning_ms, plan.execution_ms, plan.jit_ms, plan.jit_ms_in_nodes]
        _require_figures(
            *times, *plan.serialization, *(n for t in plan.triggers for n in (t.ms, t.calls))
        )
        levels: dict[Node | None, int] = {None: 0}
        for node in plan.nodes:
            pause()
            levels[node] = levels[node.parent] + 1
            _require_node(node, levels[node])
        _require_figures(*(n for spill in spills(plan) for n in (spill.bytes, spill.memory)))
    except (LookupError, TypeError, ValueError, AttributeError, QueryError):
        raise problem from None
    return plan


def _unwrapped(document: Any) -> Any:
    while isinstance(document, list) or "Plan" not in document:
        document = document[0] if isinstance(document, list) else document["QUERY PLAN"]
    return document


def _require_node(node: Node, level: int) -> None:
    needed = 2 if "Join Type" in node.fields else 1 if node.type in ("Limit", "Sort") else 0
    if not node.type or len(node.inputs) < needed:
        raise ValueError(node.id)
    figures = [name for name in node.fields if _FIGURE.search(name)]
    if any(len(node.text(name)) > _LONGEST_NAME for name in (*_NAMES, *figures)):
        raise ValueError(node.id)
    _require_figures(*map(node.figure, figures))
    depths = (depth for whole in node.expressions() for depth, _ in with_depth(whole.tokens))
    if max(level, max(depths, default=0)) > DEEPEST:
        raise _TooDeep


def _require_figures(*figures: float) -> None:
    if not all(0 <= figure < _LARGEST_FIGURE for figure in figures):
        raise ValueError(figures)
