"""A format of percent codes as a pattern for TO_CHAR."""

import re
from collections.abc import Mapping


def pattern(form: str, codes: Mapping[str, str]) -> str:
    def piece(match: re.Match[str]) -> str:
        if match[1] is None:
            return '"' + re.sub(r'["\\]', r"\\\g<0>", match[0]) + '"'
        if match[1] not in codes:
            raise ValueError(f"the time format {match[0]} has no counterpart in PostgreSQL")
        return codes[match[1]]

    return re.sub(r"%(.?)|[^%\s:/.,-]+", piece, form)
