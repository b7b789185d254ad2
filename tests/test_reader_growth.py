"""The readers' work is linear in their input, as no cancel is heard while they run."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sql_surgeon.pipeline.analyze_plan import analyze_plans
from sql_surgeon.plan import RECURSION_LIMIT
from sql_surgeon.rewrites.syntax import Declined, Syntax
from sql_surgeon.text import expression
from tools.cluster import PROJECT
from tools.reader_inputs import MANY_PARTS, Input, nested

GROWTH, SLACK = 4, 1.25
SQL_PIECES = [*"'\"$()[]?%:,.1 \n\u00a0", "--", "/*", "*/", "$1", "%s", "a", "date ", " AND ", " OR ", "::"]  # fmt: skip


@pytest.fixture(autouse=True)
def _deep_recursion():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(RECURSION_LIMIT)
    yield
    sys.setrecursionlimit(limit)


@pytest.fixture(autouse=True)
def _no_kept_expressions(monkeypatch):
    """Only short ones are kept, so the smaller input would get work for free."""
    monkeypatch.setattr(expression, "_parse_once", expression._parse)


def lines_run(case, size):
    text, count = case.text(size), 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        case.run(text)
    finally:
        sys.settrace(before)
    return count


def assert_linear(case, size):
    case.run(case.text(2))  # imports and compiled patterns are paid for once
    assert lines_run(case, GROWTH * size) <= SLACK * GROWTH * lines_run(case, size)


@pytest.mark.parametrize("name", MANY_PARTS)
def test_four_times_the_input_is_at_most_five_times_the_work(name):
    # Parameters are compared with every literal, until the pairs reach a limit.
    size = 230 if name == "Parameters and literals" else min(60, MANY_PARTS[name].largest // 10)
    assert_linear(MANY_PARTS[name], size)


@pytest.mark.parametrize("name", ["Placeholders among odd spaces", "Brackets in an expression", "Tokens to wrap"])  # fmt: skip
@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.lists(st.lists(st.sampled_from(SQL_PIECES), max_size=4).map("".join), min_size=3, max_size=3))  # fmt: skip
def test_any_repeated_or_nested_piece_is_read_in_linear_work(name, pieces):
    before, core, after = pieces
    case = Input(MANY_PARTS[name].read, lambda n: f"SELECT {before * n}{core}{after * n}", 0)
    assert_linear(case, 24)


def test_long_runs_are_read_to_their_end():
    """At these sizes a quadratic reader takes hours, and only killing its process stops it."""
    script = "from tools.reader_inputs import LONG_RUNS\nfor c in LONG_RUNS.values(): c.run(c.text(c.largest))"
    environment = {"PYTHONPATH": f"{PROJECT / 'python'}:{PROJECT}"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, timeout=600)
    assert done.returncode == 0


@pytest.mark.parametrize(("levels", "refused"), [(990, False), (1001, True), (10_000, True)])
def test_nesting_past_the_limit_is_refused(levels, refused):
    leaf = {"Node Type": "Seq Scan", "Alias": "t"}
    nodes = nested('{"Node Type": "Result", "Plans": [@]}', levels, json.dumps(leaf))
    brackets = json.dumps(leaf | {"Filter": nested("(@)", levels, "a")})
    for root in (nodes, brackets):
        assert ("1,000 levels" in str(analyze_plans(f'{{"Plan": {root}}}')[0].error)) == refused


@pytest.mark.parametrize(
    ("fields", "limit"),
    [({"Plans": [{"Node Type": "Result"}] * 20_000}, "20,000 nodes"), ({"Filter": "a," * 300_000}, "500,000")],
)  # fmt: skip
def test_a_plan_past_the_limits_of_size_is_refused(fields, limit):
    assert limit in str(
        analyze_plans(json.dumps({"Plan": {"Node Type": "Append"} | fields}))[0].error
    )


@pytest.mark.parametrize(("opening", "closing"), [("date(", ")"), ("ARRAY[", "]")])
def test_a_query_whose_parse_doubles_with_each_level_is_not_rewritten(opening, closing):
    assert Syntax(f"SELECT {opening * 3}x{closing * 3}").root
    with pytest.raises(Declined):
        Syntax(f"SELECT {opening * 40}x{closing * 40}")
