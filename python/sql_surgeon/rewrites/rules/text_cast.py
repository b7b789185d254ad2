"""id::text = '42'   ->   id = 42

'042' equals no integer's text, so the literal must be just what the server would print.
"""

import re

from sqlglot import exp

from sql_surgeon.rewrites.facts.probes import UNKNOWN
from sql_surgeon.rewrites.nodes import bare, number_type, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import literal

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    if isinstance(node, exp.In):
        cast, values = bare(node.this), node.expressions
        subject.require_free_standing(node)
    else:
        cast, operator, value = subject.tested(node, exp.Cast)
        require(operator == "=")
        values = [value]
    require(values and isinstance(cast, exp.Cast))
    column = subject.resolve(cast.this)
    is_integer = column.type.is_integer
    require(is_integer or column.type.base_type == "uuid")
    require(subject.cast_target(cast).type in ("text", "character varying"))
    edits = []
    for value in values:
        is_cast = isinstance(value, exp.Cast) and subject.cast_target(value).type == "text"
        text = string(value.this if is_cast else value) or ""
        require((_INTEGER if is_integer else _UUID).fullmatch(text))
        for symbol in ("=", "<>"):  # the second is NOT IN's
            subject.require_operator(cast, symbol, value)
            subject.require_operator(column, symbol, number_type(text) if is_integer else UNKNOWN)
        edits.append(subject.replace(value, text if is_integer else literal(text)))
    name = subject.text(cast.this)
    return Rewrite(
        [subject.replace(cast, name), *edits],
        f"Compares {name} without a cast to text.",
        "each literal is exactly how its value prints",
    )
