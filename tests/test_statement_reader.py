import random

import pytest

from sql_surgeon.errors import QueryError
from sql_surgeon.text.from_list import with_first
from sql_surgeon.text.lexer import significant, tokenize
from sql_surgeon.text.names import assigned_columns
from sql_surgeon.text.quoting import free_name, identifier, literal
from sql_surgeon.text.statement import read_statement

VALUES = [
    "1", "';'", "'it''s; -- so'", "E'\\';'", "$$;'$$", "$a$ $$; $a$", "'/*'", "'\u201c\u00a0'",
    '(SELECT 1 AS ";""")', "'?'", "'%s'", "':name'", "E'a'\n'\\';'", "'{\"a\":1}'::jsonb ? 'a'",
    "7 % 4", "(ARRAY[1, 2])[:1]",
]  # fmt: skip
GAPS = [" ", "\r\n", "\t", " /* ; /* ' */ ; */ ", " -- ; ' \n", "\u00a0"]
BEGINNINGS = ["", "\ufeff", "-- why; \n", "EXPLAIN ", "explain (analyze, format json) ", "; "]
ENDINGS = ["", ";", " ;;\n", "; -- done", "\n\\g", " \\gx", " /* ; */"]


def random_query(rng):
    values = rng.choices(VALUES, k=rng.randint(1, 5))
    noisy = "SELECT" + ",".join(rng.choice(GAPS) + value + rng.choice(GAPS) for value in values)
    return f"SELECT {', '.join(values)}", noisy


@pytest.mark.parametrize("seed", range(5))
def test_noise_never_changes_what_the_server_reads(reader, seed):
    rng = random.Random(seed)
    for _ in range(100):
        clean, noisy = random_query(rng)
        statement = read_statement(rng.choice(BEGINNINGS) + noisy + rng.choice(ENDINGS))
        assert reader.tuples(statement.sql) == reader.tuples(clean)


@pytest.mark.parametrize("seed", range(5))
def test_a_second_statement_is_always_seen(seed):
    rng = random.Random(seed)
    for _ in range(200):
        with pytest.raises(QueryError, match="2 statements"):
            read_statement(f"{random_query(rng)[1]};{random_query(rng)[1]}")


@pytest.mark.parametrize("seed", range(5))
def test_any_text_is_read_without_loss_or_refused_clearly(seed):
    rng = random.Random(seed)
    pieces = [*"'\"$;()[]\\?%:e1 \n\u00e9", "--", "/*", "*/", "select", "explain", "interval", "$1"]
    accepted = 0
    for _ in range(2000):
        text = "select " * rng.randint(0, 1) + "".join(rng.choices(pieces, k=rng.randint(0, 8)))
        try:
            statement = read_statement(text)
        except QueryError:
            continue
        accepted += 1
        assert "".join(token.text for token in tokenize(text)) == text
        assert ";" not in [token.text for token in significant(statement.sql)]
    assert accepted > 100


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("SELECT 1 WHERE a = ? AND b IN (?, ?) LIMIT ?", "SELECT 1 WHERE a = $1 AND b IN ($2, $3) LIMIT $4"),
        ("SELECT 1 WHERE a=? AND b<>?", "SELECT 1 WHERE a=$1 AND b<>$2"),
        ("SELECT j ? 'k', j ?| ?, j ? ?, j @? '$.a'", "SELECT j ? 'k', j ?| $1, j ? $2, j @? '$.a'"),
        ("SELECT j ?? 'k' WHERE a = ?", "SELECT j ? 'k' WHERE a = $1"),
        ("SELECT a %s, b %% 2 WHERE c LIKE 'x%%' AND d=%s", "SELECT a %s, b % 2 WHERE c LIKE 'x%' AND d=$1"),
        ("SELECT %(a)s, %(b)s, %(a)s", "SELECT $1, $2, $1"),
        ("SELECT a::text, b[1:n], b[:n], ARRAY[:x] WHERE c = :x::int", "SELECT a::text, b[1:n], b[:n], ARRAY[$1] WHERE c = $1::int"),
        ("SELECT now() - interval $1, date $2", "SELECT now() - $1::interval, $2::date"),
        ("SELECT timestamp with time zone $1", "SELECT $1::timestamp with time zone"),
        ("SELECT t AT TIME ZONE $1", "SELECT t AT TIME ZONE $1"),
        ("SELECT interval ?, date ? + 1, date ?+1", "SELECT $1::interval, $2::date + 1, $3::date+1"),
        ("SELECT date %s, time %(t)s, numeric(9, 2) %s", "SELECT $1::date, $2::time, $3::numeric(9,2)"),
        ("SELECT timestamp(3) with time zone :t, extract(:f FROM d)", "SELECT $1::timestamp(3) with time zone, pg_catalog.extract($2, d)"),
        ("SELECT json ? ?, text ? 'k', a::jsonb ? ?", "SELECT json ? $1, text ? 'k', a::jsonb ? $2"),
        ("SELECT a LIKE '%'||?||'%', ?-1, j @?? ? LIMIT?OFFSET?", "SELECT a LIKE '%'||$1||'%', $2-1, j @? $3 LIMIT $4 OFFSET $5"),
        ("SELECT a BETWEEN ? AND ?, f() OVER (ROWS ? PRECEDING) FETCH FIRST ? ROWS ONLY", "SELECT a BETWEEN $1 AND $2, f() OVER (ROWS $3 PRECEDING) FETCH FIRST $4 ROWS ONLY"),
        ("SELECT a[:n + :x], ARRAY[[:x], [:y]]", "SELECT a[:n + $1], ARRAY[[$1], [$2]]"),
        ("SELECT c::timestamp AT TIME ZONE ?, time AT TIME ZONE ?", "SELECT c::timestamp AT TIME ZONE $1, time AT TIME ZONE $2"),
        ("SELECT interval\u00a0$1", "SELECT $1::interval"),
        ("EXPLAIN (SELECT 1)", "(SELECT 1)"),
    ],
)  # fmt: skip
def test_placeholders(given, read):
    assert read_statement(given).sql == read


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("interval {} day", "3"), ("interval {} hour to minute", "1:30"), ("char {}", "abc"), ("bit {}", "101"),
        ("pg_catalog.date {}", "2025-01-31"), ("numeric(9, 1) {}", "1.25"), ("double precision {}", "1.5"),
        ("character varying(2) {}", "abc"), ("time without time zone {}", "10:00"),
        ("extract({} FROM date '2025-01-31')", "day"),
    ],
)  # fmt: skip
def test_a_mended_parameter_means_what_the_literal_did(reader, form, value):
    expected = reader.value(f"SELECT ({form.format(literal(value))})::text")
    for placeholder in ("$1", "?", "%s", "%(v)s", ":v"):
        sql = read_statement(f"SELECT ({form.format(placeholder)})::text").sql
        reader.run("DEALLOCATE ALL", f"PREPARE mended AS {sql}")
        assert reader.value(f"EXECUTE mended ({literal(value)})") == expected


def test_positions_lead_back_to_the_pasted_text():
    text = "/* hi */ EXPLAIN SELECT %(first)s, oops"
    statement = read_statement(text)
    assert statement.original_position(statement.sql.index("oops") + 1) == text.index("oops") + 1


def test_names_are_quoted_wherever_the_server_quotes_them(reader):
    names = [row.word for row in reader.rows("SELECT word FROM pg_get_keywords()")]
    names += ["Mixed", 'a"b', "\u00e9", "1a", "a b", "a$"]
    for name, quoted in reader.rows("SELECT n, quote_ident(n) FROM unnest(%s::text[]) n", names):
        assert identifier(name) in (quoted, f'"{name}"')


@pytest.mark.parametrize("value", ["it's", "a\\'; --", "\\", ""])
def test_literals_come_back_unchanged(reader, value):
    assert reader.value(f"SELECT {literal(value)}") == value


def test_free_names_fit_and_differ():
    taken = set()
    names = [free_name("\u00e9" * 40, "_idx", taken) for _ in range(12)]
    assert len(set(names)) == 12
    assert all(len(name.encode()) <= 63 for name in names)


def test_assigned_columns():
    sql = 'UPDATE t SET a = f(x, y), ("B", c) = (SELECT 1, z WHERE q = 1) WHERE id = 1'
    assert assigned_columns(significant(sql)) == {"a", "B", "c"}


@pytest.mark.parametrize(
    ("sql", "reordered"),
    [
        ("SELECT 1 FROM a, s.t b WHERE x OR y ORDER BY 1", "SELECT 1 FROM s.t b, a WHERE (x OR y) ORDER BY 1"),
        ("SELECT 1 FROM a JOIN b ON (x) CROSS JOIN c", "SELECT 1 FROM b, a, c WHERE ((x))"),
        ("SELECT 1 FROM b, a", None),
        ("SELECT 1 FROM a LEFT JOIN b ON x", None),
        ("SELECT 1 FROM a JOIN b USING (x)", None),
        ("SELECT 1 FROM a, b, LATERAL (SELECT b.x) c", None),
        ("SELECT 1 FROM a, b UNION SELECT 2", None),
        ("DELETE FROM a USING b", None),
    ],
)  # fmt: skip
def test_another_table_first(sql, reordered):
    assert with_first(sql, significant(sql), "b") == reordered
