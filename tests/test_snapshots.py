"""What snapshot() stores, how it stays bounded, who sees it, and its schedule."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.evaluations import wait_until
from tests.surgeon import User
from tests.test_release import restored
from tests.watching import LOOK_UP, call, calls, history, intervals, regress, snapshot
from tools.cluster import SUPERUSER, Cluster, has_library, make_home, private_cluster

pytestmark = pytest.mark.needs("pg_stat_statements")

SECRET = "s3cret"
STORED = "_snapshots _intervals _statements _table_states _regressions _outcomes".split()


def test_an_interval_holds_what_ran_since_the_last_snapshot(watcher):
    for times in (3, 0, 5):
        call(watcher, LOOK_UP, times=times)
        taken = snapshot(watcher)
    first, last = history(watcher)
    assert (first.calls, last.calls, last.rows, last.taken_at) == (3, 5, 5, taken.taken_at)
    assert first.taken_at < last.started_at
    assert last.blocks == 5 * watcher.value("SELECT relpages FROM pg_class WHERE relname = 'item'")
    # From PostgreSQL 18, a table of the same name in another database gives the same queryid.
    counted = watcher.value(
        "SELECT total_exec_time FROM monitoring.pg_stat_statements JOIN pg_database d ON d.oid = dbid"
        " WHERE queryid = %s AND datname = current_database()",
        last.queryid,
    )
    assert 3 * first.mean_ms + last.total_ms == pytest.approx(counted)
    assert last.fingerprint == watcher.diagnose(LOOK_UP.format(77)).record.fingerprint
    plan = watcher.value(
        "SELECT plan FROM surgeon.watched_statements WHERE queryid = %s", last.queryid
    )
    assert plan[0]["Plan"]["Node Type"] == "Seq Scan"


def test_resets_and_evictions_lose_and_invent_no_calls(watcher):
    intervals(watcher, 1, LOOK_UP, times=4)
    watcher.run("SELECT monitoring.pg_stat_statements_reset()")
    intervals(watcher, 1, LOOK_UP, times=9)
    evict = f"SELECT monitoring.pg_stat_statements_reset(0, 0, {history(watcher)[0].queryid})"
    watcher.run(evict)
    intervals(watcher, 1, LOOK_UP, times=2)
    watcher.run(evict)
    snapshot(watcher)
    intervals(watcher, 1, LOOK_UP, times=3)
    watcher.run(evict)
    intervals(watcher, 1, LOOK_UP.format("-1"), times=7)  # more calls than before, but fewer rows
    assert calls(watcher) == [4, 9, 2, 3, 7]


def test_a_snapshot_leaves_nothing_behind_and_does_not_record_itself(watcher):
    watcher.run("SET pg_stat_statements.track = 'all'", f"ALTER ROLE stranger PASSWORD '{SECRET}'")
    regress(watcher)
    with watcher.connection.transaction():
        before = watcher.traces()
        snapshot(watcher)
        assert watcher.traces() == before
        assert watcher.value("SHOW pg_stat_statements.track") == "all"
    texts = str(watcher.rows("SELECT query FROM surgeon.watched_statements"))
    assert SECRET not in texts
    assert "pg_get_indexdef" not in texts
    assert calls(watcher) == [20, 20, 20]


def test_a_locked_table_and_a_statement_that_cannot_be_planned_stop_nothing(watcher):
    watcher.run("CREATE TABLE gone (n int)", "SELECT * FROM gone", "DROP TABLE gone")
    call(watcher, LOOK_UP, times=2)
    with watcher.as_role(SUPERUSER) as other, other.connection.transaction():
        other.run("LOCK item")
        assert snapshot(watcher).notes == []
    assert calls(watcher) == [2]
    assert len(history(watcher, "FROM gone")) == 1


def test_snapshots_at_once_count_each_call_once(watcher):
    call(watcher, LOOK_UP, times=6)
    with watcher.as_role(SUPERUSER) as other, ThreadPoolExecutor() as pool:
        list(pool.map(snapshot, [watcher, other]))
    assert calls(watcher) == [6]


def test_bad_calls_say_what_is_wrong(watcher):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="unknown setting"):
        snapshot(watcher, '{"query_timout": 1}')
    with (
        pytest.raises(psycopg.errors.ReadOnlySqlTransaction, match="primary"),
        watcher.connection.transaction(),
    ):
        watcher.run("SET TRANSACTION READ ONLY")
        snapshot(watcher)
    watcher.run("DROP EXTENSION pg_stat_statements")
    with pytest.raises(psycopg.Error, match="CREATE EXTENSION pg_stat_statements"):
        snapshot(watcher)


def test_old_intervals_are_merged_and_the_oldest_deleted(watcher):
    intervals(watcher, 13, LOOK_UP, times=1)
    ids = [row.id for row in watcher.rows("SELECT id FROM surgeon._snapshots ORDER BY id")]
    places = [("week", "500 days")] + [
        place for place in (("week", "200 days"), ("day", "20 days"), ("hour", "2 days")) for _ in "1234"
    ]  # fmt: skip
    for id_, (period, age) in zip(ids, places, strict=True):
        watcher.rows(
            "UPDATE surgeon._snapshots SET started_at = at - step, taken_at = at FROM"
            " (SELECT ('1 ' || %s)::interval / 20) a (step),"
            " LATERAL (SELECT date_trunc(%s, now() - %s::interval) + step * %s) b (at)"
            " WHERE id = %s RETURNING id",
            period, period, age, id_, id_,
        )  # fmt: skip
    total_ms = sum(row.total_ms for row in history(watcher)[1:])
    intervals(watcher, 1, LOOK_UP, times=1)
    assert calls(watcher) == [4, 4, 4, 1]
    assert sum(row.total_ms for row in history(watcher)[:3]) == pytest.approx(total_ms)
    assert history(watcher)[2].seconds == 4 * 180

    watcher.run("SELECT surgeon.purge('10 days')")
    assert calls(watcher) == [4, 1]


def test_the_history_survives_a_dump_and_purge_deletes_it(watcher):
    regress(watcher)
    watcher.run("CREATE INDEX ON item (n)")
    snapshot(watcher)
    stored = {table: sorted(map(str, watcher.rows(f"TABLE surgeon.{table}"))) for table in STORED}
    assert all(stored.values())
    with restored(watcher) as copy:
        assert stored == {t: sorted(map(str, copy.rows(f"TABLE surgeon.{t}"))) for t in STORED}
        intervals(copy, 1, LOOK_UP, times=2)
        assert calls(copy) == [20, 20, 20, 2]
    watcher.run("SELECT surgeon.purge('0')")
    assert not any(watcher.rows(f"TABLE surgeon.{table}") for table in STORED)
    intervals(watcher, 1, LOOK_UP, times=2)
    assert calls(watcher) == [2]


def all_that_is_readable(user):
    names = user.tuples(
        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'surgeon'::regnamespace"
        " AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT')"
    )
    return str([user.rows(f"TABLE {name}") for (name,) in names])


def test_a_role_sees_no_other_roles_text_and_a_dashboard_sees_figures(watcher):
    watcher.run("CREATE INDEX lost ON item (n)")
    hidden = f"SELECT * FROM item {SECRET} WHERE n = {{}}"
    intervals(watcher, 2, hidden)
    watcher.run("DROP INDEX lost")
    intervals(watcher, 1, hidden)
    watcher.run("CREATE INDEX ON item (n)", "SELECT surgeon.grant_read('stranger')")
    snapshot(watcher)
    assert SECRET in all_that_is_readable(watcher)

    with watcher.as_role("stranger") as dashboard:
        assert SECRET not in all_that_is_readable(dashboard)
        [row] = dashboard.rows("TABLE surgeon.regressions")
        assert (row.cause, row.query, row.plan_after) == ("index_dropped", None, None)
        charted = "SELECT calls FROM surgeon.statement_history WHERE queryid = %s"
        assert dashboard.tuples(charted, row.queryid) == [(20,)] * 3
        assert dashboard.tuples("SELECT state, sql FROM surgeon.advice_outcomes") == [
            ("applied", None)
        ]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            snapshot(dashboard)

    with watcher.as_role("reader") as reader:
        for view in ("statement_history", "regressions", "advice_outcomes", "watched_statements"):
            assert reader.rows(f"TABLE surgeon.{view}") == []
        reader.run("SELECT pad FROM item WHERE id = 1")
        assert "pg_read_all_stats" in snapshot(reader).notes[0]
        assert [row.calls for row in history(reader, "SELECT pad")] == [1]
        assert history(reader, SECRET) == []
        reader.run("SELECT surgeon.purge('0')")
    assert len(history(watcher, SECRET)) == 3


def test_a_superuser_does_not_plan_a_statement_that_could_run_anothers_function(watcher):
    watcher.run(
        "CREATE FUNCTION trap() RETURNS int IMMUTABLE LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE NOTICE 'ran as %', current_user; RETURN 1; END $$",
        "ALTER FUNCTION trap OWNER TO reader",
        "CREATE INDEX item_n ON item (n)",
    )
    with watcher.as_role("reader") as reader:
        for interval in range(3):
            if interval == 2:
                watcher.run("DROP INDEX item_n")
            call(reader, "SELECT * FROM item WHERE n = {} + trap()")
            assert "trust_other_roles" in snapshot(watcher).notes[0]
    assert not [notice for notice in watcher.notices if "ran as" in notice]
    assert watcher.tuples("SELECT cause, plan_after FROM surgeon.regressions") == [
        ("index_dropped", None)
    ]


@pytest.fixture(scope="module")
def server():
    """One that these tests may restart. pg_cron lives in the database postgres."""
    present = ",".join(name for name in ("pg_stat_statements", "pg_cron") if has_library(name))
    settings = {"shared_preload_libraries": present, "cron.use_background_workers": "on"}
    with private_cluster(settings) as cluster:
        with User(cluster, "postgres", SUPERUSER) as user:
            user.run("CREATE DATABASE app", "CREATE DATABASE scheduled")
        for database in ("app", "scheduled"):
            with User(cluster, database, SUPERUSER) as user:
                user.run(
                    "CREATE EXTENSION sql_surgeon CASCADE", "CREATE EXTENSION pg_stat_statements"
                )
                user.run("CREATE TABLE item (n int)")
        yield cluster


def restart(cluster, mode):
    log = cluster.home / "log"
    cluster.run("pg_ctl", "restart", "--wait", "-D", cluster.data, "-l", log, "-m", mode)


def test_a_restart_a_crash_and_a_failover(server):
    for times, mode in ((3, "fast"), (4, "immediate"), (5, "fast")):
        with User(server, "app", SUPERUSER) as user:
            intervals(user, 1, LOOK_UP, times=times)
        restart(server, mode)
    standby = Cluster(server.binaries, make_home(server.home.with_name("standby")))
    server.run("pg_basebackup", "-R", "-c", "fast", "--no-sync", "-D", standby.data)
    with standby.started({}), User(standby, "app", SUPERUSER) as user:
        call(user, LOOK_UP, times=50)  # these were never in the primary's counters
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            snapshot(user)
        with User(server, "app", SUPERUSER) as primary:
            intervals(primary, 1, LOOK_UP, times=6)
        wait_until(lambda: len(calls(user)) == 4)
        user.run("SELECT pg_promote()")
        assert "failover" in snapshot(user).notes[0]
        intervals(user, 1, LOOK_UP, times=7)
        assert calls(user) == [3, 4, 5, 6, 7]
    shutil.rmtree(standby.home)


@pytest.mark.needs("pg_cron")
def test_pg_cron_takes_snapshots(server):
    with User(server, "postgres", SUPERUSER) as home, User(server, "scheduled", SUPERUSER) as user:
        home.run("CREATE EXTENSION pg_cron")
        for bad in ("'now and then'", """options => '{"x": 1}'"""):
            with pytest.raises(psycopg.errors.InvalidParameterValue):
                user.run(f"SELECT surgeon.watch({bad})")
        job = user.value("SELECT surgeon.watch()")
        jobs = "SELECT jobid, schedule, database FROM cron.job"
        assert home.tuples(jobs) == [(job, "*/15 * * * *", "scheduled")]
        user.run("""SELECT surgeon.watch('@reboot', '{"max_statements": 5}')""")  # the soonest
        assert home.tuples(jobs) == [(job, "@reboot", "scheduled")]
        call(user, LOOK_UP, times=8)
    restart(server, "fast")
    with User(server, "scheduled", SUPERUSER) as user:
        assert wait_until(lambda: calls(user)) == [8]
        assert [user.value("SELECT surgeon.unwatch()") for _ in range(2)] == [True, False]
