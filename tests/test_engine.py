"""The forecast, the objective, the search and the changes, on real plans and with no clock."""

import json
from contextlib import contextmanager
from dataclasses import replace

import pytest

from sql_surgeon.database.naming import Names
from sql_surgeon.database.remote import RemoteDatabase
from sql_surgeon.database.schema import Key, Shape
from sql_surgeon.errors import Timeout
from sql_surgeon.indexes.sizes import estimated_bytes
from sql_surgeon.pipeline.diagnose import diagnose
from sql_surgeon.record import Diagnosis
from sql_surgeon.settings import Settings
from sql_surgeon.trials.baseline import planned, run_explain
from sql_surgeon.trials.counts import count_rows
from sql_surgeon.trials.index import Index
from sql_surgeon.trials.query import Query
from sql_surgeon.trials.session import open_session
from sql_surgeon.trials.timing import Timing
from sql_surgeon.tuning.change import (
    NO_CHANGE,
    AddIndex,
    AddStatistics,
    DropIndex,
    Proposal,
    RewriteQuery,
)
from sql_surgeon.tuning.evaluator import Evaluator
from sql_surgeon.tuning.index_search import IndexSearch
from sql_surgeon.tuning.objective import Objective
from sql_surgeon.tuning.problem import Budget, Problem, Statement
from sql_surgeon.tuning.search import Search

pytestmark = pytest.mark.needs("hypopg")
PAGE = "SELECT * FROM purchase WHERE store = 3 ORDER BY amount LIMIT 9"
JOIN = "SELECT * FROM purchase JOIN customer c ON c.id = customer_id WHERE name = 'x'"


def no_clock(*_):
    raise AssertionError("the clock was asked")


@contextmanager
def searching(user, sql):
    with open_session(RemoteDatabase(user.connection), Settings()) as session:
        statement = Statement(planned(session, Query(sql)))
        yield Search(Evaluator(session, no_clock), Problem((statement,)))


def index(search, table, *columns, include=()):
    table = search.session.catalog.find(None, table)
    shape = Shape(tuple(map(Key, columns)), include=include)
    return Index(table, shape, estimated_bytes(table, shape, 1), stand_ins=(shape,))


def with_index(search, *columns, **more):
    return search.evaluate(NO_CHANGE.with_indexes([index(search, "purchase", *columns, **more)]))


def test_the_forecast_ranks_plans_by_the_rows_that_they_visit(reader):
    with searching(reader, PAGE) as search:
        exact, ordered, filtered = (
            with_index(search, *keys) for keys in (["store", "amount"], ["amount"], ["store"])
        )
    assert exact.ms < ordered.ms < filtered.ms < search.untuned.ms
    assert exact.ms_before == search.untuned.ms


def test_the_forecast_counts_the_rows_that_the_planner_guesses(reader):
    """The planner expects one row in 200 of either."""
    times = []
    for condition in ("amount % 2 = 0", "amount % 50000 = 0"):
        with searching(
            reader, f"SELECT * FROM purchase WHERE {condition} ORDER BY remark"
        ) as search:
            times.append(search.untuned.running_ms)
    assert times[0] > 2 * times[1]


def test_an_unused_index_is_no_part_of_the_evaluation(reader):
    with searching(reader, PAGE) as search:
        evaluation = with_index(search, "remark")
    assert (evaluation.proposal, evaluation.ratio) == (NO_CHANGE, pytest.approx(1))


def test_the_objective_charges_for_size_writes_and_trouble(reader):
    with searching(reader, PAGE) as search:
        score, lean = search.score, with_index(search, "store", "amount")
        wide = with_index(search, "store", "amount", include=("remark",))
        rewritten = replace(lean, proposal=lean.proposal | Proposal.of([RewriteQuery(PAGE)]))
        busy = replace(score, upkeep_ms=lambda _: 1000)
    assert score(lean) < score(wide) < score(search.untuned)
    assert score(lean) < score(rewritten)
    alone, beside_others, in_a_vast_one = (
        replace(score, database_bytes=score.table_bytes * times)(wide) for times in (1, 4, 1000)
    )
    assert alone > beside_others == in_a_vast_one
    assert score(lean) < busy(lean) < busy(search.untuned)  # the calls are a guess
    assert replace(busy, calls_are_known=True)(lean) > busy(search.untuned)


def test_the_objective_regrets_only_a_gain_that_another_value_could_have(reader):
    with searching(reader, PAGE) as search:
        best = with_index(search, "store", "amount")
    unhelped = replace(best, others=(search.untuned,))
    assert search.score(unhelped) == search.score(best)
    search.reachable[search.untuned.values] = best.ratio
    assert (
        search.score(unhelped) > search.score(best) == search.score(replace(best, others=(best,)))
    )


def found(search, pool, budget=Budget(), most_plans=1000):  # noqa: B008
    asked = []

    def evaluate(indexes):
        if len(asked) == most_plans:
            raise Timeout
        asked.append(indexes)
        return search.evaluate(NO_CHANGE.with_indexes(indexes))

    index_search = IndexSearch(evaluate, search.score, budget)
    best = index_search.run(pool)
    assert len(asked) == len(set(asked))
    return best, index_search.timed_out


def test_the_search_finds_indexes_that_help_together_within_its_budget_at_any_time(reader):
    with searching(reader, JOIN) as search:
        pair = {index(search, "purchase", "customer_id"), index(search, "customer", "name")}
        pool = [*pair, index(search, "purchase", "store"), index(search, "customer", "name", "id")]
        assert found(search, pool)[0].indexes == pair
        assert found(search, reversed(pool))[0].indexes == pair
        assert found(search, pool, Budget(indexes=1))[0].indexes < pair
        results = [found(search, pool, most_plans=plans) for plans in (1, 2, 3, 1000)]
    scores = [search.score(best) for best, _ in results]
    assert scores == sorted(scores, reverse=True)
    assert [timed_out for _, timed_out in results] == [True, True, True, False]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM purchase WHERE id::text = '4711'",
        "SELECT * FROM purchase WHERE placed_at::date = '2025-03-01'",
        PAGE,
    ],
)
def test_a_slower_machine_gets_the_same_advice(reader, query):
    """Each clock gives a time in proportion to the plan's cost."""

    def advice(slowness):
        def clock(run, seconds, runs):
            plan = run(60)
            return Timing(plan.cost / 1000 * slowness, plan)

        record = diagnose(RemoteDatabase(reader.connection), Diagnosis(query), Settings(), clock)
        return [item.sql for item in record.recommendations]

    assert advice(1) == advice(3) != []


def test_a_change_knows_when_it_is_applied_under_any_name(owner):
    def changes(search):
        table = search.session.catalog.find(None, "purchase")
        return [
            AddIndex.of(index(search, "purchase", "store")),
            AddStatistics(table, (Key("store"), Key("lower(status)"))),
            AddStatistics(table, (Key("amount"),), target=500),
        ]

    owner.run("CREATE INDEX old ON purchase (remark)")
    with searching(owner, PAGE) as search:
        table = search.session.catalog.find(None, "purchase")
        wanted = [*changes(search), DropIndex(table, table.index_named("old"))]
        assert not any(change.is_applied(search.session.catalog) for change in wanted)
        assert all(c.statements(Names(search.session.catalog)) for c in wanted)
    assert len({json.dumps(change.as_json()) for change in wanted}) == len(wanted)
    owner.run(
        "CREATE INDEX mine ON purchase (store, id)",
        "CREATE STATISTICS theirs ON lower(status), id, store FROM purchase",
        "ALTER TABLE purchase ALTER amount SET STATISTICS 500",
        "DROP INDEX old",
    )
    with searching(owner, PAGE) as search:
        assert all(change.is_applied(search.session.catalog) for change in wanted)


def test_the_history_holds_each_change_as_a_value(reader):
    sql = "SELECT change FROM surgeon.recommendations WHERE diagnosis_id = %s"
    change = reader.value(sql, reader.diagnose(PAGE).record.id)
    assert (change["type"], change["table"]) == ("AddIndex", "purchase")
    assert [key["sql"] for key in change["keys"]] == ["store", "amount"]


def test_an_index_that_flatters_a_wrong_estimate_does_not_hide_the_plan_that_is_fast(owner):
    """A few of the many kinds of reading make up most readings, which no statistics can show."""
    owner.run(
        """CREATE TABLE kind AS SELECT g AS id, 'k' || g AS name FROM generate_series(1, 20000) g;
        CREATE TABLE probe AS SELECT g AS id, g % 251 AS site, g AS serial
            FROM generate_series(1, 30000) g;
        CREATE TABLE reading AS SELECT p AS serial, 'r' || p AS value,
                CASE WHEN k <= 4 THEN k ELSE 5 + p % 2990 END AS kind_id
            FROM generate_series(1, 30000) p, generate_series(1, 5) k ORDER BY p, k;
        ALTER TABLE kind ADD PRIMARY KEY (id);
        CREATE INDEX ON kind (name);
        CREATE INDEX ON probe (serial);
        CREATE INDEX ON reading (kind_id)"""
    )
    owner.settle()
    query = """SELECT p.id, r.value FROM probe p JOIN reading r USING (serial)
        JOIN kind k ON k.id = r.kind_id WHERE p.site = 7 AND k.name IN ('k1', 'k2', 'k3', 'k4')"""
    record = diagnose(RemoteDatabase(owner.connection), Diagnosis(query), Settings())
    advice = [item.sql for item in record.recommendations if item.kind == "index"]
    assert any("reading (serial" in " ".join(sql.split()) for sql in advice)


def test_a_narrow_table_gets_its_index_though_that_is_half_as_large(owner):
    owner.run("CREATE TABLE tick (n int, who int) PARTITION BY HASH (n)")
    for part in range(100):
        bounds = f"MODULUS 100, REMAINDER {part}"
        owner.run(f"CREATE TABLE tick{part} PARTITION OF tick FOR VALUES WITH ({bounds})")
    owner.run("INSERT INTO tick SELECT g, g * 31 % 20011 FROM generate_series(1, 150000) g")
    owner.settle()
    query = "SELECT * FROM tick WHERE who = 7"
    assert "tick (who)" in owner.diagnose(query).text("summary")
    assert "the partitions of tick" in owner.diagnose(query, max_index_mb=1).text("summary")


def test_the_size_of_an_index_on_several_columns_allows_for_combinations_that_repeat(owner):
    owner.run(
        """CREATE TABLE draw AS SELECT abs(hashint4(g)) % 1000 AS a, abs(hashint4(-g)) % 100 AS b,
            repeat('x', 30) AS c FROM generate_series(1, 100000) g""",
        "ANALYZE draw",
    )
    with searching(owner, "SELECT * FROM draw") as search:
        estimate = index(search, "draw", "a", "b", "c").bytes
    owner.run("CREATE INDEX built ON draw (a, b, c)")
    assert estimate == pytest.approx(owner.value("SELECT pg_relation_size('built')"), rel=0.15)


def test_no_index_rides_on_a_rewrite_that_is_slower_than_its_forecast(reader):
    """The rewrite finds its row by the key. The clock adds what no forecast knows of."""

    def clock(run, seconds, runs):
        plan = run(60)
        return Timing(plan.cost / 100 + 1, plan)

    query = "SELECT store FROM purchase WHERE id + 1 = 4712"
    record = diagnose(RemoteDatabase(reader.connection), Diagnosis(query), Settings(), clock)
    assert [item.kind for item in record.recommendations] == ["rewrite"]


def test_the_two_ends_of_a_narrow_span_count_as_one_filter(blank):
    blank.table("stay", "i % 3 AS wing, i AS arrives, i + 2 AS leaves", rows=9000)
    query = "SELECT * FROM stay WHERE wing = 1 AND arrives < 4530 AND leaves > 4501"
    with searching(blank, query) as search:
        counts, [access] = search.evaluator.counts(search.baseline), search.baseline.accesses
        tests = {test.column: test.expression for test in access.filters}
        both_ends = counts.share(access, [tests["arrives"], tests["leaves"]])
        one_end = counts.share(access, [tests["wing"], tests["arrives"]])
    assert both_ends * 9000 == pytest.approx(30, rel=0.1)
    assert one_end * 9000 == pytest.approx(1510, rel=0.1)


def test_an_index_that_repeats_the_primary_key_must_save_more(reader):
    with searching(reader, PAGE) as search:
        on_key = index(search, "purchase", "id", include=("store",))
        on_other = index(search, "purchase", "amount", include=("store",))
        objective = Objective(1e12, 1e12, set(), lambda _: 0, calls_are_known=False)
        assert objective.space(frozenset([on_key])) > objective.space(frozenset([on_other])) + 0.1


def test_an_array_of_keys_is_forecast_by_its_length(blank):
    """The planner takes any ARRAY(SELECT ...) for ten elements, and a write is not run to see."""
    blank.table("account", "i AS id, (i % 1000 = 0)::int AS kind, 0::int8 AS total", 5000)
    blank.table("entry", "1 + i * 7919 % 5000 AS account_id, i % 100 AS amount", 100_000)
    blank.run("ALTER TABLE account ADD PRIMARY KEY (id)", "CREATE INDEX ON entry (account_id)")
    update = (
        "UPDATE account a SET total = s.total FROM (SELECT account_id, sum(amount) AS total"
        " FROM entry GROUP BY 1) s WHERE s.account_id = a.id AND a.kind = {}"
    )
    options = {"max_indexes": 0, "other_values": 0}
    assert not blank.diagnose(update.format(0), **options).of("rewrite")
    assert blank.diagnose(update.format(1), **options).of("rewrite")


def test_an_index_under_a_subquery_is_not_said_to_stop_early(reader):
    query = "SELECT ARRAY(SELECT remark FROM purchase WHERE amount = 7)"
    reader.run("SET enable_bitmapscan = off")
    assert "Finds the matching rows" in reader.diagnose(query, other_values=0).text("index")
    latest = "SELECT * FROM purchase ORDER BY placed_at LIMIT 3"
    assert "stops early" in reader.diagnose(latest).text("index")


def test_no_index_copies_its_table_to_save_a_millisecond(blank):
    columns = "i AS id, i * 7919 % 100000 AS total, i % 7 AS a, i % 9 AS b, now() AS at, md5(i::text) AS note"
    blank.table("sale", columns, 200_000)
    blank.run("ALTER TABLE sale ADD PRIMARY KEY (id)")
    result = blank.diagnose("SELECT * FROM sale WHERE total > 99700", execute=False)
    assert result.indexes == ["sale (total)"]


def test_no_index_saves_a_scan_only_to_scatter_the_later_lookups(blank):
    blank.table("vendor", "i AS id, i % 22 AS region_id", 3000)
    blank.table("region", "i AS id, 'r' || i AS name", 22)
    columns = "i / 4 AS basket, i % 4 AS n, 1 + abs(hashint4(i)) % 3000 AS vendor_id, i % 3 AS delay, repeat('x', 80) AS note"
    blank.table("item", columns, 1_200_000)
    blank.run(
        "ALTER TABLE item ADD PRIMARY KEY (basket, n); ALTER TABLE vendor ADD PRIMARY KEY (id)"
    )
    blank.run("ANALYZE vendor; SET max_parallel_workers_per_gather = 0; SET jit = off")
    late = """
        SELECT max(a.note) FROM region r JOIN vendor v ON v.region_id = r.id JOIN item a ON a.vendor_id = v.id
        WHERE r.name = 'r7' AND a.delay > 0 AND {} NOT EXISTS (
            SELECT FROM item b WHERE b.basket = a.basket AND b.vendor_id <> a.vendor_id AND b.delay > 0)"""
    assert not blank.diagnose(late.format(""), other_values=0).indexes
    few = blank.diagnose(late.format("v.id < 100 AND"), other_values=0)
    assert any(index.startswith("item (vendor_id") for index in few.indexes)


@pytest.mark.parametrize("condition", ["amount % 50000 = 0", "amount % 997 = 0", "amount % 2 = 0"])
def test_a_filter_that_the_run_tried_on_every_row_has_its_true_share(reader, condition):
    with open_session(RemoteDatabase(reader.connection), Settings()) as session:
        baseline = run_explain(session, Query(f"SELECT count(*) FROM purchase WHERE {condition}"))
        [access] = baseline.accesses
        share = count_rows(session, baseline).share(access, [access.filters[0].expression])
    true_share = reader.value(f"SELECT avg((({condition}) IS TRUE)::int)::float8 FROM purchase")
    assert share == pytest.approx(true_share, rel=0.01, abs=1e-5)
