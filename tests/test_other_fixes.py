"""Rewrites, statistics and settings, as a user gets them."""

from collections import Counter

import pytest

BY_TEXT = "SELECT * FROM purchase WHERE id::text = '4711'"
ABOVE_AVERAGE = """SELECT id FROM purchase p
    WHERE amount > 1.9 * (SELECT avg(amount) FROM purchase q WHERE q.store = p.store)"""


def rewrite_of(result):
    [row] = result.of("rewrite")
    return row


def test_a_rewrite_that_needs_no_index_is_preferred_and_measured(reader):
    result = reader.diagnose(BY_TEXT)
    row = rewrite_of(result)
    assert (row.sql, row.evidence) == ("SELECT * FROM purchase WHERE id = 4711", "measured")
    assert "Equivalent by rule" in result.text("rewrite")
    assert "Same rows on this data: 1 row on the real tables" in result.text("rewrite")
    assert not result.indexes
    assert result.record.ms_after < result.record.ms_before
    assert result.record.optimized_sql.endswith(f"{row.sql};")


@pytest.mark.parametrize("trial", ["none", "sandbox", "in_place"])
def test_a_rewrite_gets_its_own_index(blank, trial):
    blank.table("t", "i::numeric AS n, md5(i::text) AS pad", 500_000)  # slow on any machine
    result = blank.diagnose("SELECT * FROM t WHERE n + 10 = 4711", trial=trial)
    assert result.indexes == ["t (n)"]
    evidence = {"none": "estimated", "sandbox": "sampled", "in_place": "measured"}[trial]
    assert {row.evidence for row in result.advice} == {evidence}
    result.apply()
    assert "Seq Scan" not in blank.scans(rewrite_of(result).sql)


@pytest.mark.needs("hypopg")
def test_a_gain_too_small_for_a_rewrite_and_an_index_is_mentioned(blank):
    blank.table("t", "i AS n, md5(i::text) AS pad", 12_000)
    result = blank.diagnose("SELECT * FROM t WHERE n + 10 = 4711", execute=False)
    assert not result.advice
    assert "Indexing t (n) and rewriting the query" in result.notes


def test_where_an_index_alone_will_do_the_query_stays(reader):
    result = reader.diagnose("SELECT * FROM purchase WHERE coalesce(amount, 0) = 4711")
    assert result.indexes
    assert not result.of("rewrite")


def test_rules_compose(reader):
    query = "WITH c AS MATERIALIZED (SELECT * FROM purchase) SELECT store FROM c WHERE id + 1 = 8"
    sql = rewrite_of(reader.diagnose(query)).sql
    assert "Seq Scan" not in reader.scans(sql)
    assert reader.tuples(sql) == reader.tuples(query)


def test_when_the_original_cannot_finish_rows_are_compared_on_a_sample(reader):
    result = reader.diagnose(ABOVE_AVERAGE, query_timeout="1s", sandbox_rows=1000)
    assert "on a sample" in result.text("rewrite")
    assert "did not finish" in result.text("summary")
    expected = "SELECT id FROM (SELECT *, avg(amount) OVER (PARTITION BY store) FROM purchase) p WHERE amount > 1.9 * avg"
    assert Counter(reader.tuples(rewrite_of(result).sql)) == Counter(reader.tuples(expected))


def test_a_rewrite_with_parameters_keeps_them(reader):
    result = reader.diagnose(f"{BY_TEXT} AND store <> $1")
    assert (rewrite_of(result).evidence, "$1" in rewrite_of(result).sql) == ("estimated", True)
    assert "not compared" in result.text("rewrite")
    assert "$1" in rewrite_of(reader.diagnose(f"{BY_TEXT} AND store <> $1", params=[99])).sql


def test_a_write_is_compared_on_copies(owner):
    result = owner.diagnose("DELETE FROM purchase WHERE id::text = '4711'")
    assert "1 row on a full copy" in result.text("rewrite")
    assert owner.tuples(BY_TEXT)


def test_two_empty_results_are_not_called_the_same(reader):
    message = reader.diagnose("SELECT * FROM purchase WHERE id::text = '-1'").text("rewrite")
    assert "shows nothing" in message
    assert "Same rows" not in message


def test_a_rewrite_that_gives_other_rows_is_never_offered(owner):
    """The catalog is made to promise a NOT NULL that the rows do not keep."""
    owner.table("t", "nullif(i, 7) AS n, md5(i::text) AS pad", 200_000)
    owner.run(
        "CREATE INDEX ON t (n)",
        "UPDATE pg_attribute SET attnotnull = true WHERE attrelid = 't'::regclass AND attname = 'n'",
    )
    query = "SELECT pad FROM t ORDER BY n DESC NULLS LAST LIMIT 3"
    result = owner.diagnose(query, max_indexes=0)
    assert not result.of("rewrite")
    assert "rejected: it gave other rows" in result.notes


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (f"{BY_TEXT} AND random() < 2", "volatile function, random()"),
        (f"{BY_TEXT} ORDER BY amount USING >", "sqlglot cannot read"),
    ],
)
def test_skipped_rewrites_are_explained_and_the_rest_still_comes(reader, query, reason):
    result = reader.diagnose(query)
    assert reason in result.notes
    assert result.findings
    assert result.indexes


@pytest.fixture
def twins(blank):
    """Two like tables, and a join that is quadratic if the planner expects one row of each."""

    def make(columns, index):
        for name in "ab":
            blank.table(name, f"{columns}, abs(hashint4(i + ascii('{name}'))) % 30000 AS k", 60_000)
            blank.run(f"CREATE INDEX ON {name} {index}")
        return blank

    return make


def join(condition):
    return f"SELECT count(*) FROM a JOIN b ON b.k = a.k WHERE {condition.format('a')} AND {condition.format('b')}"


@pytest.mark.parametrize("trial", ["none", "in_place"])
def test_correlated_columns(twins, trial):
    user = twins("i % 40 AS x, i % 40 AS y, i % 40 AS z", "(x, y, z)")
    query, before = join("({0}.x, {0}.y, {0}.z) = (7, 7, 7)"), user.traces()
    result = user.diagnose(query, trial=trial)
    assert result.statements("statistics")[:2] == [
        "CREATE STATISTICS public.a_x_y_z_stat ON x, y, z FROM public.a",
        "ANALYZE public.a",
    ]
    assert {row.evidence for row in result.advice} == {
        "estimated" if trial == "none" else "sampled"
    }
    assert "a count finds 1,500" in result.text("statistics")
    assert user.traces() == before
    result.apply()
    assert "Nested Loop" not in user.scans(query)
    assert not user.diagnose(query).of("statistics")


@pytest.mark.parametrize("options", [{}, {"query_timeout": "100ms"}, {"trial": "sandbox"}])
def test_rows_that_came_after_analyze(twins, options):
    user = twins("i % 20 AS batch", "(batch)")
    for name in "ab":
        user.run(f"INSERT INTO {name} SELECT 99, i FROM generate_series(1, 2500) i")
    user.run("SELECT pg_stat_force_next_flush()")
    query = join("{0}.batch = 99")
    result = user.diagnose(query, **options)
    assert [row.sql for row in result.advice] == ["ANALYZE public.a", "ANALYZE public.b"]
    assert result.advice[0].evidence == ("sampled" if "trial" in options else "estimated")
    assert "Nested Loop" in user.scans(query)
    result.apply()
    assert "Nested Loop" not in user.scans(query)


def test_an_expression_that_the_planner_knows_nothing_of(twins):
    user = twins("CASE WHEN i % 3 = 0 THEN 'X' ELSE 'y' END AS s", "(k)")
    query = "SELECT count(*) FROM a JOIN b ON b.k = a.k WHERE lower(a.s) = 'y'"
    result = user.diagnose(query, max_indexes=0)
    assert "ON (lower(s)) FROM public.a" in result.statements("statistics")[0]
    result.apply()
    assert "misestimate" not in user.diagnose(query).findings


def test_a_common_value_that_the_statistics_have_no_room_for(twins):
    user = twins("CASE WHEN i % 3 = 0 THEN i % 4 - 9 ELSE i END AS v", "(k)")
    user.run("ALTER TABLE a ALTER v SET STATISTICS 1", "CREATE INDEX ON a (v)")
    user.settle()
    common = (
        user.value(
            "SELECT most_common_vals::text::int[] FROM pg_stats WHERE attname = 'v' AND tablename = 'a'"
        )
        or []
    )
    value = next(v for v in range(-9, -5) if v not in common)
    query = f"SELECT count(*) FROM a JOIN b ON b.k = a.k WHERE a.v = {value}"
    result = user.diagnose(query, max_indexes=0)
    assert result.statements("statistics") == [
        "ALTER TABLE public.a ALTER COLUMN v SET STATISTICS 1000",
        "ANALYZE public.a",
    ]
    result.apply()
    assert "misestimate" not in user.diagnose(query).findings


def test_work_mem_is_sized_from_the_spill_and_measured(reader):
    reader.run("SET work_mem = '64kB'")
    # Rows this wide are cheap to compare, and dear to write out in each of many merge passes.
    wide = "SELECT repeat(remark, 150) FROM purchase WHERE id <= 8000 ORDER BY amount, 1"
    query = f"SELECT count(*) FROM ({wide} OFFSET 0) p"
    result = reader.diagnose(query, max_indexes=0)
    [setting] = result.of("setting")
    assert (setting.evidence, setting.sql.split()[1]) == ("measured", "work_mem")
    assert reader.value("SHOW work_mem") == "64kB"
    result.apply()
    assert "sort_spill" not in reader.diagnose(query, max_indexes=0).findings


def test_jit_is_turned_off_where_it_costs_more_than_it_saves(reader):
    reader.run(
        "SET jit = on; SET jit_above_cost = 0; SET jit_optimize_above_cost = 0; SET jit_inline_above_cost = 0"
    )
    if not reader.value("SELECT pg_jit_available()"):
        pytest.skip("this server has no JIT")
    result = reader.diagnose("SELECT name, count(*) FROM colour GROUP BY 1 ORDER BY 2")
    assert "jit_time" in result.findings
    assert result.statements("setting") == ["SET jit = 'off'"]


def test_changes_to_the_application_come_in_words(reader):
    assert "SELECT * carries" in reader.diagnose("SELECT * FROM article ORDER BY title").notes
    assert "reltuples" in reader.diagnose("SELECT count(*) FROM purchase").notes
    assert "SELECT *" not in reader.diagnose("SELECT id FROM article ORDER BY title").notes


def test_a_rewrite_of_a_locking_query_is_compared_on_copies(owner):
    result = owner.diagnose(f"{BY_TEXT} FOR UPDATE", execute_writes=True)
    assert rewrite_of(result).sql.endswith("FOR UPDATE")
    assert "1 row on a full copy" in result.text("rewrite")


def test_an_estimate_of_the_rows_returned_is_called_one(reader):
    assert "The query returns" in reader.diagnose("TABLE purchase").notes
    assert "is expected to return" in reader.diagnose("TABLE purchase", execute=False).notes
