"""The query that the rules work on."""

from collections.abc import Collection, Iterable

from sqlglot import exp

from sql_surgeon.rewrites.nodes import STATEMENTS, bare, is_star, own_nodes
from sql_surgeon.rewrites.scope import Scopes, output_name
from sql_surgeon.rewrites.sources import Reference, Scope, Source
from sql_surgeon.rewrites.syntax import Span, Syntax, require
from sql_surgeon.text.lexer import Edit
from sql_surgeon.text.quoting import free_name, identifier
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.trials.session import Session


class Subject(Syntax):
    def __init__(self, session: Session, baseline: Baseline) -> None:
        super().__init__(baseline.query.sql)
        self.session = session
        self.baseline = baseline
        self.scopes = Scopes(session.catalog)
        self._taken = {name for token in self.tokens if (name := token.name)}
        self._taken |= {name for table in baseline.tables.values() for name in table.columns}

    def resolve(self, node: exp.Expr) -> Reference:
        return self.scopes.resolve(node)

    def equated(self, test: exp.Expr, side: Collection[Source]) -> tuple[Reference, Reference]:
        """The two columns of an equality: one of `side`, and then one from elsewhere."""
        require(isinstance(bare(test), exp.EQ))
        a, b = self.resolve(bare(test).this), self.resolve(bare(test).expression)
        own, other = (a, b) if a.source in side else (b, a)
        require(own.source in side and other.source not in side and own.groups_like(other))
        return own, other

    def fresh(self, stem: str) -> str:
        """A name, quoted, that means nothing yet in this query."""
        return identifier(free_name(stem, "", self._taken))

    def parameter_type(self, node: exp.Expr) -> str | None:
        if isinstance(node, exp.Parameter):
            return self.baseline.query.types[int(node.name) - 1]
        return None

    def aggregates(self, *nodes: exp.Expr | None) -> list[exp.Expr]:
        """The calls at this query level that combine rows or multiply them, windows included."""
        names = {f.name for f in self.baseline.functions if f.aggregate or f.returns_set}
        return [
            below
            for node in nodes
            if node
            for below in own_nodes(node)
            if isinstance(below, exp.AggFunc | exp.Window)
            or (isinstance(below, exp.Func) and self._function_name(below) in names)
        ]

    def _function_name(self, call: exp.Expr) -> str:
        if isinstance(call, exp.Anonymous):
            return call.name.lower()
        start = call.meta.get("start")
        return "" if start is None else self.sql[start : call.meta["end"] + 1].lower()

    def combines_rows(self, select: exp.Expr) -> bool:
        grouped = any(select.args.get(clause) for clause in ("group", "having", "distinct"))
        return grouped or bool(self.aggregates(*select.expressions, select.args.get("order")))

    def from_span(self, scope: Scope) -> Span:
        """The FROM clause of a SELECT, without its keyword."""
        require(isinstance(scope.node, exp.Select) and scope.sources)
        last = scope.sources[-1]
        return self.between(scope.sources[0].node, last.join or last.node)

    def rows_span(self, scope: Scope) -> Span:
        """The FROM and WHERE clauses of a SELECT, without the first keyword."""
        start, end = self.from_span(scope)
        where = scope.node.args.get("where")
        return start, self.span(where)[1] if where else end

    def item(self, source: Source) -> str:
        """A FROM item alone, with its alias."""
        require(not source.node.args.get("joins"))
        return self.text(source.node)

    def pinned_stars(self, scope: Scope) -> list[Edit]:
        """Edits after which a bare * takes no columns from a table that a rule adds."""
        stars = [output for output in scope.node.expressions if isinstance(output, exp.Star)]
        require(scope.simple or not stars)
        return [
            self.replace(star, ", ".join(f"{s.sql}.*" for s in scope.sources)) for star in stars
        ]

    def star_columns(self, scope: Scope, star: exp.Expr) -> list[Reference]:
        sources = scope.sources if isinstance(star, exp.Star) else [self.resolve(star).source]
        require(all(source.columns for source in sources))
        return [Reference(source, name) for source in sources for name in source.columns or ()]

    def output_columns(self, scope: Scope) -> set[Reference]:
        """The columns that the select list shows as they are."""
        columns = set()
        for output in scope.node.expressions:
            if is_star(output):
                columns |= set(self.star_columns(scope, output))
            elif isinstance(output.unalias(), exp.Column):
                columns.add(self.resolve(output.unalias()))
        return columns

    def order_keys(self, select: exp.Expr) -> list[exp.Expr]:
        order = select.args.get("order")
        return [self.scopes.output_for(item.this) for item in order.expressions] if order else []

    def ordering(self, items: list[exp.Expr]) -> str:
        """Items of an ORDER BY, spelled so that they hold without the select list."""

        def spelled(item: exp.Expr) -> str:
            in_window = not (item.parent and isinstance(item.parent.parent, exp.Select))
            key = item.this if in_window else self.scopes.output_for(item.this)
            text = self.resolve(key).sql if isinstance(key, exp.Column) else self.text(key)
            return self.text(item, self.replace(item.this, text))

        return ", ".join(map(spelled, items))

    def is_total_order(self, source: Source, keys: Iterable[exp.Expr]) -> bool:
        references = [self.resolve(key) for key in keys if isinstance(key, exp.Column)]
        return source.has_key_in(r.name for r in references if r.source is source)

    def clause_of(self, node: exp.Expr) -> str:
        """The argument of its statement that holds the node."""
        while node.parent and not isinstance(node.parent, STATEMENTS):
            node = node.parent
        return node.arg_key or ""

    def label_kept(self, node: exp.Expr) -> str:
        """An AS clause with the name that a call or a subquery gives its output column."""
        if not (isinstance(node.parent, exp.Select) and node.arg_key == "expressions"):
            return ""
        while isinstance(node, exp.Subquery):
            node = node.this.expressions[0]
        words = self.words(node)
        is_call = isinstance(node, exp.Func | exp.Filter) and words[1:2] == ("(",)
        return f" AS {identifier(output_name(node) or (words[0] if is_call else '?column?'))}"

    def where(self, conditions: Iterable[exp.Expr | str]) -> str:
        """A WHERE clause with a space before it, or nothing."""

        def term(test: exp.Expr) -> str:
            return f"({self.text(test)})" if isinstance(test, exp.Or) else self.text(test)

        parts = [test if isinstance(test, str) else term(test) for test in conditions]
        return f" WHERE {' AND '.join(parts)}" if parts else ""
