"""The comparator, on what real queries give."""

import pytest

from sql_surgeon.evaluation.answers import Answer, difference, same_set

RANKS = "FROM (VALUES ('a', 1), ('b', 2), ('c', 2), ('d', 3)) t (name, rank)"


def reply(user, sql):
    return user.value(
        "SELECT surgeon._call('ablation.gold', json_build_array('public', %s::text))", sql
    )


def answer(user, sql):
    return Answer(**reply(user, sql)["answer"])


@pytest.mark.parametrize(
    ("gold", "given", "fault", "in_birds_metric"),
    [
        ("SELECT 1 AS a, 2 AS a", "SELECT 1.0, 2::float8;", None, True),
        ("SELECT 0.3::float8", "SELECT 0.1::float8 + 0.2", None, False),
        ("SELECT 1 / 3.0", "SELECT 1::real / 3::real", None, False),
        ("SELECT 0", "SELECT 0.1::float8 + 0.2 - 0.3", None, False),
        ("VALUES (0.1::float8 + 0.2, 5), (0.3, 7)", "VALUES (0.3, 5), (0.1::float8 + 0.2, 7)", None, False),
        ("SELECT 33.3333", "SELECT 33.33", "(33.33) in place of (33.3333)", False),
        ("SELECT 10000000", "SELECT 10000001.0", "in place of", False),
        ("SELECT 1e20::float8", "SELECT 1e200::float8", "in place of", False),
        ("SELECT 0.5", "SELECT 1e400", "in place of", False),
        ("SELECT 'NaN'::float8", "SELECT 'NaN'::numeric", None, True),
        ("SELECT NULL", "SELECT 'None'", "('None') in place of (NULL)", False),
        ("SELECT NULL::int", "SELECT NULL::text", None, True),
        ("SELECT '00123'", "SELECT 123", "in place of", False),
        ("SELECT true", "SELECT 1", "in place of", False),
        ("SELECT 'a'::char(5)", "SELECT 'a'::varchar", None, True),
        ("SELECT date '2020-01-01'", "SELECT date_trunc('month', date '2020-01-09')", None, True),
        ("SELECT date '2020-01-01'", "SELECT '2020-01-01T00:00:00'", "in other types", False),
        ("""SELECT '{"a": 1, "b": 2}'::json, ARRAY[1]""", """SELECT '{"b":2,"a":1}'::jsonb, ARRAY[1::int8]""", None, True),
        ("SELECT 1, 2", "SELECT 2, 1", "in place of", False),
        ("SELECT 1, 2 WHERE false", "SELECT 1 WHERE false", "1 column in place of 2", True),
        ("SELECT 1 WHERE false ORDER BY 1 LIMIT 1", "SELECT 2 WHERE false", None, True),
        ("VALUES (1), (1), (2)", "VALUES (1), (2)", "2 rows in place of 3", True),
        ("VALUES (1), (1), (2)", "VALUES (1), (2), (2)", "(2) in place of (1)", True),
        ("VALUES (1), (2)", "VALUES (2), (1)", None, True),
        (f"SELECT name {RANKS} ORDER BY rank", f"SELECT name {RANKS} ORDER BY rank DESC", "another order", True),
        (f"SELECT name {RANKS} ORDER BY rank", f"SELECT name {RANKS} ORDER BY rank, name DESC", None, True),
        (f"SELECT name {RANKS} ORDER BY rank, name", f"SELECT name {RANKS} ORDER BY rank, name DESC", "another order", True),
        (f"SELECT rank() OVER (ORDER BY rank) {RANKS}", "VALUES (4), (2), (2), (1)", None, True),
        (f"SELECT to_json(name) {RANKS} ORDER BY rank", f"SELECT to_json(name) {RANKS} ORDER BY -rank", "another order", True),
    ],
)  # fmt: skip
def test_verdicts(reader, gold, given, fault, in_birds_metric):
    pair = answer(reader, gold), answer(reader, given)
    found = difference(*pair)
    assert fault in found if fault else found is None
    assert same_set(*pair) is in_birds_metric


@pytest.mark.parametrize(("limit", "arbitrary"), [(1, False), (2, True), (3, False)])
def test_a_limit_that_cuts_through_ties_is_recognised(reader, limit, arbitrary):
    assert answer(reader, f"SELECT name {RANKS} ORDER BY rank LIMIT {limit}").arbitrary is arbitrary


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("WITH gone AS (DELETE FROM t RETURNING 1) TABLE gone", "it writes"),
        ("SELECT 1 INTO made", "it writes"),
        ("SELECT pg_advisory_lock(1)", "side effects"),
        ("SELECT sneak()", "read-only transaction"),
        ("SELECT 1; DROP TABLE t", "2 statements"),
        ("SELECT 1) AS a, (SELECT 2", "syntax error"),
        ("SELECT FROM t", "no columns"),
        ("SELECT generate_series(1, 1e12::int8)", "more than 250,000 rows"),
        ("SELECT repeat('x', 12e6::int) FROM generate_series(1, 3)", "32 MB"),
    ],
)
def test_guards(blank, sql, cause):
    blank.run(
        "CREATE TABLE t AS SELECT 1 AS n",
        "CREATE FUNCTION sneak() RETURNS int AS 'DELETE FROM t RETURNING 1' LANGUAGE sql",
    )
    before = blank.traces()
    assert cause in reply(blank, sql)["failure"]
    assert blank.traces() == before
    assert blank.value("SELECT count(*) FROM t") == 1
