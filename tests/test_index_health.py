import psycopg
import pytest

TABLE = "CREATE TABLE t (id int, a int, b int, c text)"
FILL = "INSERT INTO t SELECT i, i % 7, i, 'x' || i FROM generate_series(1, 2000) i"
PARTS = (
    "CREATE TABLE p (id int, a int) PARTITION BY HASH (id)",
    "CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0)",
    "CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
)


def health(user):
    return user.rows("SELECT * FROM surgeon.index_health")


def kinds(user, *wanted):
    rows = (row for row in health(user) if row.index_name and row.kind in wanted)
    return {row.index_name.removeprefix("public."): row.kind for row in rows}


def mend(user):
    for row in health(user):
        user.run(row.sql)


def scan(user, query):
    user.run("SET enable_seqscan = off", query, "SELECT pg_stat_force_next_flush()")


def test_which_index_another_makes_needless(blank):
    cases = [
        ("INDEX x ON t (a)", "INDEX y ON t (a)", {"y": "duplicate"}),
        ("INDEX x ON t (a, b)", "INDEX y ON t (a DESC, b DESC)", {"y": "duplicate"}),
        ("INDEX x ON t (lower(c))", "INDEX y ON t (lower(c))", {"y": "duplicate"}),
        ("INDEX x ON t (b)", "UNIQUE INDEX y ON t (b)", {"x": "duplicate"}),
        ("UNIQUE INDEX x ON t (b)", "UNIQUE INDEX y ON t (b)", {"y": "duplicate"}),
        ("INDEX x ON t (a)", "INDEX y ON t (a, b)", {"x": "redundant"}),
        ("INDEX x ON t (a)", "INDEX y ON t (a) INCLUDE (b)", {"x": "redundant"}),
        ("INDEX x ON t (a) INCLUDE (b)", "INDEX y ON t (a, b)", {"x": "redundant"}),
        ("INDEX x ON t (a) WHERE b > 5", "INDEX y ON t (a, b) WHERE b > 5", {"x": "redundant"}),
        ("INDEX x ON t (b)", "INDEX y ON t (a, b)", {}),
        ("INDEX x ON t (a, b)", "INDEX y ON t (a, b DESC)", {}),
        ("INDEX x ON t (a)", "INDEX y ON t (a NULLS FIRST)", {}),
        ("INDEX x ON t (a) INCLUDE (c)", "INDEX y ON t (a, b)", {}),
        ("INDEX x ON t (a)", "INDEX y ON t (a, b) WHERE b > 5", {}),
        ("INDEX x ON t (c)", "INDEX y ON t (c text_pattern_ops)", {}),
        ("INDEX x ON t (c)", 'INDEX y ON t (c COLLATE "C")', {}),
        ("INDEX x ON t (lower(c))", "INDEX y ON t (upper(c))", {}),
        ("INDEX x ON t USING hash (a)", "INDEX y ON t (a)", {}),
        ("UNIQUE INDEX x ON t (b)", "UNIQUE INDEX y ON t (b, a)", {}),
    ]
    blank.run(TABLE, FILL)
    for one, other, expected in cases:
        blank.run(f"CREATE {one}", f"CREATE {other}")
        assert kinds(blank, "duplicate", "redundant") == expected, (one, other)
        blank.run("DROP INDEX x, y")


def test_each_row_has_a_size_and_a_statement_and_one_index_stays(blank):
    blank.run(TABLE, FILL, 'CREATE INDEX "Odd; name" ON t (a)', "CREATE INDEX y ON t (a)")
    scan(blank, "SELECT * FROM t WHERE a = 1")
    blank.run("CREATE INDEX z ON t (a, b)")
    rows = health(blank)
    assert {row.index_name for row in rows} == {'public."Odd; name"', "public.y"}
    assert all(row.bytes > 8192 and "public.z" in row.message for row in rows)
    mend(blank)
    assert blank.tuples("SELECT indexname FROM pg_indexes WHERE tablename = 't'") == [("z",)]


def test_no_constraint_or_replica_identity_loses_its_index(blank):
    blank.run(
        "CREATE TABLE t (id int NOT NULL, b int NOT NULL, r int4range, EXCLUDE USING gist (r WITH &&))",
        "CREATE UNIQUE INDEX older ON t (id)",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "ALTER TABLE t ADD UNIQUE (id)",
        "CREATE UNIQUE INDEX referenced ON t (b)",
        "CREATE TABLE child (b int PRIMARY KEY REFERENCES t (b))",
        "CREATE UNIQUE INDEX identity ON t (b)",
        "ALTER TABLE t REPLICA IDENTITY USING INDEX identity",
        "CREATE UNIQUE INDEX rule ON t (b, id)",
    )
    assert [(row.kind, row.index_name) for row in health(blank)] == [("duplicate", "public.older")]


def test_unused_says_since_when_and_warns_of_replicas(blank):
    blank.run(TABLE, FILL, "CREATE INDEX used ON t (a)", "CREATE INDEX idle ON t (b)")
    blank.run("SELECT pg_stat_reset()")
    scan(blank, "SELECT * FROM t WHERE a = 1")
    (row,) = health(blank)
    reset = blank.value(
        "SELECT stats_reset FROM pg_stat_database WHERE datname = current_database()"
    )
    assert (row.kind, row.index_name, row.scans, row.counters_since) == (
        "unused",
        "public.idle",
        0,
        reset,
    )
    assert f"{reset:%Y-%m-%d %H:%M}" in row.message
    assert "Replicas" in row.message


def test_failed_builds(blank):
    blank.run(TABLE, FILL)
    for failing in ("UNIQUE INDEX CONCURRENTLY u ON t (a)", "INDEX CONCURRENTLY e ON t ((1 / a))"):
        with pytest.raises(psycopg.Error):
            blank.run(f"CREATE {failing}")
    blank.run("CREATE INDEX plain ON t (a)", "DELETE FROM t WHERE a = 0", "VACUUM t")
    scan(blank, "SELECT * FROM t WHERE a = 1")
    assert {row.index_name: (row.kind, row.sql.split()[0]) for row in health(blank)} == {
        "public.u": ("invalid", "DROP"),
        "public.e": ("invalid", "REINDEX"),
    }
    mend(blank)
    assert not kinds(blank, "invalid")


def test_a_foreign_key_gets_an_index_and_keeps_it(blank):
    blank.run(
        "CREATE TABLE parent (x int, y int, PRIMARY KEY (x, y))",
        'CREATE TABLE "Child" (id int, "X" int, y int, FOREIGN KEY ("X", y) REFERENCES parent)',
        'CREATE UNIQUE INDEX ON "Child" (id, "X")',
        'CREATE UNIQUE INDEX ON "Child" ("X") WHERE id > 5',
    )
    (row,) = health(blank)
    assert (row.kind, row.relation) == ("unindexed foreign key", 'public."Child"')
    assert row.bytes > 0
    assert row.sql == 'CREATE INDEX CONCURRENTLY ON public."Child" ("X", y)'
    mend(blank)
    assert health(blank) == []


def test_a_partitioned_index_counts_as_one(blank):
    blank.run(*PARTS, "INSERT INTO p SELECT i, i FROM generate_series(1, 2000) i")
    blank.run("CREATE INDEX x ON p (a)", "CREATE INDEX y ON p (a)", "CREATE INDEX z ON p (id)")
    blank.run("CREATE INDEX half ON ONLY p (a, id)")
    scan(blank, "SELECT * FROM p1 WHERE id = 1")
    assert kinds(blank, "duplicate", "unused", "invalid") == {
        "x": "unused",
        "y": "duplicate",
        "half": "invalid",
    }
    assert max(row.bytes for row in health(blank)) == blank.value(
        "SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree('x')"
    )
    mend(blank)
    assert health(blank) == []


def test_a_partitioned_foreign_key_needs_an_index_on_every_partition(blank):
    blank.run(*PARTS, "CREATE TABLE parent (a int PRIMARY KEY)")
    blank.run("ALTER TABLE p ADD FOREIGN KEY (a) REFERENCES parent", "CREATE INDEX ON p0 (a)")
    assert [(row.kind, row.relation) for row in health(blank)] == [
        ("unindexed foreign key", "public.p")
    ]
    mend(blank)
    assert health(blank) == []


def test_an_ordinary_role_can_read_it_under_any_search_path(reader):
    reader.run("SET search_path = ''")
    assert [row.sql for row in health(reader)] == [
        "CREATE INDEX CONCURRENTLY ON public.purchase (customer_id)"
    ]
