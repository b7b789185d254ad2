"""A diagnosis and tables of figures, for a terminal."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import IO, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sql_surgeon.record import Benchmark
from sql_surgeon.report.html.markup import Document
from sql_surgeon.report.html.verdict import headline
from sql_surgeon.report.sentences import benchmark_text, conclusion_text
from sql_surgeon.settings import DEFINITIONS

_PROSE_WIDTH, _TABLE_WIDTH = 100, 1000
_SETTING = re.compile(r'\{"(\w+)": (?:"([^"]+)"|([^{}]+))\}')
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Escapes control characters, so that a name in the database cannot steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text.replace("\r\n", "\n"))


def tell(message: str) -> None:
    """Prints progress or a warning on standard error, to keep it out of a piped result."""
    print(printable(message), file=sys.stderr)


def show_diagnosis(document: Document, file: IO[str]) -> None:
    console = Console(file=file)
    console.width = min(console.width, _PROSE_WIDTH) if console.is_terminal else _PROSE_WIDTH

    def say(text: str, style: str = "", indent: int = 0) -> None:
        for line in Text(printable(text)).wrap(console, console.width - indent):
            console.print(Text(" " * indent + line.plain.rstrip(), style), soft_wrap=True)

    def heading(text: str) -> None:
        console.print()
        say(text, "bold")

    def statement(title: str, item: Document) -> None:
        source = ", from the model" if item.get("source") == "model" else ""
        heading(f"{title} ({item['evidence']}{source})")
        say(item["message"], indent=2)
        console.print(Text(f"{printable(item['sql'])};", "cyan"), soft_wrap=True)  # to be pasted

    say(headline(document), "bold red" if document["error"] else "bold")
    for text in filter(None, (document["summary"], document["error"])):
        say(text)
    if document.get("conclusion") and not document["error"]:  # a server with 0.1.0 gives none
        say(conclusion_text(document["conclusion"]))
    if "concerns" in document:  # of a checkup, each with its own advice
        for place, concern in enumerate(document["concerns"], 1):
            statement(f"Issue {place}", concern)
            for item in concern["advice"]:
                statement(item["kind"].title(), item)
    else:
        for place, issue in enumerate(document["issues"], 1):
            heading(f"Issue {place}")
            say(issue, indent=2)
        for item in document["recommendations"]:
            statement(item["kind"].title(), item)
    if document["benchmark_result"]:
        heading("Benchmark")
        say(benchmark_text(Benchmark(**document["benchmark_result"])), indent=2)
    for note in document["notes"]:
        heading("Note")
        say(note, indent=2)
        if flags := _as_flags(note):
            say(f"From the command line: {flags}", indent=2)


def _as_flags(note: str) -> str:
    """The settings that a note gives as JSON, for a call in SQL, as this program takes them."""
    return " ".join(
        "--set " + shlex.quote(f"{name}={text or other}")
        for name, text, other in _SETTING.findall(note)
        if name in DEFINITIONS
    )


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Prints rows as a table, headed by their column names. A figure is never cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in rows[0] if rows else ():
        figures = any(type(row[name]) in (int, float, Decimal) for row in rows)
        table.add_column(name, justify="right" if figures else "left")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row.values()))
    Console(width=_TABLE_WIDTH).print(table)


def show_record(row: Mapping[str, Any]) -> None:
    width = max(map(len, row))
    for name, value in row.items():
        if value is not None:
            print(f"{name:{width}}  {_cell(value)}")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else printable(str(value))
