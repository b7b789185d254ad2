"""left(c, 3) = 'abc'   ->   c LIKE 'abc%'

With a shorter literal the test is plain equality, so the lengths must agree.
"""

import re

from sqlglot import exp

from sql_surgeon.rewrites.facts.probes import UNKNOWN
from sql_surgeon.rewrites.nodes import integer, string
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require
from sql_surgeon.text.quoting import literal


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    call, operator, value = subject.tested(node, exp.Left, exp.Substring)
    from_start = isinstance(call, exp.Left) or integer(call.args.get("start")) == 1
    length = integer(call.expression if isinstance(call, exp.Left) else call.args.get("length"))
    text = string(value) or ""
    require(operator == "=" and from_start and text)
    require(subject.built_in_name(call) in ("left", "substr", "substring"))
    require(subject.resolve(call.this).type.is_plain_text)
    # What counts as a character depends on the server's encoding.
    require(subject.probes.value(f"pg_catalog.length({literal(text)})") == length)
    subject.require_operator(call.this, "~~", UNKNOWN)
    pattern, name = re.sub(r"[%_\\]", r"\\\g<0>", text) + "%", subject.text(call.this)
    return Rewrite(
        [subject.replace(node, f"{name} LIKE {literal(pattern)}")],
        f"Tests the start of {name} with LIKE.",
        "the literal is as long as the part that was cut off",
    )
