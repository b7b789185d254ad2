"""The psycopg Database keeps the protocol's promises. The scenarios run on it too."""

import random
import threading
from decimal import Decimal

import pytest

from sql_surgeon.database.remote import RemoteDatabase
from sql_surgeon.errors import CallError, Cancelled, QueryError, Timeout
from sql_surgeon.pipeline.diagnose import diagnose
from sql_surgeon.record import Diagnosis
from sql_surgeon.settings import Settings
from tests.command import ENDLESS


@pytest.fixture
def db(reader):
    return RemoteDatabase(reader.connection)


def test_values_come_as_they_do_in_pl_python(db):
    sql = (
        "SELECT pg_typeof($1)::text AS type, $2 IS NULL AS absent, 1.5 AS exact, '{}'::jsonb AS json,"
        " date '2024-01-02' AS day, ARRAY[1, NULL] AS list, '100%' AS percent"
    )
    assert db.query(sql, "7", None) == [
        {"type": "text", "absent": True, "exact": Decimal("1.5"), "json": "{}", "day": "2024-01-02",
         "list": [1, None], "percent": "100%"}
    ]  # fmt: skip


@pytest.mark.parametrize(
    "sql",
    ["SELECT 1 / 0", "SELECT 1; SELECT 2", "SELECT 1 -- \0", "CREATE TEMP TABLE other (n int)"],
)
def test_a_failed_statement_leaves_the_scope_as_it_was(db, sql):
    with db.scratch():
        db.execute("CREATE TEMP TABLE kept (n int); INSERT INTO kept VALUES (1)")
        with pytest.raises(QueryError):
            db.fetch(sql, read_only=True)
        assert db.fetch("TABLE kept", read_only=True) == "1"
        db.execute("CREATE TEMP TABLE writable_again (n int)")
    assert db.query("SELECT to_regclass('kept') AS found") == [{"found": None}]


def test_a_built_statement_cannot_commit(db):
    with db.scratch(), pytest.raises(QueryError):
        db.execute("CREATE TEMP TABLE kept (n int); COMMIT")


def test_a_deadline_is_shared_by_its_statements_and_then_lifted(db):
    with db.scratch():
        with pytest.raises(Timeout), db.deadline(0.2):
            for _ in range(1000):
                db.query("SELECT pg_sleep(0.05)")
        assert db.fetch("SHOW statement_timeout", read_only=True) == "0"


def test_the_roles_own_statement_timeout_is_not_lifted(reader, db):
    reader.run("SET statement_timeout = '500ms'")
    with pytest.raises(Cancelled, match="statement timeout"):
        diagnose(db, Diagnosis(ENDLESS), Settings())


def test_a_lost_connection_ends_the_call(reader, db):
    request = Diagnosis("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(3600)")
    with pytest.raises(CallError, match=r"terminating connection|closed"):
        diagnose(db, request, Settings(execute_writes=True))


@pytest.mark.parametrize(
    ("query", "trial"),
    [
        (ENDLESS, "none"),
        (
            "SELECT * FROM purchase p JOIN customer c ON c.id = customer_id WHERE c.name = $1",
            "none",
        ),
        ("SELECT * FROM article WHERE title LIKE '%abcd%'", "sandbox"),
    ],
)
def test_a_cancel_at_any_moment_is_raised_and_leaves_nothing(reader, db, query, trial):
    before, rng = reader.traces(), random.Random(1)
    for _ in range(6):
        threading.Timer(rng.uniform(0.01, 0.3), db.cancel).start()
        with pytest.raises(Cancelled):
            while True:
                diagnose(db, Diagnosis(query), Settings(trial=trial))
        assert reader.traces() == before
