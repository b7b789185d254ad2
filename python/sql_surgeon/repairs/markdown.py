"""What a chat or a web page leaves around a query, and in it.

```sql SELECT a\\_b FROM t; ``` This gives ...   ->   SELECT a_b FROM t;
"""

import html
import re
from collections.abc import Iterator

from sql_surgeon.repairs.fault import Fault, Repair
from sql_surgeon.text.lexer import Kind
from sql_surgeon.text.statement import QUERY_WORDS

_STARTS = "|".join(QUERY_WORDS[:-1])
_QUERY_START = re.compile(rf"[\s(]*(?:--.*\n\s*)*(?:{_STARTS})\b", re.IGNORECASE)
_AFTER_A_LABEL = re.compile(rf"\A[^;'\"()]*?:\s*(?=(?:{_STARTS})\b)", re.IGNORECASE)
_FENCE = re.compile(r"```(?:(?:postgres|pg|my)?(?:sql|ql|sqlite)\b)?", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|#39|#x27|nbsp);")
_SENTENCE = re.compile(r"\s*(?:This|The|It|Here|Note|Explanation|In|Please|I)\b")
_STRAIGHT = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e", "'''\"\"\"")


def propose(fault: Fault) -> Iterator[Repair]:
    sql = fault.sql
    if not fault.error.from_text:
        return
    if len(parts := _FENCE.split(sql)) > 1:
        for part in filter(_QUERY_START.match, [*parts[1:], parts[0]]):  # prose may come first
            yield Repair(part.strip(), "Took the query out of its Markdown.", guess=False)
    elif inline := re.fullmatch(r"\s*`([^`]+)`\s*", sql):
        yield Repair(inline[1], "Took the query out of its Markdown.", guess=False)
    if not _QUERY_START.match(sql) and (label := _AFTER_A_LABEL.match(sql)):
        yield Repair(sql[label.end() :], "Left out the text before the query.", guess=False)
    for end in re.finditer(";", sql):
        if _SENTENCE.match(sql, end.end()):
            yield Repair(sql[: end.end()], "Left out the text after the query.", guess=False)
    escapes = [
        (token.start, token.end, "")
        for token in fault.tokens
        if token.kind is Kind.MARK and re.match(r"\\[^\w\s]|\\_", sql[token.start : token.end + 1])
    ]
    if escapes:
        yield fault.repair(escapes, "Removed Markdown's backslashes.", guess=False)
    if _ENTITY.search(sql):
        plain = _ENTITY.sub(lambda entity: html.unescape(entity[0]), sql)
        yield Repair(plain, "Decoded HTML entities.", guess=False)
    if curly := [t for t in fault.tokens if t.kind is Kind.MARK and ord(t.text[0]) in _STRAIGHT]:
        edits = [(t.start, t.end, t.text.translate(_STRAIGHT)) for t in curly]
        yield fault.repair(edits, "Straightened the curly quotes.", guess=False)
