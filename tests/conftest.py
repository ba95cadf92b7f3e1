import os

import pytest

from tools.broker.fixture import broker  # noqa: F401


@pytest.fixture(autouse=True)
def _no_settings_from_the_environment(monkeypatch):
    for variable in list(os.environ):
        if variable.startswith("STREAMGUARD_") and variable != "STREAMGUARD_CACHE_DIR":
            monkeypatch.delenv(variable)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip_in_ci((yield))


def _no_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips. {report.longrepr[2]}"
    return report
