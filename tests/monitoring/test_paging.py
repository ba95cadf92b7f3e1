"""From a bad reading on standard input to a notification, through real Prometheus and Alertmanager."""

import json
import random
import subprocess
import sys
import threading
import time

import pytest

from tests.monitoring.stack import eventually, output_of, program, running
from tests.monitoring.streams import CALM, Scrape, get

STEP = 0.05  # seconds between readings
FREEZER = 'temp{page="true",site="north"}'
DOOR = 'door{site="east"}'
PUMPS = [f'pump{{site="south",unit="{unit}"}}' for unit in range(5)]
# Each name, and some of the labels that it should get.
AWKWARD = {
    'quote" back\\slash\nnew line, ünï 温度 {{ .x }} `$(x)`': {},
    "trailing\\": {},
    "control\0\r\t\x1b": {},
    'half{open="': {"measurement": 'half{open="'},
    't{instance="i",job="j",kind="k",series="s",severity="v"}': {"tag_job": "j", "tag_severity": "v"},
    't{__name__="n",1st="f",le="l"}': {"tag___name__": "n", "tag_1st": "f", "tag_le": "l"},
    't{a-b="1",a.b="2",deviceId="3"}': {"a_b": "1", "a_b_": "2", "device_id": "3"},
    r't{path="C:\\new \"x\",y=\"}\n"}': {"measurement": "t", "path": 'C:\\new "x",y="}\n'},
}


class Sensors(threading.Thread):
    """Live sensors, which a test may mute or make spike."""

    def __init__(self, pipe):
        super().__init__(daemon=True)
        self.pipe, self.muted, self.spikes, self.stop = pipe, set(), [], threading.Event()

    def run(self):
        noise, due = random.Random(1), time.time() - CALM * STEP
        while not self.stop.wait(due - time.time()):
            spikes = self.spikes.pop() if self.spikes else ()
            for name in (FREEZER, DOOR, *PUMPS, *AWKWARD):
                if name not in self.muted:
                    value = 500 if name in spikes else noise.uniform(19, 21)
                    print(json.dumps({"timestamp": round(due * 1000), "series": name, "value": value}), file=self.pipe)
            self.pipe.flush()
            due += STEP


@pytest.fixture(scope="module")
def sensors(stack):
    command = "run", "--metrics", stack.target, "--alert-hold", "5s", "--min-silence", "2s"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    with running(sys.executable, "-m", "streamguard", *command, **pipes) as monitor:
        eventually(lambda: get(f"http://{stack.target}/readyz")[0] == 200)
        sensors = Sensors(monitor.stdin)
        sensors.start()
        eventually(lambda: stack.query("streamguard_expected"))
        yield sensors
        sensors.stop.set()
        sensors.join()


def test_a_one_point_spike_pages_and_resolves(stack, sensors):
    sensors.spikes.append([FREEZER])
    firing = eventually(lambda: stack.notified("firing", series=FREEZER, kind="additive"))
    assert {notification["receiver"] for notification in firing} == {"pager"}
    assert FREEZER in firing[0]["alerts"][0]["annotations"]["summary"]
    eventually(lambda: stack.notified("resolved", series=FREEZER, kind="additive"))


def test_a_silent_sensor_fires_loses_its_gauges_and_resolves_when_it_returns(stack, sensors):
    silent = {"alertname": "StreamguardSensorSilent", "series": DOOR, "kind": "gap"}
    sensors.muted.add(DOOR)
    firing = eventually(lambda: stack.notified("firing", **silent))
    assert {notification["receiver"] for notification in firing} == {"tickets"}
    assert not stack.query('streamguard_value{site="east"}')
    sensors.muted.clear()
    eventually(lambda: stack.notified("resolved", **silent))
    assert stack.query('streamguard_value{site="east"}')


def test_a_fault_across_a_site_is_one_notification(stack, sensors):
    sensors.spikes.append(PUMPS)
    first, *_ = eventually(lambda: stack.notified("firing", site="south"))
    assert {alert["labels"]["series"] for alert in first["alerts"]} == set(PUMPS)


def test_any_name_reaches_prometheus_whole_and_its_tags_collide_with_nothing(stack, sensors):
    found = {sample["metric"]["series"]: sample["metric"] for sample in stack.query("streamguard_value")}
    for name, labels in AWKWARD.items():
        assert (labels | {"job": "streamguard", "instance": stack.target}).items() <= found[name].items()
        assert not [label for label in found[name] if label.startswith("exported_")]


def test_promtool_finds_no_fault_in_a_live_scrape(stack, sensors):
    sensors.spikes.append(list(AWKWARD))

    def scrape_with_alerts():
        text = get(f"http://{stack.target}/metrics")[1]
        return set(AWKWARD) <= set(Scrape(text).series("alert_active")) and text

    output_of(program("promtool"), "check", "metrics", input=eventually(scrape_with_alerts))
