import pytest

from tests.conftest import cloned
from tests.question_sets import load

CONTENTS = """
SELECT table_name, md5(query_to_xml(format('TABLE %%I.%%I', table_schema, table_name), true, true, '')::text)
FROM information_schema.tables WHERE table_schema LIKE %s ORDER BY table_schema, 1
"""


@pytest.fixture(scope="module")
def loaded(cluster):
    with cloned(cluster, "blank") as user:
        done = load(user, "synthetic")
        assert (done.returncode, done.stderr) == (0, "")
        assert "Loaded 120 of 120 questions" in done.stdout
        yield user


def test_three_schemas_with_ten_questions_in_each_tier(loaded):
    tables = (
        "SELECT schemaname, count(*) FROM pg_tables WHERE schemaname LIKE 'synthetic%' GROUP BY 1"
    )
    sizes = {"synthetic_ecommerce": 7, "synthetic_hospital": 8, "synthetic_university": 7}
    assert dict(loaded.tuples(tables)) == sizes
    tiers = "SELECT schema_name, difficulty, count(DISTINCT question) FROM surgeon.questions GROUP BY 1, 2"
    assert set(loaded.tuples(tiers)) == {
        (schema, tier, 10) for schema in sizes for tier in ("easy", "medium", "hard", "extra_hard")
    }


def test_each_gold_query_has_one_answer_that_says_something(loaded):
    replies = loaded.tuples(
        "SELECT source_id, surgeon._call('ablation.gold', json_build_array(schema_name, gold_sql)) FROM surgeon.questions"
    )
    assert len(replies) == 120
    for name, reply in replies:
        answer = reply["answer"]
        assert any(value for row in answer["rows"] for value in row), name
        assert not answer["arbitrary"], name


def test_the_data_is_the_same_each_time(loaded, blank, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    blank.run(f"GRANT CREATE ON DATABASE {blank.database} TO reader")
    with blank.as_role("reader") as reader:
        assert load(reader, "synthetic", "--name", "Mine").returncode == 0
        assert len(reader.tuples(CONTENTS, "mine%")) == 22
        assert reader.tuples(CONTENTS, "mine%") == loaded.tuples(CONTENTS, "synthetic%")


def test_a_second_load_must_say_replace(loaded):
    refused = load(loaded, "synthetic")
    assert refused.returncode == 2
    assert "--replace" in refused.stderr
    assert load(loaded, "synthetic", "--replace").returncode == 0
    assert loaded.value("SELECT count(*) FROM surgeon.questions") == 120
