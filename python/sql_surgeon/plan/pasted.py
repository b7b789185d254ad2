"""A plan as people paste it: from psql, a log, or a tool's export."""

import json
import re
from itertools import islice
from typing import Any

from sql_surgeon.errors import LIMIT_EXCEEDED, QueryError
from sql_surgeon.plan.spills import spills
from sql_surgeon.plan.tree import Node, Plan
from sql_surgeon.text.lexer import tokenize, with_depth

INVALID_TEXT = "22P02"
# No cancel is heard while a plan is looked at, and these keep that to seconds.
_MOST_LEVELS = 1000  # of nodes, and of brackets in an expression
_MOST_NODES = 20_000
_MOST_TOKENS = 500_000  # in all its expressions, spaces included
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


class _PastLimit(QueryError):
    def __init__(self, limit: int, what: str) -> None:
        message = f"the plan is too large: the limit is {limit:,} {what}"
        hint = "Explain the query without VERBOSE, or a part of it."
        super().__init__(LIMIT_EXCEEDED, message, hint)


def read_plan(text: str | None) -> Plan:
    """Reads a plan in time linear in its length, or raises a QueryError that says what is wrong."""
    try:
        return _checked(_json_in(_unframed(text or "")))
    except RecursionError:
        raise _PastLimit(_MOST_LEVELS, "levels of nesting") from None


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


def _checked(document: Any) -> Plan:
    """Reads all that the findings will, so that nothing fails later."""
    problem = QueryError(INVALID_TEXT, "the JSON is not a plan from EXPLAIN", _HINT)
    try:
        plan = Plan(_unwrapped(document))
        _require_size(plan)
        times = [plan.planning_ms, plan.execution_ms, plan.jit_ms, plan.jit_ms_in_nodes]
        _require_figures(
            *times, *plan.serialization, *(n for t in plan.triggers for n in (t.ms, t.calls))
        )
        levels: dict[Node | None, int] = {None: 0}
        for node in plan.nodes:
            levels[node] = levels[node.parent] + 1
            _require_node(node, levels[node])
        _require_figures(*(n for spill in spills(plan) for n in (spill.bytes, spill.memory)))
    except _PastLimit:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, QueryError):
        raise problem from None
    return plan


def _unwrapped(document: Any) -> Any:
    while isinstance(document, list) or "Plan" not in document:
        document = document[0] if isinstance(document, list) else document["QUERY PLAN"]
    return document


def _require_size(plan: Plan) -> None:
    if len(plan.nodes) > _MOST_NODES:
        raise _PastLimit(_MOST_NODES, "nodes")
    texts = (text for node in plan.nodes for text in node.expression_texts())
    tokens = (token for text in texts for token in tokenize(text or " "))
    if next(islice(tokens, _MOST_TOKENS, None), None):
        raise _PastLimit(_MOST_TOKENS, "names, values and signs in its expressions")


def _require_node(node: Node, level: int) -> None:
    needed = 2 if "Join Type" in node.fields else 1 if node.type in ("Limit", "Sort") else 0
    if not node.type or len(node.inputs) < needed:
        raise ValueError(node.id)
    figures = [name for name in node.fields if _FIGURE.search(name)]
    if any(len(node.text(name)) > _LONGEST_NAME for name in (*_NAMES, *figures)):
        raise ValueError(node.id)
    _require_figures(*map(node.figure, figures))
    depths = (depth for whole in node.expressions() for depth, _ in with_depth(whole.tokens))
    if max(level, max(depths, default=0)) > _MOST_LEVELS:
        raise _PastLimit(_MOST_LEVELS, "levels of nesting")


def _require_figures(*figures: float) -> None:
    if not all(0 <= figure < _LARGEST_FIGURE for figure in figures):
        raise ValueError(figures)
