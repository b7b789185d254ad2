"""Names that are quoted in the wrong way, or must be quoted and are not.

SELECT `total` FROM order   ->   SELECT "total" FROM "order"
"""

import re
from collections.abc import Iterator

from sql_surgeon.errors import SYNTAX_ERROR
from sql_surgeon.repairs.fault import UNDEFINED_COLUMN, Fault, Repair
from sql_surgeon.repairs.relations import alike
from sql_surgeon.text.lexer import Kind
from sql_surgeon.text.quoting import RESERVED, identifier

_BACKTICKED = re.compile(r"('(?:[^']|'')*'|\"[^\"]*\"|--.*)|`([^`\n]+)`")


def propose(fault: Fault) -> Iterator[Repair]:
    if fault.error.from_text:
        quoted = _BACKTICKED.sub(lambda m: m[1] or identifier(m[2]), fault.sql)
        if quoted != fault.sql:
            yield Repair(quoted, "Replaced the backticks around names.", guess=False)
    for place in _suspects(fault):
        if fault.word(place) in RESERVED and fault.tokens[place].kind is Kind.WORD:
            known = [name for source in fault.sources() for name in source.table.readable_columns]
            known += [relation.name for relation in fault.relations.readable]
            for name in alike(fault.word(place), known):
                edit = fault.swap(place, place + 1, identifier(name))
                yield fault.repair([edit], f"Quoted {name}, which is a keyword.", guess=False)


def _suspects(fault: Fault) -> list[int]:
    """The places at which a keyword may have been meant as a name."""
    if (at := fault.at(SYNTAX_ERROR)) is not None:
        return [at, at - 1]
    if (at := fault.at(UNDEFINED_COLUMN)) is None:
        return []
    # FROM user is valid: it calls the function of that name, which lacks the table's columns.
    return [
        place
        for place in fault.clauses(at).get("from", ())
        if fault.word(place) == "user" and fault.word(place - 1) in ("from", "join", ",")
    ]
