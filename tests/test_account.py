"""The issue rows of a slow query explain four fifths of its time, and say what is thrown away."""

import json

import pytest

QUICK = {"max_indexes": 0, "search_timeout": "1ms"}  # the findings come before the search
QUERIES = [
    "SELECT store, sum(amount) FROM purchase GROUP BY 1",
    "SELECT country, count(*) FROM purchase p JOIN customer c ON c.id = customer_id GROUP BY 1",
    "SELECT id, rank() OVER (PARTITION BY store ORDER BY amount) FROM purchase",
    "SELECT customer_id FROM purchase EXCEPT SELECT id FROM article",
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000) SELECT sum(i) FROM n",
    "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY store ORDER BY id) AS n FROM purchase) p WHERE n = 1",
]  # fmt: skip


def explained(result):
    sql = "SELECT sum(share) FROM surgeon.findings WHERE diagnosis_id = %s"
    return result.user.value(sql, result.rows[0].id)


@pytest.mark.parametrize("query", QUERIES)
def test_four_fifths_are_explained(reader, query):
    result = reader.diagnose(query, **QUICK)
    assert explained(result) >= 0.8
    assert "thrown away" in result.text("issue")
    # The planner takes any recursion for a short one, which has no issue.
    for options in ("ANALYZE, FORMAT JSON", *(() if "RECURSIVE" in query else ["FORMAT JSON"])):
        assert explained(reader.analyze_plan(json.dumps(reader.plan(query, options)))) >= 0.8


def test_work_that_is_needed_is_told_from_work_that_is_thrown_away(reader):
    reader.run("SET work_mem = '64MB'")  # a spill would be an issue of its own
    needed, wasted = (reader.diagnose(q, **QUICK).findings for q in (QUERIES[0], QUERIES[-1]))
    assert "next to none of that work is thrown away" in needed["needed_work"].problem
    assert "wasted_work" not in needed
    assert "nearly all of that work is thrown away" in wasted["wasted_work"].problem


def test_a_costly_expression_is_named(reader):
    query = "SELECT id + 1, regexp_replace(repeat(name, 30), '[0-4]', '', 'g') FROM customer WHERE id < 600"
    finding = reader.diagnose(query, **QUICK).findings["expression_time"]
    assert "regexp_replace(" in finding.problem
    assert "id + 1" not in finding.problem
    pasted = reader.analyze_plan(json.dumps(reader.plan(query, "ANALYZE, VERBOSE, FORMAT JSON")))
    assert "regexp_replace(" in pasted.findings["expression_time"].problem


@pytest.fixture
def documents(blank):
    """Each body is 96 kB that does not compress, so it is stored outside its row."""
    blank.run(
        "CREATE TABLE document AS SELECT i AS id, jsonb_build_object('kind', i % 9, 'text', body) AS body"
        " FROM generate_series(1, 200) i,"
        " (SELECT string_agg(md5(j::text), '') AS body FROM generate_series(1, 3000) j) one"
    )
    blank.settle()
    return blank


def test_fetching_long_values_is_named(documents):
    query = "SELECT count(*) FROM document WHERE body ->> 'kind' = '3'"
    assert "long values of body" in documents.diagnose(query, **QUICK).text("issue")


def test_a_query_whose_time_is_all_in_its_output_is_not_called_fast(documents):
    result = documents.diagnose("SELECT * FROM document")
    assert result.findings["serialization_time"].share > 0.5
    assert result.conclusion != "already_fast"
    assert "serialization_time" not in documents.diagnose("SELECT id FROM document").findings


def test_waits_for_the_disk_in_a_pasted_plan(reader):
    plan = reader.plan("TABLE colour", "ANALYZE, FORMAT JSON")[0] | {"Execution Time": 1000}
    plan["Plan"] |= {"Actual Total Time": 1000, "I/O Read Time": 900, "Shared Read Blocks": 1280}
    finding = reader.analyze_plan(json.dumps([plan])).findings["io_time"]
    assert "900 ms" in finding.problem
    assert "10 MB" in finding.problem


def test_rows_of_a_parallel_plan_are_not_miscounted(reader):
    """EXPLAIN gives a rounded mean for each process, and each builds the whole hash table."""
    plan = """
Gather  (cost=1.00..900.00 rows=20 width=8) (actual time=1.0..100.0 rows=20 loops=1)
  ->  Hash Join  (cost=1.00..800.00 rows=8 width=8) (actual time=1.0..99.0 rows=7 loops=3)
        Hash Cond: (o.customer_id = c.id)
        ->  Parallel Seq Scan on orders o  (cost=0.00..600.00 rows=166667 width=8) (actual time=0.1..50.0 rows=133333 loops=3)
        ->  Hash  (cost=1.00..1.00 rows=1 width=4) (actual time=0.1..0.1 rows=1 loops=3)
              ->  Function Scan on c  (cost=0.00..1.00 rows=1 width=4) (actual time=0.1..0.1 rows=1 loops=3)
"""
    findings = reader.analyze_plan(plan).findings
    assert "reads about 400,000 rows" in findings["sequential_scan"].problem
    assert "matches about 400,000 rows with 1 to" in findings["wasted_work"].problem


def test_the_start_of_workers_comes_after_the_scan_that_needs_them(reader):
    plan = """
Gather  (cost=1.00..900.00 rows=20 width=8) (actual time=1.0..100.0 rows=18 loops=1)
  ->  Parallel Seq Scan on orders  (cost=0.00..600.00 rows=8 width=8) (actual time=0.1..40.0 rows=6 loops=3)
        Filter: (customer_id = 7)
        Rows Removed by Filter: 133327
"""
    first, last = reader.analyze_plan(plan).of("issue")
    assert first.message.startswith("Seq Scan")
    assert last.message.startswith("Gather, 60%")


def test_a_query_that_does_not_finish_is_explained_by_a_sample(reader):
    query = (
        "SELECT count(*) FROM purchase a JOIN purchase b ON a.amount < b.amount"
        " WHERE a.store + 0 = a.store"
    )
    result = reader.diagnose(query, query_timeout="100ms", **QUICK)
    assert "did not finish" in result.text("summary")
    assert "a sample gives about" in result.findings["misestimate"].problem
    assert explained(result) >= 0.8
    assert "of the time" not in result.text("issue")


def test_an_endless_recursion_is_not_explained_by_its_small_cost(reader):
    query = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    findings = reader.diagnose(query, query_timeout="100ms", **QUICK).findings
    assert set(findings) == {"recursion", "unfinished"}


def test_a_cheap_statement_that_was_not_run_has_no_issue(owner):
    assert not owner.diagnose("UPDATE purchase SET amount = 1 WHERE id = 5").findings


def test_a_function_in_the_select_list_is_not_blamed_for_rows_that_it_never_saw(owner):
    owner.run(
        "CREATE FUNCTION slow(int) RETURNS int LANGUAGE plpgsql"
        " AS 'BEGIN FOR i IN 1 .. 9000000 LOOP END LOOP; RETURN $1; END'"
    )
    result = owner.diagnose("SELECT slow(id) FROM customer WHERE id < 99 AND id % 40 = 0", **QUICK)
    problem = result.findings["expression_time"].problem
    assert problem.endswith("for 2 rows, as it calls slow()")


def test_a_cast_of_two_rows_is_not_blamed_for_the_scan_that_found_them(reader):
    query = "SELECT (id + 1)::text FROM customer WHERE id % 7 = 0 AND id < 15"
    plan = reader.plan(query, "ANALYZE, VERBOSE, FORMAT JSON")[0] | {"Execution Time": 900}
    plan["Plan"] |= {"Actual Total Time": 900, "Rows Removed by Filter": 9000}
    assert "expression_time" not in reader.analyze_plan(json.dumps([plan])).findings


def test_rows_that_joins_repeat_for_a_distinct_count_are_thrown_away(blank):
    for table in ("a", "b"):
        blank.table(table, "i % 10 AS k, i AS v", 1500)
    result = blank.diagnose("SELECT count(DISTINCT a.v) FROM a JOIN b USING (k)", **QUICK)
    assert "Aggregate before joining" in result.findings["wasted_work"].action
    assert "needed_work" not in result.findings


@pytest.mark.parametrize(
    ("order", "action"),
    [("max(amount)", "all must be ranked"), ("abs(id)", "pick the groups first")],
)
def test_a_limit_on_groups_is_not_taken_for_one_on_rows(reader, order, action):
    query = f"SELECT abs(id), max(amount) FROM purchase GROUP BY id ORDER BY {order} LIMIT 5"
    assert action in reader.analyze_plan(json.dumps(reader.plan(query))).text("issue")
