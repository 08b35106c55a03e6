"""The rating page, in the Chromium that is on PATH."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import nlplab
from tests.kit import read_csv
from tests.tasks.translation.human.simulated import make_campaign, read_key, write_lines

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)
AWKWARD = "</script><!-- <script>document.title='run'</script> \"双\" 'single' &amp; {{ 1 }} \\u0041 😀"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium refuses to start its sandbox as root
        yield playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)


@pytest.fixture
def open_page(browser):
    def open_page(campaign):
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        page.goto((campaign / "pages" / "rater-01.html").resolve().as_uri())
        return page

    context, problems = browser.new_context(offline=True, viewport={"width": 360, "height": 740}), []
    yield open_page
    context.close()
    assert not problems


def save(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


def test_rate_reload_save_and_assess(open_page):
    campaign = make_campaign("raters=1", "mark_errors=true", lines=6)
    items = read_key(campaign)["pages"]["rater-01"]
    page = open_page(campaign)
    for index, item in enumerate(items):
        if index == len(items) // 2:
            page.reload()
        elif index == len(items) - 3:
            first, page = page, open_page(campaign)  # the browser stores a rating a moment after the page does
            expect(page.locator("#count")).to_contain_text(f"{index} of")
            first.close()
        expect(page.locator("#count")).to_contain_text(f"{index} of")
        assert page.text_content("#candidate") == item["text"]
        keys = "5" if item["type"] == "BAD" else "100" if item["systems"] == ["person"] else "62b"
        page.keyboard.type(keys + "\n")
    expect(page.locator("#done")).to_be_visible()
    run = nlplab.run("mode=assess", f"input={save(page, campaign / 'ratings')}", "human=person")
    systems = [(row["system"], row["mean"], row["n"]) for row in read_csv(run.path / "systems.csv")]
    assert systems == [("person", "100.0", "6"), ("machine", "62.0", "6")]
    assert [row["word repetition"] for row in read_csv(run.path / "errors.csv")] == ["0.0", "1.0"]
    assert [(row["pairs"], row["outcome"]) for row in read_csv(run.path / "raters.csv")] == [("10", "kept")]


def test_the_slider_must_be_touched_and_one_step_back_mends_a_slip(open_page, tmp_path):
    page = open_page(make_campaign("raters=1", lines=6))
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_contain_text("0 of")
    page.click("#score")  # in the middle, where it rests, so that its value does not change
    page.click("#next")
    for key in ("ArrowRight", "ArrowRight", "Enter", "Shift+Enter", "Shift+Enter"):
        page.keyboard.press(key)
    expect(page.locator("#value")).to_have_text("52")
    page.keyboard.type("0\n")
    assert [row["score"] for row in read_csv(save(page, tmp_path))] == ["50", "0"]


def test_tabs_of_one_page_share_progress_and_other_campaigns_do_not(open_page):
    campaign = make_campaign("raters=1", lines=6)
    first, second = open_page(campaign), open_page(campaign)
    first.keyboard.type("70\n")
    expect(second.locator("#count")).to_contain_text("1 of")
    expect(open_page(make_campaign("raters=1", out="other", lines=6)).locator("#count")).to_contain_text("0 of")


def test_markup_quotes_and_emoji_show_as_text_and_fit_a_phone(open_page):
    for name in ("source.zh", "machine.en", "person.en"):
        write_lines(name, [AWKWARD + "x" * 200] * 2)
    page = open_page(make_campaign("raters=1", "degraded=0", "context=1", "mark_errors=true", "categories=['<b>x']"))
    for part in ("#source", "#candidate"):
        assert page.inner_text(part) == AWKWARD + "x" * 200
    assert AWKWARD in page.inner_text("#source-before") + page.inner_text("#source-after")
    assert "<b>x" in page.inner_text("fieldset") and page.title() != "run"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
