import pytest

from tests.monitoring.stack import Stack
from tests.monitoring.streams import Run


@pytest.fixture
def start(monkeypatch):
    """Starts runs, and closes their servers afterwards."""
    runs = []

    def started(**settings):
        runs.append(Run(monkeypatch, **settings))
        return runs[-1]

    yield started
    for run in runs:
        run.observer.close()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.start()
        yield stack
