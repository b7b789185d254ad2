"""sql-surgeon summarize."""

from typing import Annotated

import typer

from sql_surgeon.client.arguments import AsJson
from sql_surgeon.client.connection import Connection, Dsn, connect_to_extension, on_notice
from sql_surgeon.client.failures import Failure
from sql_surgeon.client.output import json_of
from sql_surgeon.client.terminal import show_record, show_table, tell

_IS_RUN = "run_id OPERATOR(pg_catalog.=) %s"
_OF_EACH_SCOPE = (
    "scope", "name", "questions", "accuracy_c", "accuracy_b", "accuracy_a", "gain", "p_value",
    "healed", "regressed",
)  # fmt: skip


def summarize(
    run_id: Annotated[str | None, typer.Argument(help="By default, the latest run.")] = None,
    as_json: AsJson = False,
    dsn: Dsn = "",
) -> None:
    """Show the results of an evaluation or an ablation."""
    with connect_to_extension(dsn) as connection:
        on_notice(connection, tell)
        run = connection.execute(
            f"SELECT run_id, kind FROM surgeon.runs WHERE coalesce({_IS_RUN}, true)"
            " ORDER BY started_at DESC LIMIT 1",
            [run_id],
        ).fetchone()
        if not run:
            which = f' with id "{run_id}"' if run_id else ""
            raise Failure(f"you have no run{which}. `sql-surgeon eval` makes one.")
        show = show_evaluation if run["kind"] == "eval" else show_ablation
        show(connection, run["run_id"], as_json)


def show_evaluation(connection: Connection, run_id: str, as_json: bool) -> None:
    queries = connection.execute("SELECT * FROM surgeon.summarize(%s)", [run_id]).fetchall()
    sql = f"SELECT * FROM surgeon.eval_summary WHERE {_IS_RUN}"
    summary = connection.execute(sql, [run_id]).fetchall()[0]
    if as_json:
        print(json_of({"run_id": run_id, "summary": summary, "queries": queries}))
    else:
        show_table(queries)
        print()
        show_record(summary)


def show_ablation(connection: Connection, run_id: str, as_json: bool) -> None:
    sql = f"SELECT * FROM surgeon.ablation_summary WHERE {_IS_RUN}"  # the overall row is first
    scopes = connection.execute(sql, [run_id]).fetchall()
    if as_json:
        print(json_of({"run_id": run_id, "scopes": scopes}))
    elif scopes:
        show_table([{name: scope[name] for name in _OF_EACH_SCOPE} for scope in scopes])
        print()
        show_record({k: value for k, value in scopes[0].items() if k not in _OF_EACH_SCOPE})
    else:
        tell(f"Run {run_id} has no results yet.")
