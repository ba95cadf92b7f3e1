from tests.cli.conftest import cli, readings, spawn  # noqa: F401
