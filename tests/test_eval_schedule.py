import psycopg
import pytest

from tests.evaluations import add, wait_until
from tests.surgeon import User
from tools.cluster import SUPERUSER, has_library, private_cluster

NEVER = "0 0 31 2 *"
SECRET = "s3cret"
needs_cron = pytest.mark.skipif(
    not (has_library("pg_cron") and has_library("hypopg")), reason="no pg_cron or hypopg"
)


@pytest.fixture(scope="module")
def cron():
    """A superuser in pg_cron's database, on a server that these tests may restart."""
    with private_cluster({"shared_preload_libraries": "pg_cron"}) as cluster:
        with User(cluster, "postgres", SUPERUSER) as user:
            user.run("CREATE ROLE dashboard LOGIN", "CREATE ROLE analyst LOGIN")
            user.run("""CREATE DATABASE "it's" """, "CREATE EXTENSION pg_cron")
            user.run(f"ALTER SYSTEM SET cron.host = '{cluster.home}'")
        for database in ("postgres", "it's"):
            with User(cluster, database, SUPERUSER) as user:
                user.run(
                    "CREATE EXTENSION sql_surgeon CASCADE",
                    "CREATE EXTENSION hypopg",
                    "SELECT surgeon.grant_read('dashboard'), surgeon.grant_usage('analyst')",
                    "CREATE TABLE t AS SELECT md5(i::text) AS s FROM generate_series(1, 50000) i",
                    "ANALYZE t",
                )
                add(user, "o'clock", good=f"SELECT * FROM t WHERE s = '{SECRET}'")
                add(user, "o'clock", bad=f"SELECT '{SECRET}'::int")
        restart(cluster)
        yield cluster


def restart(cluster):
    cluster.run("pg_ctl", "restart", "--wait", "-D", cluster.data, "-l", cluster.home / "log")


def schedule(user, when, options="{}"):
    return user.value("SELECT surgeon.schedule_eval('o''clock', %s, %s)", when, options)


def unschedule(user):
    return user.value("SELECT surgeon.unschedule_eval('o''clock')")


def jobs(cluster):
    with User(cluster, "postgres", SUPERUSER) as user:
        return user.rows("SELECT * FROM cron.job")


@needs_cron
@pytest.mark.parametrize(("database", "background"), [("postgres", "on"), ("it's", "off")])
def test_pg_cron_runs_an_evaluation_and_a_dashboard_reads_it(cron, database, background):
    with User(cron, database, SUPERUSER) as user:
        user.run(f"ALTER SYSTEM SET cron.use_background_workers = {background}")
        schedule(user, "@reboot", '{"max_indexes": 1}')  # sooner than the next minute
    restart(cron)
    with User(cron, database, "dashboard") as dashboard:
        [run] = wait_until(lambda: dashboard.rows("SELECT * FROM surgeon.eval_trend"))
        assert (run.success_rate, run.median_f1, run.gin_method) == (0.5, 1, "stand_in")
        assert dashboard.value("SELECT options FROM surgeon.eval_runs") == {"max_indexes": 1}
        assert len(dashboard.rows("SELECT * FROM surgeon.summarize()")) == 2
        dashboard.run(f"CALL surgeon.assert_no_regression('{run.run_id}', '{run.run_id}')")
        readable = dashboard.tuples(
            "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'surgeon'::regnamespace"
            " AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT')"
        )
        assert ("surgeon.eval_results",) in readable
        assert SECRET not in str([dashboard.rows(f"TABLE {name}") for (name,) in readable])
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            dashboard.run("CALL surgeon.run_eval('w')")
    with User(cron, database, SUPERUSER) as user:
        assert unschedule(user)


@needs_cron
@pytest.mark.parametrize("database", ["postgres", "it's"])
def test_a_workload_has_one_job_and_a_bad_call_makes_none(cron, database):
    with User(cron, database, SUPERUSER) as user:
        before = user.traces()
        for arguments in (["at three"], [None], [NEVER, '{"trail": 1}']):
            with pytest.raises(psycopg.errors.InvalidParameterValue) as caught:
                schedule(user, *arguments)
            assert caught.value.diag.message_hint
        assert jobs(cron) == []
        job = schedule(user, "0 0 30 2 *")
        assert schedule(user, NEVER) == job
        assert [(j.jobid, j.schedule, j.database) for j in jobs(cron)] == [(job, NEVER, database)]
        assert [unschedule(user), unschedule(user), jobs(cron)] == [True, False, []]
        after = user.traces()
        assert all(after[kind] == before[kind] for kind in ("extensions", "settings", "relations"))


@needs_cron
def test_an_ordinary_role_is_given_the_statement_for_the_other_database(cron):
    with User(cron, "it's", "analyst") as analyst:
        add(analyst, "o'clock", q="SELECT 1")
        with pytest.raises(psycopg.errors.InsufficientPrivilege) as caught:
            schedule(analyst, NEVER)
    with User(cron, "postgres", SUPERUSER) as user:
        user.run("BEGIN", caught.value.diag.message_hint.partition("run: ")[2])
        assert user.tuples("SELECT database, username FROM cron.job") == [("it's", "analyst")]
        user.run("ROLLBACK")


def test_without_pg_cron_the_error_says_how_to_set_it_up(blank):
    add(blank, "o'clock", q="SELECT 1")
    with pytest.raises(psycopg.Error) as caught:
        schedule(blank, NEVER, '{"trial": "in_place"}')
    assert "CREATE EXTENSION pg_cron" in caught.value.diag.message_hint
