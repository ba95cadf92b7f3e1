import pytest

from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture
def started():
    """Starts a process, and ends it after the test."""
    processes = []

    def start(process):
        processes.append(process)
        return process.start()

    yield start
    for process in processes:
        process.kill()
