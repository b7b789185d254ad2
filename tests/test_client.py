"""sql-surgeon diagnose and workload, with the extension and without."""

import json
import re
import shlex
import signal
import subprocess
import sys

import pytest

from tests.command import ENDLESS, SLOW, command, result, started, wait_for_sleepers
from tests.scripted_model import NAME
from tools.cluster import PROJECT

FIX = "CREATE INDEX CONCURRENTLY purchase_customer_id_idx ON public.purchase (customer_id)"


@pytest.fixture(params=["reader", "hosted"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "one.sql").write_text(SLOW)
    (tmp_path / "two.sql").write_text("SELECT * FROM purchase WHERE customer_id = $1", "utf-16")
    (tmp_path / "schema.sql").write_text("CREATE TABLE t (n int)")
    return tmp_path


def statements(document):
    return [advice["sql"] for advice in document["recommendations"]]


@pytest.mark.parametrize(
    "query",
    [
        SLOW,
        "SELECT * FROM purchase WHERE id + 1 = 78",
        "SELECT * FROM article WHERE title LIKE '%abcd%'",
    ],
)
def test_without_the_extension_the_advice_is_the_same_and_has_no_history(reader, hosted, query):
    inside, outside = (result(user, "diagnose", "-c", query) for user in (reader, hosted))
    assert statements(inside) == statements(outside) != []
    assert inside.keys() == outside.keys()
    assert outside["id"] is None
    assert reader.value("SELECT surgeon.script(%s)", inside["id"]) == inside["optimized_sql"]


def test_a_role_without_grant_usage_gets_the_clients_engine(owner):
    owner.run("GRANT SELECT ON purchase TO stranger")
    with owner.as_role("stranger") as stranger:
        document = result(stranger, "diagnose", "-c", SLOW)
    assert (document["id"], statements(document)) == (None, [FIX])


def test_a_command_that_needs_the_extension_names_the_grant_that_is_missing(reader):
    with reader.as_role("stranger") as stranger:
        done = command(stranger, "eval", "w")
    assert (done.returncode, "grant_usage" in done.stderr) == (3, True)


def test_text_from_standard_input(hosted):
    printed = command(hosted, "diagnose", "--benchmark", stdin=f"{SLOW};\n").stdout
    assert printed.startswith("Add 1 index\n")
    assert f"{FIX};" in printed.splitlines()
    assert "Index (sampled)" in printed
    assert "\x1b" not in printed


def test_a_setting_that_a_note_suggests_is_given_as_a_flag_that_works(hosted):
    query = "SELECT * FROM purchase WHERE customer_id = $1 AND remark <> $2"
    printed = command(hosted, "diagnose", "-c", query).stdout
    [flags] = re.findall("From the command line: (.*)", printed)
    again = command(hosted, "diagnose", "-c", query, *shlex.split(flags)).stdout
    assert "The query took" in again


def test_a_page_from_a_windows_file(reader, tmp_path):
    (tmp_path / "q.sql").write_bytes(f"-- caf\xe9\r\n{SLOW}\r\n".encode("utf-16"))
    done = command(reader, "diagnose", tmp_path / "q.sql", "--html", "-o", tmp_path / "r.html")
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "r.html").read_text() == reader.value("SELECT surgeon.report_html()") + "\n"


def test_files_in_a_named_encoding(reader, tmp_path):
    query = f"{SLOW} AND 'Łódź' <> ''"
    (tmp_path / "q.sql").write_text(query, "cp1250")
    assert (
        result(reader, "diagnose", tmp_path / "q.sql", "--encoding", "cp1250")["original_sql"]
        == query
    )
    result(reader, "workload", tmp_path, "--encoding", "cp1250")
    assert (query,) in reader.tuples("SELECT query FROM surgeon.workload_queries")


def test_ddl_settings_and_the_script(either, tmp_path):
    (tmp_path / "ddl.sql").write_text("CREATE TABLE jobs (id int, state text);")
    query = "SELECT * FROM jobs WHERE state = $1"
    arguments = ["--ddl", tmp_path / "ddl.sql", "-s", 'params=["new"]', "--script"]
    script = command(either, "diagnose", "-c", query, *arguments).stdout
    assert "ON public.jobs (state);" in script
    assert script.endswith(f"{query};\n")


def test_the_ways_to_name_the_server(reader):
    url = f"postgresql+psycopg://reader@/{reader.database}?host={reader.cluster.home}"
    ask = ("diagnose", "-c", "TABLE colour")
    assert result(reader, *ask, DATABASE_URL=url, PGDATABASE="none")["id"]
    assert result(reader, *ask, "--dsn", reader.database, DATABASE_URL="dbname=none")["id"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["diagnose", "missing.sql"], 2, "missing.sql: No such file"),
        (["diagnose", SLOW], 2, "If that is the query, use -c"),
        (["diagnose", "-c", SLOW, "-s", "timeout=1s"], 2, '"query_timeout" or'),
        (["diagnose", "-c", SLOW, "-s", "query_timout=1s"], 2, 'Did you mean "query_timeout"?'),
        (["diagnose", "-c", SLOW, "-s", "params=[1]"], 2, "the query has 0 parameters"),
        (["diagnose", "-c", SLOW, "--json", "--html"], 2, "only one of"),
        (["diagnose", "-c", SLOW, "-o", "missing/r.txt"], 2, "does not exist"),
        (["diagnose", "-c", SLOW, "-d", "postgres://u:secret@[/x"], 2, "cannot be read"),
        (["diagnose", "-c", SLOW, "-d", "absent"], 3, 'database "absent" does not exist'),
        (["diagnose", "-c", "SELECT nothing", "--script"], 1, "42703"),
        (["diagnose", "-c", "TABLE colours", "--script"], 1, "instead: TABLE colour"),
        (["workload", "--name", "shop"], 2, "needs the extension"),
        (["summarize"], 3, "CREATE EXTENSION sql_surgeon"),
    ],
)  # fmt: skip
def test_a_failure_is_one_line_and_an_exit_code(hosted, arguments, code, words):
    done = command(hosted, *arguments)
    assert (done.returncode, done.stdout) == (code, "")
    [line] = done.stderr.splitlines()
    assert words in line
    assert "secret" not in line


def test_a_query_with_an_error_exits_with_1_and_cannot_steer_the_terminal(either):
    done = command(either, "diagnose", "-c", 'SELECT "\x1b[2J[red]"')
    assert done.returncode == 1
    assert r'column "\x1b[2J[red]" does not exist at character 8' in done.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_query_in_the_server(either, number):
    with started(either, "diagnose", "-c", ENDLESS, "-s", "query_timeout=1h") as process:
        wait_for_sleepers(either, 1)
        process.send_signal(number)
        assert process.communicate(timeout=30)[1] == "sql-surgeon: cancelled.\n"
        assert process.returncode == 130
    wait_for_sleepers(either, 0)


def test_a_folder_as_a_workload(reader, hosted, folder):
    inside, outside = (result(user, "workload", folder) for user in (reader, hosted))
    assert statements(inside) == statements(outside) == [FIX]
    assert {statement["name"] for statement in outside["statements"]} == {"one", "two"}
    assert (bool(inside["id"]), outside["id"]) == (True, None)


def test_a_folder_is_mirrored_and_a_named_workload_only_added_to(owner, folder):
    owner.run("SELECT surgeon.add_query('shop', 'kept', 'TABLE colour')")
    owner.run("SELECT surgeon.add_query('shop', 'one', 'TABLE colour', 5)")
    assert "skipped schema.sql" in command(owner, "workload", folder).stderr
    (folder / "two.sql").unlink()
    for arguments in ([], ["--name", "shop"]):
        assert statements(result(owner, "workload", folder, *arguments)) == [FIX]
    assert owner.tuples("SELECT workload, name, weight FROM surgeon.workload_queries ORDER BY 1, 2") == [
        (str(folder), "one", 1), ("shop", "kept", 1), ("shop", "one", 5),
    ]  # fmt: skip


@pytest.mark.needs("hypopg")
def test_a_folder_on_a_read_only_server(reader, folder):
    read_only = "-c default_transaction_read_only=on"
    assert statements(result(reader, "workload", folder, PGOPTIONS=read_only)) == [FIX]


@pytest.mark.needs("pg_stat_statements")
def test_pg_stat_statements_without_the_extension(owner):
    owner.run("DROP EXTENSION sql_surgeon CASCADE", "CREATE EXTENSION pg_stat_statements")
    with owner.as_role("reader") as reader:
        reader.run(*[SLOW] * 20)
        assert FIX in statements(result(reader, "workload"))


def test_the_server_imports_nothing_of_the_client():
    code = (
        "import importlib, json, pkgutil, sys, sql_surgeon.entry as entry\n"
        "for module in pkgutil.iter_modules(entry.__path__, 'sql_surgeon.entry.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(
        subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT / "python")
    )
    assert "sql_surgeon.report.html" in loaded
    assert not {"psycopg", "typer", "rich", "fastapi", "sql_surgeon.client"} & set(loaded)


def test_the_clients_engine_consults_the_model_of_its_own_environment(hosted, model):
    document = result(hosted, "diagnose", "-c", SLOW, LLM_BASE_URL=model.url, LLM_MODEL="scripted")
    assert "advise" in model.steps
    assert (document["model"], statements(document)) == (NAME, [FIX])


def test_try_fix_needs_no_extension(hosted, reader, tmp_path):
    fix = tmp_path / "fix.sql"
    fix.write_text(
        "-- mine\nCREATE INDEX ON purchase (store);\nCREATE INDEX ON purchase (customer_id);"
    )
    for user in (hosted, reader):
        document = result(user, "try-fix", "-c", SLOW, "--fix", fix)
        assert (document["conclusion"], len(document["recommendations"])) == ("advised", 1)
    wrong = result(hosted, "try-fix", "-c", SLOW, "--rewrite", SLOW.replace("77", "78"))
    assert wrong["conclusion"] == "nothing_helps"
    assert (
        command(hosted, "try-fix", "-c", SLOW, "--statement", "DROP TABLE purchase").returncode == 1
    )
    assert command(hosted, "try-fix", "-c", SLOW).returncode == 2
    assert "DROP INDEX" in command(hosted, "diagnose", "-c", SLOW, "--undo").stdout


def test_a_workload_of_which_nothing_can_be_planned_is_a_failure(hosted, tmp_path):
    (tmp_path / "a.sql").write_text("SELECT * FROM nowhere")
    done = command(hosted, "workload", tmp_path)
    assert done.returncode == 1
    assert "No change is advised" not in done.stdout
