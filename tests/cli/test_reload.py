"""Settings for series change while the monitor runs."""

import signal

import polars as pl
import pytest

from streamguard.core.errors import StreamguardError
from streamguard.core.settings.loading import load_settings
from streamguard.core.tags import series_id
from streamguard.pipeline.engine import Engine
from tests.monitoring.rig import Monitor
from tests.monitoring.stack import eventually
from tests.pipeline.logbook.test_logbook_replay import stream


def rule(**values):
    return {"series": [{"match": "a*", **values}]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, rule(sensitivity=3, valid_max=21)),
        (rule(direction="down"), {}),
        ({}, rule(season=7)),
        ({"method": "mad"}, {"method": "mad"} | rule(window=300)),
        ({"treat": "impute", "group": "a*"}, {"treat": "impute", "group": "a*"} | rule(treat="linear")),
    ],
    ids=str,
)
def test_a_reload_gives_the_rows_of_a_restart(before, after):
    first, rest = stream(3)[:1500], stream(3)[1500:]
    engine, unchanged, restarted = (Engine(load_settings(each)) for each in (before, before, after))
    engine.process(first), unchanged.process(first)
    restarted.restore(engine.export())
    engine.reconfigure(load_settings(after))
    newcomer = rest.with_columns(series=pl.lit("a3")).unique("timestamp", maintain_order=True).drop_nulls()
    rows, right, old = (each.process(rest).rows for each in (engine, restarted, unchanged))
    assert rows.equals(right)
    assert not rows.equals(old)
    assert rows.filter(series="b").equals(old.filter(series="b"))
    assert engine.process(newcomer[:1]).rows.equals(restarted.process(newcomer[:1]).rows)


def test_settings_that_would_lose_waiting_rows_are_refused_with_nothing_changed():
    readings = stream(3).with_columns(value=pl.when(pl.int_range(pl.len()) // 10 != 99).then("value"))
    engine, unchanged = (Engine(load_settings({"treat": "linear"})) for _ in range(2))
    engine.process(readings[:1000]), unchanged.process(readings[:1000])
    with pytest.raises(StreamguardError, match="rows that wait"):
        engine.reconfigure(load_settings({"treat": "impute"}))
    assert engine.process(readings[1000:]).rows.equals(unchanged.process(readings[1000:]).rows)


def test_sighup_takes_a_good_file_and_refuses_a_wrong_one(tmp_path):
    config, logbook = tmp_path / "settings.toml", tmp_path / "logbook.csv"
    config.write_text("")
    logbook.write_text("action,series,start\n")

    def reloaded(text, says):
        config.write_text(text)
        monitor.process.send_signal(signal.SIGHUP)
        eventually(lambda: says in monitor.log)
        monitor.send({"tank": 5, "pump": 5})
        return monitor.rows("tank")[-1]

    with Monitor(tmp_path, "--config", config, "--logbook", logbook) as monitor:
        monitor.send({"tank": 5, "pump": 5}, 300)
        assert reloaded("[[series]]\nmatch = 'tank'\nvalid-mx = 4", "did you mean 'valid-max'")["status"] == "ok"
        assert not reloaded("valid-min = 9\nvalid-max = 4", "is above valid_max")["outlier"]
        assert "streamguard_reload_failing 1" in monitor.ask("/metrics")[1].decode()
        logbook.write_text("action,series,start\nreplaced,pump,2020-01-01\n")
        good = "max-series = 9\n[[series]]\nmatch = 'tank'\nvalid-max = 4\ngauges = false"
        row = reloaded(good, "only at a restart: max-series")
        assert (row["kind"], row["expected"]) == ("out_of_range", pytest.approx(5, abs=0.3))
        assert monitor.rows("pump")[-1]["status"] == "warmup"
        assert 'streamguard_value{series="tank"' not in monitor.ask("/metrics")[1].decode()
        in_force = monitor.api(f"series/{series_id('tank')}")["settings"]
        assert ("valid-max", "4", "tank") in [(each["name"], each["value"], each["rule"]) for each in in_force]
