import json
import subprocess

import pytest

QUERY = "SELECT * FROM purchase WHERE amount < 9000 AND store <> 3 ORDER BY placed_at LIMIT 5"
EXPECTED = {"sequential_scan", "sort_under_limit"}


@pytest.mark.parametrize("options", ["ANALYZE", "ANALYZE, VERBOSE, BUFFERS", "ANALYZE, TIMING OFF"])
def test_a_pasted_plan_gives_the_findings(reader, options):
    result = reader.analyze_plan(json.dumps(reader.plan(QUERY, f"{options}, FORMAT JSON")))
    assert set(result.findings) == EXPECTED
    assert "amount < 9000" in result.text("issue")
    assert not result.advice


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
    assert set(reader.analyze_plan(printed.replace("\n", "\r\n")).findings) == EXPECTED


def test_characters_that_the_server_cannot_store(reader):
    plan = json.dumps(reader.plan(QUERY, "ANALYZE, FORMAT JSON"))
    assert (
        set(reader.analyze_plan(plan.replace("purchase", "a\\u0000\\ud800")).findings) == EXPECTED
    )


def test_a_plan_from_a_log(reader):
    plan = {"Query Text": QUERY, "Plan": reader.plan(QUERY, "ANALYZE, FORMAT JSON")[0]["Plan"]}
    text = f"2026-01-01 [77] LOG:  duration: 9 ms  plan:\n\t{json.dumps(plan, indent=2)}"
    assert set(reader.analyze_plan(text).findings) == EXPECTED


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "empty or not JSON"),
        ("Seq Scan on t  (cost=0.00..1.00 rows=1 width=4)", "text format"),
        ('[{"Plan": {"Node Type": ', "not valid JSON"),
        ('{"a": 1}', "not a plan"),
        ('{"Plan": {"Node Type": "Limit"}}', "not a plan"),
        ('{"Plan": {"Node Type": "Seq Scan", "Total Cost": "much"}}', "not a plan"),
        ('{"Plan": {"Node Type": "Seq Scan", "Total Cost": NaN}}', "not a plan"),
        ('{"Plan": {"Node Type": "Seq Scan", "Filter": 5}}', "not a plan"),
    ],
)
def test_what_is_no_plan_gives_an_error_row(reader, text, complaint):
    assert complaint in reader.analyze_plan(text).error
