import json
import subprocess

import pytest

QUERY = "SELECT * FROM purchase WHERE amount < 9000 AND store <> 3 ORDER BY placed_at LIMIT 5"
EXPECTED = {"sequential_scan", "sort_under_limit"}


@pytest.mark.parametrize("options", ["ANALYZE", "ANALYZE, VERBOSE, BUFFERS", "ANALYZE, TIMING OFF"])
def test_a_pasted_plan_gives_the_findings(reader, options):
    result = reader.analyze_plan(json.dumps(reader.plan(QUERY, f"{options}, FORMAT JSON")))
    assert result.faults == EXPECTED
    assert "amount < 9000" in result.text("issue")


def test_a_plan_that_did_not_run_is_judged_by_cost(reader):
    result = reader.analyze_plan(json.dumps(reader.plan(QUERY)))
    assert "of the cost" in result.text("issue")
    assert "of the time" not in result.text("issue")


@pytest.mark.parametrize(
    "flags", [[], ["-At"], ["-x"], ["--csv"], ["-P", "border=2"], ["-P", "linestyle=unicode"]]
)
def test_a_plan_as_psql_prints_it(reader, flags):
    command = [
        "psql",
        "-X",
        *flags,
        "-d",
        reader.database,
        "-c",
        f"EXPLAIN (ANALYZE, FORMAT JSON) {QUERY}",
    ]
    printed = subprocess.check_output(command, env=reader.cluster.environment, text=True)
    assert reader.analyze_plan(printed.replace("\n", "\r\n")).faults == EXPECTED


def test_characters_that_the_server_cannot_store(reader):
    plan = json.dumps(reader.plan(QUERY, "ANALYZE, FORMAT JSON"))
    assert reader.analyze_plan(plan.replace("purchase", "a\\u0000\\ud800")).faults == EXPECTED


def test_a_plan_from_a_log(reader):
    plan = {"Query Text": QUERY, "Plan": reader.plan(QUERY, "ANALYZE, FORMAT JSON")[0]["Plan"]}
    text = f"2026-01-01 [77] LOG:  duration: 9 ms  plan:\n\t{json.dumps(plan, indent=2)}"
    assert reader.analyze_plan(text).faults == EXPECTED


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "empty"),
        ("SELECT 1 LIMIT 5", "holds no plan"),
        ('- Plan:\n    Node Type: "Result"', "XML or YAML"),
        ("Seq Scan on t  (cost=0.00..1.00 ro", "cut off"),
        ('[{"Plan": {"Node Type": ', "not valid JSON"),
        ('{"a": 1}', "not a plan"),
        ('{"Plan": {"Node Type": "Limit"}}', "not a plan"),
        ('{"Plan": {"Node Type": "Seq Scan", "Total Cost": "much"}}', "not a number"),
        ('{"Plan": {"Node Type": "Seq Scan", "Total Cost": NaN}}', "not a number"),
        ('{"Plan": {"Node Type": "Seq Scan", "Filter": 5}}', "not a plan"),
    ],
)
def test_what_is_no_plan_gives_an_error_row(reader, text, complaint):
    assert complaint in reader.analyze_plan(text).error


def ran(kind, ms, rows, *inputs, **fields):
    """A node as EXPLAIN ANALYZE gives it, for what only newer servers print."""
    roles = [
        child | {"Parent Relationship": r}
        for child, r in zip(inputs, ("Outer", "Inner"), strict=False)
    ]
    figures = {"Plan Rows": rows, "Actual Rows": rows, "Actual Loops": 1, "Actual Total Time": ms}
    named = {name.replace("_", " "): value for name, value in fields.items()}
    return {"Node Type": kind, "Plan Width": 40, "Plans": roles} | figures | named  # fmt: skip


def scan(alias, ms, rows, **fields):
    return ran("Seq Scan", ms, rows, Relation_Name=alias, Alias=alias, **fields)


def findings_of(reader, root, **figures):
    return reader.analyze_plan(json.dumps([{"Plan": root} | figures])).findings


@pytest.mark.parametrize("kind", ["WindowAgg", "Materialize", "CTE Scan"])
def test_rows_that_are_stored_on_disk(reader, kind):
    def stored(where):
        return ran(kind, 200, 100_000, scan("t", 40, 100_000), Storage=where, Maximum_Storage=5120)

    finding = findings_of(reader, stored("Disk"))["storage_spill"]
    assert "5 MB" in finding.problem
    assert "16 MB" in finding.action
    assert list(findings_of(reader, stored("Memory"))) == ["needed_work"]


def test_time_spent_serializing(reader):
    figures = {"Serialization": {"Time": 90, "Output Volume": 20480}, "Execution Time": 100}
    finding = findings_of(reader, scan("t", 10, 500), **figures)["serialization_time"]
    assert finding.share == pytest.approx(0.9)
    assert "20 MB" in finding.problem


@pytest.mark.parametrize(
    ("join_type", "outer_rows", "inner_rows", "blamed"),
    [
        ("Right Semi", 300_000, 20, "Seq Scan on a"), ("Right Anti", 300_000, 20, "Seq Scan on a"),
        ("Anti", 20, 300_000, "Seq Scan on b"), ("Right Anti", 300_000, 200_000, None), ("Anti", 300_000, 20, None),
    ],
)  # fmt: skip
def test_a_table_is_blamed_only_if_few_rows_are_looked_up_in_it(
    reader, join_type, outer_rows, inner_rows, blamed
):
    inner = ran("Hash", 40, inner_rows, scan("b", 30, inner_rows))
    join = ran("Hash Join", 90, 3, scan("a", 40, outer_rows), inner, Join_Type=join_type)
    findings = findings_of(reader, join | {"Hash Cond": "(a.id = b.id)"})
    found = findings.get("sequential_scan")
    assert (found and found.node) == blamed


def test_a_scan_is_not_blamed_for_the_time_of_compiling(reader):
    root = scan(
        "t", 1000, 1, Actual_Startup_Time=995, Filter="(n = 1)", Rows_Removed_by_Filter=9000
    )
    timing = {"Generation": {"Deform": 1, "Total": 4}, "Optimization": 600, "Emission": 390, "Total": 994}  # fmt: skip
    assert set(findings_of(reader, root)) == {"sequential_scan"}
    assert set(findings_of(reader, root, JIT={"Timing": timing})) == {"jit_time"}


@pytest.mark.parametrize(("test", "is_fast"), [("id = 5", True), ("amount = 5", False)])
def test_a_quick_machine_does_not_make_a_large_scan_fast(reader, test, is_fast):
    query = f"SELECT * FROM purchase WHERE {test}"
    [document] = reader.plan(query, "ANALYZE, TIMING OFF, FORMAT JSON")
    document |= {"Planning Time": 0.1, "Execution Time": 0.9}
    assert (reader.analyze_plan(json.dumps(document)).conclusion == "already_fast") == is_fast
