"""Errors that only the data brings out. They come with no position, so each place is changed.

WHERE id = (SELECT ...) AND a / b > 1   ->   WHERE id IN (SELECT ...) AND a / NULLIF(b, 0) > 1
"""

from collections.abc import Iterator

from sql_surgeon.repairs.fault import Fault, Repair
from sql_surgeon.text.lexer import Kind

_MORE_THAN_ONE_ROW, _DIVISION_BY_ZERO = "21000", "22012"


def propose(fault: Fault) -> Iterator[Repair]:
    places = range(len(fault.tokens) - 1)
    if fault.error.sqlstate == _MORE_THAN_ONE_ROW:
        tests = [n for n in places if [fault.word(n + k) for k in range(3)] == ["=", "(", "select"]]
        if tests:
            edits = [(fault.tokens[n - 1].end, fault.tokens[n + 1].start, " IN ") for n in tests]
            yield fault.repair(edits, "Compared with every row of the subquery, by IN.", guess=True)
    elif fault.error.sqlstate == _DIVISION_BY_ZERO:
        divisors = [
            fault.operand_after(n + 1)
            for n in places
            if fault.word(n) == "/"
            and fault.tokens[n + 1].kind in (Kind.WORD, Kind.QUOTED, Kind.MARK)
            if fault.word(n + 1) != "nullif"
        ]
        edits = [
            (start, start, "NULLIF(") for start in (fault.tokens[d.start].start for d in divisors)
        ]
        edits += [fault.after(d[-1], ", 0)") for d in divisors]
        if edits:
            yield fault.repair(edits, "Made a division by zero give NULL.", guess=True)
