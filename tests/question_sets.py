"""Small question sets in BIRD's layout, and the command that loads them."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path


def load(user, *arguments):
    dsn = f"host={user.cluster.home} port=5432 dbname={user.database} user={user.role}"
    return subprocess.run(
        [sys.executable, "-m", "sql_surgeon.client", "load", *map(str, arguments), "--dsn", dsn],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "python")},
        capture_output=True,
        text=True,
    )


def write_database(folder, name, script):
    path = folder / "dev_databases" / name / f"{name}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def write_questions(folder, *queries, file="dev.json"):
    """Each query is (database, SQL). All have one id, as BIRD's can."""
    items = [
        {"question_id": 7, "db_id": database, "question": f"Question {place}?", "evidence": "", "SQL": sql, "difficulty": "simple"}
        for place, (database, sql) in enumerate(queries, 1)
    ]  # fmt: skip
    (folder / file).write_text(json.dumps(items))
    return folder / file
