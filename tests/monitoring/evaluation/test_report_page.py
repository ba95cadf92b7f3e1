"""The report in a real browser, with no network."""

import json
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from made_up import calm, faulty, readings
from playwright.sync_api import expect

from streamguard.core.records import Batch
from streamguard.core.settings.loading import load_settings
from streamguard.monitoring.evaluation.files import judged
from streamguard.monitoring.evaluation.labels import Window
from streamguard.monitoring.evaluation.origin import Origin
from streamguard.monitoring.evaluation.report import write_report

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">{{ 7 * 7 }}" + "_long" * 30
LONG = 9000
CODES = np.arange(405, 8400, 13)  # over 600 events, whatever the detector makes of the rest
HOLE = range(8600, 8650)


def first_series():
    values = faulty(count=LONG)
    values[CODES] = 0
    values[8500] = -9999
    return values


def written(folder, table, windows=None, title="", **options):
    settings = load_settings(options)
    rows, events = judged([Batch(table)], settings)
    write_report(rows, events, settings, folder, windows, Origin(title))
    return (folder / "report.html").as_uri(), rows, json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    series = {"<script>": first_series(), HOSTILE: calm(1, LONG)} | {f"short {n}": [n] for n in range(20)}
    table = readings(series | {"calm": calm(count=100)})
    times = table["timestamp"].unique().sort()
    table = table.filter(~(pl.col("timestamp").is_in(times[list(HOLE)].to_list()) & (pl.col("series") != "calm")))
    windows = [Window(None, *times.to_physical()[[200, 230]])]
    options = {"group": "<*", "season": 24, "report_detail": 2, "valid_min": 1, "timezone": "Asia/Tokyo"}
    return written(tmp_path_factory.mktemp("plant"), table, windows, HOSTILE, **options)


@contextmanager
def opened(browser, address, **device):
    """Fails a test during which the page complains, or asks for anything but itself."""
    context = browser.new_context(offline=True, timezone_id="Asia/Kolkata", **device)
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


@pytest.fixture(scope="module")
def first(plant):
    return next(series for series in plant[2]["series"] if series["name"] == "<script>")


@pytest.fixture
def page(browser, plant):
    with opened(browser, plant[0]) as page:
        yield page


def section_of(page, series):
    page.locator(f"#ranking a[href='#series-{series['rank']}']").click()
    section = page.locator(f"#series-{series['rank']}")
    expect(section.locator(".count")).to_contain_text("event", use_inner_text=False)
    return section, drawn(section.locator(".plot").first)


def drawn(plot):
    expect(plot).to_contain_class("drawn")
    plot.scroll_into_view_if_needed()
    return plot


def trace(plot, name):
    """The hours since the first reading, and the values."""
    found = plot.evaluate("(plot, name) => plot.data.find(trace => trace.name === name)", name)
    return hours(found["x"]), np.array(found["y"], float)


def hours(wall_clock):
    return (np.array(wall_clock, "datetime64[ms]") - np.datetime64("2024-03-04T09:00")) / np.timedelta64(1, "h")


def in_view(plot):
    return hours(plot.evaluate("plot => plot.layout.xaxis.range"))


def drag(page, plot, first, last):
    (start, end), box = in_view(plot), plot.locator(".nsewdrag").first.bounding_box()
    left, right = (box["x"] + box["width"] * (hour - start) / (end - start) for hour in (first, last))
    page.mouse.move(left, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(right, box["y"] + 100, steps=3)
    page.mouse.up()
    page.wait_for_function("plot => plot.layout.xaxis.range[0].includes('T')", arg=plot.element_handle())
    assert in_view(plot) == pytest.approx([first, last], abs=(end - start) / 200)


@pytest.mark.parametrize("width", [1366, 375])
def test_every_plot_is_drawn_and_the_page_fits_the_screen(page, first, width):
    page.set_viewport_size({"width": width, "height": 800})
    plots = section_of(page, first)[0].locator(".plot").all()
    assert len(plots) == 10
    for plot in plots:
        assert drawn(plot).locator(".trace").count() >= 2
        assert 280 < plot.locator("svg").first.bounding_box()["width"] < width
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = (
        "[...document.querySelectorAll('main p, td, th, svg text')].map(e => parseFloat(getComputedStyle(e).fontSize))"
    )
    assert min(page.evaluate(sizes)) >= 12


def test_names_show_as_text_and_are_found_by_their_words_in_any_order(page):
    assert {"<script>", HOSTILE} <= set(page.locator("h2 .name, h2.name").all_text_contents())
    assert {"<script>", HOSTILE} <= set(page.locator("#ranking .name").all_inner_texts())
    assert page.locator(".group h2 .name").inner_text() == "<*"
    assert page.title() == f"streamguard report: {HOSTILE}"
    assert page.locator("img").count() == 0
    page.get_by_label("Find a series").fill("_long  ONERROR")
    assert page.locator("#ranking .name:visible").all_inner_texts() == [HOSTILE]


def test_a_zoom_shows_every_reading_and_outlier_at_its_local_time_and_a_click_gives_the_reason(page, plant, first):
    section, plot = section_of(page, first)
    assert len(trace(plot, "reading")[0]) < LONG / 2
    assert trace(plot, "off the scale")[0].tolist() == [8500]

    drag(page, plot, 8100, 8350)

    at, values = trace(plot, "reading")
    at, values = at[np.isfinite(values)], values[np.isfinite(values)]
    assert len(at) > 150
    assert (np.diff(at) == 1).all()
    assert values == pytest.approx(first_series()[at.astype(int)], abs=0.01)
    start, end = in_view(plot)
    flagged = plant[1].filter(series="<script>")["outlier"].arg_true().to_numpy()
    flagged = flagged[(flagged >= start) & (flagged <= end)]
    dots = plot.locator(".traceoutlier .point")
    assert dots.count() == len(flagged) >= 15
    assert trace(plot, "outlier")[0].tolist() == flagged.tolist()

    hour = CODES[start + 20 < CODES][0]
    time = f"{np.datetime64('2024-03-04T00:00:00') + np.timedelta64(hour, 'h')}Z"
    reason = next(e["reason"] for e in first["all_events"] if (e["start"], e["kind"]) == (time, "out_of_range"))
    dots.nth(flagged.tolist().index(hour)).hover(force=True)
    expect(plot.locator(".hovertext")).to_contain_text(reason[:20])
    page.mouse.down()
    page.mouse.up()
    expect(section.locator(".chosen-event .reason")).to_have_text(reason)

    section.get_by_role("button", name="All", exact=True).click()
    assert np.ptp(in_view(plot)) > LONG


def test_every_event_is_in_the_list_and_a_gap_is_a_shaded_break(page, first):
    section, plot = section_of(page, first)
    while (more := section.get_by_role("button", name="Show more")).count():
        more.click()
    assert len(first["all_events"]) > 600
    assert sorted(section.locator(".events .reason").all_inner_texts()) == sorted(
        event["reason"] for event in first["all_events"]
    )

    section.get_by_label("Find an event").fill("due gap")
    section.locator(".events li button").click()

    expect(section.locator(".chosen-event")).to_contain_text("2025-02-25 17:00 to 2025-02-27 18:00")
    assert np.ptp(in_view(plot)) < 200
    assert set(trace(plot, "gap")[0]) == {HOLE[0], HOLE[-1]}
    at, values = trace(plot, "reading")
    assert np.isnan(values[at.tolist().index(HOLE.stop) - 1])


def test_on_a_phone_a_swipe_does_not_zoom_and_buttons_do(browser, plant, first):
    with opened(browser, plant[0], has_touch=True, is_mobile=True, viewport={"width": 375, "height": 700}) as page:
        section, plot = section_of(page, first)
        whole, box, touch = in_view(plot), plot.bounding_box(), page.context.new_cdp_session(page)
        for kind, step in (("touchStart", 0), ("touchMove", 40), ("touchMove", 90), ("touchEnd", None)):
            points = [] if step is None else [{"x": box["x"] + 120 + step, "y": box["y"] + 280 - step}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert in_view(plot).tolist() == whole.tolist()
        section.get_by_role("button", name="Zoom in").click()
        assert np.ptp(in_view(plot)) == pytest.approx(np.ptp(whole) / 3)


def test_the_series_that_ranks_41st_of_200_can_be_reached_seen_and_read(browser, tmp_path):
    fleet = {f'pressure{{pump="pump-{n}"}}': calm(n, 150) for n in range(200)}
    for values in list(fleet.values())[:80]:
        values[100:104] = -999
    address, _, report = written(tmp_path, readings(fleet), error_code=-999, report_detail=1)
    series = report["series"][40]
    assert (series["rank"], bool(series["concerns"]), "sensitivity" in series) == (41, True, False)
    with opened(browser, address) as page:
        page.get_by_label("Find a series").fill(f"{series['name'][15:-1]} pressure")
        expect(page.locator("#ranking tbody tr:visible")).to_have_count(1)
        section, plot = section_of(page, series)
        assert len(plot.evaluate("plot => plot.data.find(trace => trace.name === 'reading').x")) == 150
        section.locator(".events li button", has_text="out of range").click()
        expect(section.locator(".chosen-event")).to_contain_text("2024-03-08 04:00 to 2024-03-08 07:00")
        expect(section.locator(".chosen-event .reason")).to_contain_text("-999")
