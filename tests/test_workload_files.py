import codecs
import os
import tempfile
from pathlib import Path

import psycopg
import pytest

from sql_surgeon.errors import CallError
from sql_surgeon.workloads.files import read_folder

QUERY = "-- caf\u00e9\nSELECT 'Gr\u00f6\u00dfe'\nFROM t;"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)  # as root, the server runs as another user
        yield Path(directory)


@pytest.mark.parametrize(
    "data",
    [
        QUERY.encode(),
        QUERY.encode("utf-8-sig"),
        QUERY.replace("\n", "\r\n").encode() + b"\r\n\x1a",
        QUERY.replace("\n", "\r").encode(),
        QUERY.encode("utf-16"),
        codecs.BOM_UTF16_BE + QUERY.encode("utf-16-be"),
        QUERY.encode("utf-32"),
        QUERY.encode("latin-1"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(folder, data):
    (folder / "q.SQL").write_bytes(data)
    notices = []
    assert read_folder(folder, notices.append) == {"q": QUERY}
    assert len(notices) == (data == QUERY.encode("latin-1"))


def read(folder, data, encoding=None):
    (folder / "q.sql").write_bytes(data)
    notices = []
    return read_folder(folder, notices.append, encoding)["q"], notices


@pytest.mark.parametrize("columns", [1, 300])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Москва", "cp1251"), ("оплачен", "cp1251"), ("Київ", "cp1251"), ("café", "cp1252"), ("€5", "cp1252"), ("œuvre", "cp1252"), ("Ærø", "cp1252")],
)  # fmt: skip
def test_a_code_page_is_guessed_and_the_guess_is_shown(folder, word, encoding, columns):
    query = f"SELECT {'name, ' * columns}id FROM customer WHERE city = '{word}' ORDER BY id"
    text, [notice] = read(folder, query.encode(encoding))
    assert text == query
    assert f"read as {encoding}, which gives '{word}'" in notice
    assert "--encoding" in notice


@pytest.mark.parametrize("literal", ["\xa0\xa0\u200b", "→←↑↓∑∏√∞" * 3, "aÉbÈ" * 9, "\x01\x02é", "coding: cp1251 é"])  # fmt: skip
def test_valid_utf8_is_never_taken_for_a_code_page(folder, literal):
    assert read(folder, f"SELECT '{literal}'".encode()) == (f"SELECT '{literal}'", [])


@pytest.mark.parametrize(
    ("word", "saved_as", "named"),
    [("Łódź", "cp1250", "WIN1250"), ("東京", "shift_jis", "SJIS"), ("я", "utf-16-le", "utf-16le"), ("é", "utf-8-sig", "UTF8")],
)  # fmt: skip
def test_a_named_encoding_is_used_without_a_notice(folder, word, saved_as, named):
    assert read(folder, f"SELECT '{word}'".encode(saved_as), named) == (f"SELECT '{word}'", [])


def test_an_encoding_that_is_unknown_or_does_not_fit_is_named(folder):
    for unknown in ("klingon", "hex"):
        with pytest.raises(CallError, match=f'"{unknown}" is not a known encoding'):
            read(folder, b"SELECT 1", unknown)
    (folder / "odd.sql").write_bytes(QUERY.encode("latin-1"))
    assert "odd.sql is not valid utf-8" in read(folder, b"SELECT 1", "utf-8")[1][0]


@pytest.mark.parametrize(
    ("saved", "query"),
    [
        ("SELECT 'a\rb'", "SELECT 'a\rb'"),
        ("SELECT\n'a\r\nb', $$c\rd$$\n", "SELECT\n'a\r\nb', $$c\rd$$"),
        ("SELECT\r\n'a\rb', 'two\r\nlines'\r\n", "SELECT\n'a\rb', 'two\nlines'"),
        ("SELECT -- it's\r'two\rlines'\r", "SELECT -- it's\n'two\nlines'"),
    ],
)
def test_a_carriage_return_in_a_literal_stays_unless_it_ends_the_files_lines(folder, saved, query):
    assert read(folder, saved.encode()) == (query, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"CREATE TABLE t (n int);", "CREATE"),
        (b"SELECT 1; SELECT 2;", "2 statements"),
        (b"-- nothing\n", "empty"),
        (b"SELECT 'open", "unterminated"),
        (QUERY.encode("utf-16-le"), "byte order mark"),
        (QUERY.encode("utf-16")[:-1], "cut short"),
        (b"SELECT 1" + b" + 1" * 300_000, "1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_query_is_skipped_with_its_cause(folder, data, cause):
    (folder / "good.sql").write_text("SELECT 1")
    (folder / "odd.sql").write_bytes(data)
    notices = []
    assert read_folder(folder, notices.append) == {"good": "SELECT 1"}
    [notice] = notices
    assert notice.startswith("skipped odd.sql")
    assert cause in notice


def test_load_workload_again_replaces_the_text_and_keeps_the_weight(blank, folder):
    for name in ("1a.sql", os.fsdecode(b"caf\xe9.sql"), "notes.txt", "._1a.sql"):
        (folder / name).write_bytes(QUERY.encode())
    (folder / "old.sql").mkdir()
    blank.run("SELECT surgeon.add_query('w', '1a', 'SELECT 0', 5)")
    assert blank.value("SELECT surgeon.load_workload('w', %s)", str(folder)) == 2
    assert blank.tuples("SELECT name, query, weight FROM surgeon.workload_queries ORDER BY 1") == [
        ("1a", QUERY, 5),
        ("caf\\xe9", QUERY, 1),
    ]
    assert blank.notices == ["skipped old.sql: it is not a file"]


def test_load_workload_needs_the_right_and_a_folder_with_queries(blank, folder):
    for role, directory, sqlstate in [
        ("reader", folder, "42501"),
        ("postgres", folder, "22023"),
        ("postgres", folder / "missing", "58P01"),
        ("postgres", "queries", "22023"),
    ]:
        with blank.as_role(role) as user, pytest.raises(psycopg.Error) as caught:
            user.rows("SELECT surgeon.load_workload('w', %s)", str(directory))
        assert (caught.value.sqlstate, bool(caught.value.diag.message_hint)) == (sqlstate, True)
    (folder / "q.sql").write_text("SELECT 1")
    blank.run("BEGIN", "GRANT pg_read_server_files TO reader", "SET LOCAL ROLE reader")
    assert blank.value("SELECT surgeon.load_workload('w', %s)", str(folder)) == 1
    blank.run("ROLLBACK")


def test_add_query_refuses_what_is_empty_or_out_of_range(blank):
    for arguments in (
        "NULL, 'q', 'SELECT 1'",
        "'w', ' ', 'SELECT 1'",
        "'w', 'q', ''",
        "'w', 'q', repeat('x', 2000000)",
        *(f"'w', 'q', 'SELECT 1', {weight}" for weight in ("0", "NULL", "'NaN'", "'Infinity'")),
    ):
        with pytest.raises(psycopg.Error) as caught:
            blank.run(f"SELECT surgeon.add_query({arguments})")
        assert caught.value.diag.message_hint


def test_a_role_has_its_own_queries_and_cannot_pass_them_off_as_anothers(blank):
    blank.run("SELECT surgeon.add_query('w', 'q', 'SELECT 1')")
    with blank.as_role("reader") as reader:
        reader.run("SELECT surgeon.add_query('w', 'q', 'SELECT 2')")
        assert reader.tuples("SELECT query FROM surgeon.workload_queries") == [("SELECT 2",)]
        for forgery in (
            "INSERT INTO surgeon.workload_queries VALUES ('w', 'x', 'SELECT 3', 1, 'postgres')",
            "UPDATE surgeon.workload_queries SET owner = 'postgres', name = 'x'",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.run(forgery)
        reader.run("DELETE FROM surgeon.workload_queries")
    assert blank.tuples("SELECT query FROM surgeon.workload_queries") == [("SELECT 1",)]
