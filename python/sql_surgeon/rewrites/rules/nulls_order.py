"""ORDER BY c DESC NULLS LAST   ->   ORDER BY c DESC, so that a plain index serves"""

from sqlglot import exp

from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import identifier


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(
        isinstance(node, exp.Ordered) and node.parent and isinstance(node.parent.parent, exp.Select)
    )
    tokens = subject.tokens_in(node)
    require(subject.words(node)[-2:] == ("nulls", "last" if node.args.get("desc") else "first"))
    column = subject.resolve(subject.scopes.output_for(node.this))
    require(column.not_null)
    return Rewrite(
        [(tokens[-3].end, tokens[-1].end, "")],
        "Drops a NULLS clause that keeps a plain index from giving the order.",
        f"{identifier(column.name)} is never NULL",
    )
