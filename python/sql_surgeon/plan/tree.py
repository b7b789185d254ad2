"""EXPLAIN's JSON as a tree."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sql_surgeon.text.expression import Expression
from sql_surgeon.text.lexer import Pause
from sql_surgeon.text.quoting import identifier

FAST_MS = 1.0
_MOST_ROWS_IF_FAST = 20_000  # about what a scan of an ordinary machine reads in that time
JOINS = ("Nested Loop", "Hash Join", "Merge Join")
GATHERS = ("Gather", "Gather Merge")
INDEX_SCANS = ("Index Scan", "Index Only Scan")
TABLE_SCANS = ("Seq Scan", "Bitmap Heap Scan", *INDEX_SCANS)
SORTS = ("Sort", "Incremental Sort")
CUT_OFF = "(cut off)"  # the type of the node that stands for what a pasted plan lacks
LOGGED_DURATION = "Logged Duration"  # the field for the time that auto_explain gives a pasted plan
# These hand on their child's rows unchanged.
RELAYS = ("Hash", "Materialize", "Memoize", "LockRows", *SORTS, *GATHERS)

# PostgreSQL 16 added Right Anti and 18 Right Semi, which hash the rows that they test.
_TESTED_SIDES = {"Semi": 0, "Anti": 0, "Right Semi": 1, "Right Anti": 1}

LOOKUPS = ("Index Cond", "Recheck Cond")
JOIN_CONDITIONS = ("Hash Cond", "Merge Cond", "Join Filter")
CONDITIONS = (*LOOKUPS, "Filter", *JOIN_CONDITIONS)
_EXPRESSIONS = (
    *CONDITIONS, "Output", "Sort Key", "Group Key", "Order By", "Cache Key", "One-Time Filter",
    "TID Cond", "Function Call", "Window",
)  # fmt: skip
# PostgreSQL 15 and 16 refer to an InitPlan's result as $0, later versions as (InitPlan 1).col1.
REFERENCE = re.compile(r"(?:hashed SubPlan|InitPlan) \w+|\$\d+")
_REFERRING = (*CONDITIONS, "One-Time Filter", "Output", "Params Evaluated")


@dataclass(eq=False)
class Node:
    id: int
    fields: Mapping[str, Any] = field(repr=False)
    parent: "Node | None" = field(repr=False)
    _pause: Pause = field(default=lambda: None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    last_id: int = field(default=0, repr=False)  # the highest id in its subtree
    _only_alias: str = field(default="", repr=False)  # if it reads one source, however far below
    _parsed: dict[str, list[Expression]] = field(default_factory=dict, repr=False)

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return "" if value is None else str(value)

    def figure(self, name: str) -> float:
        return float(self.fields.get(name, 0))

    @property
    def type(self) -> str:
        return self.text("Node Type")

    @property
    def role(self) -> str:
        """What it is to its parent: Outer, Inner, Member, InitPlan, SubPlan or Subquery."""
        return self.text("Parent Relationship")

    @property
    def alias(self) -> str:
        return self.text("Alias")

    @property
    def relation(self) -> tuple[str, str] | None:
        name = self.text("Relation Name")
        return (self.text("Schema"), name) if name else None

    @property
    def index(self) -> str | None:
        return self.text("Index Name") or None

    @property
    def cost(self) -> float:
        return self.figure("Total Cost")

    @property
    def startup_cost(self) -> float:
        return self.figure("Startup Cost")

    @property
    def estimated_rows(self) -> float:
        """The planner's rows for one loop.

        With COSTS OFF there is no estimate, so the actual rows stand in and nothing looks
        misestimated.
        """
        return self.figure("Plan Rows" if "Plan Rows" in self.fields else "Actual Rows")

    @property
    def loops(self) -> float:
        """How often the node ran; 0 if it did not."""
        return self.figure("Actual Loops")

    @property
    def rows(self) -> float:
        """The rows of one loop: actual if the node ran, else estimated."""
        return self.figure("Actual Rows") if self.loops else self.estimated_rows

    def total(self, name: str) -> float:
        """The total over all loops of a figure that EXPLAIN gives per loop."""
        return self.figure(name) * self.loops

    @cached_property
    def inputs(self) -> list["Node"]:
        return [child for child in self.children if child.role not in ("InitPlan", "SubPlan")]

    @property
    def label(self) -> str:
        name = self.text("Relation Name") or self.text("CTE Name") or self.text("Function Name")
        parts = [
            self.text("Operation") if self.type == "ModifyTable" else self.type,
            f"using {identifier(self.index)}" if self.index else "",
            f"on {identifier(name)}" if name else "",
            identifier(self.alias) if name and self.alias not in ("", name) else "",
        ]
        return " ".join(filter(None, parts))

    def expression_texts(self, *names: str) -> list[str]:
        """The expressions of the named fields, or of all, as the server printed them."""
        values = (self.fields.get(name, []) for name in names or _EXPRESSIONS)
        return [text for value in values for text in ([value] if isinstance(value, str) else value)]

    def expressions(self, *names: str) -> list[Expression]:
        """The parsed expressions of the named fields, or of all fields that hold any."""
        for name in (names := names or _EXPRESSIONS):
            if name not in self._parsed:
                texts = self.expression_texts(name)
                self._parsed[name] = [self._parse(text) for text in texts]
        return [expression for name in names for expression in self._parsed[name]]

    def _parse(self, text: str) -> Expression:
        self._pause()
        return Expression.parse(text, self._default_alias)

    def conditions(self, *names: str) -> list[Expression]:
        """The conjuncts of the named fields."""
        return [part for whole in self.expressions(*names) for part in whole.split("AND")]

    @cached_property
    def _default_alias(self) -> str | None:
        """The alias that unqualified columns belong to.

        EXPLAIN omits it when there is one table.
        """
        if self.type.startswith("Bitmap") and not self.alias and self.parent:
            return self.parent._default_alias
        return self._only_alias or None

    @cached_property
    def references(self) -> frozenset[str]:
        """The InitPlans, hashed SubPlans and CTE that it uses, as the plan names them."""
        found = [name for key in _REFERRING for name in REFERENCE.findall(self.text(key))]
        return frozenset([*found, f"CTE {cte}"] if (cte := self.text("CTE Name")) else found)

    @cached_property
    def cost_of_children(self) -> float:
        return sum(child.cost for child in self.children)

    def encloses(self, other: "Node") -> bool:
        """Whether the other is this node, or one below it."""
        return self.id <= other.id <= self.last_id

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @cached_property
    def processes(self) -> float:
        """How many processes ran it side by side."""
        parent = self.parent
        if parent is None:
            return 1
        if parent.type in GATHERS and self.role != "InitPlan" and parent.loops:
            return max(1, self.loops / parent.loops)
        return parent.processes

    @cached_property
    def may_stop_early(self) -> bool:
        """Whether the node's parent may have stopped before asking for every row.

        If so, a low row count proves nothing.
        """
        parent = self.parent
        if parent is None:
            return False
        if self.role in ("SubPlan", "InitPlan") or parent.type in ("Limit", "Merge Join", CUT_OFF):
            return True
        if parent.type in ("Sort", "Hash") or parent.text("Strategy") in ("Plain", "Hashed"):
            return False
        if self.loop_driver and parent.takes_first_match:
            return True
        # A hash join gives up on its outer side when the inner one is empty.
        gave_up = parent.type == "Hash Join" and self.role == "Outer" and not parent.inputs[-1].rows
        return gave_up or parent.type == "WindowAgg" or parent.may_stop_early

    @property
    def loop_driver(self) -> "Node | None":
        """If it is the inner input of a nested loop, the outer one, for whose rows it is run."""
        if self.parent and self.parent.type == "Nested Loop" and self.role == "Inner":
            return self.parent.inputs[0]
        return None

    @property
    def is_looped(self) -> bool:
        """Whether it is within a subplan or the inner input of a nested loop."""
        return any(n.role == "SubPlan" or n.loop_driver for n in (self, *self.ancestors()))

    @property
    def takes_first_match(self) -> bool:
        return self.text("Join Type") in ("Semi", "Anti") or bool(self.fields.get("Inner Unique"))

    @property
    def tested_side(self) -> "Node | None":
        """For a semi or anti join, the input whose rows it returns. The other is only looked up."""
        place = _TESTED_SIDES.get(self.text("Join Type"))
        return None if place is None else self.inputs[place]


class Trigger(NamedTuple):
    name: str
    constraint: str | None
    ms: float
    calls: float


class Serialization(NamedTuple):
    ms: float
    bytes: float


class Plan:
    def __init__(self, document: Mapping[str, Any], pause: Pause = lambda: None) -> None:
        """Builds the tree.

        `pause` is called before each expression is parsed, to allow a cancel.
        """
        self.document = document
        self.nodes: list[Node] = []
        stack: list[tuple[Mapping[str, Any], Node | None]] = [(document["Plan"], None)]
        while stack:
            fields, parent = stack.pop()
            node = Node(len(self.nodes) + 1, fields, parent, pause)
            self.nodes.append(node)
            if parent:
                parent.children.append(node)
            stack.extend((child, node) for child in reversed(fields.get("Plans", [])))
        for node in reversed(self.nodes):
            node.last_id = node.children[-1].last_id if node.children else node.id
            below = node.inputs[0]._only_alias if len(node.inputs) == 1 else ""
            node._only_alias = node.alias or below

    @property
    def root(self) -> Node:
        return self.nodes[0]

    @property
    def cost(self) -> float:
        return self.root.cost

    @property
    def query(self) -> str:
        """The query, if it came with the plan, as it does from auto_explain."""
        return str(self.document.get("Query Text") or "")

    @property
    def has_costs(self) -> bool:
        return "Total Cost" in self.root.fields

    @property
    def has_duration(self) -> bool:
        """Whether the whole run was timed, even if its nodes were not."""
        return self.timed or self.was_logged or "Execution Time" in self.document

    @property
    def was_logged(self) -> bool:
        return LOGGED_DURATION in self.document

    @property
    def ran(self) -> bool:
        return "Actual Loops" in self.root.fields

    @property
    def timed(self) -> bool:
        """Whether the nodes have actual times."""
        return "Actual Total Time" in self.root.fields

    @property
    def planning_ms(self) -> float:
        return float(self.document.get("Planning Time", 0))

    @property
    def execution_ms(self) -> float:
        """The execution time, or a lower bound on it if the plan does not state one.

        The bound is not a sum, as a trigger may run within a node.
        """
        if "Execution Time" in self.document:
            return float(self.document["Execution Time"])
        logged = float(self.document.get(LOGGED_DURATION, 0))
        return max(logged, self.root.total("Actual Total Time"), self._longest_trigger_ms)

    @cached_property
    def _longest_trigger_ms(self) -> float:
        return max((trigger.ms for trigger in self.triggers), default=0)

    @property
    def total_ms(self) -> float:
        return self.planning_ms + self.execution_ms

    @property
    def is_fast(self) -> bool:
        """Whether the query is too fast to need tuning.

        Planning is allowed longer, as a backend's first plan is slow while its caches fill.
        The limit on rows gives a large scan the same verdict however quick the machine is.
        """
        is_quick = self.execution_ms < FAST_MS and self.planning_ms < 10 * FAST_MS
        return self.has_duration and is_quick and self.rows_visited < _MOST_ROWS_IF_FAST

    @cached_property
    def rows_visited(self) -> float:
        """The rows that all its steps gave or filtered out."""
        return sum(n.total("Actual Rows") + n.total("Rows Removed by Filter") for n in self.nodes)

    @property
    def jit_ms(self) -> float:
        """The time that the query waited for JIT compilation."""
        return self._jit_ms("Total")

    @property
    def jit_ms_in_nodes(self) -> float:
        """The JIT time that is spent during execution, and so is in some node's time."""
        return self._jit_ms("Inlining", "Optimization", "Emission")

    def _jit_ms(self, *steps: str) -> float:
        """The elapsed time of the named JIT steps.

        EXPLAIN adds up the times of the leader and the workers, which compile side by side, so the
        sum is divided by their number.
        """
        if not (timing := self.document.get("JIT", {}).get("Timing")):
            return 0
        processes = 1 + max(node.figure("Workers Launched") for node in self.nodes)
        return sum(float(timing.get(step, 0)) for step in steps) / max(1, processes)

    @property
    def serialization(self) -> Serialization:
        """What EXPLAIN (SERIALIZE) measured of turning the rows into a result for the client."""
        figures = self.document.get("Serialization", {})
        kilobytes = float(figures.get("Output Volume", 0))
        return Serialization(float(figures.get("Time", 0)), kilobytes * 1024)

    @property
    def triggers(self) -> list[Trigger]:
        return [
            Trigger(
                str(t["Trigger Name"]),
                t.get("Constraint Name"),
                float(t.get("Time", 0)),
                float(t["Calls"]),
            )
            for t in self.document.get("Triggers", [])
        ]

    @property
    def writes(self) -> bool:
        return any(node.type in ("ModifyTable", "LockRows") for node in self.nodes)

    @property
    def index_names(self) -> set[str]:
        return {node.index for node in self.nodes if node.index}

    @property
    def relations(self) -> set[tuple[str, str]]:
        return {node.relation for node in self.nodes if node.relation}

    def of_type(self, *types: str) -> list[Node]:
        return [node for node in self.nodes if node.type in types]

    def first_below(self, test: Callable[[Node], object]) -> dict[Node, Node]:
        """For each node, the first that passes the test among itself and those under it."""
        found: dict[Node, Node] = {}
        for node in reversed(self.nodes):
            if test(node):
                found[node] = node
            if node.parent and node in found:
                found[node.parent] = found[node]
        return found

    def nearest_above(self, test: Callable[[Node], object]) -> dict[Node, Node]:
        """For each node, its nearest ancestor that passes the test."""
        found: dict[Node, Node] = {}
        for node in self.nodes:
            if above := node if test(node) else found.get(node):
                found.update(dict.fromkeys(node.children, above))
        return found
