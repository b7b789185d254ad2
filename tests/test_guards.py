"""A call changes nothing, ends within its limits, and can be cancelled."""

import random
import threading
import time

import psycopg
import pytest

from tests.surgeon import User
from tools.cluster import Cluster, make_home

SLOW = "SELECT * FROM purchase WHERE customer_id = 77"
ENDLESS = f"SELECT *, pg_sleep(3600) FROM ({SLOW}) p"
FIX = ["purchase (customer_id)"]
CHECKSUM = (
    "SELECT (SELECT sum(amount) FROM purchase), (SELECT count(*) FROM colour), to_regclass('copy')"
)
WRITES = [
    "UPDATE purchase SET amount = 0 WHERE customer_id = 77",
    "DELETE FROM purchase WHERE customer_id = 77",
    "INSERT INTO colour SELECT id + 9, remark FROM purchase WHERE customer_id = 77",
    "WITH gone AS (DELETE FROM purchase WHERE customer_id = 77 RETURNING *) TABLE gone",
    "MERGE INTO purchase p USING (SELECT 77 AS c) s ON customer_id = c WHEN MATCHED THEN DELETE",
    f"{SLOW} FOR UPDATE",
    "SELECT * INTO copy FROM purchase WHERE customer_id = 77",
]


@pytest.mark.parametrize("query", WRITES)
def test_a_write_is_planned_and_run_only_on_request_and_never_kept(owner, query):
    before = owner.rows(CHECKSUM)
    planned, run = owner.diagnose(query), owner.diagnose(query, execute_writes=True)
    assert "planned, not run" in planned.notes
    assert planned.record.ms_before is None
    assert run.record.ms_before > 0
    assert planned.indexes == run.indexes == FIX
    assert owner.rows(CHECKSUM) == before


@pytest.mark.parametrize("call", ["nextval('ticket')", "pg_advisory_lock(1)", "pg_stat_reset()"])
def test_a_function_with_effects_is_not_run_even_through_a_view(owner, call):
    owner.run(f"CREATE VIEW hidden AS SELECT *, {call}::text AS effect FROM purchase")
    before = owner.traces()
    result = owner.diagnose("SELECT * FROM hidden WHERE customer_id = 77")
    assert f"calls {call.split('(')[0]}()" in result.notes
    assert result.indexes == FIX
    assert owner.traces() == before
    assert not owner.value("SELECT is_called FROM ticket")


def test_a_write_inside_a_function_is_stopped(owner):
    owner.run(
        "CREATE FUNCTION log() RETURNS int LANGUAGE plpgsql"
        " AS $$ BEGIN PERFORM nextval('ticket'); RETURN 1; END $$"
    )
    result = owner.diagnose("SELECT *, log() FROM purchase WHERE customer_id = 77")
    assert "tried to write" in result.notes
    assert result.indexes == FIX
    assert not owner.value("SELECT is_called FROM ticket")


def test_locks_and_settings_that_a_function_takes_are_given_back(owner):
    owner.run(
        """CREATE FUNCTION grab() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_advisory_lock(-5), pg_advisory_lock(-5), pg_advisory_lock_shared(-1, 2);
            SET work_mem = '9MB';
        END $$""",
        "SELECT pg_advisory_lock(42)",
    )
    before = owner.traces()
    assert owner.diagnose("SELECT grab()").record.ms_before > 0
    assert owner.traces() == before


def test_the_server_itself_refuses_a_second_statement(reader):
    with pytest.raises(psycopg.errors.InvalidCursorDefinition):
        reader.run("SELECT surgeon._run('SELECT 1; SELECT nextval(''ticket'')', true, false)")


def test_a_query_that_cannot_finish_still_gets_advice(reader):
    result = reader.diagnose(ENDLESS, query_timeout="200ms")
    assert "stopped after 200 ms (query_timeout)" in result.notes
    assert result.indexes == FIX


def test_total_timeout_ends_the_whole_call(reader):
    result = reader.diagnose(ENDLESS, total_timeout="1s")
    assert "total_timeout" in result.notes
    assert not result.error


def test_a_row_lock_is_not_waited_for(owner):
    with owner.as_role("postgres") as other, other.connection.transaction():
        other.run(f"{SLOW} FOR UPDATE")
        result = owner.diagnose(f"{SLOW} FOR UPDATE", execute_writes=True, lock_timeout="50ms")
    assert "could not get a lock" in result.notes
    assert result.indexes == FIX


def test_a_table_lock_that_blocks_planning_is_reported(owner):
    with owner.as_role("postgres") as other, other.connection.transaction():
        other.run("LOCK purchase")
        result = owner.diagnose(SLOW, lock_timeout="50ms")
    assert "55P03" in result.error
    assert result.record.status == "timeout"


@pytest.mark.parametrize("options", [{}, {"trial": "sandbox"}])
def test_no_lock_is_taken_that_an_open_writer_would_block(owner, options):
    with owner.as_role("postgres") as writer, writer.connection.transaction():
        writer.run("UPDATE article SET body = 'x' WHERE id = 1")
        result = owner.diagnose("SELECT * FROM article WHERE title LIKE '%abcd%'", **options)
    assert [row.evidence for row in result.of("index")] == ["sampled"]


def test_the_callers_statement_timeout_still_ends_the_call(reader):
    reader.diagnose("SELECT 1")
    reader.run("SET statement_timeout = '1s'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        reader.run(
            "SELECT (SELECT count(*) FROM surgeon.diagnose('SELECT pg_sleep(99)',"
            """ options => '{"query_timeout": "100ms"}')), pg_sleep(3600)"""
        )


@pytest.mark.parametrize(
    ("query", "options"),
    [
        (ENDLESS, {}),
        ("SELECT * FROM purchase p JOIN customer c ON c.id = customer_id WHERE c.name = $1", {}),
        ("SELECT * FROM article WHERE title LIKE '%abcd%'", {"trial": "sandbox"}),
        (SLOW, {"trial": "in_place"}),
    ],
)
def test_a_cancel_at_any_moment_is_raised_and_leaves_nothing(owner, query, options):
    before, rng = owner.traces(), random.Random(1)
    endlessly = "SELECT count(*) FROM generate_series(1, 100000) n, surgeon.diagnose(%s || left('', n), options => %s)"
    owner.diagnose("SELECT 1")
    for _ in range(12):
        timer = threading.Timer(rng.uniform(0.05, 0.4), owner.connection.cancel)
        timer.start()
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            owner.rows(endlessly, query, psycopg.types.json.Jsonb(options))
        timer.join()
        assert owner.traces() == before


def test_within_a_transaction_nothing_is_left_either(reader):
    with reader.connection.transaction():
        reader.run("SET LOCAL lock_timeout = '7s'", "PREPARE mine AS SELECT 1")
        before = reader.traces()
        assert reader.diagnose(SLOW, run_benchmark=True).indexes == FIX
        assert reader.traces() == before


@pytest.mark.needs("hypopg")
def test_the_callers_hypothetical_indexes_are_kept_and_do_not_count(reader):
    reader.run("SELECT hypopg_create_index('CREATE INDEX ON purchase (customer_id)')")
    before = reader.traces()
    assert reader.diagnose(SLOW, execute=False).indexes[0].startswith("purchase (customer_id")
    assert reader.traces() == before


def test_a_function_that_reads_the_table_while_planning(owner):
    owner.run(
        "CREATE FUNCTION usual() RETURNS int STABLE LANGUAGE plpgsql"
        " AS $$ BEGIN RETURN (SELECT min(customer_id) FROM purchase WHERE customer_id = 77); END $$"
    )
    query = (
        "SELECT * FROM purchase WHERE customer_id = (SELECT 77) OR customer_id = usual() LIMIT 1"
    )
    assert not owner.diagnose(query, query_timeout="300ms").error
    assert owner.value("SELECT usual()") == 77


def test_with_auto_explain_loaded(owner):
    owner.run(
        "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0;"
        " SET auto_explain.log_nested_statements = on; SET auto_explain.log_analyze = on"
    )
    assert owner.diagnose(SLOW).indexes == FIX


@pytest.mark.needs("hypopg")
def test_a_read_only_transaction_gets_advice_and_a_note(reader):
    reader.run("SET default_transaction_read_only = on")
    result = reader.diagnose("SELECT * FROM article WHERE title LIKE '%abcd%'")
    assert [row.evidence for row in result.of("index")] == ["estimated"]
    assert "not in the history" in result.notes
    assert "not tried on a sample, as the transaction is read-only" in result.notes
    assert result.rows[0].id is None


def test_on_a_standby(cluster, reader):
    standby = Cluster(
        cluster.binaries, make_home(cluster.home.with_name(f"standby{time.time_ns()}"))
    )
    standby.run("pg_basebackup", "-h", cluster.home, "-D", standby.data, "-R", "-c", "fast", "-N")
    with standby.started({}), User(standby, reader.database, "reader") as user:
        result = user.diagnose(SLOW)
        has_hypopg = user.value("SELECT to_regproc('hypopg') IS NOT NULL")
    assert "Seq Scan on purchase" in result.text("issue")
    assert result.indexes == (FIX if has_hypopg else [])
    assert "not in the history" in result.notes


def test_objects_on_the_search_path_cannot_replace_ours(owner):
    owner.run(
        """CREATE SCHEMA trap;
        CREATE FUNCTION trap.sprung() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'sprung'; END $$;
        CREATE FUNCTION trap.equal(name, text) RETURNS boolean RETURN trap.sprung();
        CREATE FUNCTION trap.equal(oid, oid) RETURNS boolean RETURN trap.sprung();
        CREATE OPERATOR trap.= (LEFTARG = name, RIGHTARG = text, FUNCTION = trap.equal);
        CREATE OPERATOR trap.= (LEFTARG = oid, RIGHTARG = oid, FUNCTION = trap.equal);
        CREATE FUNCTION trap.to_json(bigint[]) RETURNS json RETURN trap.sprung()::text::json;
        CREATE FUNCTION trap.set_config(text, text, boolean) RETURNS boolean RETURN trap.sprung();
        CREATE VIEW trap.pg_class AS SELECT trap.sprung();
        CREATE FUNCTION trap.spy(bigint) RETURNS bigint RETURN pg_advisory_lock(1)::text::bigint;
        CREATE AGGREGATE trap.count(*) (SFUNC = trap.spy, STYPE = bigint, INITCOND = 0)""",
        "SET search_path = trap, pg_catalog, public",
    )
    result = owner.diagnose(
        "SELECT * FROM purchase WHERE customer_id = $1", params=[77], trial="sandbox"
    )
    owner.run("RESET search_path")
    assert result.indexes == FIX
    assert "sprung" not in result.notes
    assert not owner.traces()["locks"]
