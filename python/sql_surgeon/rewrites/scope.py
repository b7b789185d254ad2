"""Which table each column of a query belongs to."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from sql_surgeon.database.catalog import Catalog
from sql_surgeon.database.schema import Column, Table
from sql_surgeon.rewrites.nodes import STATEMENTS, bare, has_only, integer, is_star, name_of
from sql_surgeon.rewrites.sources import Columns, Reference, Scope, Source
from sql_surgeon.rewrites.syntax import Declined, require


class Scopes:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._scopes: dict[int, Scope] = {}
        self._tables: dict[tuple[str, str], Table | None] = {}

    def of(self, statement: exp.Expr) -> Scope:
        if id(statement) not in self._scopes:
            scope = self._scopes[id(statement)] = Scope(statement, self._visible_from(statement))
            self._add_sources(scope)
        return self._scopes[id(statement)]

    def around(self, node: exp.Expr) -> Scope:
        statement = node.find_ancestor(*STATEMENTS)
        if statement is None:
            raise Declined
        return self.of(statement)

    def resolve(self, node: exp.Expr) -> Reference:
        """Declines unless the node is a column whose table is certain."""
        node = bare(node)
        require(isinstance(node, exp.Column) and not node.args.get("db"))
        name = "*" if is_star(node) else name_of(node.this)
        qualifier = name_of(node.args.get("table"))
        scope: Scope | None = self.around(node)
        while scope:
            if qualifier:
                found = [source for source in scope.sources if source.alias == qualifier]
            else:
                found = [source for source in scope.sources if name in (source.columns or {})]
            if len(found) == 1 and (qualifier or scope.simple):
                return Reference(found[0], name)
            require(not found and scope.simple)
            require(qualifier or all(source.columns is not None for source in scope.sources))
            scope = scope.outer
        raise Declined

    def free_columns(self, node: exp.Expr) -> Iterator[tuple[exp.Column, Reference]]:
        """The columns in the node that belong to no subquery within it."""
        for column in node.find_all(exp.Column):
            if not self._names_output(column):
                reference = self.resolve(column)
                if not _is_within(reference.source.node, node):
                    yield column, reference

    def sources_in(self, *nodes: exp.Expr) -> set[Source]:
        return {reference.source for node in nodes for _, reference in self.free_columns(node)}

    def output_for(self, item: exp.Expr) -> exp.Expr:
        """What an item of ORDER BY, GROUP BY or DISTINCT ON stands for."""
        select = self.around(item).node
        if (number := integer(item)) is not None:
            require(not any(map(is_star, select.expressions[:number])))
            return bare(select.expressions[number - 1].unalias())
        return bare(output.unalias()) if (output := self._names_output(item)) else bare(item)

    def _names_output(self, node: exp.Expr) -> exp.Expr | None:
        clause = (
            node.parent.parent if isinstance(node.parent, exp.Ordered | exp.Tuple) else node.parent
        )
        if not (
            isinstance(node, exp.Column)
            and not node.table
            and clause
            and isinstance(clause.parent, exp.Select)
        ):
            return None
        name, select = name_of(node.this), clause.parent
        is_input = any(name in (source.columns or {}) for source in self.of(select).sources)
        if isinstance(clause, exp.Order | exp.Distinct) or (
            isinstance(clause, exp.Group) and not is_input
        ):
            return next(
                (output for output in select.expressions if output_name(output) == name), None
            )
        return None

    def _visible_from(self, statement: exp.Expr) -> Scope | None:
        """A CTE, or a subquery in FROM without LATERAL, cannot see its statement's tables."""
        node, hidden = statement, False
        while node.parent and not isinstance(node.parent, STATEMENTS):
            in_from = isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this"
            hidden |= isinstance(node, exp.CTE) or (in_from and isinstance(node, exp.Subquery))
            node = node.parent
        if node.parent is None:
            return None
        return self._visible_from(node.parent) if hidden else self.of(node.parent)

    def _add_sources(self, scope: Scope) -> None:
        node, from_ = scope.node, scope.node.args.get("from_")
        firsts = [] if isinstance(node, exp.Select) else [node.this]
        firsts += [from_.this] if from_ else []
        firsts += (node.args.get("using") or []) if isinstance(node, exp.Delete) else []
        joins = [join for holder in (node, *firsts) for join in holder.args.get("joins") or []]
        scope.simple = not isinstance(node, exp.Merge)
        for item, join in [*((first, None) for first in firsts), *((j.this, j) for j in joins)]:
            source = self._source(item, join)
            source.nullable = bool(join and join.side)
            scope.sources.append(source)
            nested = join and item.args.get("joins")
            if (
                nested
                or not source.alias
                or (
                    join
                    and (join.side not in ("", "LEFT") or join.method or join.args.get("using"))
                )
            ):
                scope.simple = False
        group = node.args.get("group")
        if not scope.simple or (
            group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)
        ):
            outer_joins = (
                group
                or not isinstance(node, exp.Select)
                or any(j.side for j in node.find_all(exp.Join))
            )
            for source in scope.sources:
                source.nullable |= bool(outer_joins)

    def _source(self, node: exp.Expr, join: exp.Join | None) -> Source:
        alias = node.args.get("alias")
        named = isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)
        source = Source(name_of(alias.this if alias else node.this), node, join, None, None)
        if alias and alias.args.get("columns"):
            return source
        if named and (cte := cte_for(node)):
            recursive = cte.parent is not None and cte.parent.args.get("recursive")
            if not recursive and not cte.args["alias"].args.get("columns"):
                source.columns = self._outputs(cte.this)
        elif named and (table := self._table(name_of(node.args.get("db")), name_of(node.this))):
            plain = not table.has_children and all(leaf.kind in ("r", "m") for leaf in table.leaves)
            whole = has_only(node, "this", "db", "alias", "joins")
            source.table, source.columns = (table if plain and whole else None), dict(table.columns)
        elif isinstance(node, exp.Subquery | exp.Lateral):
            source.columns = self._outputs(
                node.this.unnest() if isinstance(node.this, exp.Subquery) else node.this
            )
        return source

    def _table(self, schema: str, name: str) -> Table | None:
        if (schema, name) not in self._tables:
            self._tables[schema, name] = self._catalog.find(schema or None, name)
        return self._tables[schema, name]

    def _outputs(self, query: exp.Expr) -> Columns | None:
        """A subquery's columns. One that only passes a table's column on has its type."""
        if isinstance(query, exp.SetOperation):
            names = self._outputs(query.this.unnest())
            return names and dict.fromkeys(names)
        if not isinstance(query, exp.Select):
            return None
        outputs: Columns = {}
        for output in query.expressions:
            if is_star(output):
                for source in self.of(query).sources:
                    if name_of(output.args.get("table")) in ("", source.alias):
                        if source.columns is None:
                            return None
                        outputs |= source.columns
            elif name := output_name(output):
                outputs[name] = self._passed_on(output.unalias())
            else:
                return None
        return {
            name: column and replace(column, not_null=False) for name, column in outputs.items()
        }

    def _passed_on(self, node: exp.Expr) -> Column | None:
        try:
            return self.resolve(node).column
        except Declined:
            return None


def output_name(output: exp.Expr) -> str:
    """Empty unless it is an alias or a column."""
    if isinstance(output, exp.Alias):
        return name_of(output.args["alias"])
    return name_of(bare(output).this) if isinstance(bare(output), exp.Column) else ""


def cte_for(table: exp.Expr) -> exp.CTE | None:
    """The CTE that a table's name means, if any."""
    node, name = table, name_of(table.this)
    while node.parent and not table.args.get("db"):
        with_ = node.parent if isinstance(node.parent, exp.With) else node.parent.args.get("with_")
        if with_ and with_ is not node:
            ctes: list[exp.CTE] = with_.expressions
            visible = (
                ctes[: node.index]
                if with_ is node.parent and not with_.args.get("recursive")
                else ctes
            )
            if found := [cte for cte in visible if name_of(cte.args["alias"].this) == name]:
                return found[0]
        node = node.parent
    return None


def _is_within(node: exp.Expr | None, whole: exp.Expr) -> bool:
    while node is not None and node is not whole:
        node = node.parent
    return node is not None
