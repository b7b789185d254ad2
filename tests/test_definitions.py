"""Advice that changes a function's labels, a policy or a view, and diagnosis as another role."""

import psycopg
import pytest

from sql_surgeon.database.remote import RemoteDatabase
from sql_surgeon.routines.catalog import calls, routines_called
from sql_surgeon.routines.folding import folded
from sql_surgeon.routines.labels import to_mark_parallel_safe
from sql_surgeon.routines.translation import inlinable
from sql_surgeon.settings import Settings
from sql_surgeon.text.lexer import significant
from sql_surgeon.trials.session import open_session
from tests.surgeon import ClientUser, User


@pytest.fixture
def desk(blank):
    blank.table("ticket", "i AS id, i % 500 AS team, i % 7 AS topic, 'text ' || i AS title", 80_000)
    blank.run("ALTER TABLE ticket ADD PRIMARY KEY (id)")
    return blank


def function(name, body, labels="", returns="int", arguments="n int"):
    return (
        f"CREATE FUNCTION {name}({arguments}) RETURNS {returns} LANGUAGE plpgsql {labels}"
        f" AS $$ BEGIN {body} END $$"
    )


def test_a_function_that_only_reads_is_marked_stable_with_those_that_it_calls(desk):
    desk.run(function("doubled", "RETURN n * 2;"))
    desk.run(function("wanted", "n := doubled(n); RETURN n + 1;"))
    query = "SELECT * FROM ticket WHERE id = wanted(20)"
    result = desk.diagnose(query)
    assert sorted(result.statements("definition")) == [
        "ALTER FUNCTION public.doubled(n integer) STABLE",
        "ALTER FUNCTION public.wanted(n integer) STABLE",
    ]
    assert {row.evidence for row in result.advice} == {"measured"}
    assert "Seq Scan" in desk.scans(query)
    result.apply()
    assert "Seq Scan" not in desk.scans(query)
    desk.psql(desk.value("SELECT surgeon.undo_script(%s)", result.rows[0].id))
    assert "Seq Scan" in desk.scans(query)


def test_stable_comes_with_the_index_that_it_makes_usable(desk):
    desk.run(function("my_team", "n := n + 1; RETURN n;"))
    result = desk.diagnose("SELECT * FROM ticket WHERE team = my_team(20)")
    assert result.statements("definition") == ["ALTER FUNCTION public.my_team(n integer) STABLE"]
    assert result.indexes == ["ticket (team)"]
    assert "pg_temp" not in desk.value("SELECT surgeon.script(%s)", result.rows[0].id)


@pytest.mark.parametrize(
    "body",
    [
        "RETURN n + (random() * 0)::int;",
        "RETURN n + (SELECT luck FROM dice);",
        "RAISE DEBUG 'called'; RETURN n;",
        "IF n < 0 THEN UPDATE ticket SET topic = 0; END IF; RETURN n;",
        "IF n < 0 THEN PERFORM FROM ticket FOR SHARE; END IF; RETURN n;",
        "IF n < 0 THEN EXECUTE 'DELETE' || ' FROM ticket'; END IF; RETURN n;",
    ],
)
def test_a_function_with_effects_stays_volatile(desk, body):
    desk.run("CREATE VIEW dice AS SELECT (random() * 0)::int AS luck", function("wanted", body))
    result = desk.diagnose("SELECT * FROM ticket WHERE id = wanted(20) AND team < 100")
    assert not result.error
    assert not result.of("definition")


def test_a_slow_test_is_put_last_by_its_cost(desk):
    body = "n := length(repeat(md5(n::text), 50)); RETURN n > 0;"
    desk.run(function("is_valid", body, "STABLE COST 1", "boolean"))
    result = desk.diagnose(
        "SELECT count(*) FROM ticket WHERE is_valid(id) AND (id + team) % 100 = topic",
        max_indexes=0,
    )
    assert result.statements("definition") == [
        "ALTER FUNCTION public.is_valid(n integer) COST 10000"
    ]


def test_the_rows_of_a_function_are_put_right(desk):
    body = "FOR i IN 1 .. n LOOP RETURN NEXT i; END LOOP;"
    desk.run(function("picked", body, "STABLE ROWS 100000", "SETOF int"))
    desk.table("reply", "i AS id, md5(i::text) AS body", 100_000)
    desk.run("ALTER TABLE reply ADD PRIMARY KEY (id)")
    result = desk.diagnose("SELECT body FROM picked(5) p JOIN reply ON id = p", max_indexes=0)
    assert result.statements("definition") == ["ALTER FUNCTION public.picked(n integer) ROWS 5"]


OF_TOPIC = "SELECT * FROM ticket WHERE topic >= coalesce(n, 0)"


@pytest.mark.parametrize(
    ("definition", "query", "other_call"),
    [
        (
            function("tickets", f"RETURN QUERY {OF_TOPIC};", returns="SETOF ticket"),
            "SELECT title FROM tickets(0) WHERE id = 7",
            "SELECT count(*) FROM tickets(NULL)",
        ),
        (
            "CREATE FUNCTION tickets(n int) RETURNS SETOF ticket LANGUAGE sql STABLE STRICT"
            f" ROWS 20000 AS $$ {OF_TOPIC} $$",
            "SELECT title FROM tickets(0) WHERE id = 7",
            "SELECT count(*) FROM tickets(NULL)",
        ),
        (
            function("is_first", "RETURN n < 3; -- or second\n", "IMMUTABLE STRICT", "boolean"),
            "SELECT title FROM ticket WHERE is_first(id)",
            "SELECT is_first(NULL), is_first(3)",
        ),
    ],
    ids=["return_query", "strict", "return"],
)
def test_a_function_is_opened_to_the_planner(desk, definition, query, other_call):
    desk.run(definition)
    definitions = (
        "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE proname ~ '^(tickets|is_first)$'"
    )
    original, rows = desk.value(definitions), (desk.tuples(query), desk.tuples(other_call))
    result = desk.diagnose(query, max_indexes=0)
    desk.psql(desk.value("SELECT surgeon.script(%s)", result.rows[0].id))
    assert not desk.scans(query) & {"Function Scan", "Seq Scan"}
    assert (desk.tuples(query), desk.tuples(other_call)) == rows
    desk.psql(desk.value("SELECT surgeon.undo_script(%s)", result.rows[0].id))
    assert desk.value(definitions) == original


def test_a_strict_function_still_gives_null_for_null(desk):
    desk.run(
        "CREATE FUNCTION band(n int) RETURNS int LANGUAGE sql IMMUTABLE STRICT"
        " AS 'SELECT CASE WHEN n < 9 THEN 1 ELSE 2 END'"
    )
    query = "SELECT sum(band(id) + band(team) + band(topic)) FROM ticket"
    desk.diagnose(query).apply()
    assert "band(" not in str(desk.plan(query, "VERBOSE, FORMAT JSON"))
    assert desk.tuples("SELECT band(NULL), band(1), band(9)") == [(None, 1, 2)]


@pytest.mark.parametrize("on_copies", [False, True])
def test_an_sql_function_gets_a_plan_that_can_use_its_new_index(desk, on_copies):
    if on_copies:
        desk.run("DROP EXTENSION IF EXISTS hypopg")
    desk.run(
        "CREATE FUNCTION title_of(team int, wanted text) RETURNS text LANGUAGE sql STABLE AS"
        " 'SELECT sum(id)::text FROM ticket WHERE team >= 0 AND (wanted IS NULL OR title = wanted)'"
    )
    query = "SELECT title_of(-1, 'text ' || i) FROM generate_series(1, 9) i"
    rows, result = desk.tuples(query), desk.diagnose(query)
    assert len(result.indexes) == 1
    assert len(result.of("definition")) == (desk.major < 18)
    result.apply()
    # A session that has settled on a generic plan keeps to it, whatever index comes later.
    with desk.as_role(desk.role) as fresh, fresh.connection.transaction():
        assert fresh.tuples(query) == rows
        scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'ticket'"
        assert fresh.value(scans) == 0


def test_parallel_safety_is_read_from_the_body(desk):
    desk.run(
        function("plain", "RETURN n + 1;", "STABLE"),
        function("handling", "RETURN n; EXCEPTION WHEN others THEN RETURN 0;", "STABLE"),
        function("counting", "RETURN currval('any') + n;", "STABLE"),
    )
    with open_session(RemoteDatabase(desk.connection, print), Settings()) as session:
        names = calls(significant("plain(), handling(), counting()"))
        safe = [
            r.name for r in routines_called(session, names) if to_mark_parallel_safe(session, r)
        ]
    assert safe == ["plain"]


def test_a_policy_that_looks_up_each_row_is_described_and_not_changed(desk):
    desk.run(
        function("is_mine", "RETURN EXISTS (SELECT WHERE n = 7);", "STABLE", "boolean"),
        "ALTER TABLE ticket ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own ON ticket USING (is_mine(team))",
    )
    result = desk.diagnose("SELECT count(*) FROM ticket", role="reader")
    assert "policy_tests_each_row" in result.codes
    assert not result.of("definition")


def test_a_cure_in_a_view_keeps_its_options(desk):
    desk.run(
        "INSERT INTO ticket SELECT generate_series(80001, 120000)",
        "ANALYZE ticket",
        "CREATE VIEW favourite WITH (security_invoker) AS SELECT * FROM ticket WHERE id = 4711.0",
    )
    result = desk.diagnose("SELECT title FROM favourite", max_indexes=0)
    assert [row.kind for row in result.advice] == ["definition"]
    result.apply()
    assert "Seq Scan" not in desk.scans("SELECT title FROM favourite")
    assert desk.tuples("SELECT title FROM favourite") == [("text 4711",)]
    options = desk.value("SELECT reloptions FROM pg_class WHERE relname = 'favourite'")
    assert options == ["security_invoker=true"]


@pytest.mark.parametrize("user_kind", [User, ClientUser], ids=["spi", "psycopg"])
def test_a_policy_is_seen_as_the_applications_role(desk):
    desk.run(
        function(
            "my_team",
            "RETURN ('{\"team\": 7}'::text::jsonb ->> 'team')::int;",
            "STABLE",
            arguments="",
        ),
        "ALTER TABLE ticket ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own ON ticket USING (team = my_team() OR topic > abs(team) + 9)",
        "GRANT SELECT ON ticket TO stranger",
    )
    query, before = "SELECT count(*) FROM ticket", desk.traces()
    assert "row_security_bypassed" in desk.diagnose(query).codes
    result = desk.diagnose(query, role="stranger", max_indexes=0)  # who may not use the extension
    assert desk.traces() == before
    assert desk.value("SELECT current_user") == result.record.owner
    [statement] = result.statements("definition")
    assert "(SELECT public.my_team())" in statement
    assert "(SELECT abs" not in statement
    result.apply()
    assert not desk.diagnose(query, role="stranger").of("definition")
    with desk.as_role("stranger") as stranger:
        assert stranger.value(query) == 160


def test_the_role_gives_no_rights_that_the_caller_lacks(desk):
    assert "permission denied" in desk.diagnose("TABLE ticket", role="stranger").error
    with desk.as_role("reader") as reader, pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.diagnose("TABLE ticket", role="stranger")


@pytest.mark.parametrize(
    ("body", "returns"),
    [
        ("BEGIN IF n < 2 THEN RETURN 'a'; ELSIF n < 5 THEN RETURN 'b'; END IF; RETURN NULL; END", "text"),
        ("DECLARE k int := n + 1; BEGIN k := k * 2; n := k - 1; RETURN -$1 * k; END", "int"),
        ("DECLARE k numeric(4, 1); BEGIN k := n / 3.0; RETURN k; END", "numeric"),
        ("DECLARE k bool := NOT (n > 2); BEGIN RETURN k IS NULL; END", "boolean"),
        ("DECLARE k int; BEGIN IF n > 1 THEN IF n > 4 THEN k := 1; ELSE k := 2; END IF; END IF; RETURN k; END", "int"),
        ("DECLARE k int; BEGIN SELECT count(*) INTO k FROM ticket WHERE id < n; RETURN k / 2; END", "int"),
        ("DECLARE k text; BEGIN SELECT title INTO k FROM ticket WHERE topic = n ORDER BY id; IF NOT FOUND THEN k := 'none'; END IF; RETURN k; END", "text"),
        ("BEGIN PERFORM 1 FROM ticket WHERE topic = f.n; RETURN FOUND; END", "boolean"),
    ],
)  # fmt: skip
def test_a_folded_body_gives_what_the_function_gives(desk, body, returns):
    desk.run(f"CREATE FUNCTION f(n int) RETURNS {returns} LANGUAGE plpgsql AS $$ {body} $$")
    sql = fold(desk).sql
    rows = "SELECT v::text, pg_typeof(v)::text FROM unnest('{0,1,3,4,6,9,NULL}'::int[]) g (x), LATERAL (SELECT %s AS v) q"  # fmt: skip
    assert desk.tuples(rows % sql) == desk.tuples(rows % "f(x)")


@pytest.mark.parametrize(
    "body",
    [
        "BEGIN FOR i IN 1..3 LOOP n := n + i; END LOOP; RETURN n; END",
        "BEGIN RETURN 1 / n; EXCEPTION WHEN division_by_zero THEN RETURN 0; END",
        "BEGIN IF n < 0 THEN RAISE 'negative'; END IF; RETURN n; END",
        "BEGIN IF n < 0 THEN RETURN 0; END IF; END",
        "BEGIN SELECT id INTO STRICT n FROM ticket WHERE team = n; RETURN n; END",
        "DECLARE r record; BEGIN SELECT * INTO r FROM ticket WHERE id = n; RETURN r.team; END",
        "BEGIN RETURN sum(n); END",
    ],
)
def test_a_body_that_no_expression_can_stand_for_is_not_folded(desk, body):
    desk.run(f"CREATE FUNCTION f(n int) RETURNS int LANGUAGE plpgsql AS $$ {body} $$")
    assert fold(desk) is None


def fold(user):
    with open_session(RemoteDatabase(user.connection, print), Settings()) as session:
        [routine] = routines_called(session, calls(significant("f()")))
        return folded(session, routine, ["g.x"])


@pytest.mark.parametrize("alias", ["t", "ticket"])  # the second is also a table in the body
def test_a_function_that_counts_for_each_row_is_written_into_the_query(desk, alias):
    desk.run("CREATE INDEX ON ticket (topic)")
    body = "SELECT count(*) INTO n FROM ticket WHERE topic = n; RETURN n > 0;"
    desk.run(function("is_in_use", body, returns="boolean"))
    query = f"SELECT id FROM ticket {alias} WHERE id < 400 AND is_in_use(id % 7) ORDER BY id"
    result = desk.diagnose(query, max_indexes=0)
    [rewrite] = result.statements("rewrite")
    assert "is_in_use" not in rewrite and "count" not in rewrite
    assert desk.tuples(rewrite) == desk.tuples(query)
    assert "rewrites_skipped" not in result.codes


@pytest.mark.parametrize(
    ("returns", "body"),
    [
        ("text", "BEGIN IF n < 2 THEN RETURN 'low'; END IF; RETURN 'high'; END"),
        ("SETOF ticket", "DECLARE r ticket; BEGIN FOR r IN SELECT * FROM ticket WHERE id < n LOOP RETURN NEXT r; END LOOP; RETURN; END"),
    ],
)  # fmt: skip
def test_branches_and_plain_loops_are_translated_to_sql_that_is_inlined(desk, returns, body):
    desk.run(f"CREATE FUNCTION f(n int) RETURNS {returns} LANGUAGE plpgsql STABLE AS $$ {body} $$")
    query = "SELECT f(topic) FROM ticket" if returns == "text" else "SELECT * FROM f(9)"
    before = sorted(desk.tuples(query))
    with open_session(RemoteDatabase(desk.connection, print), Settings()) as session:
        [routine] = routines_called(session, calls(significant("f()")))
        [translated] = inlinable(session, routine)
    desk.run(translated.definition)
    assert sorted(desk.tuples(query)) == before
    assert "f(" not in str(desk.plan(query, "VERBOSE, FORMAT JSON"))
