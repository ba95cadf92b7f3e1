"""The `broker` fixture: one broker for a whole test run, so each test needs topics and groups of its own."""

import os
from collections.abc import Iterator

import pytest

from tools.broker import ADVICE, Broker, available


def require_java() -> None:
    if not available():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(ADVICE)


@pytest.fixture(scope="session")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    require_java()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
