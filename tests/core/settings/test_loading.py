import re
from pathlib import Path

import pytest

from streamguard.core.errors import SettingsError
from streamguard.core.settings import Settings, matches
from streamguard.core.settings.loading import declared, load_settings, parsed
from streamguard.core.settings.reference import default_of
from tools.settings_page import page


@pytest.fixture
def from_toml(tmp_path):
    def load(text, environ=None, **given):
        (tmp_path / "guard.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings({"config": tmp_path / "guard.toml", **given}, environ=environ)

    return load


def test_options_win_over_the_environment_and_that_over_the_file(from_toml):
    environ = {"STREAMGUARD_VALID_MAX": "2", "STREAMGUARD_SENSITIVITY": "2", "STREAMGUARD_VALID_MIN": ""}
    settings = from_toml("valid-min = 1\nvalid_max = 1\nsensitivity = 1", environ, sensitivity="3", valid_max=None)
    assert (settings.valid_min, settings.valid_max, settings.sensitivity) == (1, 2, 3)


def test_a_file_saved_on_windows_is_read_the_same(from_toml):
    assert from_toml('\ufefftreat = "cap"\r\nalerts = false\r\n') == Settings(treat="cap", alerts=False)


def test_a_later_rule_wins_and_rules_win_over_the_run(from_toml):
    settings = from_toml(
        '[[series]]\nmatch = "pump*"\nsensitivity = 2\ncounter = true\n[[series]]\nmatch = "*2"\nsensitivity = 3',
        sensitivity=5,
    )
    assert [settings.for_series(name).sensitivity for name in ("pump1", "pump2", "fan")] == [2, 3, 5]
    assert settings.for_series("pump2").counter


@pytest.mark.parametrize(
    ("name", "pattern", "fits"),
    [
        ('temp{room="2",site="a"}', '*{*site="a"*}', True),
        ('temp{site="ab"}', '*{*site="a"*}', False),
        ("flow [l/s]", "flow [l/s]", True),
        ("flow [l/s]", "* [l/s]", True),
        ("pump-2", "pump-[12]", True),
        ("pump-3", "pump-[12]", False),
        ("Pump", "pump", False),
    ],
)
def test_patterns(name, pattern, fits):
    assert matches(name, pattern) == fits


def test_lists_and_tables_in_the_environment(from_toml):
    environ = {
        "STREAMGUARD_ERROR_CODE": "[85, -999]",
        "STREAMGUARD_GROUP": "[ab]*,c",
        "STREAMGUARD_KAFKA_SASL_PASSWORD": "hunter2",
        "STREAMGUARD_FROM": "latest",
    }
    settings = from_toml('[kafka]\n"sasl.username" = "guard"', environ)
    assert (settings.error_code, settings.group, settings.from_) == ((85, -999), ("[ab]*,c",), "latest")
    assert settings.kafka == {"sasl.username": "guard", "sasl.password": "hunter2"}
    assert "hunter2" not in repr(settings)


def test_a_kafka_setting_in_the_environment_may_end_like_the_variable_for_the_file():
    environ = {"STREAMGUARD_KAFKA_SASL_OAUTHBEARER_CONFIG": "principal=guard", "STREAMGUARD_KAFKA_PORT": "tcp://x"}
    assert load_settings(environ=environ).kafka == {"sasl.oauthbearer.config": "principal=guard"}


@pytest.mark.parametrize(("given", "cycle"), [(24, (24, 0)), (1440 / 60, (24, 0)), ("24s", (0, 24)), ("None", (0, 0))])
def test_a_season_without_a_unit_counts_points(given, cycle):
    assert load_settings({"season": given}).season == cycle


def test_a_mistyped_variable_is_pointed_out_and_those_of_kubernetes_are_not(caplog):
    environ = {"STREAMGUARD_SENSITIVTY": "2", "STREAMGUARD_PORT": "tcp://x", "STREAMGUARD_SERVICE_HOST": "x"}
    assert load_settings(environ=environ) == Settings()
    assert caplog.messages == ["STREAMGUARD_SENSITIVTY is not a setting; did you mean STREAMGUARD_SENSITIVITY?"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sensitivty = 2", "Unknown setting 'sensitivty' in .*guard.toml; did you mean 'sensitivity'"),
        ('[[series]]\nmatch = "a"\nvalid-mx = 2', "'valid-mx' in the rule for 'a'.*did you mean 'valid-max'"),
        ('[[series]]\nmatch = "a"\noutput = "x"', "'output' in the rule for 'a'.*whole run"),
        ("[[series]]\nsensitivity = 2", "no 'match'"),
        ('[series]\nmatch = "a"', r"\[\[series\]\]"),
        ("sensitivity = true", "True for 'sensitivity'.*expected a number"),
        ("sensitivity = nan", "finite"),
        ("max-series = 1.5", "whole number"),
        ("season = 365.25", "number of points"),
        ('emit = "some"', "one of all, flagged"),
        ('output = ["a"]', "expected text"),
        ("output = true", "expected text"),
        ('kafka = "x"', "a table"),
        ("treat = impute", r"not valid TOML.*line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ('treat = "cap"'.encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_told_with_its_key(from_toml, text, message):
    with pytest.raises(SettingsError, match=message):
        from_toml(text)


@pytest.mark.parametrize("name", [name for name in declared() if default_of(name)])
def test_each_default_as_shown_can_be_typed_back(name):
    assert parsed(name, default_of(name), name) == getattr(Settings(), name)


def test_the_page_of_settings_is_current():
    assert (Path(__file__).parents[3] / "docs/settings.md").read_text() == page(), "run `make docs`"


def test_the_example_on_the_page_works(from_toml):
    settings = from_toml(re.search(r"```toml\n(.*?)```", page(), re.DOTALL)[1])
    chosen = settings.for_series('pump_temperature{site="north"}')
    assert (chosen.valid_max, chosen.alerts, chosen.treat) == (120, False, "impute")
