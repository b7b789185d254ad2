"""An evaluation's limits, in place of those of an interactive call."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, cast

from sql_surgeon.database.protocol import Database
from sql_surgeon.pipeline.fix import Fix
from sql_surgeon.record import Diagnosis
from sql_surgeon.settings import Settings


def evaluation_settings(settings: Settings, chosen: Collection[str]) -> Settings:
    """A shorter query_timeout or total_timeout holds only if the user chose it."""
    limits = {
        "query_timeout": settings.eval_statement_timeout,
        "total_timeout": settings.eval_query_timeout,
    }
    shorter: dict[str, Any] = {
        name: min(limit, getattr(settings, name)) if name in chosen else limit
        for name, limit in limits.items()
    }
    return replace(settings, **shorter)


def limit_reached(diagnosis: Diagnosis, fix: Fix, settings: Settings) -> str | None:
    """The limit, if any, that kept a diagnosis from running its query or hearing its model."""
    if diagnosis.status == "timeout":
        return "eval_query_timeout"
    if fix.baseline.may_run and not diagnosis.timed:
        if diagnosis.elapsed_ms < settings.query_timeout * 1000:
            return "eval_query_timeout"
        shorter = settings.query_timeout < settings.eval_statement_timeout
        return "query_timeout" if shorter else "eval_statement_timeout"
    return "llm_timeout" if diagnosis.model_error == "timeout" else None


class _Limited:
    def __init__(self, db: Database, seconds: float) -> None:
        self._db, self._seconds = db, seconds

    def deadline(self, seconds: float) -> AbstractContextManager[None]:
        return self._db.deadline(min(seconds, self._seconds))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._db, name)


def with_statement_limit(db: Database, seconds: float) -> Database:
    """The same connection, on which no plan, run or build may take longer."""
    return cast("Database", _Limited(db, seconds))
