"""Entries are part of the input: whenever they were made, the exported logbook gives the same rows again."""

import json
import pickle
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import streamguard
from streamguard.core.events import iso
from streamguard.core.records import READINGS
from streamguard.core.settings import matches
from streamguard.core.settings.loading import load_settings
from streamguard.core.vocabulary import MARK_FAULTY, MARK_MAINTENANCE, MARK_NORMAL, NO_MARK
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import entries_of, with_entries
from streamguard.pipeline.state import LocalControlStore, StateFolder

START, MINUTE = 1_740_960_000 * 10**9, 60 * 10**9
NAMES = ("a1", "a2", "b", "untimed")
MARKS = {"maintenance": MARK_MAINTENANCE, "normal": MARK_NORMAL, "faulty": MARK_FAULTY}


def stream(seed, steps=600):
    """With spikes, steps, holes, late readings and repeats. `a2` joins late."""
    dice, rows, level = random.Random(seed), [], 20
    for step in range(steps):
        level += 9 * (dice.random() < 0.005)
        for name in NAMES:
            if dice.random() < 0.97 and (name != "a2" or step > 100):
                time = START + (step - dice.choice([0] * 30 + [1, 3])) * MINUTE
                value = dice.gauss(level, 1) + 40 * (dice.random() < 0.01)
                rows.append((None if name == "untimed" else time, name, value))
    return pl.DataFrame(rows, {**READINGS, "timestamp": pl.Int64}, orient="row").cast(READINGS)


def some_entry(dice, step, made):
    if made and dice.random() < 0.2:
        return {"action": "withdrawn", "entry": dice.choice(made), "start": iso(START + step * MINUTE)}
    action = dice.choice([*MARKS, "replaced", "retired"])
    first = max(step + dice.randint(-40, 20), 0)
    last = first + dice.randint(0, 60)
    times = {"start": iso(START + first * MINUTE), "end": iso(START + last * MINUTE)}
    bounds = dice.choice([times, times, {"first": first, "last": last}, times if action == "maintenance" else {}])
    return {"action": action, "series": dice.choice(["*", "a?", *NAMES])} | bounds


def enter(control, engine, record):
    control.enter(entry := engine.logbook.identified(entries_of([record], engine.settings, live=True)[0]))
    return entry


def judged(outputs):
    rows = pl.concat(output.rows for output in outputs)
    return rows.with_columns(mark=np.concatenate([output.records["mark"] for output in outputs]))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("options", [{}, {"treat": "linear", "group": "a*"}, {"method": "mad"}], ids=str)
def test_a_replay_with_the_export_gives_the_rows_of_a_run_that_was_told_and_restarted(seed, options, tmp_path):
    dice, readings, settings = random.Random(seed), stream(seed), load_settings(options)
    outputs, made, done = [], [], 0
    with StateFolder(tmp_path) as folder:
        engine = Engine(settings)
        while done < len(readings):
            outputs.append(engine.process(readings.slice(done, size := dice.randint(1, 150))))
            done += size
            if restarts := dice.random() < 0.2:
                folder.save(engine, {})
            entry = enter(LocalControlStore(engine, folder), engine, some_entry(dice, done // 4, made))
            made += [] if entry.entry else [entry.id]
            if restarts:
                folder.restore(engine := Engine(settings))
    live = judged([*outputs, engine.finish()])
    exported = json.loads(json.dumps([entry.as_dict() for entry in engine.logbook.entries.values()]))
    again, untold = Engine(with_entries(replace(settings, logbook=exported))), Engine(settings)
    assert judged([again.process(readings), again.finish()]).equals(live)
    assert not judged([untold.process(readings), untold.finish()]).equals(live)


@pytest.mark.parametrize("seed", range(5))
def test_marks_are_those_of_a_plain_reading_of_the_entries(seed):
    dice, readings = random.Random(seed), stream(seed)
    records = [some_entry(dice, dice.randint(0, 600), []) for _ in range(25)]
    settings = with_entries(load_settings({"logbook": [each for each in records if len(each) > 2]}))
    counts, right = dict.fromkeys(NAMES, 0), []
    for time, name in zip(readings["timestamp"].to_physical(), readings["series"], strict=True):
        place, counts[name] = counts[name] if time is None else time, counts[name] + 1
        marks = [
            MARKS[entry.action]
            for entry in settings.entries
            for start, end in [(entry.first, entry.last) if time is None else (entry.start, entry.end)]
            if entry.action in MARKS and matches(name, entry.series) and start is not None and start <= place <= end
        ]
        right.append(MARK_MAINTENANCE if MARK_MAINTENANCE in marks else marks[-1] if marks else NO_MARK)
    assert Engine(settings).process(readings).records["mark"].tolist() == right
    assert len(set(right)) > 2


def test_a_replaced_series_is_judged_as_a_new_one_and_others_as_before():
    readings, cut = stream(1).filter(series="b").unique("timestamp").sort("timestamp"), START + 300 * MINUTE
    both = pl.concat([readings, readings.with_columns(series=pl.lit("c"))]).sort("timestamp", maintain_order=True)
    rows = streamguard.detect(both, logbook=[{"action": "replaced", "series": "b", "start": iso(cut)}])
    later = pl.col("timestamp").to_physical() >= cut
    assert rows.filter(later, series="b").equals(streamguard.detect(readings.filter(later)))
    assert rows.filter(series="c").equals(streamguard.detect(both.filter(series="c")))


def test_what_is_added_to_the_file_or_taken_from_it_between_runs_holds_from_the_next_reading(tmp_path):
    readings = stream(2).filter(series="b").unique("timestamp").sort("timestamp")
    entry = {"action": "faulty", "series": "b", "start": iso(START), "end": iso(START + 999 * MINUTE)}
    marks = []
    for part, logbook in enumerate([[], [entry], [entry], [], [entry]]):
        with StateFolder(tmp_path) as folder:
            folder.restore(engine := Engine(with_entries(load_settings({"logbook": logbook}))))
            marks.append(set(engine.process(readings.slice(100 * part, 100)).records["mark"].tolist()))
            folder.save(engine, {})
    assert marks == [{NO_MARK}, {MARK_FAULTY}, {MARK_FAULTY}, {NO_MARK}, {MARK_FAULTY}]


def test_a_monitor_in_python_keeps_its_notes_through_save_and_pickle(tmp_path):
    monitor = streamguard.Monitor()
    for step in range(200):
        monitor.update(20 + step % 3, START + step * MINUTE, "a")
    monitor.note("replaced", "a", note="new probe")
    monitor.save(tmp_path)
    for each in (pickle.loads(pickle.dumps(monitor)), streamguard.Monitor.load(tmp_path), monitor):
        assert [(entry["action"], entry["note"]) for entry in each.logbook()] == [("replaced", "new probe")]
        assert each.update(90, START + 200 * MINUTE, "a").status == "warmup"
