import json

import psycopg
import pytest

from tests.conftest import cloned
from tests.scripted_model import Raw

TABLES = """
CREATE TABLE team (id int PRIMARY KEY, city text NOT NULL);
CREATE TABLE player (
    id int PRIMARY KEY, team_id int REFERENCES team, full_name text, "shirtNumber" int, height float8, code text, "order" int, born date
);
COMMENT ON COLUMN player.height IS 'in metres';
CREATE TABLE "Match" (id int, goals int);
CREATE SCHEMA league;
CREATE TABLE league.trophy (title text);
CREATE TABLE payroll (salary int);
INSERT INTO team VALUES (1, 'Oslo'), (2, 'Bergen');
INSERT INTO player VALUES (1, 1, 'Ada_A', 7, 1.755, '10', 3, '2001-02-03'), (2, 1, 'Bo', 9, 1.8, '20', 2, '1999-01-01'), (3, 2, 'Cy', 0, 1.6, 'top secret', 1, NULL);
INSERT INTO "Match" VALUES (1, 4);
INSERT INTO league.trophy VALUES ('Cup');
GRANT USAGE ON SCHEMA league TO reader;
GRANT SELECT ON team, player, "Match", league.trophy TO reader;
"""
BEYOND_THE_RULES = "SELECT tallest FROM player"
TALLEST = "SELECT max(height) FROM player"


@pytest.fixture(scope="module")
def club(cluster):
    with cloned(cluster, "blank") as user:
        user.run(TABLES)
        yield user


def heal(user, query, intent=None, retries=5, **options):
    sql = "SELECT * FROM surgeon.heal(%s, %s, %s, %s)"
    return user.rows(sql, query, intent, retries, json.dumps(options))[0]


def ask(user, question, hint=None, retries=5, **options):
    sql = "SELECT * FROM surgeon.ask(%s, %s, %s, %s)"
    return user.rows(sql, question, hint, retries, json.dumps(options))[0]


@pytest.mark.parametrize(
    ("broken", "meant", "guess"),
    [
        ("```sql\nSELECT city FROM team\n```", "SELECT city FROM team", False),
        ("Here it is:\n```\nSELECT city FROM team;\n```\nIt's simple.", "SELECT city FROM team", False),
        ("SELECT city FROM team;\n```\nThat's all.\n```", "SELECT city FROM team", False),
        ("`SELECT city FROM team`", "SELECT city FROM team", False),
        ("SQL: SELECT city FROM team; This lists the teams' cities.", "SELECT city FROM team", False),
        (r"SELECT count(\*) FROM player WHERE full\_name LIKE '%\_%'", "SELECT 1", False),
        ("SELECT id FROM team WHERE id &lt; 2 AND city = \u2018Oslo\u2019", "SELECT 1", False),
        ("SELECT `shirtNumber` FROM `player` WHERE full_name <> '`x`'", 'SELECT "shirtNumber" FROM player', False),
        ("SELECT order FROM player ORDER BY id", 'SELECT "order" FROM player', False),
        ("SELECT id, city, FROM team", "TABLE team", False),
        ("SELCT city FORM team WEHRE id = 1", "SELECT 'Oslo'", True),
        ("SELECT shirtNumber, p.\"FULL_NAME\" FROM player p", 'SELECT "shirtNumber", full_name FROM player', False),
        ("SELECT match.goals FROM match", "SELECT 4", False),
        ("SELECT title FROM trophy", "SELECT 'Cup'", True),
        ("SELECT players.id FROM players WHERE players.id = 2", "SELECT 2", True),
        ("SELECT team.city FROM team t", "SELECT city FROM team", False),
        ("SELECT x.city FROM team t", "SELECT city FROM team", True),
        ("SELECT ful_name FROM player", "SELECT full_name FROM player", True),
        ("SELECT p.city FROM player p JOIN team t ON t.id = p.team_id WHERE p.id = 3", "SELECT 'Bergen'", True),
        ("SELECT id FROM player JOIN team ON team.id = team_id", "SELECT id FROM player", True),
        ('SELECT id FROM team WHERE city = "Oslo" OR city IN ("Bergen")', "SELECT id FROM team", True),
        ('SELECT "ful_name" FROM player WHERE id = 2', "SELECT 'Bo'", True),
        ("SELECT p.city FROM player p WHERE p.full_name = 'Cy'", "SELECT 'Bergen'", True),
        ("SELECT sum(team_id = 1) FROM player", "SELECT 2", False),
        ("SELECT round(avg(height) * 10, 1) FROM player", "SELECT 17.2", False),
        ("SELECT id FROM player p WHERE p.born LIKE '2001%'", "SELECT 1", False),
        ("SELECT id FROM player WHERE code = 20", "SELECT 2", True),
        ("SELECT sum(code) FROM player WHERE id < 3", "SELECT 30", True),
        ("SELECT team_id, count(*) FROM player WHERE id > 0 ORDER BY 1", "VALUES (1, 2), (2, 1)", True),
        ("SELECT * FROM (SELECT t.id, city, count(*) FROM (TABLE team) t GROUP BY t.id LIMIT 9) s", "SELECT *, 1 FROM team", True),
        ("SELECT city FROM team WHERE id = (SELECT team_id FROM player)", "SELECT city FROM team", True),
        ('SELECT 63 / "shirtNumber" FROM player', "VALUES (9), (7), (NULL)", True),
        ("SELECT IFNULL(born, '2000-01-01') FROM player ORDER BY id LIMIT 2, 1", "SELECT date '2000-01-01'", True),
        ("SELECT id FROM player WHERE strftime('%Y', born) = '1999'", "SELECT 2", True),
        ("SELECT GROUP_CONCAT(city ORDER BY id SEPARATOR '/') FROM team", "SELECT 'Oslo/Bergen'", True),
    ],
)  # fmt: skip
def test_the_rules_repair(club, broken, meant, guess):
    with club.as_role("reader") as reader:
        before = reader.traces()
        healed = heal(reader, broken, retries=1)
        assert (healed.status, healed.attempts) == ("healed", 2), healed.trace
        assert sorted(reader.tuples(healed.sql), key=str) == sorted(reader.tuples(meant), key=str)
        first, repair = healed.trace
        assert (first["sql"], first["source"], bool(first["error"])) == (broken, "user", True)
        assert (repair["source"], repair["guess"], repair["ran"]) == ("rules", guess, True)
        assert repair["changes"]
        assert reader.traces() == before


@pytest.mark.parametrize(
    "query", ["SELECT city FROM team WHERE false; -- none", "SELECT city FROM team WHERE id = %s"]
)
def test_a_query_that_works_comes_back_as_it_was(club, model, query):
    healed = heal(club, query, **model.options)
    assert (healed.status, healed.sql, healed.attempts) == ("ok", query, 1)
    assert not model.calls


@pytest.mark.parametrize(
    "query",
    [
        "SELECT name FROM {user} WHERE name <> user",
        "SELECT {user}.id FROM {user}",
        "SELECT name FROM (SELECT 1) one, {user}",
        "SELECT u.id FROM (SELECT 1) one JOIN {user} u ON true",
    ],
)
def test_a_table_named_user_is_quoted(blank, query):
    blank.run('CREATE TABLE "user" (id int, name text)')
    healed = heal(blank, query.format(user="user"))
    assert healed.sql == query.format(user='"user"')
    assert set(healed.trace[-1]["changes"]) == {"Quoted user, which is a keyword."}


def test_placeholders_keep_their_style(club):
    healed = heal(club, "SELECT id FROM team WHERE id = :id AND citty = :city")
    assert healed.sql == "SELECT id FROM team WHERE id = :id AND team.city = :city"


@pytest.mark.parametrize(
    "query",
    [None, "", "DROP TABLE team", "SELECT 1; DELETE FROM player", "SELECT 'a", "SELECT (", BEYOND_THE_RULES, "SELECT * FROM payrol", "TABLE payroll"],
)  # fmt: skip
def test_what_cannot_be_repaired_fails_with_a_reason(club, query):
    with club.as_role("reader") as reader:
        healed = heal(reader, query)
    assert (healed.status, healed.sql, healed.attempts) == ("failed", None, 1)
    assert healed.trace[0]["error"]["sqlstate"]
    assert healed.trace[0]["note"]


def test_a_write_is_planned_and_never_run(club):
    club.run("CREATE SEQUENCE written")
    healed = heal(club, "UPDATE teams SET id = nextval('written')", execute_writes=True)
    assert (healed.status, healed.trace[-1]["ran"]) == ("healed", False)
    assert "not run" in healed.trace[-1]["note"]
    assert not club.value("SELECT is_called FROM written")


def test_a_slow_query_is_not_a_broken_one(club):
    healed = heal(club, "SELECT pg_sleep(30)", query_timeout="200ms")
    assert (healed.status, healed.trace[0]["ran"]) == ("ok", False)


@pytest.mark.parametrize(("retries", "status"), [(0, "failed"), (1, "failed"), (2, "healed")])
def test_each_retry_is_one_repair_and_is_tried(club, model, retries, status):
    model.on("repair", {"sql": "SELECT largest FROM player"}, {"sql": TALLEST})
    healed = heal(club, BEYOND_THE_RULES, retries=retries, **model.options)
    assert (healed.status, healed.attempts, len(model.calls)) == (status, retries + 1, retries)


def test_the_model_is_given_the_diagnostics_the_intent_and_the_schema(club, model):
    model.on("repair", f"```sql\n{TALLEST}\n```")
    healed = heal(club, "SELECT id, tallest(height) FROM player", "the top height", **model.options)
    assert (healed.sql, healed.trace[1]["source"], healed.trace[1]["guess"]) == (
        TALLEST,
        "model",
        True,
    )
    [facts] = model.facts("repair")
    assert all(part in facts["error"] for part in ("42883", "tallest(double precision)", "Hint:"))
    assert (facts["intent"], facts["position"]) == ("the top height", 12)
    player = next(table for table in facts["tables"] if table["table"] == "player")
    assert "height double precision /* in metres */" in player["columns"]
    assert player["keys"] == ["PRIMARY KEY (id)", "FOREIGN KEY (team_id) REFERENCES team (id)"]


def test_a_model_that_repeats_itself_is_asked_afresh(club, model):
    model.on("repair", {"sql": f"{BEYOND_THE_RULES};"})
    model.on("write", {"sql": TALLEST})
    healed = heal(club, BEYOND_THE_RULES, "the top height", **model.options)
    assert (healed.sql, healed.attempts) == (TALLEST, 2)
    assert "tallest" not in json.dumps(model.facts("write"))

    model.on("write", {"sql": BEYOND_THE_RULES})
    healed = heal(club, BEYOND_THE_RULES, **model.options)
    assert (healed.status, len(model.calls)) == ("failed", 4)
    assert "repeats" in healed.trace[-1]["note"]


@pytest.mark.parametrize(
    "answer",
    ["DELETE FROM player", "SELECT pg_stat_reset()", "SELECT rolpassword FROM pg_authid", "SELECT table_to_xml('payroll', true, true, '')", "SELECT * INTO kept FROM player"],
)  # fmt: skip
def test_a_models_sql_is_confined(club, model, answer):
    model.on("repair", {"sql": answer})
    healed = heal(club, f"{BEYOND_THE_RULES} -- pg_stat_reset()", retries=1, **model.options)
    assert (healed.status, healed.trace[1]["error"]["sqlstate"]) == ("failed", "42501")


@pytest.mark.parametrize(("examples", "shown"), [(0, False), (1, True)])
def test_an_execution_error_shows_its_value_only_with_examples(club, model, examples, shown):
    heal(club, "SELECT code::int FROM player", retries=1, schema_examples=examples, **model.options)
    assert "22P02" in model.facts("repair")[0]["error"]
    assert ("top secret" in model.sent, "Ada_A" in model.sent) == (shown, shown)


def test_redacted_constants_come_back(club, model):
    model.on("repair", lambda call: {"sql": call.facts["sql"].replace("tallest", "id")})
    query = "SELECT tallest FROM player WHERE full_name = 'Ada_A' AND id < 4242"
    healed = heal(club, query, llm_redact_literals=True, **model.options)
    assert healed.sql == query.replace("tallest", "id")
    heal(
        club,
        "SELECT id FROM player WHERE id = 1 'Ada_A'",
        retries=1,
        llm_redact_literals=True,
        **model.options,
    )
    assert "Ada_A" not in model.sent
    assert "4242" not in model.sent


def test_a_failing_model_ends_the_healing_with_a_note(club, model):
    model.on("repair", Raw(401))
    healed = heal(club, BEYOND_THE_RULES, **model.options)
    assert healed.status == "failed"
    assert "HTTP 401" in healed.trace[0]["note"]


def test_ask_generates_once_and_then_heals(club, model):
    model.on("write", {"sql": "SELECT `city` FROM teams"})
    answer = ask(club, "Which cities?", "city is a column", **model.options)
    assert (answer.status, answer.sql) == ("healed", "SELECT city FROM team")
    assert [step["source"] for step in answer.trace] == ["model", "rules"]
    assert model.facts("write")[0]["question"] == "Which cities?\nHint: city is a column"

    ask(club, "How tall?", retries=0, **model.options)
    assert "cities" not in json.dumps(model.calls[-1].body)


def test_ask_shows_only_what_the_caller_may_read(blank, model):
    blank.run(
        TABLES, "REVOKE SELECT ON player FROM reader", "GRANT SELECT (id, born) ON player TO reader"
    )
    blank.run(
        "ALTER TABLE team ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY some_rows ON team USING (id = 2)",
    )
    for name, value in (model.options | {"schema_examples": "3"}).items():
        blank.rows("SELECT surgeon.configure(%s, %s)", name, value)
    with blank.as_role("reader") as reader:
        ask(reader, "Anything?", retries=0)
    assert {table["table"] for table in model.facts("write")[0]["tables"]} == {
        "team",
        "player",
        '"Match"',
    }
    assert all(shown in model.sent for shown in ("Bergen", "2001-02-03"))
    assert not any(hidden in model.sent for hidden in ("Oslo", "full_name", "Ada_A", "team_id"))


def test_of_a_large_schema_ask_shows_the_tables_in_question(blank, model):
    blank.run(TABLES, *(f"CREATE TABLE a{n} (id int)" for n in range(60)))
    ask(blank, "Where do the players live?", retries=0, **model.options)
    shown = [table["table"] for table in model.facts("write")[0]["tables"]]
    assert {"player", "team"} <= set(shown)
    assert len(shown) == 40


@pytest.mark.parametrize(
    ("call", "sqlstate"),
    [("ask('Who?')", "55000"), ("ask(' ')", "22023"), ("heal('SELECT 1', retries => -1)", "22023"), ("heal('SELECT 1', repeat('x', 30000))", "22023")],
)  # fmt: skip
def test_a_bad_call_raises(club, call, sqlstate):
    with pytest.raises(psycopg.Error) as raised:
        club.run(f"SELECT * FROM surgeon.{call}")
    assert (raised.value.sqlstate, bool(raised.value.diag.message_hint)) == (sqlstate, True)


def test_diagnose_offers_a_repair(club):
    result = club.diagnose("SELECT ful_name -- who\nFROM player")
    assert "42703" in result.error
    assert "guess" in result.notes
    assert len(club.rows(result.notes.split("instead: ")[1])) == 3
    assert not club.diagnose(BEYOND_THE_RULES).notes
