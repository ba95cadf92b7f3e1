import os
import shutil
import signal

import pytest

from tools.broker.fixture import broker  # noqa: F401


@pytest.fixture(autouse=True, scope="session")
def _signals_reach_child_processes():
    """`nohup` and `&` ignore these, which a child would inherit. It does not inherit a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def _no_settings_from_the_environment(monkeypatch):
    for variable in list(os.environ):
        if variable.startswith("STREAMGUARD_") and variable != "STREAMGUARD_CACHE_DIR":
            monkeypatch.delenv(variable)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Install Chromium to test the pages, as with: apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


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
