"""The logbook and notifications in a consumer group."""

import json
import os
import re
import signal
import time
import urllib.request

from kafka_rig import SAME_MEMBER, START, by_series, sensors, slices, wait_for, without_repeats

from tests.monitoring.rig import Webhook

SHORT_SESSION = ("--kafka", "session.timeout.ms=4000")


def _api(worker, path, entry=None):
    url = wait_for(lambda: re.search(r"page is at (\S+)", worker.said), "the page")[1] + f"api/{path}"
    request = urllib.request.Request(url, entry and json.dumps(entry).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=120) as answer:
        assert answer.status == (201 if entry else 200)
        return json.load(answer)


def _span(first, last):
    return {"start": START + 60 * first, "end": START + 60 * last}


def test_entries_reach_both_workers_outlast_a_kill_and_replay_to_the_same_rows(rig):
    readings, filed = sensors(600), rig.folder / "filed.json"
    parts = slices(readings, 6)
    filed.write_text(json.dumps([{"action": "faulty", "series": "s0"} | _span(80, 90)]))
    rig.create(rig.input, 3)
    options = ("--treat", "impute", "--web", 0, "--logbook", filed, *SHORT_SESSION)
    victim, survivor = (rig.start(rig.in_group(*options)) for _ in range(2))

    def shares():
        statuses = [_api(worker, "status") for worker in (victim, survivor)]
        return sorted(len(each["partitions"]) for each in statuses if each["state"] != "restoring") == [1, 2]

    wait_for(shares, "two workers to share the partitions")
    entries = [
        [{"action": "maintenance", "series": "s[012]"} | _span(90, 130), {"action": "replaced", "series": "s[345]"}],
        [{"action": "normal", "series": "*"} | _span(150, 230), {"action": "retired", "series": "s?"}],
        [{"action": "faulty", "series": "s[024]"} | _span(280, 420), {"action": "replaced", "series": "s1"}],
    ]
    for number, pair in enumerate(entries):
        rig.send_keyed(parts[number])
        if number < 2:  # the last pair races with the readings
            rig.wait_for_commit((number + 1) * len(parts[0]))
        for worker, entry in zip((victim, survivor), pair, strict=True):
            _api(worker, "logbook", entry)
    rig.send_keyed(parts[3])
    rig.wait_for_commit(4 * len(parts[0]))
    victim.kill()
    rig.send_keyed(parts[4])
    _api(
        survivor, "logbook", {"action": "maintenance", "series": "*"} | _span(300, 510)
    )  # while partitions are ownerless
    rig.send_keyed(parts[5])
    rig.wait_for_commit(len(readings))
    exported = rig.folder / "logbook.json"
    exported.write_text(json.dumps(_api(survivor, "logbook")))
    survivor.stop()
    assert len(json.loads(exported.read_text())) == 8
    written = by_series(without_repeats(rig.records(rig.rows)))
    assert written == by_series(rig.clean_run(readings, "--treat", "impute", "--logbook", str(exported))[0])
    assert [row["status"] for row in written["s4"][99:101]] == ["ok", "warmup"]
    assert {row["status"] for row in written["s1"][100:131]} <= {"maintenance", "missing"}
    assert "maintenance" not in {row["status"] for row in written["s1"][:100]}


def test_an_alert_that_a_killed_worker_could_not_tell_is_told_by_the_next_under_reloaded_settings(rig):
    now, config = int(time.time()), rig.folder / "settings.toml"
    calm = [{"timestamp": now - 100 + second, "series": "s0", "value": 5} for second in range(100)]
    config.write_text("")
    rig.create(rig.input, 3)
    with Webhook() as hook:
        hook.status = 503
        words = rig.in_group(
            "--notify", f"http://{hook.address}/", "--notify-wait", 0, "--config", config, *SAME_MEMBER
        )
        first = rig.start([*words, "--min-silence", "1h"])
        rig.send_keyed(calm[:97])
        rig.wait_for_commit(97)
        config.write_text("valid-max = 4")
        os.kill(first.process.pid, signal.SIGHUP)
        first.wait_to_say("Reloaded")
        rig.send_keyed(calm[97:99])
        rig.wait_for_commit(99)
        wait_for(lambda: hook.refused, "a first try")
        first.kill()
        hook.status = 200
        second = rig.start([*words, "--min-silence", "1h"])
        wait_for(lambda: hook.received, "the message")
        rig.send_keyed(calm[99:])
        rig.wait_for_commit(100)
        second.stop()
    assert [(each["alert"], each["kind"]) for each in hook.received] == [("firing", "out_of_range")]
    assert rig.records(rig.events)[-1]["points"] == 3
