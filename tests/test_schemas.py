"""Schemas that trip up advisors."""

import psycopg
import pytest

ROWS = "i AS id, abs(hashint4(i)) % 10000 AS n, md5(i::text) AS pad"


def advice_works(user, query, **options):
    result = user.diagnose(query, **options)
    assert result.indexes
    result.apply()
    assert "Seq Scan" not in user.scans(query)
    assert not user.rows("SELECT FROM pg_index WHERE NOT indisvalid")
    assert not user.diagnose(query).indexes
    return result


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ('"Order"', '"select"'),
        ('"Sch ema"."gr\u00f6\u00dfe"', '"\u65e5\u672c"'),
        ("t" * 63, "c" * 63),
        ('"a"";--\nb"', '"x) AND (\'y"'),
    ],
)
@pytest.mark.parametrize("trial", ["none", "sandbox"])
def test_odd_names(blank, table, column, trial):
    blank.run('CREATE SCHEMA "Sch ema"')
    blank.table(table, f"i AS {column}, md5(i::text) AS pad")
    advice_works(blank, f"SELECT * FROM {table} WHERE {column} = 5", trial=trial)


def test_one_name_in_two_schemas_and_a_taken_index_name(blank):
    blank.run("CREATE SCHEMA other", "CREATE TABLE other.t_n_idx ()")
    blank.table("t", ROWS)
    blank.table("other.t", ROWS)
    query = "SELECT * FROM t a JOIN other.t ON other.t.n = a.id WHERE a.id = 5"
    result = advice_works(blank, query, trial="sandbox")
    assert result.indexes == ["other.t (n)", "t (id)"]
    assert {row.evidence for row in result.of("index")} == {"sampled"}


def test_a_materialized_view(blank):
    blank.run(f"CREATE MATERIALIZED VIEW m AS SELECT {ROWS} FROM generate_series(1, 50000) i")
    blank.settle()
    assert advice_works(blank, "SELECT * FROM m WHERE n = 5").indexes == ["m (n)"]


@pytest.mark.needs("hypopg")
def test_row_security_adds_its_own_condition(blank):
    blank.table("t", ROWS)
    blank.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY p ON t USING (n = 5)")
    with blank.as_role("reader") as reader:
        assert reader.diagnose("TABLE t").indexes == ["t (n)"]


@pytest.mark.needs("hypopg")
def test_a_view_on_a_table_that_the_caller_cannot_read(blank):
    blank.table("t", ROWS)
    blank.run(
        "CREATE VIEW v AS TABLE t", "REVOKE ALL ON t FROM reader", "GRANT SELECT ON v TO reader"
    )
    with blank.as_role("reader") as reader:
        assert reader.diagnose("SELECT * FROM v WHERE n = 5").indexes == ["t (n)"]


@pytest.fixture
def partitioned(blank):
    blank.run(
        """CREATE TABLE p (id int, n int, pad text) PARTITION BY RANGE (id);
        CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (30000);
        CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (30000) TO (60000) PARTITION BY HASH (id);
        CREATE TABLE p2a PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE p2b PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE p3 (pad text, n int, id int);
        ALTER TABLE p ATTACH PARTITION p3 DEFAULT""",
        f"INSERT INTO p SELECT {ROWS} FROM generate_series(1, 90000) i",
    )
    blank.settle()
    return blank


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM p WHERE n = 5",
        "SELECT * FROM p ORDER BY n LIMIT 5",
        "SELECT * FROM p WHERE n = 5 AND id < 30000",
        "SELECT * FROM (VALUES (5), (6)) v (x) JOIN p ON n = x",
    ],
)
@pytest.mark.parametrize("trial", ["none", "sandbox"])
def test_partitions_get_one_index_as_a_recipe_that_runs(partitioned, query, trial):
    result = advice_works(partitioned, query, trial=trial)
    assert result.of("index")[0].sql.split()[-3:] == ["ONLY", "public.p", "(n)"]
    assert sum("CONCURRENTLY" in sql for sql in result.statements("index")) == 4


@pytest.mark.needs("hypopg")
def test_a_query_that_names_a_partition(partitioned):
    result = advice_works(partitioned, "SELECT * FROM p1 WHERE n = 5", trial="sandbox")
    assert "names a partition" in result.notes


def test_a_gin_on_partitions(partitioned):
    result = advice_works(partitioned, "SELECT * FROM p WHERE pad LIKE '%abcd%'")
    assert "ONLY public.p USING gin (pad gin_trgm_ops)" in result.indexes


def test_a_partitions_own_index_is_attached_not_doubled(partitioned):
    partitioned.run("CREATE INDEX own ON p1 (n)")
    advice_works(partitioned, "SELECT * FROM p WHERE n = 5")
    assert partitioned.value("SELECT count(*) FROM pg_index WHERE indrelid = 'p1'::regclass") == 1


def test_where_no_index_can_go_the_reason_is_given(blank):
    blank.run(
        "CREATE EXTENSION file_fdw",
        "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
        "CREATE FOREIGN TABLE f (line text) SERVER files OPTIONS (filename 'PG_VERSION')",
    )
    for query, reason in {
        "SELECT * FROM f WHERE line = 'x'": "foreign table",
        "SELECT * FROM pg_proc WHERE prosrc = 'x'": "system catalog",
        "SELECT * FROM generate_series(1, 99999) n WHERE n = 5": "result of a function",
    }.items():
        result = blank.diagnose(query)
        assert not result.indexes
        assert reason in result.notes


@pytest.mark.parametrize(
    "condition",
    [
        "mood = 'odd'",
        "code = 5",
        "word = 'C4CA'",
        "doc::text = '5' AND code = 5",
        "spot ~= '(5,5)'",
        "flag",
    ],
)
def test_unusual_types(blank, condition):
    blank.run(
        "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('odd', 'usual'); CREATE DOMAIN code AS int"
    )
    blank.table(
        "t",
        "CASE i % 900 WHEN 0 THEN 'odd' ELSE 'usual' END::mood AS mood, i::code AS code, i % 900 = 0 AS flag,"
        " md5(i::text)::citext AS word, to_json(i) AS doc, point(i, i) AS spot, '<a/>'::xml AS page",
    )
    advice_works(blank, f"SELECT * FROM t WHERE {condition}")


@pytest.fixture
def long_text(blank):
    blank.table("t", ROWS)
    blank.run(
        "INSERT INTO t SELECT 0, 0, string_agg(md5(i::text), '') FROM generate_series(1, 500) i"
    )
    return blank


def test_text_too_long_for_a_b_tree_gets_a_hash_index(long_text):
    assert advice_works(long_text, "SELECT * FROM t WHERE pad = 'x'").indexes == [
        "t USING hash (pad)"
    ]


@pytest.mark.needs("hypopg")
def test_the_review_sends_back_an_index_that_would_not_build(long_text):
    result = long_text.diagnose("SELECT * FROM t ORDER BY pad LIMIT 1")
    assert not result.indexes
    assert "No B-tree can hold pad" in result.notes
    assert (result.record.verdict, result.record.retry_count) == ("pass", 1)
    assert "pad" in result.record.feedback


def test_no_index_on_an_expression_that_fails_on_other_rows(blank):
    blank.table("t", "i, i = 49999 AS odd, CASE i WHEN 49999 THEN 'x' ELSE i::text END AS code")
    result = blank.diagnose("SELECT * FROM t WHERE NOT odd AND code::int = 5", sandbox_rows=1000)
    result.apply()
    assert not [index for index in result.indexes if "code" in index and "WHERE" not in index]


@pytest.mark.parametrize(
    ("existing", "condition", "reason"),
    [
        ("(n)", "n > 100", "keeps 99% of the rows"),
        ("(n) WHERE id < 9", "n = 5", "holds only rows where id < 9"),
        ("(pad)", "pad LIKE '%ab%'", "cannot serve pad LIKE '%ab%'"),
        ("(n)", "n = 5 OR pad LIKE '%a%'", "one arm of an OR"),
    ],
)
def test_an_existing_index_is_explained_and_not_repeated(blank, existing, condition, reason):
    blank.table("t", ROWS)
    blank.run(f"CREATE INDEX old ON t {existing}")
    result = blank.diagnose(f"SELECT * FROM t WHERE {condition}")
    assert f"t {existing}" not in result.indexes
    assert "The index old is not used" in result.notes
    assert reason in result.notes


def test_an_invalid_index_is_rebuilt_not_doubled(blank):
    blank.table("t", ROWS)
    with blank.as_role("postgres") as other, other.connection.transaction():
        other.run("UPDATE t SET n = n WHERE id = 1")
        blank.run("SET lock_timeout = '50ms'")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            blank.run("CREATE INDEX CONCURRENTLY broken ON t (n)")
    blank.run("RESET lock_timeout")
    result = blank.diagnose("SELECT * FROM t WHERE n = 5")
    assert result.statements("index") == ["REINDEX INDEX CONCURRENTLY public.broken"]
    assert "invalid" in result.notes
    result.apply()
    assert "Seq Scan" not in blank.scans("SELECT * FROM t WHERE n = 5")


@pytest.mark.parametrize(("rows", "remark"), [(0, "is empty"), (50, "only 50 rows")])
@pytest.mark.parametrize("execute", [True, False])
def test_small_tables_are_said_to_be_so(blank, rows, remark, execute):
    blank.table("t", ROWS, rows)
    result = blank.diagnose("SELECT * FROM t WHERE n = 5", execute=execute)
    assert not result.indexes
    assert remark in result.notes


def test_the_callers_temporary_table(blank):
    blank.run(f"CREATE TEMP TABLE t AS SELECT {ROWS} FROM generate_series(1, 50000) i", "ANALYZE t")
    result = blank.diagnose("SELECT * FROM t WHERE n = 5")
    assert "sequential_scan" in result.findings
    result.apply()
    assert blank.value("SELECT count(*) FROM t") == 50000
