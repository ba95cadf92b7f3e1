"""A freezer steps from -18 to -9 and stays there: from standard input to a person, by each of the three ways."""

import json
import re
import signal

from streamguard.core.tags import series_id
from tests.monitoring.rig import CALM, Monitor, Webhook
from tests.monitoring.stack import Stack, eventually
from tests.monitoring.streams import get

FREEZER = 'freezer_temp{site="north"}'


def test_a_thaw_is_told_with_its_reason_and_fires_until_it_is_over(tmp_path):
    with Stack(tmp_path) as stack, Webhook() as hook:
        stack.start()
        receivers = "--notify", f"http://{hook.address}/", "--notify", f"alertmanager://{stack.alertmanager}"
        options = "--metrics", stack.target, "--notify-wait", "0.5s", "--alert-hold", "3s", "--state", "state"

        def active():
            return json.loads(get(f"http://{stack.alertmanager}/api/v2/alerts")[1])

        def paged(status, directly):
            alerts = (alert for each in stack.received for alert in each["alerts"] if alert["status"] == status)
            return [
                alert for alert in alerts if ("event_id" in alert["labels"]) == directly and "series" in alert["labels"]
            ]

        with Monitor(tmp_path, *receivers, *options) as monitor:
            monitor.send({FREEZER: -18}, CALM)
            monitor.send({FREEZER: -9}, 10)
            [message] = eventually(lambda: hook.received)
            assert (message["alert"], message["severity"]) == ("firing", "critical")
            assert (round(message["value"]), round(message["usual"])) == (-9, -18)
            assert message["url"] == f"{monitor.url}/#/series/{series_id(FREEZER)}/{message['id']}"
            assert eventually(lambda: paged("firing", True))[0]["annotations"]["reason"] == message["reason"]
            by_rule = eventually(lambda: paged("firing", False))[0]["annotations"]
            assert re.fullmatch(rf"{re.escape(FREEZER)} reads -[89]\S* where -1[78]\S* is usual", by_rule["summary"])
            assert message["url"].startswith(by_rule["url"] + "/")

            monitor.send({FREEZER: -9}, 30)
            monitor.process.send_signal(signal.SIGTERM)
            assert monitor.process.wait(120) == 0
            monitor.start()
            monitor.send({FREEZER: -9}, 30)
            assert monitor.alerts()[FREEZER]["id"] == message["id"]
            eventually(lambda: stack.query("streamguard_measurements_total == 30 and on () streamguard_alert_active"))
            assert len([alert for alert in active() if "event_id" in alert["labels"]]) == 1
            assert (len(hook.received), paged("resolved", True)) == (1, [])

            monitor.send({FREEZER: -18}, 120)
            eventually(lambda: len(hook.received) == 2 and paged("resolved", True))
            assert (hook.received[1]["alert"], hook.received[1]["id"]) == ("resolved", message["id"])
            assert "is back" in hook.received[1]["text"]
