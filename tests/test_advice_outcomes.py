"""What comes of advice once it is applied."""

import json

import pytest

from tests.watching import LOOK_UP, call, intervals, snapshot

pytestmark = pytest.mark.needs("pg_stat_statements")

FLUSH = "SELECT pg_stat_force_next_flush()"
BY_ID = "SELECT * FROM item WHERE id = {}"
LOAD = "INSERT INTO item SELECT i, i * 7919 % 9973, '' FROM generate_series(1, 3000) i"


def outcome(user, kind="index"):
    [row] = user.rows("SELECT * FROM surgeon.advice_outcomes WHERE kind = %s", kind)
    return row


def test_a_helpful_index_from_pending_to_reverted(watcher):
    intervals(watcher, 1, LOOK_UP)
    advised = watcher.diagnose(LOOK_UP.format(5))
    watcher.run("CREATE INDEX other ON item (id)")
    snapshot(watcher)
    assert outcome(watcher)[:3] == (advised.record.id, advised.statements("index")[0], "pending")

    watcher.run('CREATE INDEX "my own" ON item (n)')
    snapshot(watcher)
    assert (outcome(watcher).state, outcome(watcher).ms_after) == ("applied", None)

    intervals(watcher, 1, LOOK_UP)
    row = outcome(watcher)
    assert row.state == "confirmed"
    assert row.ms_after < row.ms_before
    assert "Its state is confirmed" in watcher.diagnose(LOOK_UP.format(9)).notes

    watcher.run(row.undo_sql)
    assert "Seq Scan" in watcher.scans(LOOK_UP.format(5))
    snapshot(watcher)
    assert (outcome(watcher).state, outcome(watcher).undo_sql) == ("reverted", None)


def test_advice_that_was_applied_before_the_first_snapshot(watcher):
    watcher.diagnose(LOOK_UP.format(5)).apply()
    intervals(watcher, 2, LOOK_UP)
    assert outcome(watcher).state == "confirmed"


def test_an_index_is_unused_until_something_scans_it(watcher):
    watcher.run("CREATE INDEX ON item (id)")
    intervals(watcher, 1, LOOK_UP, BY_ID)
    watcher.diagnose(LOOK_UP.format(5)).apply()
    snapshot(watcher)
    snapshot(watcher)
    assert outcome(watcher).state == "applied"  # an idle database shows nothing
    intervals(watcher, 1, BY_ID)
    assert outcome(watcher).state == "unused"
    intervals(watcher, 1, LOOK_UP)
    assert outcome(watcher).state == "confirmed"


def test_an_index_that_costs_its_writers_more_than_it_saves(watcher):
    watcher.diagnose(LOOK_UP.format(5))
    intervals(watcher, 1, LOAD)
    watcher.run("CREATE INDEX ON item (n)")
    intervals(watcher, 2, LOAD)
    assert outcome(watcher).state == "harmful"
    assert "the write" in outcome(watcher).detail


def test_an_index_that_lures_another_query(watcher):
    watcher.run("UPDATE item SET id = -1 WHERE n > 39000", "CREATE INDEX ON item (id)")
    watcher.settle()
    lured = "SELECT * FROM item WHERE id < 0 ORDER BY n LIMIT 1"
    watcher.try_fix(LOOK_UP.format(5), "CREATE INDEX ON item (n)")
    intervals(watcher, 1, LOOK_UP, lured)
    watcher.run("CREATE INDEX ON item (n)")
    intervals(watcher, 2, LOOK_UP, lured)
    row = outcome(watcher)
    assert (row.state, row.ms_after < row.ms_before) == ("harmful", True)
    assert "the query" in row.detail


def test_a_rewrite_is_noticed_when_its_text_runs(watcher):
    watcher.run("CREATE INDEX ON item (n)")
    slow = "SELECT * FROM item WHERE n + 0 = {}"
    intervals(watcher, 1, slow)
    watcher.try_fix(slow.format(5), rewrite=LOOK_UP.format(5))
    intervals(watcher, 1, slow)
    assert outcome(watcher, "rewrite").state == "pending"
    intervals(watcher, 1, LOOK_UP)
    assert outcome(watcher, "rewrite").state == "confirmed"


def test_a_workloads_index_on_a_partitioned_table(watcher):
    watcher.run(
        "CREATE TABLE part (LIKE item) PARTITION BY HASH (id)",
        *(f"CREATE TABLE part{r} PARTITION OF part FOR VALUES WITH (MODULUS 2, REMAINDER {r})" for r in (0, 1)),
        "INSERT INTO part TABLE item",
    )  # fmt: skip
    watcher.settle()
    query = "SELECT * FROM part WHERE n = {}"
    intervals(watcher, 1, query)
    watcher.run("SELECT * FROM surgeon.advise_workload()", "CREATE INDEX mine ON part (n)")
    intervals(watcher, 2, query)
    assert outcome(watcher).state == "confirmed"
    watcher.run(outcome(watcher).undo_sql)
    assert watcher.rows("SELECT FROM pg_indexes WHERE tablename ~ '^part'") == []


def test_a_superuser_follows_another_roles_advice_and_survives_a_forged_one(watcher):
    with watcher.as_role("reader") as reader:
        record = reader.diagnose(LOOK_UP.format(5)).record
        reader.run(
            f"INSERT INTO surgeon.recommendations VALUES ({record.id}, 9, 'drop', 'estimated', '', '',"
            """ NULL, NULL, 'rules', '{"type": "AddIndex", "schema": "public", "table": "item", "keys": 1}')"""
        )
        call(reader, LOOK_UP)
        snapshot(watcher)
        watcher.run("CREATE INDEX ON item (n)")
        call(reader, LOOK_UP)
        snapshot(watcher)
        assert (outcome(reader).state, outcome(reader, "drop").state) == ("confirmed", "pending")


def test_statistics_under_another_name_and_an_analyze(watcher):
    watcher.table("pair", "i % 1000 AS a, i % 1000 AS b")
    query = "SELECT * FROM pair WHERE a = 1 AND b = 1"
    changes = [
        {"type": "AddStatistics", "keys": ["a", "b"], "target": None, "n_distinct": None},
        {"type": "Analyze"},
    ]
    record = watcher.diagnose(query, max_indexes=0).record
    watcher.run("DELETE FROM surgeon.recommendations")
    for position, change in enumerate(changes):
        watcher.rows(
            "INSERT INTO surgeon.recommendations VALUES"
            " (%s, %s, 'statistics', 'estimated', '', '', NULL, NULL, 'rules', %s) RETURNING 1",
            record.id, position, json.dumps({"schema": "public", "table": "pair", **change}),
        )  # fmt: skip
    states = "SELECT state, undo_sql FROM surgeon.advice_outcomes ORDER BY position"
    snapshot(watcher)
    assert watcher.tuples(states) == [("pending", None)] * 2
    watcher.run("CREATE STATISTICS mine ON b, a FROM pair", "ANALYZE pair")
    snapshot(watcher)
    undo = "DROP STATISTICS IF EXISTS public.mine;"
    assert watcher.tuples(states) == [("applied", undo), ("applied", None)]


def test_the_advice_for_a_regression_is_followed_though_its_values_are_unknown(watcher):
    query = "SELECT pad || 'x' FROM item WHERE n = {} AND now() > timestamptz '2001-01-01'"
    watcher.run("CREATE INDEX lost ON item (n)")
    intervals(watcher, 2, query)
    watcher.run("DROP INDEX lost")
    intervals(watcher, 1, query)
    watcher.run(outcome(watcher).sql)
    intervals(watcher, 2, query)
    assert outcome(watcher).state == "confirmed"


def state_after(user, kind, *statements):
    """No call of the advised statement follows the change, so no timing decides the state."""
    user.run(*statements)
    snapshot(user)
    return outcome(user, kind).state


def store_advice(user, query, kind, change, undo):
    """Makes this change the only advice for the query, so that no timing decides it."""
    record = user.diagnose(query, max_indexes=0).record
    user.run("DELETE FROM surgeon.recommendations")
    user.rows(
        "INSERT INTO surgeon.recommendations VALUES"
        " (%s, 0, %s, 'measured', '', '', NULL, NULL, 'rules', %s, %s) RETURNING 1",
        record.id, kind, json.dumps(change), [undo],
    )  # fmt: skip


def test_a_functions_definition_is_applied_reverted_and_dropped(watcher):
    watcher.run(
        "CREATE INDEX ON item (n)",
        "CREATE FUNCTION wanted(k int) RETURNS int LANGUAGE plpgsql AS 'BEGIN k := k + 1; RETURN k; END'",
    )
    watcher.diagnose("SELECT * FROM item WHERE n = wanted(20)")
    row = outcome(watcher, "definition")
    assert state_after(watcher, "definition") == "pending"
    assert state_after(watcher, "definition", "ALTER FUNCTION wanted COST 7") == "pending"
    assert state_after(watcher, "definition", row.sql) == "applied"
    assert state_after(watcher, "definition", outcome(watcher, "definition").undo_sql) == "reverted"
    assert state_after(watcher, "definition", "DROP FUNCTION wanted") == "reverted"


VIEW = "CREATE OR REPLACE VIEW thing AS SELECT {} FROM item WHERE {}"
BODY = "CREATE OR REPLACE FUNCTION thing(k int) RETURNS bigint LANGUAGE sql AS $$ SELECT {} $$"
ANTI_JOIN = "NOT EXISTS (SELECT 1 FROM item other WHERE other.n = item.id)"
POLICY = "ALTER POLICY thing ON item USING ({})"


@pytest.mark.parametrize(
    ("kind", "old", "advised", "unrelated"),
    [
        ("view", VIEW.format("id", "id NOT IN (SELECT n FROM item)"), VIEW.format("id", ANTI_JOIN), VIEW.format("id", "id NOT IN (SELECT n FROM item) AND pad > 'a'")),
        ("view", VIEW.format("DISTINCT id", "n > 1"), VIEW.format("id", "n > 1"), VIEW.format("DISTINCT id", "n > 2")),
        ("function", BODY.format("count(*) FROM item WHERE n + 1 = k"), BODY.format("count(*) FROM item WHERE n = k::int8 - 1"), BODY.format("sum(id) FROM item WHERE n + 1 = k")),
        ("function", "ALTER FUNCTION thing RESET work_mem", "ALTER FUNCTION thing SET work_mem = '64MB'", "ALTER FUNCTION thing STABLE"),
        ("function", "ALTER FUNCTION thing PARALLEL UNSAFE", "ALTER FUNCTION thing PARALLEL SAFE", "ALTER FUNCTION thing STRICT"),
        ("policy", POLICY.format("n = thing(1)"), POLICY.format("n = (SELECT thing(1))"), POLICY.format("n = thing(1) OR id = 0")),
    ],
)  # fmt: skip
def test_another_edit_is_not_taken_for_an_advised_definition(
    watcher, kind, old, advised, unrelated
):
    watcher.run(BODY.format("k"), "CREATE POLICY thing ON item", old)
    oid, sql = watcher.rows(
        {
            "view": "SELECT oid::int8, pg_get_viewdef(oid) FROM pg_class WHERE relname = 'thing'",
            "function": "SELECT oid::int8, pg_get_functiondef(oid) FROM pg_proc WHERE proname = 'thing'",
            "policy": "SELECT oid::int8, pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polname = 'thing'",
        }[kind]
    )[0]  # fmt: skip
    before = {"kind": kind, "oid": oid, "sql": sql}
    change = {"type": "Redefine", "sql": advised, "undo": old, "before": before}
    store_advice(watcher, LOOK_UP.format(5), "definition", change, old)
    assert state_after(watcher, "definition", unrelated) == "pending"
    assert state_after(watcher, "definition", advised) == "applied"


def test_a_vacuum_is_noticed_and_a_reset_of_the_counters_is_not_one(watcher):
    watcher.run("CREATE TABLE job WITH (autovacuum_enabled = off) AS TABLE item", "VACUUM job")
    watcher.run("UPDATE job SET pad = repeat('x', 900)", "DELETE FROM job WHERE id > 400", FLUSH)
    watcher.checkup()
    states = "SELECT state FROM surgeon.advice_outcomes WHERE sql ~ %s"

    def states_after(*statements):
        watcher.run(*statements, FLUSH)
        snapshot(watcher)
        return [watcher.value(states, sql) for sql in ("^VACUUM", "autovacuum_enabled")]

    reset = "SELECT pg_stat_reset_single_table_counters('job'::regclass)"
    assert states_after(reset) == ["pending", "pending"]
    assert states_after("VACUUM job", "VACUUM job") == ["applied", "pending"]
    assert states_after(reset, "ALTER TABLE job RESET (autovacuum_enabled)") == ["applied"] * 2
    undo = watcher.value("SELECT undo_sql FROM surgeon.advice_outcomes WHERE undo_sql IS NOT NULL")
    assert states_after(undo) == ["applied", "reverted"]


def test_a_drop_is_applied_and_reverted_and_a_rename_is_no_drop(watcher):
    watcher.table("task", "i % 2 AS done, i AS n, md5(i::text) AS pad")
    watcher.run("CREATE INDEX idle ON task (done)")
    query = "SELECT * FROM task WHERE done = 0 AND n = 4"
    watcher.run(*watcher.try_fix(query, "CREATE INDEX ON task (done, n)").statements("index"))
    assert state_after(watcher, "drop") == "pending"
    assert state_after(watcher, "drop", "ALTER INDEX idle RENAME TO mine") == "pending"
    assert state_after(watcher, "drop", "DROP INDEX mine") == "applied"
    assert state_after(watcher, "drop", outcome(watcher, "drop").undo_sql) == "reverted"


def test_a_setting_is_noticed_however_it_is_spelled(watcher):
    query = "SELECT * FROM item ORDER BY pad OFFSET 39990 + {}"
    watcher.run("SET work_mem = '5MB'")
    intervals(watcher, 1, query, times=1)
    change = {"type": "SetSetting", "name": "work_mem", "value": "32MB"}
    store_advice(watcher, query.format(1), "setting", change, "RESET work_mem")
    alter = f"ALTER ROLE postgres IN DATABASE {watcher.database}"
    another = alter.replace("postgres", "reader", 1)
    assert state_after(watcher, "setting", f"{another} SET work_mem = '32MB'") == "pending"
    assert state_after(watcher, "setting", f"{alter} SET work_mem = '8MB'") == "pending"
    assert state_after(watcher, "setting", f"{alter} SET work_mem = 32768") == "applied"
    assert watcher.value("SHOW work_mem") == "5MB"
    assert state_after(watcher, "setting", f"{alter} RESET work_mem") == "reverted"


def test_a_plan_cache_mode_is_noticed(watcher):
    intervals(watcher, 1, LOOK_UP)
    change = {"type": "SetSetting", "name": "plan_cache_mode", "value": "force_custom_plan"}
    store_advice(watcher, LOOK_UP.format(5), "setting", change, "RESET plan_cache_mode")
    alter = f"ALTER DATABASE {watcher.database} SET plan_cache_mode = "
    assert state_after(watcher, "setting", f"{alter} force_generic_plan") == "pending"
    assert state_after(watcher, "setting", f"{alter} force_custom_plan") == "applied"


def test_checkup_does_not_call_a_confirmed_index_unused(watcher):
    watcher.run("CREATE INDEX idle ON item (pad)")
    watcher.diagnose(LOOK_UP.format(5))
    watcher.run('CREATE INDEX "My own" ON item (n)')
    snapshot(watcher)

    def drops():
        return [sql.split(".")[-1] for sql in sorted(watcher.checkup().statements("drop"))]

    assert drops() == ['"My own"', "idle"]
    # As after a crash, which resets the counters of scans.
    watcher.run("UPDATE surgeon._outcomes SET state = 'confirmed'")
    assert drops() == ["idle"]
