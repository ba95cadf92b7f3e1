"""Each job of the live page, done in a real browser against a running monitor."""

import contextlib
import json
import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from streamguard.core.tags import series_id
from tests.monitoring.rig import CALM, STEP, Monitor, Webhook

HOSTILE = '<img src=x onerror="document.title=1">*[a]{{ 7 * 7 }}' + "_long" * 20
NAMES = ["fine", "faulty", "replaced", "dragged", "serviced", "linked", HOSTILE]
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
TOKEN = "open sesame"

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "settings.toml").write_text("timezone = 'Asia/Kolkata'\n[[series]]\nmatch = 'link*'\nvalid-min = -60")
    with Monitor(folder, "--config", "settings.toml", environ={"STREAMGUARD_WEB_TOKEN": TOKEN}) as monitor:
        monitor.headers = {"Authorization": f"Bearer {TOKEN}"}
        monitor.send(dict.fromkeys(NAMES, -18), CALM)
        yield monitor


@contextlib.contextmanager
def opened(browser, monitor, device, token=TOKEN):
    """Whatever the test does, no script fails, and nothing is fetched from elsewhere."""
    stored = {"origins": [{"origin": monitor.url, "localStorage": [{"name": "streamguard-token", "value": token}]}]}
    with browser.new_context(**device, storage_state=stored) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.removeprefix("blob:").startswith(monitor.url) or faults.append(request),
        )
        page.goto(monitor.url)
        yield page
        assert not faults


@pytest.fixture
def page(browser, monitor):
    with opened(browser, monitor, LAPTOP) as page:
        yield page


def send(monitor, count, **levels):
    monitor.send(dict.fromkeys(NAMES, -18) | levels, count)


def card(page, title):
    return page.get_by_role("region", name=title)


def alert_on(page, name):
    return (
        card(page, "Needs attention")
        .get_by_role("listitem")
        .filter(has=page.get_by_role("link", name=name, exact=True))
    )


def drawn(page, name):
    return page.evaluate("name => document.querySelector('.plot').data.find(trace => trace.name === name)?.y", name)


def test_an_alert_appears_as_it_comes_and_one_click_ends_it_and_its_like(page, monitor):
    expect(page.get_by_role("heading", level=1)).to_have_text("No alert is open")
    send(monitor, 30, fine=-9)
    expect(alert_on(page, "fine")).to_contain_text(re.compile(r"-[89]\.?\d* where -1[78]\.?\d* is usual"))
    alert_on(page, "fine").get_by_role("button", name="This was fine").click()
    expect(alert_on(page, "fine")).to_have_count(0)
    expect(card(page, "Recent alerts")).to_contain_text("marked fine")
    send(monitor, 300), send(monitor, 30, fine=-9), send(monitor, 300)
    assert not [row for row in monitor.rows("fine")[-630:] if row["alert"]]
    send(monitor, 10, fine=20)
    expect(alert_on(page, "fine")).to_have_count(1)
    send(monitor, 300)


def test_a_sensor_is_called_faulty_and_another_replaced(page, monitor):
    send(monitor, 30, faulty=-9, replaced=-9)
    alert_on(page, "faulty").get_by_role("button", name="The sensor is faulty").click()
    expect(card(page, "Maintenance and faulty")).to_contain_text("The sensor is faulty, since")
    alert_on(page, "replaced").get_by_role("button", name="It was replaced").click()
    expect(alert_on(page, "replaced")).to_have_count(0)
    send(monitor, 3, replaced=40)
    assert all(row["outlier"] for row in monitor.rows("faulty")[-3:])
    assert {(row["status"], row["alert"]) for row in monitor.rows("replaced")[-3:]} == {("warmup", None)}
    card(page, "Maintenance and faulty").get_by_role("button", name="End now").click()
    expect(card(page, "Maintenance and faulty")).to_contain_text("None is in force")


def test_a_series_is_found_and_shows_what_is_known_of_it_and_its_readings_as_they_arrive(page, monitor):
    page.get_by_role("link", name="Series", exact=True).click()
    page.get_by_role("searchbox").fill("ked LIN")
    expect(page.locator(".listing li")).to_have_count(1)
    page.get_by_role("link", name="linked").click()
    expect(card(page, "What the monitor knows")).to_contain_text("every minute")
    expect(card(page, "Settings in force")).to_contain_text("-60 by the rule for link*")
    expect(page.locator(".drawn")).to_be_visible()
    assert drawn(page, "band")
    assert all(-19 < edge < -17 for edge in drawn(page, "usual range") if edge is not None)
    send(monitor, 20, linked=-9)
    expect(card(page, "Events").locator(".tag.critical, .tag.warning")).to_have_count(1)
    page.wait_for_selector(".legendtext:has-text('outlier')")
    assert drawn(page, "reading")[-1] == pytest.approx(monitor.rows("linked")[-1]["value"])
    send(monitor, 90, linked=-9)
    shown = monitor.api(f"series/{series_id('linked')}?plot")
    [usual] = [trace["y"] for trace in shown["figure"]["data"] if trace["name"] == "usual range"]
    assert max(edge for edge in usual if edge is not None) < -17  # the incident is no part of what is usual
    page.goto(f"{monitor.url}/#/series/{series_id('linked')}/{monitor.alerts()['linked']['id']}")  # as in a message
    expect(page.locator("li.chosen")).to_contain_text("This was fine")


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_stretch_is_dragged_out_on_the_monitors_clock(browser, monitor, device):
    with opened(browser, monitor, device) as page:
        page.goto(f"{monitor.url}/#/series/{series_id('dragged')}")
        page.locator(".drawn").wait_for()
        page.get_by_role("button", name="Mark a stretch").click()
        page.locator(".marker").scroll_into_view_if_needed()
        box = page.locator(".nsewdrag").first.bounding_box()
        for share, press in ((0.75, page.mouse.down), (0.25, page.mouse.up)):
            page.mouse.move(box["x"] + share * box["width"], box["y"] + 80)
            press()
        page.get_by_label("What").last.select_option("faulty")
        page.get_by_role("button", name="Add to the logbook").click()
        expect(page.locator("#toast")).to_contain_text("Noted")
        entry = monitor.api("logbook")[-1]
        back = [(monitor.now - datetime.fromisoformat(entry[side]).timestamp()) / STEP for side in ("start", "end")]
        assert (entry["series"], back) == ("dragged", pytest.approx([1536, 512], abs=25))
        page.get_by_role("button", name="Undo").click()
        expect(card(page, "Logbook").get_by_role("listitem").first).to_contain_text("withdrawn")


def test_maintenance_is_planned_and_the_logbook_exported(page, monitor):
    def local(steps):
        return f"{datetime.fromtimestamp(monitor.now + steps * STEP + 19_800, UTC):%Y-%m-%dT%H:%M}"

    page.get_by_role("button", name="Plan maintenance").click()
    page.get_by_label("Series, where").fill("serv*")
    page.get_by_label("From").fill(local(3))
    page.get_by_label("Until").fill(local(1))
    page.get_by_role("button", name="Add to the logbook").click()
    expect(page.get_by_role("alert")).to_contain_text("ends before it starts")
    page.get_by_label("Until").fill(local(4))
    page.get_by_label("Note").fill(HOSTILE)
    page.get_by_role("button", name="Add to the logbook").click()
    expect(card(page, "Maintenance and faulty")).to_contain_text(HOSTILE)
    send(monitor, 5)
    assert [row["status"] for row in monitor.rows("serviced")[-5:]] == ["ok", "ok", "maintenance", "maintenance", "ok"]
    page.get_by_role("link", name="Logbook").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert json.loads(download.value.path().read_text()) == monitor.api("logbook")


def test_every_screen_fits_a_phone_and_a_name_stays_text(browser, monitor):
    send(monitor, 20, **{HOSTILE: -9})
    with opened(browser, monitor, PHONE) as page:
        for place in ("series", "events", f"series/{series_id(HOSTILE)}", "", "logbook"):
            page.goto(f"{monitor.url}/#/{place}")
            if place == "":
                alert_on(page, HOSTILE).get_by_role("button", name="It was replaced").tap()
            expect(page.locator("#screen")).to_contain_text("_long_long" if place == "logbook" else HOSTILE)
            assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
            assert not page.locator("img").count()
    send(monitor, 1)
    assert monitor.rows(HOSTILE)[-1]["status"] == "warmup"


def test_the_token_is_asked_for_and_another_site_gets_nowhere(browser, monitor):
    with opened(browser, monitor, LAPTOP, token="wrong") as page, Webhook() as other:
        expect(page.locator("#screen")).to_contain_text("was not accepted")
        page.get_by_label("Token", exact=True).fill(TOKEN)
        page.keyboard.press("Enter")
        expect(card(page, "Needs attention")).to_be_visible()
        before, foreign = monitor.api("logbook"), page.context.new_page()
        foreign.goto(f"http://{other.address}/")
        tries = """async (url) => {
            const body = JSON.stringify({ action: "retired", series: "*" }), post = { method: "POST", body };
            const all = [fetch(url), fetch(url, { ...post, mode: "no-cors", credentials: "include" }),
                         fetch(url, { ...post, headers: { "Content-Type": "application/json" } })];
            return (await Promise.allSettled(all)).map((each) => each.value?.status ?? 0);
        }"""
        assert foreign.evaluate(tries, f"{monitor.url}/api/logbook") == [0, 0, 0]
        assert monitor.api("logbook") == before
