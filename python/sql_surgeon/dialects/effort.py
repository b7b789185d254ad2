"""A limit on the work of one parse or translation, in proportion to its text.

sqlglot's parser backtracks, and a pass that repeats an expression doubles it at each level of
nesting. So a few hundred characters could take years, during which no cancel is heard.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from sqlglot import exp

_FREE_STEPS = 10_000
_STEPS_A_CHARACTER = 5
_steps_left: ContextVar[int] = ContextVar("steps_left")
_Tree = TypeVar("_Tree", bound=exp.Expr)


@contextmanager
def limited(sql: str) -> Iterator[None]:
    token = _steps_left.set(_FREE_STEPS + _STEPS_A_CHARACTER * len(sql))
    try:
        yield
    finally:
        _steps_left.reset(token)


def spend(steps: int = 1) -> None:
    """Counts tokens read or nodes visited. Raises ValueError past the limit."""
    left = _steps_left.get() - steps
    _steps_left.set(left)
    if left < 0:
        raise ValueError("the statement is too deeply nested or too repetitive to be converted")


def copied(node: _Tree) -> _Tree:
    """A copy of the tree, counted against the limit."""
    spend(sum(1 for _ in node.walk()))
    return node.copy()
