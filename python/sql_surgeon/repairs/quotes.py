"""Names that are quoted in the wrong way, or must be quoted and are not.

SELECT `total` FROM order   ->   SELECT "total" FROM "order"
"""

import re
from collections.abc import Iterator

from sql_surgeon.errors import SYNTAX_ERROR
from sql_surgeon.repairs.fault import Fault, Repair
from sql_surgeon.repairs.relations import alike
from sql_surgeon.text.lexer import Kind
from sql_surgeon.text.quoting import RESERVED, identifier

_BACKTICKED = re.compile(r"('(?:[^']|'')*'|\"[^\"]*\"|--.*)|`([^`\n]+)`")


def propose(fault: Fault) -> Iterator[Repair]:
    if fault.error.from_text:
        quoted = _BACKTICKED.sub(lambda m: m[1] or identifier(m[2]), fault.sql)
        if quoted != fault.sql:
            yield Repair(quoted, "Replaced the backticks around names.", guess=False)
    if (at := fault.at(SYNTAX_ERROR)) is None:
        return
    known = [name for source in fault.sources() for name in source.table.readable_columns]
    known += [relation.name for relation in fault.relations.readable]
    for place in (at, at - 1):
        if fault.word(place) in RESERVED and fault.tokens[place].kind is Kind.WORD:
            for name in alike(fault.word(place), known):
                edit = fault.swap(place, place + 1, identifier(name))
                yield fault.repair([edit], f"Quoted {name}, which is a keyword.", guess=False)
