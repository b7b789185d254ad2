"""Every SQL example of the manual runs, in the order of its page, on the demo's data."""

import re
import subprocess

import pytest

from tests.conftest import cloned
from tests.surgeon import User
from tools.cluster import PROJECT, SUPERUSER

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```sql\n(.*?)^```", re.MULTILINE | re.DOTALL)


def psql(cluster, database, script):
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", database]
    done = subprocess.run(
        command, input=script, env=cluster.environment, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def demo(cluster):
    with User(cluster, "postgres", SUPERUSER) as user:
        user.run("CREATE DATABASE demo")
    psql(cluster, "demo", (PROJECT / "demo/data.sql").read_text())
    return "demo"


@pytest.mark.needs("hypopg")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.stem
)
def test_the_examples_run(cluster, demo, page):
    with cloned(cluster, demo) as user:
        output = psql(cluster, user.database, "".join(EXAMPLE.findall(page.read_text())))
    assert not re.search(r"\| error +\||^ failed ", output, re.MULTILINE), output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], path


def test_every_setting_and_public_function_is_in_the_reference(blank):
    reference = (PROJECT / "docs/reference.md").read_text() + (
        PROJECT / "docs/models.md"
    ).read_text()
    names = blank.tuples(
        "SELECT name FROM surgeon.settings UNION SELECT proname FROM pg_proc"
        " WHERE pronamespace = 'surgeon'::regnamespace AND proname !~ '^_'"
    )
    assert [name for (name,) in names if not re.search(rf"`(CALL )?{name}\b", reference)] == []
