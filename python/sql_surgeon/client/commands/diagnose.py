"""sql-surgeon diagnose."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from sql_surgeon.client.arguments import AsHtml, AsJson, AsScript, Encoding, Output, Set, options_of
from sql_surgeon.client.connection import Dsn
from sql_surgeon.client.engine import cancelled_by_signals, open_engine
from sql_surgeon.client.failures import Failure
from sql_surgeon.client.output import Destination
from sql_surgeon.client.terminal import tell
from sql_surgeon.record import Diagnosis
from sql_surgeon.text.decoding import decoded


def diagnose(
    file: Annotated[
        Path | None,
        typer.Argument(help="Holds the query. By default, standard input."),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", metavar="SQL", help="The query itself.")
    ] = None,
    ddl: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The tables' definitions, if the database lacks them."),
    ] = None,
    benchmark: Annotated[
        bool, typer.Option("--benchmark", help="Time the advice on temporary copies.")
    ] = False,
    assignments: Set = None,
    as_json: AsJson = False,
    as_html: AsHtml = False,
    as_script: AsScript = False,
    output: Output = None,
    dsn: Dsn = "",
    encoding: Encoding = None,
) -> None:
    """Find what is wrong with one query, and the fix. Applies nothing."""
    destination = Destination(output, json=as_json, html=as_html, script=as_script)
    options = options_of(assignments)
    query = _query(file, command, encoding)
    request = Diagnosis(query, _text_of(ddl, encoding) if ddl else None, benchmark)
    with open_engine(dsn, tell) as engine, cancelled_by_signals(engine):
        document = engine.diagnose(request, options)
    destination.write(document)


def _query(file: Path | None, command: str | None, encoding: str | None) -> str:
    if command is None:
        if file is None and sys.stdin.isatty():
            raise Failure("give the query with -c, in a file, or on standard input.")
        return _text_of(file or Path("-"), encoding)
    if file:
        raise Failure(f"give the query with -c or in a file, not both. To write {file}, use -o.")
    return decoded(os.fsencode(command), "the query", tell)


def _text_of(path: Path, encoding: str | None) -> str:
    if path == Path("-"):
        return decoded(sys.stdin.buffer.read(), "standard input", tell, encoding)
    return decoded(path.read_bytes(), str(path), tell, encoding)
