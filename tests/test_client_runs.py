"""sql-surgeon eval, ablation, summarize and compare."""

import signal

import pytest

from tests.command import SLOW, command, result, started, wait_for_sleepers


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "one.sql").write_text(SLOW)
    (tmp_path / "two.sql").write_text("SELECT * FROM purchase WHERE amount = 5")
    return tmp_path


@pytest.mark.needs("hypopg")
def test_evaluate_summarize_and_compare(owner, folder):
    with owner.as_role("reader") as reader:
        good = result(reader, "eval", folder, "--workers", "2")
        assert [(q["query"], q["status"]) for q in good["queries"]] == [
            ("one", "success"),
            ("two", "success"),
        ]
        assert good["summary"]["median_cost_reduction_pct"] > 50
        assert result(reader, "summarize") == good
        bad = result(reader, "eval", folder, "-s", "max_indexes=0")
        assert "median_f1" in command(reader, "summarize", good["run_id"]).stdout
        better = command(reader, "compare", bad["run_id"], good["run_id"])
        worse = command(reader, "compare", good["run_id"], bad["run_id"])
        unknown = command(reader, "compare", good["run_id"], "nosuch")
    assert (better.returncode, worse.returncode, unknown.returncode) == (0, 1, 2)
    assert "REGRESSION DETECTED in median_cost_reduction_pct" in worse.stderr
    assert 'no evaluation with id "nosuch"' in unknown.stderr


@pytest.mark.needs("hypopg")
def test_ctrl_c_stops_every_worker_and_the_run_resumes(owner, tmp_path):
    owner.run("CREATE TABLE pause AS SELECT 3600 AS seconds")
    for name in "abc":
        (tmp_path / f"{name}.sql").write_text("SELECT pg_sleep(seconds) FROM pause")
    with started(owner, "eval", tmp_path, "-j", "2") as process:
        wait_for_sleepers(owner, 2)
        process.send_signal(signal.SIGINT)
        told = process.communicate(timeout=30)[1]
    run_id, state = owner.tuples("SELECT run_id, state FROM surgeon.run_progress")[0]
    assert (process.returncode, state) == (130, "stopped")
    assert f"sql-surgeon eval --resume {run_id}" in told
    owner.run("UPDATE pause SET seconds = 0")
    assert result(owner, "eval", "--resume", run_id)["summary"]["succeeded"] == 3


def test_an_ablation(blank, model):
    blank.run(
        "CREATE TABLE numbers AS SELECT 1 AS n",
        "INSERT INTO surgeon.questions (question_set, schema_name, difficulty, question, gold_sql)"
        " VALUES ('quiz', 'public', 'easy', 'Which numbers are there?', 'TABLE numbers')",
    )
    model.on("write", {"sql": "SELECT `n` FROM numbers"})
    settings = [f"--set={name}={value}" for name, value in model.options.items()]
    overall = result(blank, "ablation", "quiz", "-j", "2", *settings)["scopes"][0]
    assert (overall["scope"], overall["accuracy_c"], overall["accuracy_a"]) == ("overall", 0, 1)
    assert "wall_seconds" in command(blank, "summarize").stdout
    assert command(blank, "eval", "--resume", overall["run_id"]).returncode == 2
