import numpy as np

from streamguard.cli import terminal
from streamguard.core.events import EVENT, named
from streamguard.core.records import ROWS, Batch, Output
from streamguard.formats.files import FilePosition

BLANK = named(np.zeros(1, EVENT), ["a"])[0]._replace(kind="additive", points=1)
STEP = [
    BLANK,
    BLANK._replace(kind="level_shift", severity="warning", points=9),
    BLANK._replace(kind="level_shift", severity="warning", points=20, closed=True),
]
SPIKE = [BLANK._replace(key=1), BLANK._replace(key=1, closed=True)]
UNFINISHED = [BLANK._replace(key=2, kind="stuck", severity="critical")]


def show(observer):
    for event in STEP + SPIKE + UNFINISHED:
        observer.see(Batch(), Output(ROWS.to_frame(), [event]))
    observer.close()


def test_live_lines_tell_only_news(capsys):
    show(terminal.EventLines(live=True))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[3] for line in lines] == ["additive", "level_shift", "level_shift", "additive", "stuck"]
    assert lines[1].endswith("(revised)")
    assert lines[2].endswith("(ended)")


def test_a_replay_has_one_line_for_each_event(capsys):
    show(terminal.EventLines(live=False))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[3] for line in lines] == ["level_shift", "additive", "stuck"]
    assert lines[2].endswith("(still open)")


def test_the_summary_counts_each_event_by_its_last_record():
    show(tally := terminal.RunSummary(shows_rejects=False))
    assert tally.summary(1).endswith("3 events (1 additive, 1 level_shift, 1 stuck), 2 alerts (1 warning, 1 critical).")


def test_the_bar_appears_only_on_a_long_replay_and_is_then_erased(capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    progress, batch = terminal.Progress(), Batch(position=FilePosition(25, 100))
    progress.see(batch, None)
    assert capsys.readouterr().err == ""
    now = 10
    progress.see(batch, None)
    progress.close()
    assert capsys.readouterr().err == "\r\x1b[K[#####...............]  25%  0 readings, 0 a second, 30 s left\r\x1b[K"
