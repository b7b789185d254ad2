"""What a step of a plan does, in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

from sql_surgeon.database.schema import PAGE_BYTES
from sql_surgeon.findings.case import Case
from sql_surgeon.findings.expressions import costly_expressions, named
from sql_surgeon.plan import buffers
from sql_surgeon.plan.tree import (
    CONDITIONS,
    GATHERS,
    JOIN_CONDITIONS,
    JOINS,
    SORTS,
    TABLE_SCANS,
    Node,
)
from sql_surgeon.units import clipped, counted, percent, size

_NEXT_TO_NONE, _NEARLY_ALL = 0.05, 0.995
_MANY_PAGES = 1000
_PAGE_BY_PAGE = ("Seq Scan", "Bitmap Heap Scan")  # an index scan counts a page at each visit


class Family(NamedTuple):
    """Node types that do the same kind of work, and the words for it."""

    types: tuple[str, ...]
    noun: str
    verb: str
    action: str  # for work that is needed


_FAMILIES = (
    Family(JOINS, "join", "take in", "Fewer rows, or fewer tables, would save some of that."),
    Family(
        TABLE_SCANS, "scan", "read", "Read fewer rows, or so few columns that an index holds them."
    ),
    Family(SORTS, "sort", "sort", "Fewer rows, or an index in that order, would save that."),
    Family(
        ("Aggregate", "Group", "Unique", "SetOp"),
        "aggregate",
        "take in",
        "Fewer rows, or totals kept in a summary table, would save some of that.",
    ),
    Family(
        ("WindowAgg",),
        "window",
        "go over",
        "Fewer rows, or fewer different windows, would save some of that.",
    ),
    Family(
        ("ModifyTable", "LockRows"),
        "write",
        "change or lock",
        "Each row costs more with each index and constraint; change only the rows that need it.",
    ),
    Family(GATHERS, "gather", "collect", "A query that reads fewer rows needs no workers."),
    Family(("Foreign Scan",), "foreign scan", "fetch", "Diagnose it on that table's own server."),
)
_OTHER = Family((), "other step", "handle", "Fewer rows would save some of that.")


def family_of(node: Node) -> Family:
    return next((family for family in _FAMILIES if node.type in family.types), _OTHER)


def rows_in_words(case: Case, node: Node, count: float) -> str:
    """A count of a node's rows, marked "about" unless it is exact."""
    if node.processes > 1:  # EXPLAIN rounds the mean of the processes
        return f"about {counted(float(f'{count:.4g}'), 'row')}"
    return f"{'' if case.plan.ran else 'about '}{counted(count, 'row')}"


def work_of(case: Case, nodes: Sequence[Node]) -> str:
    """What one node does, or the scans of one table's partitions."""
    node, flow = nodes[0], case.flow
    taken, given = sum(map(flow.taken, nodes)), sum(flow.given[each] for each in nodes)
    rows, fewer = rows_in_words(case, node, taken), round(given) < round(taken)
    if node.type in JOINS and len(node.inputs) == 2:
        outer, inner = (flow.given[side] / _copies(node, side) for side in node.inputs)
        work = (
            f"matches {rows_in_words(case, node, outer)} with {inner:,.0f} to give {given:,.0f}"
            f"{_quoted(node, ' ({})', *JOIN_CONDITIONS)}"
        )
    elif node.type in SORTS:
        work = f"sorts {rows}{_quoted(node, ' by {}', 'Sort Key')}"
    elif family_of(node).noun == "aggregate":
        work = f"reduces {rows} to {given:,.0f}{_quoted(node, ' by {}', 'Group Key')}"
    elif node.type == "WindowAgg":
        work = f"computes window functions over {rows}"
    elif node.type == "ModifyTable":
        work = f"writes {rows}, with their index entries"
    elif node.type == "LockRows":
        work = f"locks {rows}, and waits for any that another transaction holds"
    elif node.type in GATHERS:
        work = f"starts parallel workers and collects {rows} from them"
    else:
        work = f"{'reads' if node.alias else 'handles'} {rows}"
        if node.type in _PAGE_BY_PAGE and (pages := sum(map(buffers.pages, nodes))) >= _MANY_PAGES:
            work += f" from {size(pages * PAGE_BYTES)} of pages"
            if sum(map(buffers.missed_pages, nodes)) > pages / 2:
                work += " (most not in the server's cache)"
        if fewer and node.text("Filter"):
            work += f" to keep {given:,.0f}{_quoted(node, ' ({})', 'Filter')}"
    if (runs := flow.runs[node] / node.processes) >= 2:
        work += f" in {counted(runs, 'run')}"
    if node.type == "Function Scan":  # its label names the call
        return work
    costly = [e for e in costly_expressions(case, node) if clipped(e.readable, 40)[:30] not in work]
    return f"{work}, and works out {named(costly)}" if costly else work


def _copies(join: Node, side: Node) -> float:
    """How many processes made the same rows of a join's input, rather than a part of them each."""
    divided = [node for node in join.walk() if node.fields.get("Parallel Aware")]
    is_copied = divided and join.type != "Nested Loop" and not any(map(side.encloses, divided))
    return side.processes if is_copied else 1


def thrown_away(case: Case, wasted: float) -> str:
    """The part of some work that never reaches the result, in words."""
    verb = "is" if case.plan.ran else "would be"
    amount = percent(wasted) if case.plan.ran else f"an estimated {percent(wasted)}"
    if wasted < _NEXT_TO_NONE:
        amount = "next to none"
    elif wasted >= _NEARLY_ALL:
        amount = "nearly all"
    return f"{amount} of that work {verb} thrown away"


def dropping_step(case: Case, nodes: Sequence[Node]) -> Node:
    """The step that throws most of their work away."""
    worst = max(nodes, key=lambda node: case.share([node]) * (1 - case.uses[node].part))
    return case.uses[worst].dropped_by


def with_condition(node: Node) -> str:
    return f"{node.label}{_quoted(node, ' ({})', *CONDITIONS)}"


def _quoted(node: Node, form: str, *names: str) -> str:
    separator = " AND " if names[0] in CONDITIONS else ", "
    text = clipped(separator.join(e.readable for e in node.expressions(*names)), 80)
    return text and form.format(text)
