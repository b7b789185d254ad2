"""A proposed index, and what a planner says of a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sql_surgeon.database.schema import Shape, Table
from sql_surgeon.plan.tree import Plan


@dataclass(frozen=True)
class Index:
    table: Table
    shape: Shape
    bytes: float = field(default=0, compare=False)
    extensions: tuple[str, ...] = field(default=(), compare=False)
    # What hypopg plans with in its place; nothing if only a real build can tell.
    stand_ins: tuple[Shape, ...] = field(default=(), compare=False)
    # The end of a query on the table alone, for indexes that a real build must confirm.
    probe: str | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.table.label} {self.shape}"


Indexes = frozenset[Index]


@dataclass(frozen=True)
class WhatIf:
    plan: Plan
    used: Mapping[str, Index]  # by the name that the plan has for each


class Planner(Protocol):
    failures: dict[Index, str]  # the indexes that the server refused, and why

    def plan(self, indexes: Indexes, seconds: float) -> WhatIf | None:
        """The plan if these indexes existed. None if it cannot be told."""


def in_order(indexes: Indexes) -> list[Index]:
    """Ties between equal plans go by order, so it must not depend on hashing."""
    return sorted(indexes, key=lambda index: (index.bytes, str(index)))
