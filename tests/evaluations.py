"""Workloads and runs, for the tests of evaluations to speak through."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

BY_CUSTOMER = "SELECT * FROM purchase WHERE customer_id = 7"
BY_PATTERN = "SELECT * FROM customer WHERE name LIKE '%abcde%'"
BY_KEY = "SELECT * FROM purchase WHERE id = 7"
# It waits for as long as another session holds advisory lock 1.
GATE = """CREATE FUNCTION gate() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
    WHILE EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND database =
        (SELECT oid FROM pg_database WHERE datname = current_database()))
    LOOP PERFORM pg_sleep(0.02); END LOOP;
    RETURN 1;
END $$"""


def add(user, workload="w", /, **queries):
    for name, query in queries.items():
        user.rows("SELECT surgeon.add_query(%s, %s, %s)", workload, name, query)


def start(user, workload="w", **options):
    return user.value("SELECT surgeon.start_eval(%s, %s)", workload, json.dumps(options))


def run(user, workload="w", run_id=None, **options):
    return user.value("CALL surgeon.run_eval(%s, %s, %s)", workload, json.dumps(options), run_id)


def results(user, run_id):
    sql = "SELECT * FROM surgeon.eval_results JOIN surgeon.eval_details USING (run_id, query)"
    return {row.query: row for row in user.rows(f"{sql} WHERE run_id = %s", run_id)}


def evaluated(user, query, **options):
    add(user, q=query)
    return results(user, run(user, **options))["q"]


def progress(user, run_id):
    return user.rows("SELECT * FROM surgeon.run_progress WHERE run_id = %s", run_id)[0]


def wait_until(condition, seconds=60):
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until
        time.sleep(0.01)
    return value


@contextmanager
def worker(user, run_id):
    """Another backend at the run. Gives its process id, and the outcome of its CALL."""
    with user.as_role(user.role) as other, ThreadPoolExecutor() as pool:
        pid = other.value("SELECT pg_backend_pid()")
        call = pool.submit(run, other, run_id=run_id)
        try:
            yield pid, call
        finally:
            user.rows("SELECT pg_terminate_backend(%s, 60000)", pid)
