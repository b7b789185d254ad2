"""run_ablation, and the loaders' check of a gold query."""

from typing import Any

from sql_surgeon.database.protocol import Database
from sql_surgeon.entry.stored import settings_of
from sql_surgeon.errors import QueryError
from sql_surgeon.evaluation.answering import gold_answer, in_schema
from sql_surgeon.trials.session import open_session


def _gold(db: Database, schema: str, sql: str) -> dict[str, Any]:
    settings = settings_of(db, None)
    try:
        with in_schema(db, schema), open_session(db, settings) as session:
            return {"answer": vars(gold_answer(session, sql))}
    except QueryError as error:
        return {"failure": str(error)}


FUNCTIONS = {"gold": _gold}
