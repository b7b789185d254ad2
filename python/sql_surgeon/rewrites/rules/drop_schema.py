"""public.users.id   ->   users.id

Prisma puts the schema before every column, which ties the column to a real table. Without it, the
other rules can read the column, and put a subquery in the table's place.
"""

from sqlglot import exp

from sql_surgeon.rewrites.nodes import name_of
from sql_surgeon.rewrites.rewrite import Effect, Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(node is subject.root)
    columns = [column for column in node.find_all(exp.Column) if column.args.get("db")]
    require(columns)
    aliases = {name_of(alias.this) for alias in node.find_all(exp.TableAlias)}
    tables = {(name_of(t.args.get("db")), name_of(t.this)) for t in node.find_all(exp.Table)}
    for column in columns:
        schema, name = name_of(column.args["db"]), name_of(column.args["table"])
        require(name not in aliases and all(own == schema for own, t in tables if t == name))
    return Rewrite(
        [(subject.span(c)[0], subject.span(c.args["table"])[0], "") for c in columns],
        "Names columns without their schema.",
        "each table's name means only one thing in the query",
        effect=Effect.PREPARES,
    )
