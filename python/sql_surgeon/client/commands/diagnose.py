"""sql-surgeon diagnose."""

from pathlib import Path
from typing import Annotated

import typer

from sql_surgeon.client.arguments import (
    AsHtml,
    AsJson,
    AsScript,
    AsUndo,
    Encoding,
    Output,
    Set,
    options_of,
)
from sql_surgeon.client.connection import Dsn
from sql_surgeon.client.engine import cancelled_by_signals, open_engine
from sql_surgeon.client.output import Destination
from sql_surgeon.client.query_input import Command, QueryFile, query_of, text_of
from sql_surgeon.client.terminal import tell
from sql_surgeon.record import Diagnosis


def diagnose(
    file: QueryFile = None,
    command: Command = None,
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
    as_undo: AsUndo = False,
) -> None:
    """Find what is wrong with one query, and the fix. Applies nothing."""
    destination = Destination(output, json=as_json, html=as_html, script=as_script, undo=as_undo)
    options = options_of(assignments)
    query = query_of(file, command, encoding)
    request = Diagnosis(query, text_of(ddl, encoding) if ddl else None, benchmark)
    with open_engine(dsn, tell) as engine, cancelled_by_signals(engine):
        document = engine.diagnose(request, options)
    destination.write(document)
