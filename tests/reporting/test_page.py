import shutil
from pathlib import Path

import pytest

import annbench
from annbench._util.terminal import printable

pytestmark = pytest.mark.needs("browser", "playwright")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(params=[1280, 390], ids=["laptop", "phone"])
def page(request, browser, awkward):
    """Whatever a test does, the page must log nothing and request nothing."""
    page = browser.new_page(viewport={"width": request.param, "height": 800}, offline=True)
    address, events = (awkward.path / "report.html").as_uri(), []
    page.on("request", lambda request: events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda event: events.append(event))
    page.goto(address)
    page.wait_for_selector("body[data-drawn]")
    yield page
    page.close()
    assert events == [address]


def column(page, number):
    return page.locator(f"#all-settings tr:visible td:nth-child({number})").all_text_contents()


def points(page, chart):
    return page.locator(f"#{chart} .mark-symbol.role-mark path")


def test_charts_are_drawn_within_the_page_and_have_tooltips(page):
    from playwright.sync_api import expect

    charts = {"recall-euclidean": 11, "accuracy": 11, "build": 6, "memory": 6, "latency": 6}
    for chart, count in (charts | {"payback": 5}).items():
        expect(points(page, chart)).to_have_count(count)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.locator("#build .mark-symbol.role-mark path").nth(1).hover()
    expect(page.locator("#tooltip")).to_contain_text("<script>alert(1)</script>")
    labels = page.locator("#recall-euclidean .role-axis-label").first.locator("text")
    assert labels.all_text_contents() == ["0.8", "0.9", "0.95", "0.99", "1"]


def test_the_table_sorts_by_value(page):
    header = page.locator("#all-settings th").nth(2)
    header.click()
    assert column(page, 3)[:3] == ["4,500", "3,600", "2,700"]
    header.click()
    assert column(page, 3)[:3] == ["50.0", "100", "200"]


def test_recall_and_speed_show_without_scrolling_sideways(page):
    for section in ("best-settings", "all-settings"):
        box = page.locator(f"#{section} th", has_text="queries/s").first.bounding_box()
        assert box["x"] + box["width"] <= page.viewport_size["width"] - 16


def test_the_legend_and_the_search_box_filter(page, awkward):
    from playwright.sync_api import expect

    assert set(column(page, 1)) == {
        *map(printable, awkward.run.scenarios[0].classes),
        "brute-force",
    }
    entry = page.locator("#accuracy").get_by_role("button", name="a|b")
    entry.click()
    expect(points(page, "recall-euclidean")).to_have_count(9)
    assert "a|b" not in column(page, 1)
    entry.dblclick()
    expect(points(page, "build")).to_have_count(1)
    page.get_by_role("button", name="show all").first.click()
    page.get_by_role("searchbox").fill("=1+1 effort=1")
    assert column(page, 1) == ["=1+1"]


def test_each_frontier_point_shows_its_own_setting(page):
    marks = points(page, "recall-euclidean")
    seen = set()
    for number in range(marks.count()):
        marks.nth(number).scroll_into_view_if_needed()
        box = marks.nth(number).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        seen.add(page.locator("#tooltip").inner_text())
    assert len(seen) == marks.count() == 11


def test_the_controls_change_the_choice_and_its_code(page):
    card = page.locator(".card").first
    for label, value, choice, code in [
        ("Least recall", "0.5", "alert(1); (", "'effort': 0"),
        ("Most build time", "0.1", "<script>", "'effort': 0"),
        ("Least recall", "1", "brute-force", "'brute-force'"),
        ("Most memory", "0.0001", "Nothing is within", ""),
    ]:
        page.get_by_label(label).fill(value)
        assert choice in card.locator("h3").inner_text()
        assert code in card.locator("pre").text_content()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_real_failed_job_is_on_the_first_screen(browser, tmp_path, width):
    class Broken(annbench.Algorithm):
        name = "broken"

        def search(self, queries, k):
            raise ValueError("no " + "luck" * 60)

    found = annbench.run("wine", [Broken, "sklearn"], out=tmp_path, progress=False)
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.goto(Path(found.attrs["report"]).as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("#choice p", has_text="broken").first.bounding_box()["y"] < 800
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
