import socket
import subprocess

import psycopg
import pytest

from tests.evaluations import (
    BY_CUSTOMER,
    BY_KEY,
    BY_PATTERN,
    GATE,
    add,
    evaluated,
    progress,
    results,
    run,
    start,
    wait_until,
    worker,
)

pytestmark = pytest.mark.needs("hypopg")
GATED = "SELECT gate()"


def close_gate(user):
    user.run(GATE, "SELECT pg_advisory_lock(1)")


def open_gate(user):
    user.run("SELECT pg_advisory_unlock(1)")


def test_a_killed_run_resumes_with_nothing_lost_or_doubled(owner):
    add(owner, a=BY_CUSTOMER, b=GATED, c=BY_KEY)
    close_gate(owner)
    run_id = start(owner)
    with worker(owner, run_id):
        wait_until(lambda: progress(owner, run_id).working_on == ["b"])
        assert progress(owner, run_id).state == "running"
    stopped, kept = progress(owner, run_id), results(owner, run_id)
    assert (stopped.state, stopped.done, stopped.finished_at) == ("stopped", 1, None)

    open_gate(owner)
    add(owner, c="SELECT broken", late=BY_KEY)  # the run keeps the queries that it began with
    assert run(owner, run_id=run_id) == run(owner, run_id=run_id) == run_id
    rows = results(owner, run_id)
    assert {name: row.status for name, row in rows.items()} == dict.fromkeys("abc", "success")
    assert rows["a"] == kept["a"]
    assert progress(owner, run_id).state == "finished"
    assert sum(" of 3: " in notice for notice in owner.notices) == 2


def test_a_real_gin_has_the_runs_id_blocks_no_reader_and_dies_with_its_backend(owner):
    owner.run(
        GATE,
        "CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS"
        " $$ BEGIN IF EXISTS (SELECT FROM pg_class WHERE relname ~ '^surgeon_eval' AND relam ="
        " (SELECT oid FROM pg_am WHERE amname = 'gin')) THEN PERFORM set_config('application_name',"
        " (SELECT object_identity FROM pg_event_trigger_ddl_commands()), true), gate(); END IF;"
        " END $$",
        "CREATE EVENT TRIGGER pause ON ddl_command_end EXECUTE FUNCTION pause()",
        "SELECT pg_advisory_lock(1)",
    )
    add(owner, q=BY_PATTERN)
    run_id, relations = start(owner, trial="in_place"), owner.traces()["relations"]
    with worker(owner, run_id) as (pid, _):
        named = "SELECT application_name FROM pg_stat_activity WHERE pid = %s"
        assert run_id in wait_until(lambda: owner.value(named, pid))
        assert owner.value("SELECT count(*) FROM customer") == 30_000
    assert [r for r in owner.traces()["relations"] if r.relname.startswith("surgeon")] == []
    open_gate(owner)
    assert results(owner, run(owner, run_id=run_id))["q"].surgeon_gin_indexes == ["customer (name)"]
    assert owner.traces()["relations"] == relations


def test_workers_share_a_run_and_one_takes_over_from_another_that_dies(owner):
    add(owner, a=GATED, b=GATED, c=BY_KEY, d=BY_CUSTOMER)
    owner.run(f"ALTER DATABASE {owner.database} SET default_transaction_isolation = serializable")
    close_gate(owner)
    run_id = start(owner)
    with worker(owner, run_id) as (_, survivor):
        wait_until(lambda: progress(owner, run_id).working_on == ["a"])
        with worker(owner, run_id):
            wait_until(lambda: progress(owner, run_id).working_on == ["a", "b"])
            with worker(owner, run_id) as (_, third):
                wait_until(lambda: progress(owner, run_id).done == 2)
                assert not third.done()
        open_gate(owner)
        assert survivor.result() == run_id
    assert [row.status for row in results(owner, run_id).values()] == ["success"] * 4


def test_separate_runs_with_real_gins_do_not_collide(owner):
    add(owner, a=BY_PATTERN, b=f"{BY_PATTERN} LIMIT 9")
    ids = [start(owner, trial="in_place") for _ in range(2)]
    with worker(owner, ids[0]) as (_, first), worker(owner, ids[1]) as (_, second):
        assert [first.result(), second.result()] == ids
    costs = [{q: (r.status, r.b2_gin_cost) for q, r in results(owner, i).items()} for i in ids]
    assert costs[0] == costs[1]
    assert costs[0]["a"][0] == "success"


def test_a_run_keeps_the_stored_settings_that_it_began_with(owner):
    add(owner, q=BY_CUSTOMER)
    owner.run("SELECT surgeon.configure('max_indexes', '0')")
    run_id = start(owner)
    owner.run(
        "SELECT surgeon.configure('max_indexes', NULL)",
        "SELECT surgeon.configure('trial', 'in_place')",
    )
    row = results(owner, run(owner, run_id=run_id))["q"]
    assert (row.surgeon_btree_indexes, row.gin_method) == ([], "stand_in")


def test_a_run_keeps_its_search_path_and_cost_settings(owner):
    owner.run("CREATE SCHEMA away", "ALTER TABLE purchase SET SCHEMA away")
    owner.run("SET search_path = away", "SET seq_page_cost = 3")
    add(owner, q=BY_CUSTOMER)
    floor, run_id = owner.plan(BY_CUSTOMER)[0]["Plan"]["Total Cost"], start(owner)
    owner.run("RESET ALL")
    before = owner.traces()
    assert results(owner, run(owner, run_id=run_id))["q"].b1_cost == floor
    assert owner.traces() == before
    assert owner.value("SELECT seq_page_cost FROM surgeon.eval_runs") == 3


@pytest.mark.parametrize("limit", ["eval_statement_timeout", "eval_query_timeout"])
def test_a_timeout_or_an_error_is_recorded_and_the_run_goes_on(owner, limit):
    add(owner, a="SELECT pg_sleep(60)", b="SELECT nope", c="DROP TABLE colour", d="SELECT 1")
    rows = results(owner, run(owner, **{limit: "2s" if limit == "eval_query_timeout" else "400ms"}))
    assert [(rows[name].status, rows[name].sqlstate) for name in "abcd"] == [
        ("timeout", "57014"), ("error", "42703"), ("error", "0A000"), ("success", None)
    ]  # fmt: skip
    assert rows["a"].limit_reached == limit
    assert "nope" in rows["b"].error


def test_a_query_that_outlasts_query_timeout_still_gets_its_advice_costed(owner):
    row = evaluated(owner, f"{BY_CUSTOMER} AND pg_sleep(60) IS NULL", query_timeout="200ms")
    assert (row.status, row.limit_reached, row.l2_btree_recall) == ("success", "query_timeout", 1)


def test_the_statement_limit_covers_planning_and_a_lock_is_not_waited_for(owner):
    owner.run(
        "CREATE FUNCTION slow() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1 FROM pg_sleep(60)'"
    )
    add(owner, plan="SELECT slow()", lock="TABLE colour")
    with owner.as_role(owner.role) as other:
        other.run("BEGIN", "LOCK colour")
        rows = results(owner, run(owner, eval_statement_timeout="500ms", lock_timeout="20ms"))
    assert {name: (row.status, row.limit_reached) for name, row in rows.items()} == {
        "plan": ("timeout", "eval_statement_timeout"),
        "lock": ("timeout", "lock_timeout"),
    }


def test_a_silent_model_is_a_timeout_and_the_rules_advice_is_still_costed(owner):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        row = evaluated(owner, BY_CUSTOMER, llm_model="m", llm_base_url=url, llm_timeout="300ms")
    assert (row.status, row.limit_reached, row.model_error) == ("timeout", "llm_timeout", "timeout")
    assert row.model == owner.value("SELECT model FROM surgeon.eval_runs") == "m"
    assert row.surgeon_combined_cost < row.b1_cost


def test_a_cancel_ends_the_call_and_records_nothing_for_its_query(owner):
    add(owner, q=GATED)
    close_gate(owner)
    run_id = start(owner)
    with worker(owner, run_id) as (pid, call):
        sleeps = "SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'"
        wait_until(lambda: owner.rows(sleeps, pid))
        owner.rows("SELECT pg_cancel_backend(%s)", pid)
        assert isinstance(call.exception(), psycopg.errors.QueryCanceled)
    assert results(owner, run_id) == {}


def test_a_bad_call_raises_with_a_hint_and_starts_nothing(owner):
    add(owner, q=BY_KEY)
    run_id = start(owner, max_indexes=1)
    for sql, sqlstate in {
        "CALL surgeon.run_eval('nothing')": "P0002",
        "CALL surgeon.run_eval(NULL)": "P0002",
        "CALL surgeon.run_eval('w', run_id => 'nosuch')": "P0002",
        """CALL surgeon.run_eval('w', '{"trail": "none"}')""": "22023",
        """CALL surgeon.run_eval('w', '{"params": [1]}')""": "22023",
        f"CALL surgeon.run_eval('other', run_id => '{run_id}')": "22023",
        f"""CALL surgeon.run_eval('w', '{{"max_indexes": 2}}', '{run_id}')""": "22023",
        "BEGIN; CALL surgeon.run_eval('w')": "2D000",
        "DROP EXTENSION hypopg; SELECT surgeon.start_eval('w')": "55000",
    }.items():
        with pytest.raises(psycopg.Error) as caught:
            owner.run(sql)
        owner.run("ROLLBACK")
        assert (caught.value.sqlstate, bool(caught.value.diag.message_hint)) == (sqlstate, True)
    assert owner.tuples("SELECT run_id, done FROM surgeon.eval_runs") == [(run_id, 0)]
    assert run(owner, run_id=run_id, max_indexes=1) == run_id


def test_a_role_sees_and_resumes_only_its_own_runs(owner):
    add(owner, q=BY_KEY)
    superusers = start(owner)
    with owner.as_role("reader") as reader:
        readers = evaluated(reader, BY_CUSTOMER).run_id
        for relation in ("runs", "run_items", "run_progress", "eval_results", "eval_summary"):
            assert reader.tuples(f"SELECT run_id FROM surgeon.{relation}") == [(readers,)]
        for forgery in (
            f"INSERT INTO surgeon.run_items VALUES ('{superusers}', 2, 'x', '{{}}')",
            "INSERT INTO surgeon.runs SELECT 'forged', kind, subject, 'postgres', now(), options,"
            " model, git_commit, server_version, search_path, cost_settings FROM surgeon.runs",
            """CALL surgeon.run_eval('w', '{"llm_model": "m"}')""",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.run(forgery)
        reader.run("DELETE FROM surgeon.runs")
        unfinished = start(reader)
    assert owner.value("SELECT count(*) FROM surgeon.eval_results") == 0
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="belongs to role reader"):
        run(owner, run_id=unfinished)


def test_a_superuser_skips_other_roles_statements_once_they_own_a_function(owner):
    add(owner, q=BY_KEY)
    with owner.as_role("reader") as reader:
        add(reader, q="SELECT 1")
    statuses = {name: row.status for name, row in results(owner, run(owner)).items()}
    assert statuses == {"q (postgres)": "success", "q (reader)": "success"}

    owner.run("CREATE FUNCTION f() RETURNS int RETURN 1", "ALTER FUNCTION f OWNER TO reader")
    rows = results(owner, run(owner))
    assert (rows["q (postgres)"].status, rows["q (reader)"].b1_cost) == ("success", None)
    assert any("trust_other_roles" in notice for notice in owner.notices)
    assert results(owner, run(owner, trust_other_roles=True))["q (reader)"].status == "success"


def test_a_superuser_runs_no_side_effect_of_another_roles_statement(owner):
    owner.run("CREATE SEQUENCE tally")
    with owner.as_role("reader") as reader:
        add(reader, q="SELECT nextval('tally')")
    row = results(owner, run(owner, execute_writes=True))["q"]
    assert (row.status, row.sqlstate) == ("error", "42501")
    assert not owner.value("SELECT is_called FROM tally")

    run(owner, execute_writes=True, trust_other_roles=True)
    assert owner.value("SELECT is_called FROM tally")


def test_objects_on_the_search_path_cannot_replace_the_runners(owner):
    trap = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'hijacked'; END $$"
    add(owner, q="SELECT 1")
    owner.run(
        f"CREATE FUNCTION equal(text, text) RETURNS bool {trap}",
        "CREATE OPERATOR = (leftarg = text, rightarg = text, function = equal)",
        *(
            f"CREATE FUNCTION {signature} {trap}"
            for signature in (
                "format(text, text) RETURNS text",
                "concat(text, text) RETURNS text",
                "quote_literal(text) RETURNS text",
                "json_build_array(text) RETURNS json",
                "clock_timestamp() RETURNS timestamptz",
                "set_config(text, text, bool) RETURNS text",
            )
        ),
        "SET search_path = public, pg_catalog",
    )
    run_id = run(owner)
    assert owner.rows("SELECT * FROM surgeon.summarize()")[0].status == "success"
    owner.run(f"CALL surgeon.assert_no_regression('{run_id}', '{run_id}')")


def test_an_unfinished_run_survives_a_dump(blank):
    add(blank, q="SELECT 1")
    finished, unfinished, copy = run(blank), start(blank), f"{blank.database}_copy"
    blank.run(f"CREATE DATABASE {copy}")
    restore = f"pg_dump {blank.database} | psql -Xq -v ON_ERROR_STOP=1 {copy}"
    subprocess.run(
        restore, shell=True, check=True, env=blank.cluster.environment, capture_output=True
    )
    with type(blank)(blank.cluster, copy, blank.role) as user:
        assert results(user, finished) == results(blank, finished)
        assert results(user, run(user, run_id=unfinished))["q"].status == "success"
        assert user.value("SELECT query FROM surgeon.workload_queries") == "SELECT 1"
