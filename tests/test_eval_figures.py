import re

import pytest

from sql_surgeon.evaluation.costing import Cost
from sql_surgeon.evaluation.oracles import greedy
from tests.evaluations import BY_CUSTOMER, BY_KEY, BY_PATTERN, add, evaluated, results, run

hypopg = pytest.mark.needs("hypopg")
JOIN = """SELECT c.email, p.amount FROM purchase p JOIN customer c ON c.id = p.customer_id
WHERE c.name LIKE '%abcd%' AND p.store < 40"""


def cost(user, query):
    return user.plan(query)[0]["Plan"]["Total Cost"]


def cost_with(user, query, *indexes):
    user.run("BEGIN", *(f"CREATE INDEX ON {index}" for index in indexes))
    built = cost(user, query)
    user.run("ROLLBACK")
    return built


def test_greedy_takes_the_best_each_round_and_no_index_that_goes_unused():
    costs = {"": 100, "a": 60, "b": 50, "c": 100, "ab": 45, "bc": 10, "abc": 45}

    def planned(indexes):
        return Cost(costs["".join(sorted(indexes))], indexes - {"c"})

    assert greedy(planned, "abc") == ["b", "a"]


@hypopg
def test_one_obvious_index(owner):
    row = evaluated(owner, BY_CUSTOMER)
    assert re.fullmatch(r"\w{6}", row.run_id)
    assert (row.status, row.verdict, row.retry_count, row.hit_max_retry) == (
        "success", "pass", 0, False
    )  # fmt: skip
    assert row.b1_cost == row.b2_gin_cost == row.surgeon_gin_cost == cost(owner, BY_CUSTOMER)
    assert row.b2_btree_indexes == row.surgeon_btree_indexes == ["purchase (customer_id)"]
    assert row.b2_combined_cost == row.surgeon_combined_cost < row.b1_cost / 10
    assert row.l2_btree_f1 == row.l2_combined_f1 == 1
    assert 0 < row.diagnosis_seconds < row.elapsed_seconds
    assert row.peak_memory_mb > 0
    assert row.git_commit == owner.value("SELECT git_commit FROM surgeon.eval_runs")
    assert (row.gin_method, row.model, row.ms_before) == ("stand_in", None, None)


@hypopg
def test_the_btree_oracle_matches_a_search_of_every_column(owner):
    query = JOIN.replace("name LIKE '%abcd%'", "country = 'c7' AND c.name < 'A'")
    columns = owner.tuples(
        "SELECT format('%I (%I)', table_name, column_name) FROM information_schema.columns"
        " WHERE table_name IN ('purchase', 'customer') AND column_name <> 'id'"
    )

    def hypothetical(indexes):
        for index in indexes:
            owner.rows("SELECT hypopg_create_index(%s)", f"CREATE INDEX ON {index}")
        planned = Cost(cost(owner, query), indexes)
        owner.run("SELECT hypopg_reset()")
        return planned

    wanted = greedy(hypothetical, [column for (column,) in columns])
    row = evaluated(owner, query)
    assert row.b2_btree_indexes == wanted != []
    assert row.b2_btree_cost == hypothetical(frozenset(wanted)).total


@hypopg
def test_agreement_when_a_side_is_empty_or_has_more(owner):
    add(owner, neither=BY_KEY, oracle=BY_CUSTOMER, no_table="SELECT 1 WHERE false")
    rows = results(owner, run(owner, max_indexes=0))
    assert {
        name: (row.l2_combined_precision, row.l2_combined_recall, row.l2_combined_f1)
        for name, row in rows.items()
    } == {"neither": (1, 1, 1), "oracle": (0, 0, 0), "no_table": (1, 1, 1)}
    ratios = dict(owner.tuples("SELECT query, oracle_ratio FROM surgeon.eval_figures"))
    assert ratios["neither"] == ratios["no_table"] == 1 < ratios["oracle"]

    row = evaluated(owner, "SELECT * FROM purchase WHERE store = 3 AND status = 'void' LIMIT 5000")
    assert row.surgeon_btree_indexes in (["purchase (store, status)"], ["purchase (status, store)"])
    assert row.surgeon_combined_cost < row.b2_combined_cost
    assert row.l2_btree_recall == 1
    assert row.l2_btree_precision == len(row.b2_btree_indexes) / 2


@hypopg
@pytest.mark.parametrize(
    "query",
    [
        JOIN,
        "SELECT * FROM buyer WHERE name LIKE '%abcde%'",
        f"{BY_PATTERN} OR name ILIKE '%edcba%'",
    ],
)
def test_the_stand_in_is_near_the_real_gin_and_blocks_no_writer(owner, query):
    owner.run("CREATE VIEW buyer AS TABLE customer")
    with owner.as_role(owner.role) as writer:
        writer.run("BEGIN", "LOCK customer, purchase IN ROW EXCLUSIVE MODE")
        row = evaluated(owner, query)
    assert (row.status, row.b2_gin_indexes) == ("success", ["customer (name)"])
    real = cost_with(owner, query, "customer USING gin (name gin_trgm_ops)")
    assert row.b1_cost - row.b2_gin_cost == pytest.approx(row.b1_cost - real, rel=0.2)


@hypopg
def test_a_pattern_without_a_trigram_gets_no_stand_in(owner):
    assert evaluated(owner, "SELECT * FROM customer WHERE name LIKE '%zz%'").b2_gin_indexes == []


@pytest.mark.parametrize("role", ["postgres", "reader"])
def test_in_place_costs_real_gins_and_leaves_nothing(owner, role):
    owner.run(
        "CREATE TABLE memo AS SELECT id, name, email FROM customer WHERE id <= 8000",
        "ANALYZE memo",
        "ALTER TABLE memo OWNER TO reader",
        "GRANT CREATE ON SCHEMA public TO reader",
    )
    query = "SELECT * FROM memo WHERE name LIKE '%abcde%' OR email LIKE '%r12%'"
    with owner.as_role(role) as user:
        add(user, either=query, one=query.replace(" OR ", " AND "))
        before = user.traces()
        rows = results(user, run(user, trial="in_place"))
        assert user.traces() == before
    assert rows["one"].gin_method == "real"
    assert rows["one"].b2_gin_indexes == ["memo (name)"]
    assert rows["one"].b2_gin_cost == cost_with(
        owner, query.replace(" OR ", " AND "), "memo USING gin (name gin_trgm_ops)"
    )
    # Each alone is useless to an OR, so one that stayed visible would show here.
    assert (rows["either"].b2_gin_indexes, rows["either"].b2_gin_cost) == ([], cost(owner, query))


def test_two_runs_have_one_floor_though_a_build_corrects_the_row_count(owner):
    owner.run("DELETE FROM article WHERE id > 3000")
    add(owner, a="SELECT id FROM article WHERE body < 'a'", b="TABLE colour")
    add(owner, c="SELECT * FROM article WHERE title LIKE '%abcde%'")
    first, second = (results(owner, run(owner, trial="in_place")) for _ in range(2))
    assert {row.status for row in first.values()} == {"success"}
    assert [first[name].b1_cost for name in "abc"] == [second[name].b1_cost for name in "abc"]


def test_real_gins_on_partitions_and_odd_names(blank):
    blank.run(
        'CREATE SCHEMA "S"',
        'CREATE TABLE "S"."T t" (n int, "Text" varchar) PARTITION BY HASH (n)',
        *(
            f'CREATE TABLE p{n} PARTITION OF "S"."T t" FOR VALUES WITH (MODULUS 2, REMAINDER {n})'
            for n in (0, 1)
        ),
        'INSERT INTO "S"."T t" SELECT i, md5(i::text) FROM generate_series(1, 20000) i',
        "ANALYZE",
    )
    row = evaluated(blank, """SELECT * FROM "S"."T t" WHERE "Text" ~ 'abcde'""", trial="in_place")
    assert row.b2_combined_gin_indexes == ['"S"."T t" ("Text")']
    assert row.b2_combined_cost < row.b1_cost


@hypopg
def test_a_rewrite_is_costed_with_its_indexes(owner):
    owner.table("t", "i::numeric AS n, md5(i::text) AS pad", 500_000)  # slow on any machine
    row = evaluated(owner, "SELECT * FROM t WHERE n + 10 = 4711")
    assert any(sql.startswith("SELECT") for sql in row.advice)
    assert row.surgeon_btree_indexes == ["t (n)"]
    assert row.surgeon_rewrite_cost * 100 < row.surgeon_combined_cost == row.b1_cost
    assert owner.value("SELECT surgeon_cost FROM surgeon.eval_figures") == row.surgeon_rewrite_cost


@hypopg
def test_parameters_get_the_generic_plan_and_a_write_is_only_planned(owner):
    add(
        owner, generic=BY_CUSTOMER.replace("7", "$1"), write="DELETE FROM purchase WHERE amount = 5"
    )
    rows = results(owner, run(owner, eval_timing=True))
    for row in rows.values():
        assert (row.status, row.l2_btree_f1, row.ms_before) == ("success", 1, None)
        assert any("not timed" in note for note in row.notes)
    assert owner.value("SELECT count(*) FROM purchase") == 100_000


@pytest.mark.parametrize(
    ("trial", "evidence"), [pytest.param("none", "sampled", marks=hypopg), ("in_place", "measured")]
)
def test_timing(owner, trial, evidence):
    add(owner, slow=BY_CUSTOMER, fine=BY_KEY)
    rows = results(owner, run(owner, eval_timing=True, trial=trial))
    assert rows["slow"].timing_evidence == evidence
    assert rows["slow"].ms_after < rows["slow"].ms_before
    assert rows["fine"].timing_evidence == "measured"
    assert rows["fine"].ms_after == rows["fine"].ms_before


@hypopg
def test_the_callers_hypothetical_indexes_spoil_no_figure(owner):
    owner.run("SELECT hypopg_create_index('CREATE INDEX ON purchase (customer_id)')")
    row = evaluated(owner, f"{BY_CUSTOMER} AND store < 40")
    assert (row.status, row.b2_btree_cost) == ("error", None)
    assert "hypopg_reset" in row.error
