"""Stored workloads. Without hypopg the same tests run on copies."""

import psycopg
import pytest

from sql_surgeon.database.remote import RemoteDatabase
from sql_surgeon.pipeline.workload import advise_workload
from sql_surgeon.settings import Settings
from sql_surgeon.workloads.record import WorkloadQuery
from tests.tuning import advise, advise_on, statements, store

BY_CUSTOMER = "SELECT * FROM purchase WHERE customer_id = 7"
BY_AMOUNT = "SELECT * FROM purchase WHERE amount = 7"
BY_NAME = "SELECT * FROM customer WHERE name = 'Abc'"
INDEX_BYTES = (
    "SELECT sum(pg_indexes_size(relid)) FROM pg_stat_user_tables WHERE schemaname = 'public'"
)


def test_queries_share_an_index_that_the_planner_then_uses(owner):
    queries = {
        "plain": BY_CUSTOMER,
        "latest": f"{BY_CUSTOMER} ORDER BY placed_at DESC LIMIT 5",
        "joined": "SELECT p.* FROM customer c JOIN purchase p ON p.customer_id = c.id WHERE email = 'Buyer7@Example.com'",
    }
    result = advise_on(owner, queries | {"by_key": "SELECT * FROM purchase WHERE id = 7"})
    assert result.indexes == ["purchase (customer_id)"]
    assert all(name in result.text("index") for name in queries)
    assert "by_key" not in result.text("index")
    assert result.record.cost_after < result.record.cost_before / 10
    result.apply()
    assert not any("Seq Scan" in owner.scans(query) for query in queries.values())
    assert advise(owner, "w").indexes == []


def test_two_indexes_are_merged_into_one(owner):
    owner.table(
        "visit",
        "abs(hashint4(i) % 100) AS site, abs(hashint4(-i) % 50) AS day, md5(i::text) AS page",
    )
    queries = {
        "one": "SELECT page FROM visit WHERE site = 7",
        "both": "SELECT page FROM visit WHERE day = 7 AND site = 7",
    }
    assert advise_on(owner, queries | {"both": (queries["both"], 50)}).indexes == [
        "visit (site, day)"
    ]


@pytest.mark.needs("hypopg")  # on copies, a timing decides which indexes stay
def test_no_advised_index_makes_another_redundant(owner):
    queries = {
        "count": ("SELECT count(*) FROM purchase WHERE store = 7", 20),
        "rows": "SELECT * FROM purchase WHERE store = 7 ORDER BY placed_at LIMIT 5",
        "sum": ("SELECT sum(amount) FROM purchase WHERE store = 7", 5),
    }
    result = advise_on(owner, queries, max_index_mb=100, execute=False)
    result.apply()
    assert all(
        row.indexes and row.cost_after < row.cost_before for row in statements(result).values()
    )
    assert owner.rows("SELECT * FROM surgeon.index_health WHERE kind = 'redundant'") == []


def test_weights_decide_who_gets_the_only_index(reader):
    for heavy, light, index in (
        (BY_AMOUNT, BY_NAME, "purchase (amount)"),
        (BY_NAME, BY_AMOUNT, "customer (name)"),
    ):
        result = advise_on(reader, {"heavy": (heavy, 100), "light": light}, max_indexes=1)
        assert result.indexes == [index]
        assert "would speed up light, but max_indexes" in result.notes
    assert len(advise(reader, "w").indexes) == 2
    assert "within max_indexes" in advise(reader, "w", max_indexes=0).text("summary")


def test_the_built_indexes_fit_max_index_mb(owner):
    queries = {"a": BY_CUSTOMER, "b": BY_AMOUNT, "c": "SELECT * FROM purchase WHERE remark = 'x'"}
    before, result = owner.value(INDEX_BYTES), advise_on(owner, queries, max_index_mb=4.5)
    result.apply()
    assert len(result.indexes) == 2
    assert owner.value(INDEX_BYTES) - before <= 4.5 * 2**20


def test_a_runaway_query_does_not_starve_the_others(reader):
    runaway = "SELECT (SELECT count(*) FROM purchase p WHERE p.customer_id = c.id) FROM customer c"
    result = advise_on(reader, {"runaway": runaway, "other": (BY_AMOUNT, 50)}, query_timeout="1s")
    assert result.indexes == ["purchase (amount)", "purchase (customer_id)"]


def test_a_column_that_the_workload_keeps_changing_gets_no_index(owner):
    update = ("UPDATE purchase SET amount = amount + 1 WHERE id = 7", 1000)
    result = advise_on(owner, {"a": BY_AMOUNT, "b": BY_CUSTOMER, "update": update})
    assert result.indexes == ["purchase (customer_id)"]
    assert "1,000 updates of amount" in result.notes


def test_inserts_are_weighed_against_reads(owner):
    insert = "INSERT INTO purchase SELECT $1, 1, 1, 'open', now(), NULL, 1"
    assert advise_on(owner, {"read": BY_AMOUNT, "write": (insert, 1e6)}).indexes == []
    result = advise_on(owner, {"read": BY_AMOUNT, "write": (insert, 100)})
    assert result.indexes == ["purchase (amount)"]
    assert "charged for 100 written rows" in result.text("index")


def test_the_tables_counters_are_charged_too(blank):
    blank.table("meter", "i AS id, i AS reading", rows=20_000)
    read = {"read": "SELECT * FROM meter WHERE reading = 7"}
    assert advise_on(blank, read).indexes
    blank.run(*["UPDATE meter SET reading = reading + 1"] * 8, "VACUUM FULL meter")
    blank.settle()
    result = advise(blank, "w")
    assert result.indexes == []
    assert "the writes would lose more" in result.notes


def test_a_delete_gets_the_index_for_its_foreign_key(owner):
    result = advise_on(owner, {"delete": "DELETE FROM customer WHERE id = 7"})
    assert result.indexes == ["purchase (customer_id)"]


def test_indexes_that_hypopg_cannot_judge_are_tried_on_copies(reader):
    result = advise_on(
        reader, {"search": "SELECT id FROM article WHERE tags @> $1", "other": BY_AMOUNT}
    )
    assert result.indexes == ["article USING gin (tags)", "purchase (amount)"]
    assert "built on" in result.notes


def test_an_index_that_could_not_be_built_is_not_advised(blank):
    blank.table("form", "CASE WHEN i = 49999 THEN 'x' ELSE i::text END AS code")
    result = advise_on(blank, {"cast": "SELECT * FROM form WHERE code::int = 7"})
    assert result.indexes == []
    assert "invalid input syntax" in result.notes


def test_a_partitioned_table_gets_statements_that_run(blank):
    blank.run(
        "CREATE TABLE p (id int, a int, b text) PARTITION BY HASH (id)",
        *(
            f"CREATE TABLE p{n} PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
            for n in (0, 1)
        ),
        "INSERT INTO p SELECT i, hashint4(i), md5(i::text) FROM generate_series(1, 40000) i",
    )
    blank.settle()
    advise_on(blank, {"q": "SELECT * FROM p WHERE a = 7"}).apply()
    assert "Seq Scan" not in blank.scans("SELECT * FROM p WHERE a = 7")


def test_nothing_is_run_and_nothing_is_left(owner):
    owner.run(
        "CREATE FUNCTION boom() RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''ran''; RETURN 1; END'"
    )
    queries = {
        "calls": "SELECT boom(), nextval('ticket') FROM purchase WHERE amount = $1 AND boom() = store",
        "deletes": "DELETE FROM purchase WHERE amount < 10 RETURNING boom()",
    }
    store(owner, queries)
    before = owner.traces()
    assert advise(owner, "w", execute_writes=True, trial="in_place").indexes
    assert "ran" not in owner.notices
    assert owner.value("SELECT is_called FROM ticket") is False
    assert owner.traces() == before


def test_a_bad_query_is_skipped_with_its_reason(reader):
    bad = {
        "typo": "SELECT * FROM purchse",
        "two": "SELECT 1; DROP TABLE colour",
        "utility": "VACUUM",
        "denied": "DELETE FROM colour",
    }
    result = advise_on(reader, bad | {"good": BY_AMOUNT})
    assert result.indexes == ["purchase (amount)"]
    assert 'Skipped typo: relation "purchse" does not exist' in result.notes
    assert {name for name, row in statements(result).items() if row.skipped} == set(bad)
    assert "No statement" in advise_on(reader, bad).text("summary")


def test_a_cost_that_rises_is_named(blank):
    """The index's statistics show that the common kind has far more rows to sort."""
    blank.run("DROP EXTENSION IF EXISTS hypopg")
    blank.table(
        "t", "CASE WHEN i % 50 = 0 THEN i::text ELSE 'Common' END AS kind, md5(i::text) AS pad"
    )
    common = "SELECT * FROM t WHERE lower(kind) = 'common' ORDER BY pad"
    result = advise_on(
        blank, {"rare": ("SELECT * FROM t WHERE lower(kind) = '500'", 100), "common": common}
    )
    assert result.indexes == ["t (lower(kind))"]
    assert "the cost of common rises" in result.notes
    assert "the cost of rare" not in result.notes
    result.apply()
    cost = blank.plan(common)[0]["Plan"]["Total Cost"]
    assert statements(result)["common"].cost_after == pytest.approx(cost, rel=0.2)


def test_the_history_the_script_and_the_json(reader):
    result = advise_on(
        reader, {"line\nbreak": (BY_AMOUNT, 3), "by_key": "SELECT * FROM purchase WHERE id = 7"}
    )
    served, other = (statements(result)[name] for name in ("line\nbreak", "by_key"))
    assert (served.weight, served.indexes, other.indexes) == (3, ["purchase (amount)"], [])
    assert served.cost_after < served.cost_before and other.cost_after == other.cost_before
    assert result.record.cost_before == pytest.approx(3 * served.cost_before + other.cost_before)
    code = [
        line
        for line in reader.value("SELECT surgeon.script()").splitlines()
        if line and line[:2] != "--"
    ]
    assert code == [f"{result.statements('index')[0]};"]
    document = reader.value("SELECT surgeon.advise_workload_json('w')")
    assert {item["name"] for item in document["statements"]} == {"line\nbreak", "by_key"}


def test_another_roles_queries_are_skipped_where_they_could_run_its_code(owner):
    owner.run("GRANT CREATE ON SCHEMA public TO reader")
    with owner.as_role("reader") as reader:
        store(reader, {"theirs": BY_AMOUNT})
        assert advise(owner, "w").indexes
        assert reader.rows("SELECT FROM surgeon.workload_statements") == []
        reader.run("CREATE FUNCTION mine() RETURNS int IMMUTABLE RETURN 1")
    result = advise(owner, "w")
    assert result.indexes == []
    assert "trust_other_roles" in result.notes
    assert advise(owner, "w", trust_other_roles=True).indexes


def test_the_limits_end_the_call_with_a_note(reader):
    result = advise_on(reader, {"a": BY_AMOUNT, "b": BY_NAME}, search_timeout="1ms")
    assert "ran out of time" in result.notes
    result = advise(reader, "w", total_timeout="1ms")
    assert result.record.status == "timeout"
    assert "total_timeout" in result.notes


def test_statements_left_unread_make_it_a_timeout(owner):
    """Planning the first takes over half of the call's time, and not all of it."""
    owner.run("CREATE FUNCTION nap() RETURNS text IMMUTABLE RETURN pg_sleep(1.6)::text")
    result = advise_on(owner, {"a": "SELECT nap()", "b": BY_AMOUNT}, total_timeout="3s")
    assert result.record.status == "timeout"
    assert "1 statement could not be read" in result.notes


def test_an_index_as_large_as_its_table_is_advised_if_it_pays(blank):
    blank.table("address", "md5(i::text) AS mail")
    result = advise_on(blank, {"q": "SELECT * FROM address WHERE lower(mail) = 'x'"})
    assert result.indexes == ["address (lower(mail))"]


def test_extreme_weights_do_not_overflow(reader):
    result = advise_on(reader, {"a": (BY_AMOUNT, 1e308), "b": (BY_NAME, 5e-324)})
    assert result.indexes == ["purchase (amount)"]


def test_a_cancel_ends_the_call_and_leaves_nothing(reader):
    advise_on(reader, {"a": BY_AMOUNT})
    store(
        reader,
        {f"q{n}": f"SELECT * FROM purchase WHERE amount = $1 AND store > {n}" for n in range(300)},
    )
    before = reader.traces()
    reader.run("SET statement_timeout = '300ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        advise(reader, "w")
    reader.run("RESET statement_timeout")
    assert reader.traces() == before


def test_a_bad_call_raises(reader):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match='no workload "nope"'):
        advise(reader, "nope")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="belong to one query"):
        advise(reader, params=[1])


def test_in_a_read_only_transaction_only_the_history_is_lost(reader):
    advise_on(reader, {"a": BY_AMOUNT})
    reader.run("SET default_transaction_read_only = on")
    result = advise(reader, "w")
    assert result.rows[0].id is None
    assert "not in the history" in result.notes


def test_a_client_needs_no_extension(owner):
    owner.run("DROP EXTENSION sql_surgeon")
    with owner.as_role("reader") as reader:
        record = advise_workload(
            RemoteDatabase(reader.connection), [WorkloadQuery("q", BY_AMOUNT)], Settings()
        )
    assert [result.indexes for result in record.statements] == [("purchase (amount)",)]
