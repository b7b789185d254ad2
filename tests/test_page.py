"""The page of sql-surgeon serve, and the report, in a browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.command import ENDLESS, SLOW, serving, wait_for_sleepers

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
MARKUP = "</script></code><img src=x onerror=document.title=1><!--"
TOKEN = "0123456789abcdef"
pytestmark = pytest.mark.skipif(not BROWSER, reason="there is no Chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture(scope="module")
def url(hosted):
    with serving(hosted) as server:
        yield str(server.base_url)


@pytest.fixture
def page(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, complaints = context.new_page(), []
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: "Policy" in said.text and complaints.append(said.text))
        yield page
    assert not complaints


def submit(page, sql):
    page.get_by_label("A slow query").fill(sql)
    page.get_by_role("button", name="Diagnose").click()


def copied(page):
    page.locator("#script").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_submit_read_copy_and_download(page, url):
    page.goto(url)
    expect(page.locator("#health")).to_contain_text("Runs in the client")
    page.get_by_label("Time the advice").check()
    submit(page, SLOW)
    expect(page.get_by_role("heading", level=1)).to_have_text("Add 1 index")
    expect(page.locator(".gauge")).to_contain_text("sampled")
    expect(page.locator(".plan.before .callout")).to_contain_text("rows to keep")
    script = copied(page)
    assert "ON public.purchase (customer_id);" in script
    assert script.endswith(f"{SLOW};")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert "<h1>Add 1 index</h1>" in download.value.path().read_text()


def test_errors_of_the_query_and_of_the_call(page, url):
    page.goto(url)
    submit(page, "SELECT id,\n  amuont FROM purchase WHERE id = $1")
    expect(page.locator("#verdict")).to_contain_text('column "amuont" does not exist')
    expect(page.locator("#query mark")).to_have_text("amuont")
    page.get_by_text("Table definitions and parameters").click()
    page.get_by_label("Values for").fill("[1, 2]")
    submit(page, "SELECT $1")
    expect(page.get_by_role("alert")).to_contain_text("params has 2 items")
    expect(page.locator("#verdict")).to_have_count(0)


def test_markup_in_a_query_stays_text(page, url):
    page.goto(url)
    submit(page, query := f"{SLOW} AND remark <> '{MARKUP}'")
    expect(page.locator("#query code")).to_have_text(query)
    assert copied(page).endswith(f"{query};")
    assert (page.locator("img").count(), page.title()) == (0, "SQL Surgeon")


def test_cancel(page, url, hosted):
    page.goto(url)
    submit(page, ENDLESS)
    wait_for_sleepers(hosted, 1)
    expect(page.locator("#clock")).to_contain_text(" s")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled.")
    wait_for_sleepers(hosted, 0)
    submit(page, SLOW)
    expect(page.get_by_role("heading", level=1)).to_have_text("Add 1 index")


def test_the_page_asks_for_a_token(page, hosted):
    with serving(hosted, SQL_SURGEON_TOKEN=TOKEN) as server:
        page.goto(str(server.base_url))
        page.get_by_label("token").fill(TOKEN)
        submit(page, SLOW)
        expect(page.get_by_role("heading", level=1)).to_have_text("Add 1 index")


def test_the_report_as_a_file_on_a_phone_in_the_dark_and_in_print(page, reader, tmp_path):
    joins = " ".join(f"JOIN purchase p{n} ON p{n}.id = p{n - 1}.amount" for n in range(1, 17))
    reader.diagnose(
        f"SELECT '{MARKUP * 3}' FROM purchase p0 {joins} WHERE p0.customer_id = 77",
        search_timeout="2s",
    )
    (file := tmp_path / "report.html").write_text(reader.value("SELECT surgeon.report_html()"))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(file.as_uri())
    assert requests == [file.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert copied(page) == reader.value("SELECT surgeon.script()")

    def brightness(**media):
        page.emulate_media(**media)
        return int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    assert brightness(color_scheme="light") > 200 > 50 > brightness(color_scheme="dark")
    assert brightness(media="print") == 255
