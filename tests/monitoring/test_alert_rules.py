import re

import pytest
import yaml

from streamguard.core.settings import Settings
from streamguard.core.settings.declare import duration
from tests.monitoring.stack import DEPLOY, ROOT, output_of, program

(GROUP,) = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for rule in GROUP["rules"] if "alert" in rule}


def test_the_rules_pass_their_unit_tests():
    output_of(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of(program("promtool"), "test", "rules", DEPLOY / "prometheus/rules.test.yml")


def test_each_alert_is_tested_both_firing_and_quiet():
    tests = yaml.safe_load((DEPLOY / "prometheus/rules.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", [])]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == set(ALERTS)
    assert {case["alertname"] for case in cases if "exp_alerts" not in case} == set(ALERTS)


def test_each_alert_points_to_its_entry_in_the_runbook():
    assert set(re.findall(r"^### (\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)) == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_the_rules_read_only_metrics_that_exist_and_the_docs_list_them_all(start):
    run = start()
    for attempts in (run.vitals.commits, run.vitals.snapshots, run.vitals.reports):
        attempts.succeeded()
    exported = set(re.findall(r"^# TYPE streamguard_(\w+)", run.text(), re.MULTILINE))
    assert set(re.findall(r"streamguard_(\w+)", " ".join(rule["expr"] for rule in GROUP["rules"]))) <= exported
    assert exported <= set(re.findall(r"`(\w+)[`{]", (ROOT / "docs/metrics.md").read_text()))


def test_the_briefest_alert_outlasts_every_wait_on_its_way():
    timings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["global"]
    route = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())["route"]
    grouping = max(duration(route["group_wait"]), duration(route["group_interval"]))
    assert (
        duration(timings["scrape_interval"]) + duration(timings["evaluation_interval"]) + grouping
        < Settings().alert_hold
    )


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=StreamguardCriticalIncident severity=critical measurement=temp", "tickets"),
        ("alertname=StreamguardIncident severity=warning measurement=temp page=true", "pager"),
        ("alertname=StreamguardIncident severity=warning measurement=freezer_temp", "tickets"),
        ("alertname=StreamguardCriticalIncident severity=critical measurement=freezer_temp", "pager"),
        ("alertname=StreamguardConsumerLag severity=warning", "tickets"),
        ("alertname=StreamguardMonitorAbsent severity=critical", "pager"),
        ("alertname=StreamguardMonitorRestarting severity=critical", "pager"),
    ],
)
def test_only_what_was_chosen_wakes_someone(labels, receiver):
    config = f"--config.file={DEPLOY / 'alertmanager/alertmanager.yml'}"
    assert output_of(program("amtool"), "config", "routes", "test", config, *labels.split()).strip() == receiver
