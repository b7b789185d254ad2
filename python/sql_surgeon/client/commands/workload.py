"""sql-surgeon workload."""

from sql_surgeon.client import folders
from sql_surgeon.client.arguments import (
    AsHtml,
    AsJson,
    AsScript,
    Encoding,
    Folder,
    Name,
    Output,
    Set,
    options_of,
)
from sql_surgeon.client.connection import Dsn
from sql_surgeon.client.engine import cancelled_by_signals, open_engine
from sql_surgeon.client.output import Destination
from sql_surgeon.client.terminal import tell


def workload(
    folder: Folder = None,
    name: Name = None,
    assignments: Set = None,
    as_json: AsJson = False,
    as_html: AsHtml = False,
    as_script: AsScript = False,
    output: Output = None,
    dsn: Dsn = "",
    encoding: Encoding = None,
) -> None:
    """Find one set of indexes for many queries: by default, the top of pg_stat_statements."""
    destination = Destination(output, json=as_json, html=as_html, script=as_script)
    options = options_of(assignments)
    with open_engine(dsn, tell) as engine, cancelled_by_signals(engine):
        if folder and not name and (engine.read_only or not engine.has_extension):
            document = engine.advise_here(folders.queries_in(folder, encoding), options)
        else:
            if folder and engine.has_extension:
                name = folders.store(engine.connection, folder, name, encoding)
            document = engine.advise_stored(name, options)
    destination.write(document)
