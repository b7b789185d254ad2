import random

import pytest

from sql_surgeon.plan.attribution import elapsed, own_amounts
from sql_surgeon.plan.tree import Plan

RUN = "ANALYZE, VERBOSE, FORMAT JSON"


def random_node(rng, depth, role=None):
    kind = rng.choice(["Nested Loop", "Gather", "Sort", "CTE Scan", "Seq Scan", "Limit", "Append"])
    node = {
        "Node Type": kind,
        "Parent Relationship": role,
        "Subplan Name": rng.choice(["CTE a", "InitPlan 1 (returns $0)", "InitPlan 2", "SubPlan 3"]),
        "CTE Name": "a" if kind == "CTE Scan" else "",
        "Filter": rng.choice(["(x = $0)", "(x = (InitPlan 2).col1)", "(hashed SubPlan 3)", "x"]),
        "Total Cost": rng.uniform(0, 1000),
        "Plan Rows": rng.randint(0, 100),
        "Actual Loops": rng.choice([0, 1, 1, 3, 1000]),
        "Actual Total Time": rng.choice([0, 0.001, rng.uniform(0, 100)]),
    }
    roles = ["Outer", "Inner", "InitPlan", "SubPlan"]
    chosen = roles[: rng.randint(0, 2)] + rng.sample(roles[2:], rng.randint(0, 2))
    node["Plans"] = [random_node(rng, depth - 1, r) for r in chosen] if depth else []
    return node


@pytest.mark.parametrize("seed", range(10))
def test_own_amounts_are_never_negative_and_add_up_even_for_absurd_figures(seed):
    rng = random.Random(seed)
    for _ in range(100):
        root = random_node(rng, 4)
        if rng.random() < 0.3:
            del root["Actual Total Time"]
        plan = Plan({"Plan": root})
        own = own_amounts(plan)
        assert min(own.values()) >= 0
        assert sum(own.values()) == pytest.approx(elapsed(plan.root) if plan.timed else plan.cost)


@pytest.mark.parametrize(
    "query",
    [
        "WITH slow AS MATERIALIZED (SELECT pg_sleep(0.2)::text AS s) SELECT * FROM slow a, slow b",
        "SELECT * FROM colour WHERE id > (SELECT length(pg_sleep(0.2)::text)) ORDER BY name",
        "WITH a AS MATERIALIZED (SELECT pg_sleep(0.2)::text AS s), b AS MATERIALIZED (TABLE a) TABLE b",
        "SELECT (SELECT pg_sleep(0.1)::text WHERE c.id > 0) FROM colour c",
    ],
)
def test_time_goes_to_the_node_that_spent_it(reader, query):
    plan = Plan(reader.plan(query, RUN)[0])
    own = own_amounts(plan)
    slowest = max(own, key=own.get)
    assert slowest.type == "Result"
    assert own[slowest] > 0.8 * sum(own.values())


def test_workers_are_not_counted_twice(reader):
    reader.run("SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0")
    plan = Plan(reader.plan("SELECT count(*) FROM purchase WHERE md5(remark) = 'x'", RUN)[0])
    [scan], [gather] = plan.of_type("Seq Scan"), plan.of_type("Gather")
    assert scan.processes == gather.figure("Workers Launched") + 1 > 1
    assert 0 < own_amounts(plan)[scan] <= elapsed(gather)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("ending", ["", "LIMIT 5", "ORDER BY remark"])
def test_the_time_of_compiling_is_no_nodes(reader, workers, ending):
    if not reader.value("SELECT set_config('jit', 'on', false) = 'on' AND pg_jit_available()"):
        pytest.skip("this server has no JIT")
    reader.run(
        "SET jit_above_cost = 0; SET jit_inline_above_cost = 0; SET jit_optimize_above_cost = 0",
        f"SET max_parallel_workers_per_gather = {workers}; SET parallel_setup_cost = 0",
    )
    terms = " + ".join(f"amount % {n}" for n in range(2, 40))
    plan = Plan(reader.plan(f"SELECT {terms} FROM purchase WHERE amount = 5 {ending}", RUN)[0])
    assert 0 < plan.jit_ms_in_nodes <= plan.jit_ms <= plan.execution_ms
    assert sum(own_amounts(plan).values()) <= elapsed(plan.root) - plan.jit_ms_in_nodes / 2


def test_a_cte_hides_an_outer_one_of_its_name(reader):
    slow = "WITH c AS MATERIALIZED (SELECT pg_sleep(0.2)::text) TABLE c"
    query = f"WITH c AS MATERIALIZED (SELECT 1) SELECT * FROM c, ({slow} OFFSET 0) s"
    own = own_amounts(Plan(reader.plan(query, RUN)[0]))
    assert "pg_sleep" in max(own, key=own.get).text("Output")


def test_a_node_that_never_ran_has_no_time(reader):
    plan = Plan(
        reader.plan("SELECT id FROM colour UNION ALL SELECT amount FROM purchase LIMIT 1", RUN)[0]
    )
    [unused] = [node for node in plan.nodes if not node.loops]
    assert own_amounts(plan)[unused] == 0
