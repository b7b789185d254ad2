"""SQLite itself is the oracle for its dialect. MySQL's values are those of its manual."""

import sqlite3
from datetime import date, datetime
from decimal import Decimal

import pytest

from sql_surgeon.dialects import to_postgres
from tests.conftest import cloned

TABLES = """
CREATE TABLE pet (id bigint, name text COLLATE "C", kind text COLLATE "C", "Body Weight" float8, born date, seen timestamp, tag text COLLATE "C", "order" int);
INSERT INTO pet VALUES
  (1, 'Rex', 'dog', 12.5, '2019-03-31', '2021-06-01 08:30:15', '12kg', 3), (2, 'tom', 'cat', 4.25, '2020-01-05', '2021-06-02 23:59:59', '7', 0),
  (3, 'Ada', 'cat', NULL, NULL, NULL, NULL, 2), (4, 'a\\b', 'dog', 30.5, '2012-12-30', '2020-02-29 00:00:01', 'none', 1);
"""
SCHEMA = {
    "pet": {
        "id": "bigint", "name": "text", "kind": "text", "Body Weight": "double precision",
        "born": "date", "seen": "timestamp without time zone", "tag": "text", "order": "integer",
    }
}  # fmt: skip

SQLITE = [
    "SELECT `Name`, [body weight], `order` FROM PET ORDER BY 2",
    'SELECT P.Id FROM Pet p WHERE kind = "cat" AND "Name" <> "Ada"',
    "SELECT id FROM pet ORDER BY born DESC LIMIT 1, 2",
    "SELECT IFNULL(tag, 0) || '', IIF(`order`, 'some', 'none') FROM pet ORDER BY id",
    "SELECT SUM(kind = 'cat') * 100 / COUNT(*), MAX(id > 3), TOTAL(id), 7 / 2, 1 / 0, SUM(id) / COUNT(*) FROM pet",
    "SELECT ROUND(`Body Weight`, 1), ROUND(`Body Weight`), CAST(`Body Weight` AS INTEGER), `Body Weight` % 4 FROM pet ORDER BY id",
    "SELECT CAST(tag AS INTEGER), CAST(tag AS REAL), tag + 1 FROM pet ORDER BY id",
    "SELECT AVG(tag), SUM(DISTINCT tag) FROM pet",
    "SELECT id FROM pet WHERE tag > 5 ORDER BY id",
    "SELECT id FROM pet WHERE tag IN (7, 8) OR id = '1' OR id = 'x' OR id IN (SELECT tag FROM pet) ORDER BY id",
    "SELECT id FROM pet WHERE name LIKE 'r%' OR name LIKE 'a\\%' OR born LIKE '2020%' ORDER BY id",
    "SELECT id FROM pet WHERE name NOT LIKE 'T%' AND name GLOB '[A-R]*' AND NOT `order` - 2 ORDER BY id",
    "SELECT SUBSTR(name, -2), SUBSTR(name, -3, 1), SUBSTR(born, 1, 4), INSTR(name, 'e'), SUBSTR(name, 1, INSTR(name, 'e') - 1) FROM pet ORDER BY id",
    "SELECT STRFTIME('%Y', seen) - STRFTIME('%Y', born), STRFTIME('%w', born), STRFTIME('%W', born), STRFTIME('%s', seen) FROM pet ORDER BY id",
    "SELECT STRFTIME('Day %d of %m, %H:%M', seen, '+1 day'), DATE(seen, 'start of month', '-1 day'), TIME(seen), DATETIME(born) FROM pet ORDER BY id",
    "SELECT JULIANDAY(born), DATE(JULIANDAY(born) + 1), DATE(86400, 'unixepoch'), seen - born FROM pet ORDER BY id",
    "SELECT id FROM pet WHERE born > '2019-01' AND seen < '2021-06-02' AND STRFTIME('%Y', 'now') > '2000'",
    "SELECT GROUP_CONCAT(id), GROUP_CONCAT(DISTINCT kind), GROUP_CONCAT(name, '; ') FROM pet WHERE kind = 'cat'",
    "SELECT MAX(id, `Body Weight`), MIN(id, 2), PRINTF('%.2f%%', `Body Weight`) FROM pet ORDER BY id",
    "SELECT name, MAX(`Body Weight`) FROM pet GROUP BY kind ORDER BY kind",
    "SELECT name, MIN(born) FROM pet",
    "SELECT UPPER(kind), COUNT(*) AS n FROM pet GROUP BY id HAVING n > 0 ORDER BY -n, name",
    "SELECT DISTINCT kind FROM pet ORDER BY id",
    "SELECT id * 2 AS Twice FROM pet WHERE twice > 4 ORDER BY TWICE",
    "SELECT MAX(N) FROM (SELECT COUNT(*) n FROM pet GROUP BY kind)",
    "WITH Heavy(W) AS (SELECT tag FROM pet WHERE id < 3) SELECT SUM(w) FROM heavy",
    "SELECT a.name FROM pet a JOIN pet b WHERE a.id = b.id + 3 UNION SELECT kind FROM pet ORDER BY a.name",
    "SELECT kind, RANK() OVER (ORDER BY SUM(id) DESC) FROM pet GROUP BY kind ORDER BY 1",
    "SELECT id, RANK() OVER (ORDER BY born), SUM(id) OVER () FROM pet ORDER BY 1",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i FROM n",
]  # fmt: skip

MYSQL = [
    ("YEAR(born), QUARTER(born), DAYOFWEEK(born), WEEKDAY(born), HOUR(seen)", (2019, 1, 1, 6, 8)),
    ("DATE_FORMAT(seen, '%W %e %M %Y at %H:%i'), MONTHNAME(born)", ("Tuesday 1 June 2021 at 08:30", "March")),
    ("DATEDIFF(seen, born), TIMESTAMPDIFF(YEAR, born, seen), TIMESTAMPDIFF(MONTH, born, seen)", (793, 2, 26)),
    ("DATE(DATE_SUB(born, INTERVAL 1 MONTH)), DATE(DATE_ADD(born, INTERVAL id + 1 DAY))", ("2019-02-28", "2019-04-02")),
    ("STR_TO_DATE('01/02/2020', '%d/%m/%Y'), DATE(ADDDATE(born, 1))", ("2020-02-01", "2019-04-01")),
    ("CAST(`Body Weight` AS SIGNED), CAST(tag AS UNSIGNED), CAST(born AS CHAR)", (13, 12, "2019-03-31")),
    ("id / 2, ROUND(`Body Weight` / 3, 2), TRUNCATE(`Body Weight` / 3, 1), IF(id, 'a', 'b')", (0.5, 4.17, 4.1, "a")),
    ("SUBSTRING_INDEX('a.b.c', '.', 2), SUBSTRING_INDEX('a.b.c', '.', -2), CONCAT(id, id)", ("a.b", "b.c", "11")),
    ("GROUP_CONCAT(DISTINCT id ORDER BY id SEPARATOR '|')", ("1",)),
    ('"name" || "!"', ("Rex!",)),
]  # fmt: skip


@pytest.fixture(scope="module")
def server(cluster):
    with cloned(cluster, "blank") as user:
        user.run(TABLES)
        yield user


def plain(rows):
    def value(x):
        if isinstance(x, Decimal | float):
            return round(float(x), 6)
        return str(x) if isinstance(x, date | datetime) else x

    return [tuple(map(value, row)) for row in rows]


@pytest.mark.parametrize("query", SQLITE)
def test_gives_what_sqlite_gives(server, query):
    original = sqlite3.connect(":memory:")
    original.executescript(TABLES.replace(' COLLATE "C"', ""))
    expected = original.execute(query).fetchall()
    original.close()
    assert expected
    assert plain(server.tuples(to_postgres(query, "sqlite", SCHEMA))) == plain(expected)


@pytest.mark.parametrize(("columns", "expected"), MYSQL)
def test_gives_what_mysql_documents(server, columns, expected):
    query = to_postgres(f"SELECT {columns} FROM pet WHERE id = 1", "mysql", SCHEMA)
    assert plain(server.tuples(query)) == [expected]


def test_with_rollup(server):
    query = to_postgres("SELECT kind, COUNT(*) FROM pet GROUP BY kind WITH ROLLUP", "mysql", SCHEMA)
    assert set(server.tuples(query)) == {("cat", 2), ("dog", 2), (None, 4)}


@pytest.mark.parametrize("dialect", ["sqlite", "mysql"])
def test_needs_no_schema(server, dialect):
    query = """SELECT `name`, IFNULL("Body Weight", 0), YEAR(born) FROM pet WHERE kind = "dog" ORDER BY id LIMIT 0, 1;"""
    assert server.tuples(to_postgres(query, dialect)) == [("Rex", 12.5, 2019)]


@pytest.mark.parametrize("dialect", ["sqlite", "mysql"])
def test_keeps_the_meaning_of_postgresql_in_the_text(server, dialect):
    query = "SELECT date_trunc('day', seen), to_char(born, 'YYYY-MM'), seen + interval '1 day', id::text, {} FROM pet WHERE id = 1"
    converted = to_postgres(query.format("IFNULL(id, 0)"), dialect, SCHEMA)
    assert "'day'" in converted
    assert server.tuples(converted) == server.tuples(query.format("id"))


@pytest.mark.parametrize(
    "text",
    ["", "SELECT 1; SELECT 2", "DROP TABLE pet", "SELECT (", "SELECT 'a", "SELECT STRFTIME()", "SELECT DATEDIFF(1)", "DELETE pet",
     "SELECT " + "MAX(1, " * 22 + "1" + ")" * 22,
     "SELECT STRFTIME(name, born)", "SELECT DATE(born, 'weekday 0')", "SELECT " + "(" * 3000 + "1" + ")" * 3000],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_says_what_it_cannot_convert(text):
    with pytest.raises(ValueError, match=r"\w"):
        to_postgres(text, "sqlite")
