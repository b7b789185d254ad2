"""The changes that advice is made of. A Proposal is a set of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.naming import Names
from sql_surgeon.database.schema import ExistingIndex, ForeignKey, Key, Table
from sql_surgeon.database.statistics import column_options, statistics_objects
from sql_surgeon.indexes import recipe
from sql_surgeon.notes import Note, note
from sql_surgeon.record import AdviceKind, Source
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.text.quoting import identifier, literal, qualified
from sql_surgeon.trials.estimates import WrongEstimate
from sql_surgeon.trials.index import Index, Indexes
from sql_surgeon.trials.query import Query

_SAME_SETTING = "SELECT WHERE current_setting($1) = $2"


class Step(NamedTuple):
    """One statement of a change."""

    kind: AdviceKind
    sql: str
    purpose: Note | None = None  # None for the statement that is the change itself


@dataclass(frozen=True, kw_only=True)
class Change(ABC):
    """Two changes are equal if they do the same, whoever proposed them and why."""

    source: Source = field(default="rules", compare=False)

    @abstractmethod
    def statements(self, names: Names) -> list[Step]:
        """What applies it, in order."""

    def undo(self, names: Names) -> list[str]:
        """What takes it back. Each statement runs whether or not the change was applied."""
        return []

    @abstractmethod
    def is_applied(self, catalog: Catalog) -> bool:
        """Whether the database already has its effect, under whatever name."""

    @abstractmethod
    def definition(self) -> dict[str, Any]:
        """All that says what it does, as JSON."""

    def as_json(self) -> dict[str, Any]:
        return {"type": type(self).__name__, **self.definition()}


@dataclass(frozen=True)
class TableChange(Change):
    table: Table

    def definition(self) -> dict[str, Any]:
        return {"schema": self.table.schema, "table": self.table.name}

    def _now(self, catalog: Catalog) -> Table | None:
        return catalog.find(self.table.schema, self.table.name)


@dataclass(frozen=True)
class AddIndex(TableChange):
    index: Index
    # The foreign key whose checks it spares a search. No plan shows those.
    serves: ForeignKey | None = field(default=None, compare=False)

    @staticmethod
    def of(index: Index) -> "AddIndex":
        return AddIndex(index.table, index, source=index.source)

    def statements(self, names: Names) -> list[Step]:
        table, (first, *rest) = self.table, recipe.build_steps(self.index, names)
        needs = note("needs_extension", table=table)
        steps = [
            Step("extension", f"CREATE EXTENSION IF NOT EXISTS {name}", needs)
            for name in self._new_extensions(names.catalog)
        ]
        steps += [Step("index", first.sql), *(Step("index", *step) for step in rest)]
        if self.index.shape.has_expression:
            steps.append(Step("statistics", f"ANALYZE {table.sql}", note("analyzes_expression")))
        return steps

    def undo(self, names: Names) -> list[str]:
        extensions = (
            f"BEGIN DROP EXTENSION IF EXISTS {name};"
            " EXCEPTION WHEN dependent_objects_still_exist THEN NULL; END"
            for name in self._new_extensions(names.catalog)
        )
        return recipe.drop_steps(self.index, names) + [f"DO {literal(e)}" for e in extensions]

    def is_applied(self, catalog: Catalog) -> bool:
        table = self._now(catalog)
        return bool(table and table.has_index(self.index.shape))

    def definition(self) -> dict[str, Any]:
        return super().definition() | asdict(self.index.shape)

    def _new_extensions(self, catalog: Catalog) -> list[str]:
        return [identifier(n) for n in self.index.extensions if n not in catalog.created_extensions]


@dataclass(frozen=True)
class DropIndex(TableChange):
    index: ExistingIndex

    def statements(self, names: Names) -> list[Step]:
        return [Step("drop", recipe.drop(self.table, self.index.name))]

    def undo(self, names: Names) -> list[str]:
        return [recipe.create_again(self.table, self.index)]

    def is_applied(self, catalog: Catalog) -> bool:
        return not catalog.has_name(self.table.schema, self.index.name)

    def definition(self) -> dict[str, Any]:
        return super().definition() | {"name": self.index.name} | asdict(self.index.shape)


@dataclass(frozen=True)
class Analyze(TableChange):
    cures: tuple[WrongEstimate, ...] = field(default=(), compare=False)

    def statements(self, names: Names) -> list[Step]:
        return [Step("statistics", f"ANALYZE {self.table.sql}")]

    def is_applied(self, catalog: Catalog) -> bool:
        table = self._now(catalog)
        return bool(table and table.analyzed and not table.is_stale)


@dataclass(frozen=True)
class AddStatistics(TableChange):
    """An extended statistics object on the keys, or else a `target` or `n_distinct` for one."""

    keys: tuple[Key, ...]
    kinds: tuple[str, ...] = ()  # none stands for all
    target: int | None = None
    n_distinct: float | None = None
    cures: tuple[WrongEstimate, ...] = field(default=(), compare=False)

    @property
    def is_object(self) -> bool:
        return self.target is None and self.n_distinct is None

    def sql(self, table: str, name: str) -> str:
        """The statement for the table, or for a copy of it. `name` is for an object."""
        if self.target is not None:
            return self._altering(table, f"SET STATISTICS {self.target}")
        if self.n_distinct is not None:
            return self._altering(table, f"SET (n_distinct = {self.n_distinct:g})")
        kinds = f" ({', '.join(self.kinds)})" if self.kinds else ""
        keys = ", ".join(key.sql if key.column else f"({key.sql})" for key in self.keys)
        return f"CREATE STATISTICS {name}{kinds} ON {keys} FROM {table}"

    def statements(self, names: Names) -> list[Step]:
        steps = [Step("statistics", self.sql(t.sql, self._name(t, names))) for t in self._hosts]
        return [*steps, Step("statistics", f"ANALYZE {self.table.sql}", note("analyzes_new"))]

    def undo(self, names: Names) -> list[str]:
        if self.is_object:
            return [f"DROP STATISTICS IF EXISTS {self._name(t, names)}" for t in self._hosts]
        old = column_options(names.catalog, self.table, self.keys[0].column or "")
        if self.target is not None:
            action = f"SET STATISTICS {old.target}"
        elif old.n_distinct is None:
            action = "RESET (n_distinct)"
        else:
            action = f"SET (n_distinct = {float(old.n_distinct):g})"
        return [self._altering(self.table.sql, action), f"ANALYZE {self.table.sql}"]

    def is_applied(self, catalog: Catalog) -> bool:
        if self.is_object:
            wanted = {key.sql for key in self.keys}
            return all(
                any(wanted <= keys for keys in statistics_objects(catalog, table))
                for table in self._hosts
            )
        now = column_options(catalog, self.table, self.keys[0].column or "")
        if self.target is not None:
            return now.target >= self.target
        return now.n_distinct is not None and float(now.n_distinct) == self.n_distinct

    def definition(self) -> dict[str, Any]:
        return super().definition() | {
            "keys": [key.sql for key in self.keys],
            "kinds": self.kinds,
            "target": self.target,
            "n_distinct": self.n_distinct,
        }

    @property
    def _hosts(self) -> tuple[Table, ...]:
        """The planner reads a partition's own objects. A column's options reach it anyway."""
        return self.table.leaves if self.is_object else (self.table,)

    def _altering(self, table: str, action: str) -> str:
        return f"ALTER TABLE {table} ALTER COLUMN {self.keys[0].sql} {action}"

    def _name(self, table: Table, names: Names) -> str:
        columns = list(dict.fromkeys(c.name for key in self.keys for c in key.expression.columns))
        plain = all(key.column for key in self.keys) and not self.kinds
        name = names.of(table, columns, "_stat", self.sql("", ""), plain=plain)
        return qualified(table.schema, name)


@dataclass(frozen=True)
class SetSetting(Change):
    """A setting for the session that runs the query."""

    name: str
    value: str
    cause: Note | None = field(default=None, compare=False)

    def statements(self, names: Names) -> list[Step]:
        return [Step("setting", f"SET {identifier(self.name)} = {literal(self.value)}")]

    def undo(self, names: Names) -> list[str]:
        return [f"RESET {identifier(self.name)}"]

    def is_applied(self, catalog: Catalog) -> bool:
        return bool(catalog.db.query(_SAME_SETTING, self.name, self.value))

    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "value": self.value}


@dataclass(frozen=True)
class RewriteQuery(Change):
    sql: str
    steps: tuple[Rewrite, ...] = field(default=(), compare=False)  # the rules that led to it
    remark: str = field(default="", compare=False)  # the model's own words

    @property
    def proven(self) -> bool:
        return bool(self.steps) and all(step.proven for step in self.steps)

    def statements(self, names: Names) -> list[Step]:
        return [Step("rewrite", self.sql)]

    def is_applied(self, catalog: Catalog) -> bool:
        """Never, as far as the catalog shows: the change is in the application."""
        return False

    def definition(self) -> dict[str, Any]:
        return {"sql": self.sql}


Kind = TypeVar("Kind", bound=Change)


@dataclass(frozen=True)
class Proposal:
    changes: frozenset[Change] = frozenset()

    @staticmethod
    def of(changes: Iterable[Change]) -> "Proposal":
        return Proposal(frozenset(changes))

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __or__(self, other: "Proposal") -> "Proposal":
        return Proposal(self.changes | other.changes)

    def each(self, kind: type[Kind]) -> list[Kind]:
        """Its changes of one kind, in an order that does not depend on hashing."""
        found = [change for change in self.changes if isinstance(change, kind)]
        return sorted(found, key=lambda c: str(c.definition())) if len(found) > 1 else found

    def only(self, *kinds: type[Change]) -> "Proposal":
        return Proposal.of(change for change in self.changes if isinstance(change, kinds))

    def with_indexes(self, indexes: Iterable[Index]) -> "Proposal":
        """With these new indexes in place of its own."""
        others = (change for change in self.changes if not isinstance(change, AddIndex))
        return Proposal.of([*others, *map(AddIndex.of, indexes)])

    @cached_property
    def indexes(self) -> Indexes:
        return frozenset(change.index for change in self.changes if isinstance(change, AddIndex))

    @cached_property
    def rewrite(self) -> RewriteQuery | None:
        return next(iter(self.each(RewriteQuery)), None)

    @cached_property
    def settings(self) -> Mapping[str, str]:
        return {change.name: change.value for change in self.each(SetSetting)}

    @property
    def changes_tables(self) -> bool:
        """Then it cannot be timed on the real tables as they are."""
        return any(isinstance(change, TableChange) for change in self.changes)

    @property
    def needs_copies(self) -> bool:
        """Then it cannot even be planned there: hypopg neither hides an index nor analyzes."""
        return bool(self.only(DropIndex, AddStatistics, Analyze))

    def with_settings(self, query: Query) -> Query:
        if not self.settings:
            return query
        return replace(query, settings={**query.settings, **self.settings})


NO_CHANGE = Proposal()
