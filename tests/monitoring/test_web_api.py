"""The API of the live page and its guards, against a running monitor."""

import gzip
import json
import socket

import pytest

from streamguard.cli import main
from streamguard.core.tags import series_id
from tests.monitoring.rig import CALM, Monitor
from tests.monitoring.stack import eventually

ENTRY = {"action": "replaced", "series": "nothing"}
LEVELS = {'Freezer{site="north"}': -18, 'freezer{site="south"}': -18, "tank": 5}


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    with Monitor(tmp_path_factory.mktemp("web")) as monitor:
        monitor.send(LEVELS, CALM)
        yield monitor


def test_series_are_searched_by_words_in_any_order_and_paged(monitor):
    found = monitor.api("series?q=site+FREEZER&limit=1&offset=1")
    assert (found["total"], [each["series"] for each in found["series"]]) == (2, ['freezer{site="south"}'])


def test_a_series_has_the_rows_that_were_written_under_the_id_of_the_metrics(monitor):
    assert f'series="tank",series_id="{series_id("tank")}"' in monitor.ask("/metrics")[1].decode()
    shown, written = monitor.api(f"series/{series_id('tank')}")["rows"], monitor.rows("tank")[-2048:]
    for ours, theirs in zip(shown, written, strict=True):
        assert ours | {"series": "tank"} == pytest.approx(theirs)
    assert monitor.ask("/api/series/0123")[0] == 404


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/", None, {"Host": "rebound.example:80"}, 403),
        ("/metrics", None, {"Host": "127.0.0.1.example"}, 403),
        ("/api/series", None, {"Host": "localhost:1234"}, 200),
        ("/api/series", None, {"Sec_Fetch_Site": "cross-site"}, 403),
        ("/api/series", None, {"Sec_Fetch_Site": "same-site"}, 403),
        ("/", None, {"Sec_Fetch_Site": "cross-site"}, 200),  # a link in a message
        ("/api/logbook", ENTRY, {"Origin": "http://other.example"}, 403),
        ("/api/logbook", ENTRY, {"Origin": "http://127.0.0.1:1"}, 403),
        ("/api/logbook", ENTRY, {"Origin": "null"}, 403),
        ("/api/logbook", ENTRY, {"Content_Type": "text/plain"}, 415),
        ("/api/logbook", b"", {"Content_Length": "70000"}, 413),
        ("/api/logbook", b"{", {}, 400),
        ("/api/logbook", b"[" * 5000, {}, 400),
        ("/api/logbook", [ENTRY], {}, 400),
        ("/api/logbook", ENTRY | {"start": "yesterday"}, {}, 400),
        ("/api/logbook", ENTRY | {"action": "maintenance"}, {}, 400),
        ("/api/logbook", {"action": "withdrawn", "entry": "none"}, {}, 400),
        ("/api/series?limit=1001", None, {}, 400),
        ("/api/events?offset=-1", None, {}, 400),
        ("/api/events?q=" + "a" * 501, None, {}, 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_must_be_refused_is_and_changes_nothing(monitor, path, body, headers, status):
    before = monitor.api("logbook")
    answer = monitor.ask(path, body, **headers)
    assert answer[0] == status
    assert "Access-Control-Allow-Origin" not in answer[2]
    assert monitor.api("logbook") == before


def test_the_page_cannot_be_framed_and_is_sent_packed(monitor):
    _, body, headers = monitor.ask("/", Accept_Encoding="gzip")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert gzip.decompress(body) == monitor.ask("/")[1]


def test_clients_that_neither_finish_nor_read_hold_up_nothing(monitor):
    stalled = [socket.create_connection(("127.0.0.1", monitor.port)) for _ in range(40)]
    for number, client in enumerate(stalled):
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n" + b"\r\n" * (number % 2))
    monitor.send(LEVELS, 5)
    assert monitor.api("series")["total"] == 3
    for client in stalled:
        client.close()


def test_note_posts_an_entry_and_names_the_cause_of_a_refusal(monitor, capsys):
    assert main(["note", monitor.url, "maintenance", "?reezer*", "--for", "2h", "--note", "defrost"]) == 0
    assert "maintenance, for 2 series" in capsys.readouterr().out
    [entry] = [each for each in monitor.api("entries")["entries"] if each["note"] == "defrost"]
    assert entry["state"] == "in force"
    assert main(["note", str(monitor.port), "withdrawn", entry["id"]]) == 0
    assert not monitor.api("entries?show=standing")["entries"]
    assert main(["note", monitor.url, "repalced", "tank"]) == 2
    assert "did you mean 'replaced'" in capsys.readouterr().err
    assert main(["note", monitor.url, "maintenance", "tank"]) == 2
    assert "--for" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--web", "0.0.0.0:0"], ["--web", "0", "--web-url", "https://guard.example"]])
def test_a_page_that_others_could_reach_needs_a_token(words, capsys):
    assert main(["run", *words]) == 2
    assert "STREAMGUARD_WEB_TOKEN" in capsys.readouterr().err


def test_a_token_guards_all_but_the_health_checks_and_an_entry_outlasts_a_kill(tmp_path, monkeypatch):
    with Monitor(tmp_path, "--state", "state", environ={"STREAMGUARD_WEB_TOKEN": "open sesame"}) as monitor:
        for path in ("/", "/metrics", "/api/series", "/api/events", "/api/logbook", "/api/status"):
            assert monitor.ask(path)[0] == monitor.ask(path, Authorization="Bearer open")[0] == 401
        assert monitor.ask("/api/logbook", ENTRY)[0] == 401
        assert monitor.ask("/healthz")[0] == 200
        assert main(["note", monitor.url, "retired", "tank"]) == 1
        monkeypatch.setenv("STREAMGUARD_WEB_TOKEN", "open sesame")
        assert main(["note", monitor.url, "retired", "tank"]) == 0
        monitor.kill()
        monitor.start()
        monitor.headers = {"Authorization": "Bearer open sesame"}
        assert [entry["action"] for entry in monitor.api("logbook")] == ["retired"]
        monitor.send({"tank": 5})
        shown = [monitor.ask(path)[1] for path in ("/metrics", "/api/status", f"/api/series/{series_id('tank')}")]
        assert "sesame" not in monitor.log + json.dumps(list(map(bytes.decode, shown)))


def test_a_large_fleet_is_searched_and_a_series_that_is_looked_at_gets_a_longer_memory(monitor):
    names = [f"meter-{number:04}" for number in range(1500)]
    monitor.send(dict.fromkeys(names, 1), 40)
    eventually(lambda: monitor.api("series?q=meter")["total"] == len(names))
    path = f"series/{monitor.api('series?q=1499')['series'][0]['series_id']}"
    assert len(monitor.api(path)["rows"]) == 32
    monitor.send({names[-1]: 1}, 100)
    values = [reading["value"] for reading in monitor.sent if reading["series"] == names[-1]]
    assert [row["value"] for row in monitor.api(path)["rows"]] == values[-132:]
