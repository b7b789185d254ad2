"""WHERE j ->> 'k' = 'v'   ->   WHERE j @> '{"k": "v"}', where j has a GIN index

->> also gives the text of a number or a list, so 'v' must not look like JSON.
"""

import json
import re

from sqlglot import exp

from sql_surgeon.rewrites.facts.probes import UNKNOWN
from sql_surgeon.rewrites.nodes import bare, only_filters, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import literal


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    field, operator, value = subject.tested(node, exp.JSONExtractScalar)
    text = string(value)
    require(operator == "=" and only_filters(node) and text is not None)
    require(not re.fullmatch(r"[\[{].*|true|false|-?[0-9.]+", text or "", re.DOTALL))
    column = field
    while isinstance(column, exp.JSONExtract | exp.JSONExtractScalar):
        column = bare(column.this)
    reference = subject.resolve(column)
    indexes = reference.source.table.indexes if reference.source.table else ()
    require(reference.type.base_type == "jsonb")
    require(
        any(i.shape.method == "gin" and reference.name in i.shape.stored_columns for i in indexes)
    )
    steps = [
        t
        for t in subject.tokens_in((subject.span(column)[1], subject.span(field)[1]))
        if t.text != ")"
    ]
    require(
        all(t.text in ("->", "->>") for t in steps[::2])
        and all(t.text[0] == "'" for t in steps[1::2])
    )
    for symbol in ("->", "->>", "@>"):
        subject.require_operator(reference, symbol, UNKNOWN)
    require(steps and len(steps) % 2 == 0)
    document: object = text
    for key in reversed(steps[1::2]):
        document = {key.text[1:-1].replace("''", "'"): document}
    name = subject.text(column)
    return Rewrite(
        [subject.replace(node, f"{name} @> {literal(json.dumps(document, ensure_ascii=False))}")],
        f"Tests {name} by containment, which its GIN index serves.",
        "only a JSON string can have that text",
    )
