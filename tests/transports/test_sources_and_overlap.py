from threading import Event

import polars as pl
import pytest

from streamguard.core.records import TIME, Batch
from streamguard.transports import playback
from streamguard.transports.overlap import ReadAhead, WriteBehind
from streamguard.transports.playback import Playback, paced


def table(rows, mark=0):
    return pl.select(value=pl.repeat(mark, rows))


def test_reading_ahead_keeps_the_order_and_stays_close():
    taken = []

    def batches():
        for number, size in enumerate([5000, 5000, 1, 0, 5000, 1, 1, 1, 5000, 5000]):
            taken.append(number)
            yield Batch(table(size), position=number)

    source = ReadAhead(Playback(batches(), Event()))
    for number in range(10):
        assert source.read().position == number
        assert len(taken) <= number + 3
    assert source.read() is None
    source.close()


def test_batches_read_before_a_failure_come_before_it():
    def batches():
        yield from [Batch(table(5000))] * 2
        raise OSError("gone")

    source = ReadAhead(Playback(batches(), Event()))
    assert [len(source.read().readings) for _ in range(2)] == [5000, 5000]
    with pytest.raises(OSError, match="gone"):
        source.read()
    source.close()


def test_a_backlog_of_many_series_comes_in_larger_batches_and_loses_nothing_to_a_failure():
    def batches():
        yield from (Batch(table(5000), position=number, caught_up=number == 4) for number in range(7))
        raise OSError("gone")

    source = ReadAhead(Playback(batches(), Event()), series=range(2000))
    read = [source.read() for _ in range(3)]
    assert [(len(batch.readings), batch.position) for batch in read] == [(20_000, 3), (5000, 4), (10_000, 6)]
    with pytest.raises(OSError, match="gone"):
        source.read()
    source.close()


class Recorder:
    def __init__(self):
        self.calls = []

    def write(self, table):
        if table["value"][0] < 0:
            raise OSError("full")
        self.calls.append(table["value"][0])

    def confirm(self):
        self.calls.append("confirm")

    def close(self, success):
        self.calls.append(success)


def test_writing_behind_keeps_the_order_and_confirms_last():
    sink = WriteBehind(recorder := Recorder())
    for mark, size in enumerate([5000, 5000, 1, 5000, 5000, 5000]):
        sink.write(table(size, mark))
    sink.confirm()
    sink.close(True)
    assert recorder.calls == [0, 1, 2, 3, 4, 5, "confirm", True]


@pytest.mark.parametrize("ending", [WriteBehind.confirm, lambda sink: sink.close(True)])
def test_nothing_is_written_or_confirmed_after_a_failed_write(ending):
    sink = WriteBehind(recorder := Recorder())
    sink.write(table(5000, -1))
    sink.write(table(5000, 1))
    with pytest.raises(OSError, match="full"):
        ending(sink)
    assert recorder.calls in ([], [False])


class Clock(Event):
    """A stop flag whose waits take no real time."""

    now = 100.0

    def wait(self, seconds):
        self.now += max(seconds, 1e-9)


def timed(seconds, position):
    return Batch(pl.DataFrame({"timestamp": (pl.Series(seconds, dtype=pl.Int64) * 10**9).cast(TIME)}), [], position)


def test_a_paced_reading_comes_when_it_is_due_whatever_odd_times_are_near(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(playback.time, "monotonic", lambda: clock.now)
    batches = [timed([None, 1000, 1000, 1010, 4 * 10**9, 1020, 1040], 1), timed([], 2), timed([7, 1100], 3)]
    pieces = [(batch, clock.now - 100) for batch in paced(batches, 10, clock)]
    assert [round(when) for batch, when in pieces for _ in batch.readings.rows()] == [0, 0, 0, 1, 2, 2, 4, 4, 10]
    assert [batch.position for batch, _ in pieces if batch.position] == [1, 2, 3]


@pytest.mark.parametrize(("keeps_position", "rest"), [(False, 0), (True, 2)])
def test_a_stop_finishes_a_paced_batch_only_where_its_position_is_kept(keeps_position, rest):
    stop = Event()
    source = Playback(paced([timed([0, 1000, 2000], 1), timed([3000], 2)], 1, stop), stop, keeps_position)
    assert len(source.read().readings) == 1
    stop.set()
    assert sum(len(batch.readings) for batch in iter(source.read, None)) == rest
    assert not source.complete
