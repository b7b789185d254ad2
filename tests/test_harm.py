"""Advice is for the statement, whatever its values, and does not harm its neighbours."""

import psycopg
import pytest

from sql_surgeon.database.remote import RemoteDatabase
from sql_surgeon.settings import Settings
from sql_surgeon.trials.baseline import planned
from sql_surgeon.trials.query import Query
from sql_surgeon.trials.session import open_session
from sql_surgeon.tuning.values import other_values

TAB = "SELECT * FROM ticket WHERE tenant = 1 AND state = {} ORDER BY changed DESC LIMIT 25"
LATEST = """SELECT m.id, max(v.at) AS latest FROM member m LEFT JOIN visit v ON v.member_id = m.id
WHERE m.tenant = {} GROUP BY m.id ORDER BY 2 DESC NULLS LAST, 1 LIMIT 15"""
ALL_AT_ONCE = """SELECT m.id, v.latest FROM member m
LEFT JOIN (SELECT member_id, max(at) AS latest FROM visit GROUP BY 1) v ON v.member_id = m.id
WHERE m.tenant = {} ORDER BY 2 DESC NULLS LAST, 1 LIMIT 15"""
NEWEST = "SELECT * FROM event WHERE tenant = {} ORDER BY at DESC LIMIT 25"
TENANT = "CASE WHEN i % 3 = 0 THEN 1 ELSE 2 + abs(hashint4(i)) % 900 END AS tenant"


@pytest.fixture
def desk(blank):
    state = "CASE WHEN i % 31 = 0 THEN 'open' WHEN i % 89 = 0 THEN 'held' ELSE 'done' END AS state"
    blank.table("ticket", f"{TENANT}, {state}, abs(hashint4(-i)) AS changed, md5(i::text)", 90_000)
    return blank


def test_an_index_serves_every_value_of_a_label(desk):
    result = desk.diagnose(TAB.format("'open'"))
    assert all(f"state = '{state}'" in result.notes for state in ("done", "held"))
    result.apply()
    for state in ("'open'", "'done'", "'held'"):
        assert not desk.scans(TAB.format(state)) & {"Sort", "Seq Scan"}


def test_without_other_values_the_small_index_will_do(desk):
    result = desk.diagnose(TAB.format("'open'"), other_values=0)
    assert "WHERE state = 'open'" in result.indexes[0]
    assert "other_values_checked" not in result.codes


def test_the_callers_own_other_values_are_used(desk):
    result = desk.diagnose(TAB.format("$1"), params=["open"], other_params=[["held"]])
    assert "with $1 = 'held'" in result.notes
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="as long as"):
        desk.diagnose(TAB.format("$1"), params=["open"], other_params=[["held", 2]])


def test_a_parameter_gets_other_values_from_the_statistics(desk):
    assert "state = 'done'" in desk.diagnose(TAB.format("$1"), params=["open"]).notes


@pytest.fixture
def feed(blank):
    """An index on `at` alone suits the large tenant, but a small one would walk far along it."""
    tenant = "CASE WHEN i % 5 < 3 THEN 1 ELSE 2 + abs(hashint4(i)) % 300 END AS tenant"
    blank.table("event", f"{tenant}, i AS at, md5(i::text)", 200_000)
    blank.run("CREATE INDEX ON event (tenant)")
    return blank


@pytest.mark.needs("hypopg")
def test_an_index_that_lures_the_small_tenants_gives_way_to_one_that_serves_all(feed):
    result = feed.diagnose(NEWEST.format(1))
    assert "other_values_on_sample" not in result.codes
    result.apply()
    for tenant in (1, 7):
        [scan] = feed.plan(NEWEST.format(tenant))[0]["Plan"]["Plans"]
        assert scan["Node Type"] == "Index Scan"
        assert "Filter" not in scan


@pytest.mark.parametrize(("rows", "warns"), [(50_000, True), (250_000, False)])
def test_other_values_that_only_a_sample_has_checked_get_a_warning(feed, rows, warns):
    feed.run("DROP EXTENSION IF EXISTS hypopg")
    result = feed.diagnose(NEWEST.format(1), sandbox_rows=rows)
    assert "other_values_checked" in result.codes
    assert ("other_values_on_sample" in result.codes) == warns


@pytest.fixture
def club(blank):
    blank.table("member", f"i AS id, {TENANT}", 30_000)
    blank.table("visit", "1 + abs(hashint4(i)) % 30000 AS member_id, i AS at", 200_000)
    blank.run(
        "ALTER TABLE member ADD PRIMARY KEY (id)",
        "CREATE INDEX ON member (tenant)",
        "CREATE INDEX ON visit (member_id)",
    )
    return blank


def test_a_rewrite_that_harms_a_small_tenant_is_rejected(club):
    slow = LATEST.format(1).replace(
        "max(v.at)", "max(v.at + length(repeat('x', 2000 + m.id % 2)) * 0)"
    )
    result = club.try_fix(slow, rewrite=ALL_AT_ONCE.format(1))
    assert (result.conclusion, result.advice) == ("nothing_helps", [])
    assert "harms_values" in result.codes
    assert "with tenant = " in result.notes
    assert club.try_fix(slow, rewrite=ALL_AT_ONCE.format(1), other_values=0).of("rewrite")


def test_a_unique_column_gets_another_value_only_where_a_scan_could_be_lucky(blank):
    def drawn():
        with open_session(RemoteDatabase(blank.connection, print), Settings()) as session:
            baseline = planned(session, Query("SELECT * FROM note WHERE id = 3"))
            return [int(values.replacement.new) for values in other_values(session, baseline)]

    blank.table("note", "i AS id")
    [middle] = drawn()
    assert 20_000 < middle < 30_000
    blank.run("ALTER TABLE note ADD PRIMARY KEY (id)")
    assert drawn() == []


def test_no_advice_rests_on_a_cost_that_is_known_to_be_wrong(blank):
    """The planner expects a sixth of the rows from the join, which gives nine."""
    group = "CASE WHEN i % 50 = 0 THEN 1000 + i / 50 ELSE i % 150 END"
    blank.table("entry", f"{group} AS batch, i / 150 AS slot, i AS n", 600_000)
    query = """WITH RECURSIVE b (batch) AS (VALUES (7001) UNION ALL SELECT batch + 1 FROM b WHERE batch < 7009)
        SELECT DISTINCT ON (slot) slot, n FROM entry WHERE batch IN (TABLE b) ORDER BY slot, batch, n"""
    blank.run("ALTER TABLE entry ALTER batch SET NOT NULL, ALTER slot SET NOT NULL")
    result = blank.diagnose(query)
    assert "estimated" not in {row.evidence for row in result.of("rewrite")}
    assert {"no_faster", "not_shown_on_copies"} & set(result.codes)
    result = blank.diagnose(query, sandbox_rows=1)
    assert not result.of("rewrite")


@pytest.fixture
def dba(owner):
    owner.run("CREATE EXTENSION pg_stat_statements")
    return owner


def repeat(user, times, template):
    user.run(*(template.format(n) for n in range(1, times + 1)))


@pytest.mark.needs("pg_stat_statements")
def test_an_index_is_charged_for_the_writes_on_record(dba):
    query = "SELECT * FROM purchase WHERE amount = {}"
    repeat(dba, 3, query)
    assert dba.diagnose(query.format(5)).indexes == ["purchase (amount)"]
    repeat(dba, 400, "UPDATE purchase SET amount = amount + 1 WHERE id = {}")
    result = dba.diagnose(query.format(5))
    assert (result.conclusion, result.indexes) == ("undecided", [])
    assert "400 updates of amount" in result.notes
    assert dba.diagnose("SELECT * FROM purchase WHERE customer_id = 5").indexes


@pytest.mark.needs("pg_stat_statements")
@pytest.mark.needs("hypopg")
def test_a_neighbour_whose_plan_would_get_worse_is_named(dba):
    dba.run("CREATE INDEX ON purchase (store)")
    repeat(dba, 20, "SELECT * FROM purchase WHERE store = {} ORDER BY placed_at LIMIT 5")
    result = dba.try_fix(
        "SELECT * FROM purchase ORDER BY placed_at LIMIT 5", "CREATE INDEX ON purchase (placed_at)"
    )
    assert "WHERE store = $1 ORDER BY placed_at" in result.notes


@pytest.mark.needs("pg_stat_statements")
def test_an_index_that_a_neighbour_uses_is_not_dropped(dba):
    dba.table("log", "i AS at, CASE WHEN i > 85000 THEN 0 ELSE i END AS kind", 90_000)
    dba.run("CREATE INDEX by_time ON log (at)", "CREATE INDEX ON log (kind)")
    repeat(dba, 3, "SELECT * FROM log WHERE at = {}")
    result = dba.try_fix(
        "SELECT * FROM log WHERE kind = 0 ORDER BY at LIMIT 1", "DROP INDEX by_time"
    )
    assert not result.advice
    assert "Do not drop by_time" in result.notes


@pytest.mark.needs("pg_stat_statements")
def test_a_superuser_plans_no_neighbour_that_could_run_anothers_function(dba):
    dba.run(
        "CREATE FUNCTION loud() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE 'ran'; RETURN 1; END$$",
        "ALTER FUNCTION loud OWNER TO reader",
    )
    with dba.as_role("reader") as reader:
        reader.run("SELECT * FROM purchase WHERE customer_id = loud()")
    result = dba.diagnose("SELECT * FROM purchase WHERE customer_id = 77")
    assert "neighbours_skipped" in result.codes
    assert "ran" not in dba.notices


@pytest.mark.needs("hypopg")
def test_a_copy_of_the_table_that_does_not_pay_hides_no_plain_index(desk):
    desk.run(
        "CREATE TABLE note AS SELECT tenant, state, changed, md5, 1 AS a, 2 AS b FROM ticket LIMIT 40000",
        "CREATE INDEX ON note (tenant)",
        "VACUUM ANALYZE note",
    )
    query = TAB.format("'open'").replace("ticket", "note")
    assert desk.diagnose(query, execute=False).indexes == ["note (tenant, state, changed DESC)"]
