import pytest

IDS = "SELECT id FROM c"


@pytest.mark.parametrize(
    ("original", "proposed", "verdict", "detail"),
    [
        (IDS, "SELECT id FROM c ORDER BY id DESC", "SAME", "400 rows"),
        ("SELECT raw, point(id, 1), tags FROM c", "SELECT raw, point(id, 1.0), tags FROM c WHERE true", "SAME", "400 rows"),
        ("SELECT sum(ratio) FROM c", "SELECT sum(ratio ORDER BY ratio DESC) FROM c", "SAME", "1 row"),
        ("SELECT id, g FROM c ORDER BY g", "SELECT id, g FROM (TABLE c ORDER BY id DESC) c ORDER BY g", "SAME", "400 rows"),
        ("SELECT id, raw FROM c ORDER BY g LIMIT 5 OFFSET 3", "SELECT id, raw FROM (TABLE c ORDER BY id DESC) c ORDER BY g LIMIT 5 OFFSET 3", "SAME", "5 rows"),
        (f"{IDS} LIMIT 5", "SELECT id FROM (TABLE c ORDER BY id DESC) c LIMIT 5", "SAME", "5 rows"),
        ("UPDATE d SET n = 0 WHERE id + 1 > 50", "UPDATE d SET n = 0 WHERE id > 49", "SAME", "151 rows"),
        (IDS, f"{IDS} WHERE id > 1", "DIFFERENT", "399 rows in place of 400"),
        ("SELECT g FROM c", "SELECT DISTINCT g FROM c", "DIFFERENT", "3 rows in place of 400"),
        ("VALUES (1), (1), (2)", "VALUES (1), (2), (2)", "DIFFERENT", "other rows"),
        ("VALUES (NULL), ('a')", "VALUES (''), ('a')", "DIFFERENT", "other rows"),
        (f"{IDS} ORDER BY id", f"{IDS} ORDER BY id DESC", "DIFFERENT", "another order"),
        (f"{IDS} ORDER BY id", IDS, "DIFFERENT", "no ORDER BY"),
        (f"{IDS} ORDER BY g, id", "SELECT id FROM (TABLE c ORDER BY id DESC) c ORDER BY g", "DIFFERENT", "another order"),
        (f"{IDS} ORDER BY g LIMIT 5", f"{IDS} ORDER BY g DESC LIMIT 5", "DIFFERENT", "other rows"),
        (IDS, "SELECT id AS key FROM c", "DIFFERENT", "name or type"),
        (IDS, "SELECT id::bigint FROM c", "DIFFERENT", "name or type"),
        (IDS, "DELETE FROM c RETURNING id", "DIFFERENT", "another kind"),
        (IDS, f"{IDS} FOR UPDATE", "DIFFERENT", "another kind"),
        (IDS, f"{IDS} WHERE random() < 2", "DIFFERENT", "volatile"),
        (IDS, f"{IDS} WHERE 1 / (id - 7) < 9", "DIFFERENT", "division by zero"),
        ("DELETE FROM d WHERE id > 50", "DELETE FROM d WHERE id > 51", "DIFFERENT", "changed other rows"),
        (f"{IDS} WHERE id = $1", f"{IDS} WHERE id = 1", "DIFFERENT", "parameters"),
        (f"{IDS} WHERE id < 0", f"{IDS} WHERE id > 999", "UNVERIFIED", "no rows"),
        ("SELECT count(*), max(n) FROM c WHERE id < 0", "SELECT count(*), max(n) FROM d WHERE false", "UNVERIFIED", "no rows"),
        ("DELETE FROM d WHERE id < 0", "DELETE FROM d WHERE id > 999", "UNVERIFIED", "no rows"),
        (f"{IDS} WHERE id = $1", f"{IDS} WHERE $1 = id", "UNVERIFIED", "cannot be run"),
    ],
)  # fmt: skip
def test_verdict(lab, original, proposed, verdict, detail):
    before = lab.traces(), lab.tuples("TABLE d")
    found, explanation = lab.value("SELECT engine('verify', %s, %s)", original, proposed)
    assert found == verdict
    assert detail in explanation
    assert (lab.traces(), lab.tuples("TABLE d")) == before
