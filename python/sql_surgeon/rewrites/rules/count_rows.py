"""count(t.*), count(t.id)   ->   count(*)

Counting a row or a column has it read from the table, where an index alone might do.
"""

from sqlglot import exp

from sql_surgeon.rewrites.facts import relations
from sql_surgeon.rewrites.nodes import name_of
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(isinstance(node, exp.Count) and isinstance(counted := node.this, exp.Column))
    scope = subject.scopes.around(node)
    require(not scope.node.args.get("distinct"))  # its ORDER BY must be spelled like an output
    name = "" if counted.table else name_of(counted.this)
    rows = [source for source in scope.sources if source.alias == name]
    if rows and not scope.outer and not any(name in source.names for source in scope.sources):
        source = rows[0]
        require(source.relation)
    else:
        column = subject.resolve(counted)
        source = column.source
        require(source.relation if column.name == "*" else relations.is_never_null(subject, column))
    require(source in scope.sources and not source.nullable)
    require(subject.built_in_name(node) == "count")
    return Rewrite(
        [subject.replace(counted, "*")],
        f"Counts rows with count(*), so that {subject.text(counted)} need not be read.",
        f"{subject.text(counted)} is never NULL",
    )
