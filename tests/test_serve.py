"""The HTTP API of sql-surgeon serve."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from sql_surgeon.client.failures import Failure
from sql_surgeon.client.web.access import Access
from tests.command import ENDLESS, SLOW, command, serving, wait_for_sleepers
from tests.surgeon import User

FIELDS = {
    "status",
    "issues",
    "advice",
    "optimized_sql",
    "explain_output",
    "benchmark_result",
    "error",
}
TOKEN = "0123456789abcdef"
LINES = {"Accept": "application/x-ndjson"}


@pytest.fixture(scope="module")
def server(hosted):
    with serving(hosted, "--max-calls", "1", "-s", "query_timeout=1h") as client:
        yield client


def diagnose(server, sql=SLOW, headers=None, **fields):
    return server.post("/api/diagnose", json={"original_sql": sql, **fields}, headers=headers)


def wait_until_free(server):
    while diagnose(server, "SELECT 1").status_code == 429:
        pass


def test_a_diagnosis(server):
    assert (
        server.get("/api/health").json().items()
        >= {"status": "healthy", "engine": "client"}.items()
    )
    found = diagnose(server, ddl="", run_benchmark=True).json()
    assert found.keys() >= FIELDS
    assert (found["status"], found["error"]) == ("success", None)
    assert "Seq Scan on purchase" in found["issues"][0]
    assert "ON public.purchase (customer_id)" in found["optimized_sql"]
    assert found["explain_output"][0]["Plan"]
    assert found["benchmark_result"]["evidence"] == "sampled"


def test_a_bad_query_is_a_result(server):
    response = diagnose(server, "SELECT 1; DROP TABLE purchase")
    assert (response.status_code, response.json()["status"]) == (200, "error")


def test_a_parameter_keeps_its_digits(server):
    body = '{"original_sql": "SELECT $1::numeric", "options": {"params": [0.10000000000000000001]}}'
    response = server.post(
        "/api/diagnose", content=body, headers={"Content-Type": "application/json"}
    )
    assert response.json()["explain_output"][0]["Plan"]["Output"] == ["0.10000000000000000001"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("{", 400, "not valid JSON"),
        ('{"original_sql": "\\ud800"}', 400, "not valid JSON"),
        ("[" * 100_000, 400, "not valid JSON"),
        ([], 422, "The body"),
        ({"sql": SLOW}, 422, "original_sql: Field required"),
        ({"original_sql": "SELECT '\0'"}, 422, "NUL"),
        ({"original_sql": SLOW, "run_benchmark": "in_place"}, 422, "run_benchmark"),
        ({"original_sql": SLOW, "options": {"max_indexes": -1}}, 422, "max_indexes"),
        ({"original_sql": SLOW, "options": {"params": [1]}}, 422, "0 parameters"),
        ({"original_sql": SLOW, "options": {"execute_writes": True}}, 403, "execute_writes"),
        ({"original_sql": SLOW, "options": {"execute_writes": " On"}}, 403, "execute_writes"),
        ({"original_sql": SLOW, "options": {"trial": "in_place"}}, 403, "in_place"),
        ({"original_sql": SLOW, "options": {"llm_model": "other"}}, 403, "llm_model"),
        ({"original_sql": SLOW, "options": {"query_timeout": "2h"}}, 403, "query_timeout"),
        ({"original_sql": " " * 2**21}, 413, "1 MB"),
        ({"original_sql": " " * 2**22}, 413, "3 MB"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_request_is_refused_in_the_shape_of_a_result(server, body, status, words):
    content = body if isinstance(body, str) else json.dumps(body)
    response = server.post(
        "/api/diagnose", content=content, headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, response.json().keys()) == (status, FIELDS)
    assert words in response.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
    ],
)
def test_only_our_own_page_may_call_from_a_browser(server, headers, status):
    assert diagnose(server, "SELECT 1", headers).status_code == status


def test_calls_are_limited_and_one_that_nobody_waits_for_is_cancelled(server, hosted):
    with server.stream("POST", "/api/diagnose", json={"original_sql": ENDLESS}, headers=LINES):
        wait_for_sleepers(hosted, 1)
        assert diagnose(server).status_code == 429
        assert server.get("/api/health").status_code == 200
    wait_for_sleepers(hosted, 0)
    wait_until_free(server)
    with pytest.raises(httpx.ReadTimeout):
        server.post("/api/diagnose", json={"original_sql": ENDLESS}, timeout=1)
    wait_for_sleepers(hosted, 0)
    wait_until_free(server)


def test_progress_comes_before_the_result(server):
    response = diagnose(server, f"SELECT (SELECT pg_sleep(3.1)), * FROM ({SLOW}) p", LINES)
    *steps, last = map(json.loads, response.text.splitlines())
    assert steps[0]["progress"]
    assert "<h1>Add 1 index</h1>" in last["report_html"]


def test_stored_settings_turn_on_neither_writes_nor_in_place(owner):
    owner.run(
        "SELECT surgeon.configure('execute_writes', 'on')",
        "SELECT surgeon.configure('trial', 'in_place')",
    )
    with serving(owner) as server:
        assert server.get("/api/health").json()["engine"] == "extension"
        write = diagnose(server, "DELETE FROM purchase WHERE customer_id = 77").json()
        plain, timed = diagnose(server).json(), diagnose(server, run_benchmark=True).json()
        refused = diagnose(server, options={"llm_model": "other"})
    assert write["ms_before"] is None
    assert plain["benchmark_result"] is None
    assert timed["benchmark_result"]["evidence"] == "sampled"
    assert refused.status_code == 403


def test_stopping_the_server_cancels_its_calls(reader):
    with ThreadPoolExecutor() as pool:
        with serving(reader) as server:
            url, body = server.base_url.join("/api/diagnose"), {"original_sql": ENDLESS}
            call = pool.submit(httpx.post, url, json=body, timeout=60, trust_env=False)
            wait_for_sleepers(reader, 1)
        assert call.result().status_code == 503
    wait_for_sleepers(reader, 0)


def test_a_token(hosted):
    with serving(hosted, "--allow-host", "Surgeon.example", SQL_SURGEON_TOKEN=TOKEN) as server:
        right = {"Authorization": f"Bearer {TOKEN}"}
        assert diagnose(server).status_code == server.get("/api/health").status_code == 401
        assert diagnose(server, headers={"Authorization": f"Bearer {TOKEN}0"}).status_code == 401
        assert diagnose(server, headers=right | {"Host": "surgeon.example"}).status_code == 200
        assert diagnose(server, headers=right | {"Host": "other.example"}).status_code == 403


def test_any_address_but_loopback_needs_a_token():
    for address in ("0.0.0.0", "::", "192.0.2.1"):  # nothing is bound
        with pytest.raises(Failure, match="needs a token"):
            Access.of(address, [], None)
        assert Access.of(address, [], TOKEN).token == TOKEN


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--allow-host", "surgeon.example"], "needs a token"),
        (["--token", ""], "16 or more"),
        (["-s", "trial=in_place"], "cannot be turned on"),
    ],
)
def test_it_refuses_to_start_unsafely(hosted, arguments, words):
    done = command(hosted, "serve", "--port", "0", *arguments)
    assert done.returncode
    assert words in done.stderr


def test_a_port_in_use_and_a_database_that_goes_away(blank):
    with serving(blank) as server:
        assert "already in use" in command(blank, "serve", "--port", server.base_url.port).stderr
        with User(blank.cluster, "postgres", blank.role) as other:
            other.run(f"ALTER DATABASE {blank.database} ALLOW_CONNECTIONS false")
        health, response = server.get("/api/health"), diagnose(server)
    assert (health.status_code, health.json()["status"]) == (503, "unhealthy")
    assert (response.status_code, response.json()["status"]) == (503, "error")
