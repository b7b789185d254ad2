"""Figures and lists as a person would write them."""

from collections.abc import Iterable

MB = 2**20


def duration(ms: float) -> str:
    for unit, scale in (("days", 86_400_000), ("h", 3_600_000), ("min", 60_000)):
        if ms >= 2 * scale:
            return f"{ms / scale:.0f} {unit}"
    if ms >= 1000:
        return f"{ms / 1000:.1f} s"
    return f"{number(ms)} ms"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 or value == int(value) else f"{value:.2g}"


def size(count: float) -> str:
    for unit, scale in (("GB", 2**30), ("MB", MB)):
        if count >= scale:
            return f"{number(count / scale)} {unit}"
    return f"{max(1, count / 1024):.0f} kB"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    whole = round(count)
    return f"{whole:,} {noun if whole == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int = 6) -> str:
    names = list(dict.fromkeys(items))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def clipped(text: str, width: int = 100) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."
