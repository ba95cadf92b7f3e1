from tests.monitoring.conftest import start  # noqa: F401
