"""Which FROM item each column of a query belongs to, and what each sort key stands for.

The server supplies the names: those of a FROM item's columns, and those of a query's outputs.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from sqlglot import exp

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.schema import Table, ValueType
from sql_surgeon.rewrites.facts.probes import Probes
from sql_surgeon.rewrites.facts.sources import Reference, Scope, Source
from sql_surgeon.rewrites.nodes import (
    GROUPING_SETS,
    STATEMENTS,
    bare,
    cte_for,
    from_items,
    has_only,
    has_plain_from,
    integer,
    is_closed_off,
    is_star,
    is_within,
    name_of,
    outermost,
    statement_of,
)
from sql_surgeon.rewrites.syntax import Declined, Syntax, require

_SYSTEM_COLUMNS = ("tableoid", "ctid", "xmin", "xmax", "cmin", "cmax")


class Scopes:
    def __init__(self, syntax: Syntax, catalog: Catalog, probes: Probes) -> None:
        self._syntax = syntax
        self._catalog = catalog
        self._probes = probes
        self._scopes: dict[int, Scope] = {}
        self._relations: dict[tuple[str, str], Table | None] = {}

    def of(self, statement: exp.Expr) -> Scope:
        if id(statement) not in self._scopes:
            scope = Scope(statement, self._visible_from(statement))
            self._add_sources(scope)
            self._scopes[id(statement)] = scope
        return self._scopes[id(statement)]

    def around(self, node: exp.Expr) -> Scope:
        return self.of(statement_of(node))

    def resolve(self, node: exp.Expr) -> Reference:
        """The FROM item's column that the node names. Declines on anything else, or in doubt."""
        node = bare(node)
        require(isinstance(node, exp.Column) and not node.args.get("db"))
        name = "*" if is_star(node) else name_of(node.this)
        require(name and name not in _SYSTEM_COLUMNS and not _sorts_a_result(node))
        qualifier = name_of(node.args.get("table"))
        scope: Scope | None = self.around(node)
        nearer: set[str] = set()
        while scope:
            if qualifier:
                found = [source for source in scope.sources if source.alias == qualifier]
            else:
                found = [source for source in scope.sources if name in source.names]
            if len(found) == 1 and (qualifier or scope.simple):
                [source] = found
                require(source.alias not in nearer and self._can_see(node, scope, source))
                require(name == "*" or name in source.names)  # t.f can also mean f(t)
                return Reference(source, name)
            require(not found and scope.simple)
            nearer |= {source.alias for source in scope.sources}
            scope = scope.outer
        raise Declined

    def free_columns(self, node: exp.Expr) -> Iterator[tuple[exp.Column, Reference]]:
        """The columns in the node that belong to no subquery within it."""
        for column in node.find_all(exp.Column):
            if not _sorts_a_result(column) and not self.named_output(column):
                reference = self.resolve(column)
                if not is_within(reference.source.node, node):
                    yield column, reference

    def sources_in(self, *nodes: exp.Expr) -> set[Source]:
        return {reference.source for node in nodes for _, reference in self.free_columns(node)}

    def outputs(self, select: exp.Expr) -> list[exp.Expr | Reference]:
        """What gives each column of a SELECT: an expression, or a column that a * stands for."""
        return [
            output
            for item in select.expressions
            for output in (self.star_columns(item) if is_star(item) else [bare(item.unalias())])
        ]

    def star_columns(self, star: exp.Expr) -> list[Reference]:
        scope = self.around(star)
        require(scope.simple)
        sources = scope.sources if isinstance(star, exp.Star) else [self.resolve(star).source]
        require(all(len(set(source.names)) == len(source.names) for source in sources))
        return [Reference(source, name) for source in sources for name in source.names]

    def output_name(self, item: exp.Expr) -> str:
        """The name that an item of a select list gives its column."""
        if isinstance(item, exp.Alias):
            return name_of(item.args["alias"])
        if isinstance(item, exp.Column) and (name := name_of(item.this)):
            return name
        text = self._syntax.text(item)
        try:
            return self._probes.names(self._probes.selecting(text, item))[-1]
        except Declined:  # it may be valid only with the GROUP BY
            return self._probes.names(self._probes.selecting(text, item, grouped=True))[-1]

    def output_for(self, item: exp.Expr) -> exp.Expr:
        """What an item of ORDER BY, GROUP BY or DISTINCT ON stands for."""
        item = bare(item)
        if (number := integer(item)) is None:
            output = self.named_output(item)
            return bare(output.unalias()) if output else item
        found = self.outputs(statement_of(item))[number - 1 : number]
        if not (found and isinstance(found[0], exp.Expr)):
            raise Declined
        return found[0]

    def group_keys(self, select: exp.Expr) -> list[exp.Expr]:
        """What a SELECT groups by, in all its grouping sets."""
        holders, group = (exp.Group, *GROUPING_SETS), select.args.get("group")
        items = group.walk(prune=lambda node: not isinstance(node, holders)) if group else ()
        return [self.output_for(item) for item in items if not isinstance(item, holders)]

    def named_output(self, node: exp.Expr) -> exp.Expr | None:
        """The item of the select list that a bare name in ORDER BY, GROUP BY or DISTINCT ON means.

        ORDER BY and DISTINCT ON prefer an output to a FROM item's column, and GROUP BY does not.
        """
        clause = outermost(node).parent
        while isinstance(clause, GROUPING_SETS) and clause.find_ancestor(exp.Group):
            clause = outermost(clause).parent
        if isinstance(clause, exp.Ordered | exp.Tuple):
            clause = clause.parent
        if not (
            isinstance(node, exp.Column)
            and not node.table
            and isinstance(clause, exp.Order | exp.Distinct | exp.Group)
            and isinstance(select := clause.parent, exp.Select)
        ):
            return None
        name = name_of(node.this)
        if isinstance(clause, exp.Group) and any(name in s.names for s in self.of(select).sources):
            return None
        # What a table's * gives is that table's column, as the name is anyway. Not so (row).*
        require(not any(is_star(item) and isinstance(item, exp.Dot) for item in select.expressions))
        items = (item for item in select.expressions if not is_star(item))
        return next((item for item in items if self.output_name(item) == name), None)

    def _visible_from(self, statement: exp.Expr) -> Scope | None:
        """The nearest query level around a statement whose columns it can name."""
        node, hidden = statement, False
        while node.parent and not isinstance(node.parent, STATEMENTS):
            node = node.parent
            hidden |= is_closed_off(node)
        if node.parent is None:
            return None
        hidden |= isinstance(node.parent, exp.Insert) and node.arg_key == "expression"
        return self._visible_from(node.parent) if hidden else self.of(node.parent)

    def _can_see(self, node: exp.Expr, scope: Scope, source: Source) -> bool:
        """Whether a node may refer to an item.

        LATERAL sees only the items before it, and ON only those that its join connects.
        """
        place = scope.sources.index(source)
        for at, holder in enumerate(scope.sources):
            if is_within(node, holder.node) and not holder.node.args.get("joins"):
                return place < at
            if holder.join and is_within(node, holder.join):
                return place <= at and not any(
                    map(self.follows_comma, scope.sources[place + 1 : at + 1])
                )
        return True

    def follows_comma(self, source: Source) -> bool:
        """Whether an item starts a run of joins, being first or after a comma."""
        return not source.join or self._syntax.words(source.join)[0] == ","

    def _add_sources(self, scope: Scope) -> None:
        node = scope.node
        # The clauses in (SELECT ...) LIMIT 1 belong to the SELECT, where no rule would see them.
        brackets = node.parent
        while isinstance(brackets, exp.Subquery):
            require(has_only(brackets, "this", "alias", "joins"))
            brackets = brackets.parent
        scope.simple = has_plain_from(node)
        for item, join in from_items(node) if scope.simple else ():
            source = self._source(item, join)
            source.nullable = bool(join and join.side)
            odd_join = join and (
                item.args.get("joins")
                or join.side not in ("", "LEFT")
                or join.method
                or join.args.get("using")
            )
            if odd_join or source.alias in ("", *(other.alias for other in scope.sources)):
                scope.simple = False
            scope.sources.append(source)
        group = node.args.get("group")
        if not scope.simple or (group and group.find(*GROUPING_SETS)):
            outer_joins = (
                group
                or not isinstance(node, exp.Select)
                or any(j.side for j in node.find_all(exp.Join))
            )
            for source in scope.sources:
                source.nullable |= bool(outer_joins)

    def _source(self, node: exp.Expr, join: exp.Join | None) -> Source:
        alias = node.args.get("alias")
        name = name_of(alias.this if alias else node.this)
        if not name and isinstance(node, exp.Table) and (call := self._syntax.call(node.this)):
            name = call.name
        source = Source(name, node, join, list)
        source.describe = partial(self._described, source)
        if isinstance(node, exp.Table) and name_of(node.this) and not cte_for(node):
            source.relation = table = self._relation(
                name_of(node.args.get("db")), name_of(node.this)
            )
            if table and not (alias and alias.args.get("columns")):
                source.describe = partial(list, table.columns.items())
                plain = not table.has_children and all(t.kind in ("r", "m") for t in table.leaves)
                if plain and has_only(node, "this", "db", "alias", "joins"):
                    source.table = table
        return source

    def _described(self, source: Source) -> Sequence[tuple[str, ValueType]]:
        node, probes = source.node, self._probes
        require(source.alias)
        select = f"SELECT {source.sql}.* FROM {self._syntax.text(node)}"
        return probes.columns(probes.in_context(select, node))

    def _relation(self, schema: str, name: str) -> Table | None:
        if (schema, name) not in self._relations:
            schemas = [schema] if schema else self._probes.search_path
            self._relations[schema, name] = self._catalog.find_first(schemas, name)
        return self._relations[schema, name]


def _sorts_a_result(column: exp.Expr) -> bool:
    """Whether a column is in the ORDER BY of a UNION or the like, which has no FROM."""
    holder = column.find_ancestor(*STATEMENTS, exp.Order)
    return isinstance(holder, exp.Order) and isinstance(
        holder.parent, exp.SetOperation | exp.Subquery | exp.Values
    )
