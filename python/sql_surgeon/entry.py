"""What the SQL wrappers call."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sql_surgeon import settings
from sql_surgeon.database.protocol import Database
from sql_surgeon.database.spi import SpiDatabase
from sql_surgeon.errors import QUERY_CANCELED, Cancelled, QueryError, SqlError
from sql_surgeon.pipeline.analyze_plan import analyze_plan
from sql_surgeon.pipeline.diagnose import diagnose
from sql_surgeon.record import Diagnosis
from sql_surgeon.report.document import document
from sql_surgeon.report.rows import rows

# A plan is twice as deep in JSON as in nodes. This stays well within the backend's stack.
_RECURSION_LIMIT = 5000


def call(name: str, arguments: str) -> str:
    """JSON in and out. An error goes back as a value, to be raised without a traceback."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        return _dumps({"result": _FUNCTIONS[name](SpiDatabase(), *json.loads(arguments))})
    except Cancelled as cancel:
        return _dumps({"error": vars(SqlError(QUERY_CANCELED, str(cancel)))})
    except SqlError as error:
        return _dumps({"error": vars(error)})
    finally:
        sys.setrecursionlimit(limit)


def _diagnosis(
    db: Database,
    query: str | None,
    ddl: str | None,
    run_benchmark: bool | None,
    options: str | None,
) -> Diagnosis:
    request = Diagnosis(query, ddl, bool(run_benchmark))
    return _stored(db, diagnose(db, request, _settings(db, options)))


def _plan_analysis(db: Database, plan: str | None, options: str | None) -> Diagnosis:
    _settings(db, options)
    return _stored(db, analyze_plan(plan))


def _health(db: Database) -> list[dict[str, Any]]:
    from sql_surgeon.pipeline.health import health  # its imports are heavy, and rarely needed

    return [check._asdict() for check in health(db, _settings(db, None))]


def _registry(_: Database) -> list[dict[str, str | None]]:
    return [
        {
            "name": name,
            "type": d.type.name,
            "default_value": d.default,
            "description": d.description,
        }
        for name, d in settings.DEFINITIONS.items()
    ]


def _check_setting(_: Database, name: str | None, value: str | None) -> None:
    settings.parse(name or "", value)


def _settings(db: Database, options: str | None) -> settings.Settings:
    stored = db.query("SELECT name, value FROM surgeon.stored_settings")
    return settings.resolve({row["name"]: row["value"] for row in stored}, options)


def _stored(db: Database, record: Diagnosis) -> Diagnosis:
    try:
        saved = db.query(
            "SELECT surgeon._record($1::pg_catalog.jsonb) AS id", _dumps(document(record))
        )
    except QueryError as error:
        return replace(
            record, notes=(*record.notes, f"This diagnosis is not in the history: {error}.")
        )
    return replace(record, id=saved[0]["id"])


def _rows(record: Diagnosis) -> list[dict[str, Any]]:
    return [{"id": record.id, **row._asdict()} for row in rows(record)]


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "diagnose": lambda *arguments: _rows(_diagnosis(*arguments)),
    "diagnose_json": lambda *arguments: document(_diagnosis(*arguments)),
    "analyze_plan": lambda *arguments: _rows(_plan_analysis(*arguments)),
    "health": _health,
    "registry": _registry,
    "check_setting": _check_setting,
}
