"""A function or an operator that exists, but not for these types.

round(ratio, 2) ... WHERE id LIKE '1%'   ->   round(ratio::numeric, 2) ... WHERE id::text LIKE '1%'
"""

import re
from collections.abc import Iterator

from sql_surgeon.repairs.fault import UNDEFINED_FUNCTION, Fault, Repair
from sql_surgeon.text.quoting import literal
from sql_surgeon.units import clipped

_TEXTS = ("text", "character varying", "character")
_NUMBERS = ("smallint", "integer", "bigint", "numeric", "real", "double precision")
# For each type of argument, what it may become, and whether that is a guess.
_ARGUMENTS = {
    "boolean": [("int", False)],
    "double precision": [("numeric", False)],
    "real": [("numeric", False)],
    "bigint": [("int", False)],
    "json": [("jsonb", False)],
    "jsonb": [("json", False)],
    **{name: [("numeric", True), ("timestamp", True)] for name in _TEXTS},
}
_SIGNATURE = re.compile(r"\w\((.*)\)")
_OPERATION = re.compile(r": ([a-z ]+?) ([-+*/<>=~!@#%^&|?]+) ([a-z ]+)$")


def propose(fault: Fault) -> Iterator[Repair]:
    if (at := fault.at(UNDEFINED_FUNCTION)) is None:
        return
    name, message = fault.name(UNDEFINED_FUNCTION), fault.error.message
    if operation := _OPERATION.search(message):
        yield from _operands(fault, at, *operation.groups())
    elif name and fault.word(name.stop) == "(" and (signature := _SIGNATURE.search(message)):
        if not fault.relations.session.catalog.functions(name.parts[-1:]):
            return
        arguments, types = _arguments(fault, name.stop), signature[1].split(", ")
        if fault.word(at) == "extract":  # its field is no argument, and FROM is its comma
            arguments, types = [arguments[0][2:]], types[1:]
        for argument, type_name in zip(arguments, types, strict=False):
            others = [("text", True)] * (type_name not in (*_TEXTS, "unknown"))
            for target, guess in _ARGUMENTS.get(type_name, []) + others:
                yield from _cast(fault, argument, target, guess)


def _operands(
    fault: Fault, at: int, left_type: str, operator: str, right_type: str
) -> Iterator[Repair]:
    left = fault.operand_before(at)
    right = fault.operand_after(at + 1 + (fault.word(at) == "not"))
    if "~" in operator:
        yield from _cast(fault, left, "text", False)
        return
    for operand, other in ((right, left_type), (left, right_type)):
        text = fault.text(operand.start, operand.stop) if operand else ""
        if (
            re.fullmatch(r"[\d.]+", text)
            and other in (*_TEXTS, "boolean")
            and operator in ("=", "<>")
        ):
            edit = fault.swap(operand.start, operand.stop, literal(text))
            yield fault.repair([edit], f"Read {text} as {literal(text)}.", guess=other in _TEXTS)
    for operand, own, other in ((left, left_type, right_type), (right, right_type, left_type)):
        if own in _TEXTS:
            yield from _cast(fault, operand, "numeric" if other in _NUMBERS else other, True)
        elif own == "boolean" or own == "double precision":
            yield from _cast(fault, operand, _ARGUMENTS[own][0][0], False)


def _cast(fault: Fault, span: range, target: str, guess: bool) -> Iterator[Repair]:
    span = span[1:] if span and fault.word(span.start) == "distinct" else span
    if span:
        text = fault.text(span.start, span.stop)
        cast = f"{text if fault.operand_after(span.start) == span else f'({text})'}::{target}"
        edit = fault.swap(span.start, span.stop, cast)
        yield fault.repair([edit], f"Cast {clipped(text, 60)} to {target}.", guess=guess)


def _arguments(fault: Fault, opening: int) -> list[range]:
    end, depth = fault.partner(opening) or opening, fault.depths[opening] + 1
    cuts = [n for n in range(opening, end) if fault.word(n) == "," and fault.depths[n] == depth]
    return [range(a + 1, b) for a, b in zip([opening, *cuts], [*cuts, end], strict=True)]
