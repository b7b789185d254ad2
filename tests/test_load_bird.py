import json
from datetime import date, datetime
from decimal import Decimal

import pytest

from sql_surgeon.client.failures import Failure
from sql_surgeon.client.loading.bird_files import read_items
from tests.question_sets import load, write_database, write_questions

ZOO = """
CREATE TABLE Keeper (Id INTEGER PRIMARY KEY, Name TEXT NOT NULL UNIQUE, Hired DATE, Seen DATETIME);
CREATE TABLE "order" (id INT PRIMARY KEY, keeper INT REFERENCES KEEPER, "Cost (%)" REAL);
INSERT INTO Keeper VALUES (1, 'ann', '2020-02-29', '2021-01-01 10:00:00.50'), (2, 'Bob', '2019-01-05', '2021-01-02');
INSERT INTO "order" VALUES (1, 1, 0.1), (2, 1, 0.2), (3, 2, 0.2);
"""
FARM = "CREATE TABLE cow (n INT); INSERT INTO cow VALUES (1), (2);"
QUESTIONS = "SELECT gold_sql, excluded FROM surgeon.questions ORDER BY id"


@pytest.fixture
def folder(tmp_path):
    write_database(tmp_path, "Zoo", ZOO)
    write_database(tmp_path, "farm", FARM)
    write_questions(tmp_path, ("Zoo", "SELECT Name FROM Keeper"), ("farm", "SELECT n FROM cow"))
    return tmp_path


def state(user):
    relations = "SELECT oid, relname FROM pg_class ORDER BY 1"
    return user.tuples(relations), user.tuples("TABLE surgeon.questions")


def test_tables_keep_their_rows_types_and_keys(blank, folder):
    files = sorted(folder.rglob("*"))
    done = load(blank, "bird", folder)
    assert "bird_zoo: 2 tables, 5 rows, 1 of 1 question" in done.stdout
    assert blank.tuples("SELECT * FROM bird_zoo.keeper ORDER BY name") == [
        (2, "Bob", date(2019, 1, 5), datetime(2021, 1, 2)),
        (1, "ann", date(2020, 2, 29), datetime(2021, 1, 1, 10, 0, 0, 500_000)),
    ]
    assert blank.value('SELECT max("Cost (%)") FROM bird_zoo."order"') == 0.2
    kinds = "SELECT string_agg(contype::text, '' ORDER BY contype) FROM pg_constraint WHERE connamespace = 'bird_zoo'::regnamespace AND contype <> 'n'"
    assert blank.value(kinds) == "fppu"
    assert sorted(folder.rglob("*")) == files


def test_untidy_values_are_kept_and_noted(blank, tmp_path):
    script = """
    CREATE TABLE t (k INT PRIMARY KEY, mixed INT, day DATE, big NUMERIC, bytes BLOB, odd TEXT, xmin REAL, up INT REFERENCES t (k), twice AS (k * 2));
    INSERT INTO t VALUES (NULL, 5, '2021-02-31', 9007199254740993, x'00ff', CAST(x'6100e9' AS TEXT), 9e999, 99),
                         (1, 'n/a', '2021-02-01', 0.5, NULL, 'tab\t\\N', -1.5, 1);
    CREATE TABLE empty (at DATETIME, gone INT REFERENCES nowhere);
    CREATE VIEW ups (Total) AS SELECT IFNULL(SUM(up), 0) FROM t;
    CREATE VIEW hard AS SELECT typeof(k) FROM t;
    """
    write_database(tmp_path, "d", script)
    write_questions(tmp_path, ("d", "SELECT * FROM t"), ("d", "SELECT total FROM ups"))
    done = load(blank, "bird", tmp_path)
    assert blank.tuples("SELECT * FROM bird_d.t") == [
        (
            None,
            "5",
            "2021-02-31",
            9007199254740993,
            b"\0\xff",
            r"a\x00\xe9",
            float("inf"),
            99,
            None,
        ),
        (1, "n/a", "2021-02-01", Decimal("0.5"), None, "tab\t\\N", -1.5, 1, 2),
    ]
    for note in ("t.mixed is text", "t.day is text", "xmin is renamed xmin1", "escapes in 1 value", "view hard is left out", "foreign key of empty (gone) is left out"):  # fmt: skip
        assert note in done.stdout
    assert "2 of 2 questions" in done.stdout
    assert blank.tuples("SELECT convalidated FROM pg_constraint WHERE contype = 'f' AND conrelid = 'bird_d.t'::regclass") == [(False,)]  # fmt: skip


def test_each_exclusion_has_its_reason(blank, folder):
    reasons = {
        'SELECT name, hired, seen, id = 1 FROM keeper WHERE name LIKE "A%"': None,
        "SELECT SUM(`Cost (%)`), STRFTIME('%Y', hired) FROM `order` JOIN keeper k ON k.id = keeper GROUP BY keeper": None,
        "SELECT id FROM `order` ORDER BY `Cost (%)` DESC": None,
        "SELECT nothing_here FROM keeper": "it fails in SQLite: no such column",
        "DELETE FROM keeper": "it fails in SQLite: not authorized",
        f"VACUUM INTO '{folder}/copy'": "it fails in SQLite",
        "SELECT DATE(hired, 'weekday 0') FROM keeper": "it cannot be converted: the time modifier",
        "SELECT typeof(id) FROM keeper": "it fails in PostgreSQL: function typeof",
        "SELECT DATE('2021-01-31', '+1 month')": "it differs from SQLite: it gives ('2021-02-28",
        "SELECT DISTINCT keeper FROM `order` ORDER BY id DESC": None,
    }
    write_questions(folder, *(("Zoo", sql) for sql in reasons))
    done = load(blank, "bird", folder)
    for (sql, reason), (_, excluded) in zip(reasons.items(), blank.tuples(QUESTIONS), strict=True):
        assert (excluded or "").startswith(reason) if reason else excluded is None, sql
        assert (excluded or "") in done.stdout
    assert "3 excluded because it fails in SQLite" in done.stdout
    assert not (folder / "copy").exists()


def test_birds_own_version_is_taken_where_it_gives_sqlites_rows(blank, folder):
    ours = ["SELECT COUNT(*) FROM cow", "SELECT MAX(n) FROM cow", "SELECT MIN(n) FROM cow"]
    theirs = ["SELECT count(n) FROM cow", "SELECT 99", "SELECT pg_stat_reset()"]
    write_questions(folder, *(("farm", sql) for sql in ours), file="mini_dev_sqlite.json")
    write_questions(folder, *(("farm", sql) for sql in theirs), file="mini_dev_postgresql.json")
    load(blank, "bird", folder)
    assert blank.tuples(QUESTIONS) == [(theirs[0], None), (ours[1], None), (ours[2], None)]

    (folder / "mini_dev_sqlite.json").unlink()
    load(blank, "bird", folder, "--replace")
    refused = "it fails in PostgreSQL: it writes, locks rows or has side effects"
    assert blank.tuples(QUESTIONS) == list(zip(theirs, [None, None, refused], strict=True))


def test_bad_files_name_themselves_and_lose_nothing(blank, folder):
    load(blank, "bird", folder)
    before = state(blank)
    zoo, farm = (folder / "dev_databases" / name / f"{name}.sqlite" for name in ("Zoo", "farm"))
    whole = zoo.read_bytes()
    farm.unlink()
    for damaged in (
        b"",
        b"not a database" * 99,
        whole[:-3000],
        whole[:4096] + b"\xff" * (len(whole) - 4096),
    ):
        zoo.write_bytes(damaged)
        done = load(blank, "bird", folder, "--replace")
        assert done.returncode == 2
        assert str(zoo) in done.stderr
        assert f"{farm} is missing" in done.stderr
        assert state(blank) == before


def test_a_failure_half_way_loses_nothing(blank, folder):
    load(blank, "bird", folder)
    before = state(blank)
    farm = write_database(
        folder, "farm", f"CREATE TABLE wide ({', '.join(f'c{n}' for n in range(1700))})"
    )
    done = load(blank, "bird", folder, "--replace")
    assert f"{farm} could not be copied" in done.stderr
    assert state(blank) == before


def test_one_database_is_replaced_and_the_others_stay(blank, folder):
    load(blank, "bird", folder)
    write_database(folder, "farm", FARM + "INSERT INTO cow VALUES (3)")
    assert load(blank, "bird", folder, "--database", "farm", "--replace").returncode == 0
    assert blank.value("SELECT count(*) FROM bird_farm.cow") == 3
    assert len(blank.tuples(QUESTIONS)) == 2
    assert "The databases are Zoo and farm" in load(blank, "bird", folder, "--database", "x").stderr


@pytest.mark.parametrize(
    ("first", "addition", "message"),
    [
        (False, "CREATE SCHEMA bird_farm", "no load of yours made it"),
        (True, "ALTER SCHEMA bird_farm OWNER TO reader", "no load of yours made it"),
        (True, "CREATE TABLE bird_farm.mine ()", "table bird_farm.mine depends"),
        (True, "CREATE VIEW herd AS TABLE bird_farm.cow", "view public.herd depends"),
    ],
)
def test_nothing_of_the_users_is_dropped(blank, folder, first, addition, message):
    if first:
        load(blank, "bird", folder)
    blank.run(addition)
    before = state(blank)
    assert message in load(blank, "bird", folder, "--replace").stderr
    assert state(blank) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_questions_as_windows_saves_them(tmp_path, encoding):
    item = {"db_id": "a", "question": "Où?", "SQL": "SELECT 1"}
    (tmp_path / "dev.json").write_text(json.dumps([item], ensure_ascii=False), encoding)
    assert [(item.id, item.question) for item in read_items(tmp_path)] == [("1", "Où?")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "holds no mini_dev_sqlite.json"),
        ('[{"db_id": ', "dev.json is not valid JSON"),
        ("{}", "must hold a JSON array"),
        ("[1]", "item 1 of .* is not a JSON object"),
        ('[{"db_id": "a", "question": "b"}]', 'has no text in "SQL"'),
        ('[{"db_id": "../a", "question": "b", "SQL": "c"}]', 'a path in "db_id"'),
        ('[{"db_id": "a", "question": "b\\u0000", "SQL": "c"}]', 'a character in "question"'),
    ],
)
def test_a_bad_file_of_questions_says_what_is_wrong(tmp_path, text, message):
    if text:
        (tmp_path / "dev.json").write_text(text)
    with pytest.raises(Failure, match=message):
        read_items(tmp_path)
