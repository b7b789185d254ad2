"""The list of commands."""

from typing import Annotated

import typer

from sql_surgeon import __version__
from sql_surgeon.client.commands import load
from sql_surgeon.client.failures import exit_on_failure

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(load.app, name="load")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"sql-surgeon {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """What is wrong with a slow PostgreSQL query, the fix, and the evidence."""


def run() -> None:
    with exit_on_failure():
        app(prog_name="sql-surgeon")
