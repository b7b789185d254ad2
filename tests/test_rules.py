"""A rewrite is made once, and must then hold on whatever data the constraints allow."""

import random

import pytest
from psycopg.rows import tuple_row

from sql_surgeon.rewrites.rules import RULES
from sql_surgeon.text.lexer import significant, with_depth
from tests.rule_cases import CASES

ZONES = ["UTC", "Europe/Berlin", "America/Havana", "America/Santiago", "Australia/Lord_Howe"]
DATA_SETS = 12
FIRES = [(rule, query) for rule, (fires, _) in CASES.items() for query in fires]
DECLINES = [(rule, query) for rule, (_, declines) in CASES.items() for query in declines]


def rewritten(lab, rule, query):
    return lab.value("SELECT engine('rewrite', %s, %s)", query, rule)


def outcome(lab, query, is_ordered):
    """Columns and rows as the server sends them, with a write's effect undone."""
    with lab.connection.transaction(force_rollback=True):
        cursor = lab.connection.cursor(row_factory=tuple_row).execute(query)
        result = cursor.pgresult
        columns = [(column.name, column.type_code) for column in cursor.description]
        rows = [
            [result.get_value(row, column) for column in range(result.nfields)]
            for row in range(result.ntuples)
        ]
    return columns, rows if is_ordered else sorted(rows, key=repr)


def test_every_rule_has_cases():
    assert set(CASES) == {rule.__name__.rpartition(".")[2] for rule in RULES}


@pytest.mark.parametrize(("rule", "query"), FIRES)
def test_both_sides_agree_on_random_data(lab, rule, query):
    rng, seen = random.Random(query), 0
    is_ordered = any(t.word == "order" and not depth for depth, t in with_depth(significant(query)))
    for zone in ZONES if rule.endswith(("_time", "date_part")) else ZONES[:1]:
        lab.run(f"SET timezone = '{zone}'")
        sql, proven = rewritten(lab, rule, query)
        assert proven
        assert sql != query
        for _ in range(DATA_SETS):
            with lab.connection.transaction(force_rollback=True):
                lab.run(f"CALL refill({rng.random()}, {rng.choice([0, 1, 5, 60, 60, 60])})")
                before, after = (outcome(lab, text, is_ordered) for text in (query, sql))
            assert after == before, sql
            seen += len(before[1])
    assert seen


@pytest.mark.parametrize(("rule", "query"), DECLINES)
def test_counter_example(lab, rule, query):
    assert rewritten(lab, rule, query) is None


@pytest.mark.parametrize("members", ["1, 4", "4, 1", "2, 4", "3"])
def test_a_path_may_have_other_nodes_between_the_wanted_ones(lab, members):
    query = f"""WITH RECURSIVE tree AS (
        SELECT id, ARRAY[id] AS path FROM node WHERE parent IS NULL
        UNION ALL SELECT node.id, path || node.id FROM tree JOIN node ON node.parent = tree.id)
        SELECT id FROM tree WHERE path @> ARRAY[{members}]"""
    with lab.connection.transaction(force_rollback=True):
        lab.run(
            "CREATE TABLE node (id int PRIMARY KEY, parent int)",
            "INSERT INTO node SELECT i, nullif(i - 1, 0) FROM generate_series(1, 5) i",
        )
        sql, _ = rewritten(lab, "ancestors_first", query)
        assert sorted(lab.tuples(sql)) == sorted(lab.tuples(query)) != []


def test_a_midnight_that_comes_twice_is_no_bound(lab):
    query = "SELECT id FROM c WHERE zoned::date = '2024-11-03'"
    lab.run("SET timezone = 'America/Havana'")
    assert rewritten(lab, "truncated_time", query) is None
    lab.run("SET timezone = 'UTC'")
    assert rewritten(lab, "truncated_time", query)


@pytest.mark.parametrize(
    ("value", "is_offered"),
    [("n * g", True), ("round(ratio)", True), ("g / nullif(n, 0)", True), ("g / n", False), ("word::int", False)],
)  # fmt: skip
def test_what_can_only_overflow_is_moved_but_not_called_proven(lab, value, is_offered):
    query = f"SELECT (SELECT sum({value}) FROM c WHERE c.p_id = p.id) FROM p WHERE id > 99"
    assert rewritten(lab, "correlated_aggregate", query) is None
    found = lab.value("SELECT engine('rewrite with overflow', %s, 'correlated_aggregate')", query)
    assert bool(found) == is_offered
    assert not (found and found[1])


def test_a_day_from_another_table_gives_a_range(lab):
    query = "SELECT a.id, b.id FROM c a JOIN c b ON date_trunc('day', b.at)::date = a.day WHERE a.id < 30"
    sql, _ = lab.value("SELECT engine('rewrite with overflow', %s, 'truncated_time')", query)
    assert "b.at >= a.day" in sql
    assert outcome(lab, sql, False) == outcome(lab, query, False)


def test_an_order_with_ties_is_not_called_proven(lab):
    _, proven = rewritten(
        lab, "limit_each_group", "SELECT DISTINCT ON (g) g, id FROM c ORDER BY g, n"
    )
    assert not proven


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE c ALTER g DROP NOT NULL",
        "CREATE TABLE heir () INHERITS (c)",
        "ALTER TABLE c RENAME TO base; CREATE VIEW c AS TABLE base",
    ],
)
def test_without_the_catalogs_proof_a_rule_declines(lab, change):
    query = "SELECT id FROM c ORDER BY g DESC NULLS LAST"
    assert rewritten(lab, "nulls_order", query)
    with lab.connection.transaction(force_rollback=True):
        lab.run(change)
        assert rewritten(lab, "nulls_order", query) is None


def test_a_cte_is_not_taken_for_the_table_whose_name_it_has(lab):
    query = "WITH c AS (SELECT n AS g FROM d) SELECT g FROM c ORDER BY g DESC NULLS LAST"
    assert rewritten(lab, "nulls_order", query) is None


def test_the_rest_keeps_its_spelling_and_parameters(lab):
    rest = "select /* mine */ date_trunc('day', AT), interval '1.5' day,\n  $1::int FROM C where "
    assert rewritten(lab, "text_cast", rest + "n::text = '42'")[0] == rest + "n = 42"
