import subprocess

import psycopg
import pytest

from tests.evaluations import add, start


def recorded(user, **queries):
    """A finished run of (our cost, F1) against a floor of 100 and an oracle of 20. None failed."""
    user.run("DELETE FROM surgeon.workload_queries")
    add(user, **dict.fromkeys(queries, "SELECT 1"))
    run_id = start(user, trial="in_place")
    for name, figures in queries.items():
        user.rows(
            "INSERT INTO surgeon.eval_results (run_id, query, status, surgeon_combined_cost,"
            " l2_combined_f1, b1_cost, b2_combined_cost, git_commit, gin_method, elapsed_seconds,"
            " peak_memory_mb) VALUES (%s, %s, %s, %s, %s, 100, 20, '', 'real', 1, 1) RETURNING 1",
            *(run_id, name, "success" if figures else "error", *(figures or (None, None))),
        )
    user.run("UPDATE surgeon.run_items SET status = 'success', finished_at = now()")
    return run_id


def compared(user, *runs):
    return {row.metric: row for row in user.rows("SELECT * FROM surgeon.compare(%s, %s)", *runs)}


def test_summaries(blank):
    first = recorded(blank, a=(50, 1))
    recorded(blank, **{"10a": (10, 0.5), "9b": (20.3, 1), "9a": (60, 0), "bad": None})
    rows = blank.rows("SELECT * FROM surgeon.summarize()")
    assert [row.query for row in rows] == ["9a", "9b", "10a", "bad"]
    assert rows[0][1:8] == ("success", 100, 60, 20, 40, 3, 0)
    assert len(blank.rows("SELECT * FROM surgeon.summarize(%s)", first)) == 1

    [summary] = blank.rows("SELECT * FROM surgeon.eval_summary WHERE run_id <> %s", first)
    assert (summary.queries, summary.errors, summary.success_rate) == (4, 1, 0.75)
    assert summary.median_cost_reduction_pct == pytest.approx(79.7)
    assert summary.iqr_cost_reduction_pct == pytest.approx(25)
    assert (summary.median_f1, summary.iqr_f1) == (0.5, 0.5)
    assert summary.near_oracle_rate == pytest.approx(2 / 3)


def test_a_regression_is_a_relative_drop_of_more_than_5_percent(blank):
    for baseline, candidate, regressed in [
        ((20, 1), (24, 0.95), []),
        ((20, 1), (24.1, 1), ["median_cost_reduction_pct"]),
        ((90, 0.2), (90, 0.18), ["median_f1"]),
        ((100, 0), (100, 0), []),
        ((100, 0), (101, 0), ["median_cost_reduction_pct"]),
        ((120, 0), (110, 1), []),
        ((20, 1), None, ["success_rate"]),
        (None, (20, 1), []),
    ]:
        rows = compared(blank, recorded(blank, q=baseline), recorded(blank, q=candidate))
        assert [metric for metric, row in rows.items() if row.regressed] == regressed
        assert len(rows) == 3


def test_only_the_queries_that_both_runs_have_count(blank):
    baseline = recorded(blank, both=(20, 1), gone=(1, 1), hard=(99, 0))
    rows = compared(blank, baseline, recorded(blank, both=(20, 1), new=None, hard=None))
    assert rows["median_f1"][1:] == (1, 1, 0, False, 1)
    assert rows["success_rate"][1:] == (1, 0.5, -50, True, 2)
    assert blank.notices == []
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no query in common"):
        compared(blank, baseline, recorded(blank, other=(20, 1)))


def test_an_unknown_run_is_an_error(blank):
    for sql in ("SELECT surgeon.summarize()", "CALL surgeon.assert_no_regression('a', NULL)"):
        with pytest.raises(psycopg.errors.NoDataFound):
            blank.run(sql)


def test_other_cost_settings_and_unfinished_runs_are_warned_of(blank):
    baseline = recorded(blank, q=(20, 1))
    blank.run("SET random_page_cost = 1.1")
    compared(blank, baseline, recorded(blank, q=(20, 1)))
    assert "random_page_cost is 4 and 1.1" in blank.notices[-1]
    assert blank.rows("SELECT * FROM surgeon.summarize(%s)", start(blank, trial="in_place")) == []
    assert "only 0 of its 1" in blank.notices[-1]


def test_psql_exits_with_1_on_a_regression(blank):
    good, bad = recorded(blank, q=(20, 1)), recorded(blank, q=(50, 1))

    def psql(*runs):
        command = ["psql", "-X", blank.database, "-c", f"CALL surgeon.assert_no_regression{runs}"]
        return subprocess.run(
            command, env=blank.cluster.environment, capture_output=True, text=True, check=False
        )

    assert psql(bad, good).returncode == 0
    failed = psql(good, bad)
    assert failed.returncode == 1
    assert "REGRESSION DETECTED: median_cost_reduction_pct fell from 80.000" in failed.stderr


def test_the_dashboard_views(blank):
    first = recorded(blank, same=(20, 1), worse=(20, 1), broken=(20, 1), better=(90, 0))
    second = recorded(blank, same=(20, 1), worse=(60, 1), broken=None, better=(10, 1))
    start(blank, trial="in_place")
    blank.run("SELECT surgeon.grant_read('stranger')")
    with blank.as_role("stranger") as dashboard:
        trend = "SELECT run_id, previous_run_id FROM surgeon.eval_trend ORDER BY started_at"
        assert dashboard.tuples(trend) == [(first, None), (second, first)]
        worst = dashboard.rows("SELECT * FROM surgeon.eval_worst_queries ORDER BY rank")
        assert [row.query for row in worst] == ["broken", "worse", "same", "better"]
        regressions = dashboard.rows("SELECT * FROM surgeon.eval_regressions")
        assert {row.query for row in regressions} == {"worse", "broken"}
