"""What the runner in sql/50_runs.sql needs from Python."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from sql_surgeon.database.protocol import Database
from sql_surgeon.entry import git_commit
from sql_surgeon.entry.stored import settings_of
from sql_surgeon.errors import CallError
from sql_surgeon.evaluation.schedule import Cron
from sql_surgeon.llm.endpoint import model_name
from sql_surgeon.settings import Settings, require_no_parameters
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.session import OUR_SEARCH_PATH, Session

_PATH_WAS_SET = """
SELECT FROM pg_settings WHERE name = 'search_path' AND reset_val <> $1
"""


def _model(db: Database, options: str | None) -> str | None:
    """Checks a run's options, too."""
    settings = settings_of(db, options)
    require_no_parameters(settings)
    return model_name(settings)


def _require_commits(_: Database, kind: str) -> None:
    """COMMIT would fail without a word of why, and PL/pgSQL cannot catch that."""
    in_block = ctypes.PyDLL(None).IsTransactionBlock
    in_block.restype = ctypes.c_bool
    if in_block():
        raise CallError(
            "2D000",
            f"run_{kind} commits as it goes, so it cannot run inside a transaction block",
            "Send the CALL by itself, outside BEGIN, and with autocommit on.",
        )


@contextmanager
def _lasting_session(db: Database) -> Iterator[Session]:
    """Unlike open_session, it keeps what is done. An error restores the path by its rollback."""
    session = Session(db, Settings())
    session.set_local({"search_path": OUR_SEARCH_PATH})
    yield session
    session.set_local({"search_path": session.server.search_path})


def _schedule(
    db: Database, kind: str, subject: str | None, when: str | None, options: str | None
) -> int:
    with db.scratch():  # what would fail each night fails now
        start = f"SELECT surgeon.{identifier(f'start_{kind}')}($1, $2::pg_catalog.jsonb)"
        db.query(start, subject, options)
    with _lasting_session(db) as session:
        cron = Cron(session, kind, subject or "")
        job = cron.schedule(when or "", options or "{}")
        if cron.cannot_connect:
            db.notice(
                "pg_cron connects to localhost, where this server does not listen, so the job will"
                " fail. Set cron.use_background_workers, or cron.host to the socket's directory."
            )
        if db.query(_PATH_WAS_SET, session.server.search_path):
            db.notice("The job will have your role's default search_path, not this session's.")
    return job


def _unschedule(db: Database, kind: str, subject: str | None) -> bool:
    with _lasting_session(db) as session:
        return Cron(session, kind, subject or "").unschedule()


FUNCTIONS = {
    "git_commit": lambda _: git_commit(),
    "model": _model,
    "require_commits": _require_commits,
    "schedule": _schedule,
    "unschedule": _unschedule,
}
