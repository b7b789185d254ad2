"""Each finding on a query that has it, and not on one that only looks alike."""

import json

import pytest

from sql_surgeon.plan.spills import spills
from sql_surgeon.plan.tree import Plan

NO_HASH = "SET enable_hashjoin = off; SET enable_mergejoin = off"
JOIN = "SELECT count(*) FROM purchase a JOIN purchase b ON b.id = a.amount"


@pytest.mark.parametrize(
    ("kind", "setting", "has_it", "lacks_it"),
    [
        ("sequential_scan", "", "SELECT * FROM purchase WHERE amount = 5", "SELECT store, count(*) FROM purchase GROUP BY 1"),
        ("sequential_scan", "", "SELECT * FROM purchase p JOIN customer c ON c.id = customer_id WHERE c.id < 9", "SELECT * FROM purchase WHERE amount > 5"),
        ("index_discards", "", "SELECT * FROM purchase WHERE id < 30000 AND amount = 5", "SELECT * FROM purchase WHERE id < 30000 AND amount > 5"),
        ("hidden_index", "", "SELECT * FROM customer WHERE lower(email) = 'x'", "SELECT * FROM customer WHERE lower(name) = 'x'"),
        ("hidden_index", "", "SELECT * FROM purchase WHERE id::text = '5'", "SELECT * FROM customer WHERE email LIKE '%x'"),
        ("misestimate", "", f"{JOIN} WHERE a.store + 0 = a.store", f"{JOIN} WHERE a.store = 1"),
        ("misestimate", "", f"{JOIN} WHERE a.store + 0 = a.store", "SELECT * FROM purchase a JOIN purchase b ON b.id = a.amount LIMIT 3000"),
        ("nested_loop", NO_HASH, JOIN, f"{JOIN} WHERE a.amount < 50"),
        ("subplan", "", "SELECT (SELECT max(id) FROM article WHERE title = name) FROM customer WHERE id < 40", "SELECT (SELECT max(body) FROM article) FROM customer"),
        ("sort_spill", "SET work_mem = '1MB'", "SELECT * FROM purchase ORDER BY remark", "SELECT * FROM purchase ORDER BY remark LIMIT 5"),
        ("sort_spill", "SET work_mem = '1MB'; SET enable_sort = off", "SELECT * FROM (SELECT id / 50000 AS half, remark FROM purchase ORDER BY 1 OFFSET 0) p ORDER BY half, remark", "SELECT * FROM purchase ORDER BY id, remark"),
        ("hash_spill", "SET work_mem = '64kB'; SET enable_mergejoin = off", "SELECT * FROM purchase a JOIN purchase b USING (remark)", "SELECT * FROM purchase JOIN colour c ON c.id = store"),
        ("hash_spill", "SET work_mem = '256kB'; SET enable_sort = off", "SELECT remark, count(*) FROM purchase GROUP BY 1", "SELECT store, count(*) FROM purchase GROUP BY 1"),
        ("sort_under_limit", "", "SELECT * FROM purchase ORDER BY amount LIMIT 5", "SELECT customer_id FROM purchase GROUP BY 1 ORDER BY count(*) LIMIT 5"),
        ("lossy_bitmap", "SET work_mem = '64kB'; SET enable_seqscan = off; SET enable_indexscan = off", "SELECT * FROM purchase WHERE id = ANY (ARRAY(SELECT generate_series(1, 100000, 60)))", "SELECT * FROM purchase WHERE id < 9000"),
        ("deep_offset", "", "SELECT * FROM purchase ORDER BY id LIMIT 5 OFFSET 90000", "SELECT * FROM purchase ORDER BY amount LIMIT 5 OFFSET 10"),
        ("workers_not_launched", "SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0; SET max_parallel_workers = 0", "SELECT count(remark) FROM purchase", "SELECT count(name) FROM customer"),
    ],
)  # fmt: skip
def test_finding(reader, kind, setting, has_it, lacks_it):
    reader.run(setting or "SELECT")
    finding = reader.diagnose(has_it, max_indexes=0).findings[kind]
    assert 0.05 <= finding.share <= 1.0001
    assert any(character.isdigit() for character in finding.problem)
    assert finding.action
    assert kind not in reader.diagnose(lacks_it, max_indexes=0).findings


def test_a_misestimate_is_blamed_where_it_starts(reader):
    result = reader.diagnose(
        f"{JOIN} JOIN customer c ON c.id = b.customer_id WHERE a.store + 0 = a.store"
    )
    assert result.text("issue").count("the planner expected") == 1
    assert result.findings["misestimate"].node == "Seq Scan on purchase a"


def test_a_bad_ratio_on_a_node_with_no_weight_is_no_finding(reader):
    query = "SELECT pg_sleep(0.5), (SELECT count(*) FROM customer WHERE name = 'x')"
    assert reader.diagnose(query).faults == {"waiting"}


def test_heap_fetches_until_the_table_is_vacuumed(owner):
    owner.run("UPDATE purchase SET amount = 1 WHERE id % 20 = 0", "SET enable_seqscan = off")
    query = "SELECT sum(id) FROM purchase"
    assert "VACUUM public.purchase" in owner.diagnose(query).findings["heap_fetches"].action
    owner.run("VACUUM purchase")
    assert "heap_fetches" not in owner.diagnose(query).findings


def test_missing_and_stale_statistics(blank):
    query = "SELECT * FROM log WHERE n = 5"
    blank.run("CREATE TABLE log AS SELECT generate_series(1, 90000) AS n")
    assert "never been analyzed" in blank.diagnose(query).findings["stale_statistics"].problem
    blank.settle()
    assert "stale_statistics" not in blank.diagnose(query).findings
    blank.run("UPDATE log SET n = 5 WHERE n < 30001", "SELECT pg_stat_force_next_flush()")
    assert "30,000 changes" in blank.diagnose(query).findings["stale_statistics"].problem


def test_a_guess_at_an_expression_is_not_blamed_on_a_few_changes(blank):
    blank.table("log", "i AS n, md5(i::text) AS tag", 200_000)
    blank.run("UPDATE log SET n = -n WHERE n < 500", "SELECT pg_stat_force_next_flush()")
    query = "SELECT * FROM log a JOIN log b USING (n) WHERE length(a.tag) > 32"
    assert "stale_statistics" not in blank.diagnose(query, search_timeout="1ms").findings


def test_a_load_that_was_analyzed_at_once_is_not_stale(blank):
    query, flush = "SELECT * FROM log WHERE n = 5", "SELECT pg_stat_force_next_flush()"
    load = "INSERT INTO log SELECT generate_series(1, 90000)"
    blank.run(flush, "CREATE TABLE log (n int)", load, "ANALYZE log", flush)
    assert "stale_statistics" not in blank.diagnose(query).findings
    blank.run(load, flush)
    assert "stale_statistics" in blank.diagnose(query).findings


def test_partitions_that_are_not_pruned(blank):
    blank.run("CREATE TABLE log (day date, n int) PARTITION BY RANGE (day)")
    for year in range(2020, 2024):
        blank.run(
            f"CREATE TABLE log{year} PARTITION OF log FOR VALUES FROM ('{year}-1-1') TO ('{year + 1}-1-1')"
        )
    blank.run(
        "INSERT INTO log SELECT date '2020-1-1' + i % 1400, i FROM generate_series(1, 90000) i"
    )
    blank.settle()
    hidden = blank.diagnose("SELECT * FROM log WHERE extract(year FROM day) = 2021")
    assert "hides day" in hidden.findings["partitions_not_pruned"].problem
    assert "partitions_not_pruned" in blank.diagnose("SELECT * FROM log WHERE n = 5").findings
    assert (
        "partitions_not_pruned"
        not in blank.diagnose("SELECT * FROM log WHERE day < '2022-1-1'").findings
    )


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("DELETE FROM customer WHERE id = 5", True),
        ("UPDATE customer SET id = -id WHERE id = 5", True),
        ("UPDATE customer SET name = 'x' WHERE id = 5", False),
        ("DELETE FROM purchase WHERE id = 5", False),
    ],
)
def test_an_unindexed_foreign_key_needs_no_run(owner, query, found):
    result = owner.diagnose(query)
    assert ("unindexed_foreign_key" in result.findings) == found
    assert result.indexes == ["purchase (customer_id)"] * found
    result.apply()
    assert not owner.diagnose(query).indexes


def test_foreign_keys_are_followed_through_a_cascade(owner):
    owner.run(
        "CREATE TABLE region (code text PRIMARY KEY)",
        "INSERT INTO region SELECT DISTINCT country FROM customer",
        "ALTER TABLE customer ADD FOREIGN KEY (country) REFERENCES region ON DELETE CASCADE",
    )
    result = owner.diagnose("DELETE FROM region WHERE code = 'c1'")
    assert result.indexes == ["customer (country)", "purchase (customer_id)"]


def test_time_in_a_trigger(owner):
    owner.run(
        "CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql"
        " AS $$ BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END $$",
        "CREATE TRIGGER audit AFTER UPDATE ON colour FOR EACH ROW EXECUTE FUNCTION nap()",
    )
    finding = owner.diagnose("UPDATE colour SET name = 'x'", execute_writes=True).findings[
        "trigger_time"
    ]
    assert (finding.node, finding.node_id) == ("Trigger audit", None)
    assert "2 calls" in finding.problem


@pytest.mark.parametrize(
    ("kind", "figures"),
    [
        ("jit_time", {"JIT": {"Timing": {"Total": 900}}, "Execution Time": 1000}),
        ("planning_time", {"Planning Time": 900, "Execution Time": 100}),
    ],
)
def test_time_outside_the_nodes(reader, kind, figures):
    plan = reader.plan("TABLE colour", "ANALYZE, FORMAT JSON")[0] | figures
    assert reader.analyze_plan(json.dumps([plan])).findings[kind].share == pytest.approx(
        0.9, abs=0.01
    )


@pytest.mark.parametrize(
    ("kind", "index", "setting", "query"),
    [
        ("sequential_scan", "(amount)", "", "SELECT * FROM purchase WHERE amount < 9000"),
        ("sequential_scan", "(amount)", "", "SELECT * FROM purchase WHERE amount < 4000 OR amount > 95000"),
        ("sequential_scan", "(amount) WHERE status IN ('open', 'void')", "", "SELECT * FROM purchase WHERE amount < 50000 AND status = 'void'"),
        ("sequential_scan", "(customer_id)", "", "SELECT * FROM purchase p JOIN customer c ON c.id = customer_id WHERE c.id < 900"),
        ("sort_under_limit", "(amount DESC)", "", "SELECT * FROM purchase ORDER BY amount LIMIT 9000"),
        ("hidden_index", "((id % 10))", "", "SELECT * FROM purchase WHERE id % 10 = 1"),
        ("subplan", "(amount)", "SET enable_indexscan = off; SET enable_bitmapscan = off", "SELECT (SELECT max(remark) FROM purchase WHERE amount = c.id) FROM customer c WHERE id < 25"),
    ],
)  # fmt: skip
def test_an_index_that_exists_is_named_and_not_asked_for(owner, kind, index, setting, query):
    owner.run("SET random_page_cost = 10000", setting or "SELECT")
    before = owner.diagnose(query, max_indexes=0).findings[kind].action
    assert "an index on" in before or "an index in" in before
    assert "There is an index" not in before
    owner.run(f"CREATE INDEX fitting ON purchase {index}", "ANALYZE purchase")
    assert "(fitting)" in owner.diagnose(query, max_indexes=0).text("issue")


@pytest.mark.parametrize(
    ("index", "condition"),
    [("(remark)", "remark LIKE '%abc%'"), ("(store, amount)", "amount < 9000"), ("(amount) WHERE store = 1", "amount < 9000")],
)  # fmt: skip
def test_an_index_that_does_not_fit_is_not_named(owner, index, condition):
    owner.run("SET random_page_cost = 10000", f"CREATE INDEX unfit ON purchase {index}")
    result = owner.diagnose(f"SELECT * FROM purchase WHERE {condition}", max_indexes=0)
    assert "where it pays" in result.findings["sequential_scan"].action


@pytest.mark.parametrize(
    ("predicate", "condition", "reason"),
    [
        ("state = 'old'", "state = 'old'", "soon fills the LIMIT"),
        ("state IN ('old', 'a b')", "state IN ('a b', 'old')", "soon fills the LIMIT"),
        ("done = true AND n IS NOT NULL", "done", "soon fills the LIMIT"),
        ("state = 'old'", "state LIKE 'ol_'", "only if the planner can prove that"),
        ("state = 'old'", "done", "the query does not promise that"),
    ],
)
def test_why_a_partial_index_is_not_used(blank, predicate, condition, reason):
    """Each condition keeps half of the rows, and together they keep none."""
    blank.table("t", "i * 7919 % 50000 AS n, NULL::varchar AS state, NULL::bool AS done")
    blank.run(
        "UPDATE t SET state = CASE WHEN n > 25000 THEN 'old' ELSE 'new' END, done = n > 25000",
        f"CREATE INDEX part ON t (n) WHERE {predicate}",
        "SET random_page_cost = 40",
    )
    blank.settle()
    assert (
        reason in blank.diagnose(f"SELECT * FROM t WHERE {condition} AND n < 25000 LIMIT 9").notes
    )


def test_every_spill_names_the_one_work_mem_that_ends_them_all(reader):
    query = "SELECT a.*, b.id FROM purchase a JOIN purchase b USING (remark) ORDER BY a.remark"
    reader.run("SET work_mem = '1MB'; SET enable_mergejoin = off")
    document = reader.plan(query, "ANALYZE, FORMAT JSON")[0]
    needed = max(spill.work_mem for spill in spills(Plan(document))) / 2**20
    findings = reader.analyze_plan(json.dumps(document)).findings
    for kind in ("sort_spill", "hash_spill"):
        assert f"about {needed:.0f} MB" in findings[kind].action
    reader.run(f"SET work_mem = '{needed:.0f}MB'")
    assert not list(spills(Plan(reader.plan(query, "ANALYZE, FORMAT JSON")[0])))


def test_a_vast_spill_is_not_met_with_work_mem(reader):
    reader.run("SET work_mem = '64kB'")
    [document] = reader.plan("SELECT * FROM purchase ORDER BY remark", "ANALYZE, FORMAT JSON")
    document["Plan"]["Sort Space Used"] = 30 * 2**20
    action = reader.analyze_plan(json.dumps(document)).findings["sort_spill"].action
    assert "64 GB, which is too much" in action


def test_a_fast_query_gets_nothing(reader):
    reader.diagnose("SELECT * FROM purchase WHERE id = 5")
    result = reader.diagnose("SELECT * FROM purchase WHERE id = 5")
    assert [row.kind for row in result.rows] == ["summary"]
