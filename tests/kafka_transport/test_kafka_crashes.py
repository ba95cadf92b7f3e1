"""However a worker ends, the output is that of one clean run."""

import random
import time

import pytest
from kafka_rig import by_series, lines, sensors, slices, without_repeats

from streamguard.cli import main
from streamguard.transports.kafka.client import Interrupted
from streamguard.transports.kafka.sink import Outbox, PlainCommits, TopicSink, Transactions

TREAT = ("--treat", "linear")  # holds rows back, which must then travel in the state
SAME_MEMBER = ("--kafka", "group.instance.id=only")  # a successor need not wait for a session to time out


def test_killed_at_random_moments(rig, delivery):
    rig.create(rig.input, 3)
    readings, dice = sensors(1000), random.Random(7)
    options = (*delivery, *TREAT, *SAME_MEMBER, "--state-every", "200ms")
    for life, part in enumerate(slices(readings, 20)):
        worker = rig.start(rig.in_group(*options))
        first, *bursts = slices(part, dice.randint(2, 8))
        rig.send_keyed(first)
        if life % 4 == 0:  # however slow the machine, some die at work
            rig.wait_for_commit(life * len(part) + len(first))
        elif life % 4 != 3:  # and some while they start or restore
            worker.wait_to_say("Reading 3 of 3")
        for burst in bursts:
            time.sleep(dice.uniform(0, 0.12))
            rig.send_keyed(burst)
        time.sleep(dice.uniform(0, 0.05))
        worker.kill()
    rig.finish(*options)
    rig.assert_as_clean_run(readings, *TREAT, repeats=not delivery)


class Crash(BaseException):
    pass


def _is_manifest(_, topic, keys, *rest):
    return any(key and key.endswith(b"/manifest") for key in keys) and rest[0][0] is not None


def _is_deletion(_, topic, keys, values, *rest):
    return topic.startswith("streamguard-state") and None in values


def _fail_once(patch, rig, owner, method, moment, error, chosen=lambda *_: True):
    """Raise before or after the first chosen call that follows some output. Returns a list that then has an item."""
    real, write, wrote, fired = getattr(owner, method), TopicSink.write, [], []

    def writing(sink, table):
        wrote.extend(table.head(1).rows())
        write(sink, table)

    def failing(*arguments):
        if not wrote or fired or not chosen(*arguments):
            return real(*arguments)
        if moment == "after":
            real(*arguments)
        fired.append(method)
        raise error

    patch.setattr(TopicSink, "write", writing)
    patch.setattr(owner, method, failing)
    return fired


def test_a_failure_at_each_step_of_the_commit(rig, delivery, monkeypatch):
    commits = Transactions if delivery else PlainCommits
    steps = [
        (TopicSink, "confirm", "before", Crash()),
        (commits, "commit", "before", Crash()),
        (commits, "commit", "after", Crash()),
        (Outbox, "send", "before", Crash(), _is_manifest),
        (Outbox, "send", "before", Crash(), _is_deletion),
        (Outbox, "send", "after", Crash(), _is_deletion),
        (commits, "commit", "before", Interrupted("The commit was refused.")),
        (commits, "commit", "after", Interrupted("The answer to the commit was lost.")),
    ]
    rig.create(rig.input, 3)
    readings = sensors(800)
    for step, part in zip(steps, slices(readings, len(steps)), strict=True):
        rig.send_keyed(part)
        arguments = rig.in_group("--stop-at-end", *delivery, *TREAT)
        with monkeypatch.context() as patch:
            fired = _fail_once(patch, rig, *step)
            if isinstance(step[3], Crash):
                with pytest.raises(Crash):
                    main(arguments)
            else:
                assert main(arguments) == 0
        assert fired
    rig.finish(*delivery, *TREAT)
    rig.assert_as_clean_run(readings, *TREAT, repeats=not delivery)


def test_a_file_sink_holds_all_that_was_committed_before_a_kill(rig, tmp_path):
    rig.create(rig.input, 3)
    readings, output = sensors(200), tmp_path / "rows.jsonl"
    first, second = slices(readings, 2)
    arguments = rig.alone("--consumer-group", rig.group, "-o", output, "--commit-every", "100ms", *SAME_MEMBER)
    rig.send_keyed(first)
    worker = rig.start(arguments)
    rig.wait_for_commit(len(first))
    worker.kill()
    assert len(lines(output)) == len(first)
    rig.send_keyed(second)
    assert main([*arguments, "--stop-at-end"]) == 0
    assert by_series(without_repeats(lines(output))) == by_series(rig.clean_run(readings)[0])


def test_output_that_the_broker_refuses_ends_the_run_with_nothing_committed(rig, delivery, capfd):
    rig.create(rig.input, 3)
    rig.create(rig.rows, **{"max.message.bytes": "100"})
    rig.send_keyed(sensors(1))
    assert main(rig.in_group("--stop-at-end", *delivery)) == 1
    assert "large" in capfd.readouterr().err.lower()
    assert rig.committed() == 0
