"""Who is told what, and when. The alerts are made by hand here; `test_thaw.py` goes the whole way."""

import base64
import contextlib
import time

import pytest

import streamguard
from streamguard.cli import main
from streamguard.core.records import Batch
from streamguard.core.settings.loading import load_settings
from streamguard.core.tags import series_id
from streamguard.core.vitals import Vitals
from streamguard.monitoring.notify import Notifier, receivers_of
from streamguard.monitoring.notify.notices import Notices
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.state import LocalControlStore, StateFolder
from tests.monitoring.rig import Webhook
from tests.monitoring.stack import eventually
from tests.monitoring.streams import readings


@pytest.fixture(scope="module")
def alert():
    monitor = streamguard.Monitor(valid_max=0)
    monitor.update(-18, 1e9), monitor.update(4, 1e9 + 60)
    [real] = monitor.events()

    def made(series, at=None, **changes):
        end = round((at or time.time()) * 1e9)
        return real._replace(**{"series": series, "severity": "warning", "end_time": end} | changes)

    return made


def said(notices):
    """Each message that is due, as its alert and its series."""
    messages = []
    while message := notices.message("hook"):
        notices.tell("hook", [notice for notice, _ in message], is_heard=True)
        messages.append((message[0][1].alert, sorted(step.record["series"] for _, step in message)))
    return messages


def turn(notices, now, *events, caught_up=True):
    notices.take(events, caught_up, now)
    notices.release(caught_up, now)
    return said(notices)


@pytest.fixture
def notices():
    return Notices(["hook"], ("site",), wait=5)


def test_a_fault_that_spreads_across_a_site_is_one_message(notices, alert):
    north, south = [f'pump{number}{{site="north"}}' for number in range(6)], 'pump{site="south"}'
    messages = turn(notices, 1000, alert(south))
    for number, name in enumerate(north):
        messages += turn(notices, 1000 + 4 * number, alert(name))
    assert messages + turn(notices, 1025) == [("firing", [south]), ("firing", north)]


def test_alerts_that_keep_coming_do_not_hold_a_message_back_for_ever(notices, alert):
    assert [second for second in range(40) if turn(notices, 1000 + second, alert(f"s{second}"))] == [30]


def test_an_incident_is_told_when_it_begins_escalates_and_ends_but_not_when_its_kind_changes(notices, alert):
    records = [{}, {"kind": "level_shift"}, {"severity": "critical"}, {"severity": "critical", "closed": True}]
    heard = [
        turn(notices, 1000 + 20 * step, alert("a", **changes)) + turn(notices, 1010 + 20 * step)
        for step, changes in enumerate(records + records[-1:])  # the last is read again, as after a crash
    ]
    assert heard == [[("firing", ["a"])], [], [("firing", ["a"])], [("resolved", ["a"])], []]


def test_a_brief_incident_is_not_missed(notices, alert):
    turn(notices, 1000, alert("a", 1000), alert("a", 1000, closed=True), alert("quiet", 1000, severity=None))
    assert turn(notices, 1005) == [("firing", ["a"]), ("resolved", ["a"])]


def test_of_a_backlog_only_what_is_still_going_on_is_told(notices, alert):
    turn(notices, 9000, alert("over", 10), alert("lasting", 10), caught_up=False)
    assert not turn(notices, 9100, caught_up=False)
    turn(notices, 9101, alert("over", 20, closed=True), alert("outage", 9100, kind="gap", closed=True))
    assert turn(notices, 9110) == [("firing", ["lasting"])]
    assert [notice.record["series"] for notice in notices.by_id.values()] == ["lasting"]


def test_what_is_over_is_forgotten_even_if_nobody_could_be_told(notices, alert):
    notices.take([alert("a", 1000, closed=True)], True, 1000)
    notices.release(True, 1005), notices.release(True, 80_000)
    assert notices.untold("hook") == 1
    notices.release(True, 90_000)
    assert (notices.by_id, notices.given_up, list(notices.changed.values())) == ({}, 1, [None])


@contextlib.contextmanager
def notifying(folder, *urls):
    """Yields a turn of the loop, which returns True."""
    settings = load_settings({"notify": urls, "notify_wait": 0, "timezone": "Europe/Berlin"})
    with (
        StateFolder(folder) as state,
        contextlib.closing(LocalControlStore(engine := Engine(settings), state)) as control,
    ):
        notifier = Notifier(receivers_of(settings), engine, control, Vitals(page="http://guard.example"))

        def see(*events, series=()):
            batch = Batch(readings((time.time(), name, 1.0) for name in series), caught_up=True)
            return not notifier.see(batch, engine.process(batch.readings)._replace(events=list(events)))

        yield see
        notifier.close()


def test_a_webhook_gets_the_gravest_event_with_its_link_and_the_others_beside_it(tmp_path, alert):
    grave = alert('b{site="x"}', severity="critical")
    with Webhook() as hook, notifying(tmp_path, f"http://me:p%40ss@{hook.address}/hook") as see:
        see(alert('a{site="x"}'), grave)
        [message] = eventually(lambda: see() and hook.received)
    link = f"http://guard.example/#/series/{series_id(grave.series)}/{grave.id}"
    assert (grave.as_dict() | {"alert": "firing", "url": link, "count": 2}).items() <= message.items()
    assert [other["series"] for other in message["others"]] == ['a{site="x"}']
    assert message["title"] == "Critical: 2 series at site x"
    assert all(part in message["text"] for part in (link, "since 2001-09-09 03:47:40 CEST"))
    assert base64.b64decode(hook.authorization.split()[1]) == b"me:p@ss"


@pytest.mark.parametrize("status", [503, 302])
def test_a_receiver_that_is_down_hears_after_a_restart_and_holds_up_no_other(tmp_path, alert, caplog, status):
    with Webhook() as down, Webhook() as up:
        urls, down.status = (f"http://{down.address}/s3cret", f"http://{up.address}/"), status
        with notifying(tmp_path, *urls) as see:
            see(alert("a"))
            eventually(lambda: see() and up.received and down.refused)
            see(alert("a", closed=True))
            eventually(lambda: see() and len(up.received) == 2)
        down.status = 200
        with notifying(tmp_path, *urls) as see:
            eventually(lambda: see() and len(down.received) == 2)
    assert [each["alert"] for each in up.received] == ["firing", "resolved"]
    assert down.received == up.received
    assert f"it answered {status}" in caplog.text
    assert "s3cret" not in caplog.text + (tmp_path / "notices.db").read_bytes().decode("latin-1")


def test_an_alert_that_a_crash_has_lost_is_resolved_once_its_series_is_heard(tmp_path, alert):
    with Webhook() as hook:
        with notifying(tmp_path, f"http://{hook.address}") as see:
            see(alert("a"))
        with notifying(tmp_path, f"http://{hook.address}") as see:
            eventually(lambda: see(series=["a"]) and len(hook.received) == 2)
    assert [each["alert"] for each in hook.received] == ["firing", "resolved"]


def test_apprise_gets_the_words_and_one_message_for_a_brief_incident(tmp_path, alert):
    with Webhook() as hook, notifying(tmp_path, f"json://{hook.address}/") as see:
        see(alert("freezer", closed=True))
    [message] = hook.received
    assert (message["title"], message["type"]) == ("Warning: freezer", "warning")
    assert all(part in message["message"] for part in ("freezer", "over already", "http://guard.example/#/series/"))


def test_a_name_pings_nobody_in_a_chat(tmp_path, alert):
    with Webhook() as hook, notifying(tmp_path, f"json://{hook.address}/") as see:
        see(alert("<!channel> @everyone [a](http://b)"))
    assert "everyone" in (text := hook.received[0]["title"] + hook.received[0]["message"])
    assert not [part for part in ("!channel>", "@everyone", "](") if part in text]


@pytest.mark.parametrize("url", ["s3cret", "nothing://s3cret", "https://s3cret@", "http://a:s3cret/"])
def test_a_wrong_address_is_refused_and_not_shown(url, capsys):
    assert main(["run", "--notify", url]) == 2
    message = capsys.readouterr().err
    assert "--notify" in message
    assert "s3cret" not in message
