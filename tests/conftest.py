import itertools
from contextlib import contextmanager
from pathlib import Path

import pytest
from pytest_postgresql.janitor import DatabaseJanitor

from tests.surgeon import User
from tools.cluster import SUPERUSER, has_library, private_cluster

SETTINGS = {
    "autovacuum": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "shared_buffers": "256MB",
    "timezone": "UTC",
}
_numbers = itertools.count()


@contextmanager
def cloned(cluster, template):
    name = f"test_{next(_numbers)}"
    janitor = DatabaseJanitor(
        user=SUPERUSER, host=str(cluster.home), port=5432, dbname=name, template_dbname=template
    )
    with janitor, User(cluster, name, SUPERUSER) as user:
        yield user


@pytest.fixture(scope="session")
def cluster():
    with private_cluster(SETTINGS | _preloading()) as cluster:
        with User(cluster, "postgres", SUPERUSER) as user:
            user.run(
                "CREATE ROLE reader LOGIN", "CREATE ROLE stranger LOGIN", "CREATE DATABASE blank"
            )
        with User(cluster, "blank", SUPERUSER) as user:
            user.run("CREATE EXTENSION sql_surgeon CASCADE", "CREATE EXTENSION pg_trgm")
            user.run("SELECT surgeon.grant_usage('reader')")
            if _available(user, "hypopg"):
                user.run("CREATE EXTENSION hypopg")
        with User(cluster, "postgres", SUPERUSER) as user:
            user.run("CREATE DATABASE shop TEMPLATE blank")
        with User(cluster, "shop", SUPERUSER) as user:
            user.run(Path(__file__).with_name("shop.sql").read_text())
            user.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
            user.settle()
        yield cluster


def _preloading():
    """pg_cron lives in the database postgres."""
    present = [name for name in ("pg_stat_statements", "pg_cron") if has_library(name)]
    return {"shared_preload_libraries": ",".join(present)}


def _available(user, extension):
    return bool(user.rows("SELECT FROM pg_available_extensions WHERE name = %s", extension))


@pytest.fixture(scope="session")
def _shared_shop(cluster):
    with cloned(cluster, "shop") as owner:
        yield owner


@pytest.fixture
def reader(_shared_shop):
    """An ordinary role with only SELECT and grant_usage, in a shop that no test changes."""
    with _shared_shop.as_role("reader") as user:
        yield user


@pytest.fixture
def owner(cluster):
    """A superuser in a shop of the test's own."""
    with cloned(cluster, "shop") as user:
        yield user


@pytest.fixture
def blank(cluster):
    """A superuser in a database with no tables."""
    with cloned(cluster, "blank") as user:
        yield user


@pytest.fixture(scope="session")
def lab(cluster):
    """A superuser among the small tables of rules.sql."""
    with cloned(cluster, "blank") as user:
        user.run(Path(__file__).with_name("rules.sql").read_text())
        yield user


@pytest.fixture(autouse=True)
def _skip_without_extension(request):
    for marker in request.node.iter_markers("needs"):
        if not _available(request.getfixturevalue("_shared_shop"), marker.args[0]):
            pytest.skip(f"this server has no {marker.args[0]}")
