"""The report in a real browser, with no network."""

import shutil

import numpy as np
import pytest
from made_up import calm, faulty, readings
from playwright.sync_api import expect, sync_playwright

from streamguard.evaluation.files import judged
from streamguard.evaluation.labels import Window
from streamguard.evaluation.report import write_report
from streamguard.records import Batch
from streamguard.settings.loading import load_settings

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">{{ 7 * 7 }}" + "_long" * 30
LONG = 9000


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    series = {"<script>": faulty(count=LONG), HOSTILE: faulty(1, 600)} | {f"short {n}": [n] for n in range(20)}
    settings = load_settings({"group": "<*", "season": 24, "report_detail": 2})
    table = readings(series | {"calm": calm(count=100)})
    times = table["timestamp"].to_physical().unique().sort()
    write_report(*judged([Batch(table)], settings), settings, folder, [Window(None, times[200], times[230])], HOSTILE)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Install Chromium to test the report's page, as with: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, address):
    """Fails a test during which the page complains, or asks for anything but itself."""
    context = browser.new_context(offline=True, timezone_id="Asia/Kolkata")
    context.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    page, complaints, requests = context.new_page(), [], []
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    yield page
    context.close()
    assert (complaints, requests) == ([], [address])


def drawn(plot):
    plot.scroll_into_view_if_needed()
    expect(plot).to_contain_class("drawn")
    return plot


@pytest.mark.parametrize("width", [1366, 375])
def test_every_plot_is_drawn_and_the_page_fits_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    plots = page.locator("#series-1 .plot").all()
    assert len(plots) == 10
    for plot in plots:
        assert drawn(plot).locator(".trace").count() >= 2
        assert 280 < plot.locator("svg").first.bounding_box()["width"] < width
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = (
        "[...document.querySelectorAll('main p, td, th, svg text')].map(e => parseFloat(getComputedStyle(e).fontSize))"
    )
    assert min(page.evaluate(sizes)) >= 12


def test_names_show_as_text(page):
    assert page.locator(".series h2 .name").all_inner_texts() == ["<script>", HOSTILE]
    assert page.locator("#ranking .name").all_inner_texts()[:2] == ["<script>", HOSTILE]
    assert page.locator(".group h2 .name").inner_text() == "<*"
    assert page.title() == f"streamguard report: {HOSTILE}"
    assert page.locator("img").count() == 0


def test_the_ranking_is_searchable_and_opens_a_series(page):
    page.get_by_label("Find a series").fill("ONERROR")
    expect(page.locator("#ranking tbody tr:visible")).to_have_count(1)
    page.locator("#ranking a:visible").click()
    assert drawn(page.locator("#series-2 .plot").first).locator(".trace").count() >= 3


def test_zooming_in_shows_every_reading_at_its_time_in_utc(page):
    plot = drawn(page.locator(".plot").first)

    def line():
        return plot.evaluate("plot => plot.data.find(trace => trace.name === 'reading')")

    assert len(line()["x"]) < LONG / 2
    assert max(line()["y"]) == pytest.approx(faulty(count=LONG).max(), abs=0.01)
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 450, box["y"] + 200, steps=3)
    page.mouse.up()
    page.wait_for_function("plot => plot.data[1].x.length < 1000", arg=plot.element_handle())

    hours = (np.array(line()["x"], "datetime64[ms]") - np.datetime64("2024-03-04")) // np.timedelta64(1, "h")
    assert len(hours) > 100
    assert (np.diff(hours) == 1).all()
    assert line()["y"] == pytest.approx(faulty(count=LONG)[hours], abs=0.01)
    page.mouse.dblclick(box["x"] + 400, box["y"] + 200)
    page.wait_for_function("plot => plot.data[1].x.length > 1000", arg=plot.element_handle())
