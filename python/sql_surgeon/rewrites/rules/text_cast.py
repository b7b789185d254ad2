"""id::text = '42'   ->   id = 42

'042' equals no integer's text, so the literal must be just what the server would print.
"""

import re

from sqlglot import exp

from sql_surgeon.rewrites.nodes import bare, string, tested
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import literal

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    if isinstance(node, exp.In):
        cast, values = bare(node.this), node.expressions
    else:
        cast, operator, value = tested(node, exp.Cast)
        require(operator == "=")
        values = [value]
    require(
        values
        and isinstance(cast, exp.Cast)
        and cast.to.is_type("text", "varchar")
        and not cast.to.expressions
    )
    column = subject.resolve(cast.this).column
    require(column.is_integer or column.base_type == "uuid")
    texts = [
        string(value.this if isinstance(value, exp.Cast) and value.to.is_type("text") else value)
        or ""
        for value in values
    ]
    require(all((_INTEGER if column.is_integer else _UUID).fullmatch(text) for text in texts))
    edits = [
        subject.replace(v, text if column.is_integer else literal(text))
        for v, text in zip(values, texts, strict=True)
    ]
    name = subject.text(cast.this)
    return Rewrite(
        [subject.replace(cast, name), *edits],
        f"Compares {name} without a cast to text.",
        "each literal is exactly how its value prints",
    )
