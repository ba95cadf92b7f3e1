"""However a worker ends, the output is that of one clean run."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import polars as pl
import pytest
from kafka_rig import SAME_MEMBER, TREAT, by_series, sensors, side_by_side, slices, wait_for, without_repeats

from streamguard.cli import job, main
from streamguard.core.settings.loading import load_settings
from streamguard.core.vitals import Vitals
from streamguard.transports.kafka import batch_reader, sink
from streamguard.transports.kafka.client import LATEST, CommitPoint, Partition, RetriableError
from streamguard.transports.kafka.connections import connect
from streamguard.transports.kafka.options import client_options
from streamguard.transports.kafka.sink import Outbox, PlainCommits, TopicSink, Transactions


def test_killed_at_random_moments(rigs):
    readings = sensors(1000)
    side_by_side(partial(_kill_twenty_times, readings), rigs)
    for rig, delivery in rigs.items():
        rig.finish(*delivery, *TREAT, *SAME_MEMBER)
        rig.assert_as_clean_run(readings, *TREAT, repeats=not delivery)


def _kill_twenty_times(readings, rig, delivery):
    rig.create(rig.input, 3)
    dice = random.Random(7)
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


class Crash(BaseException):
    pass


def _is_manifest(_, topic, keys, *rest):
    return any(key and key.endswith(b"/manifest") for key in keys) and rest[0][0] is not None


def _is_deletion(_, topic, keys, values, *rest):
    return topic.startswith("streamguard-state") and None in values


def _fail_once(patch, rig, owner, method, moment, error, chosen=lambda *_: True):
    """Raise before or after the first chosen call that follows some output. Returns a list that then has an item."""
    real, write, wrote, fired = getattr(owner, method), TopicSink.write, [], []

    def writing(topic_sink, table):
        wrote.extend(table.head(1).rows())
        write(topic_sink, table)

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
        (commits, "commit", "before", RetriableError("The commit was refused.")),
        (commits, "commit", "after", RetriableError("The answer to the commit was lost.")),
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


@pytest.mark.parametrize(
    ("ending", "read"),
    [("jsonl", partial(pl.read_ndjson, infer_schema_length=None)), ("parquet", pl.read_parquet)],
    ids=["jsonl", "parquet"],
)
def test_a_file_sink_holds_all_that_was_committed_before_a_kill(rig, tmp_path, ending, read):
    rig.create(rig.input, 3)
    readings, output = sensors(200), tmp_path / f"rows.{ending}"
    first, second = slices(readings, 2)
    arguments = rig.alone("--consumer-group", rig.group, "-o", output, "--commit-every", "100ms", *SAME_MEMBER)
    rig.send_keyed(first)
    worker = rig.start(arguments)
    rig.wait_for_commit(len(first))
    worker.kill()
    # Parquet's latest rows may wait in its journal, from which the next run takes them.
    assert len(read(output)) == len(first) or output.with_suffix(".parquet.journal").stat().st_size
    rig.send_keyed(second)
    assert main([*arguments, "--stop-at-end"]) == 0
    columns = ["series", "value", "outlier", "status"]
    expected = pl.DataFrame(rig.clean_run(readings)[0], infer_schema_length=None)[columns]
    assert by_series(read(output)[columns].to_dicts()) == by_series(expected.to_dicts())


def test_a_full_disk_ends_the_run_with_no_offset_past_what_was_written(rig, capfd):
    rig.create(rig.input, 3)
    readings = sensors(200)
    first, second = slices(readings, 2)
    rig.send_keyed(first)
    rig.finish()
    rig.send([b"{"], keys=["s0"])
    rig.send_keyed(second)
    for output in ("-o", "--events", "--rejects"):
        assert main(rig.in_group("--stop-at-end", "--commit-every", "1m", output, "/dev/full")) == 1
        assert "/dev/full" in (said := capfd.readouterr().err) and "No space left" in said
        assert rig.committed() == len(first)
    rig.finish()
    assert by_series(without_repeats(rig.records(rig.rows))) == by_series(rig.clean_run(readings)[0])


def test_a_slow_sink_gets_batches_that_fit_in_a_transaction(rig, monkeypatch):
    monkeypatch.setattr(batch_reader, "_BATCH", (10_000, 100_000, 100_000))
    monkeypatch.setattr(batch_reader, "_BATCH_SECONDS", 0.001)  # so that any sink is slow
    sizes, write = [], TopicSink.write
    monkeypatch.setattr(
        TopicSink, "write", lambda topic_sink, table: sizes.append(len(table)) or write(topic_sink, table)
    )
    rig.create(rig.input)
    readings = sensors(500)
    rig.send(readings, stamps=[1] * len(readings))  # one millisecond, which must be cut
    rig.finish("--exactly-once")
    assert max(sizes) < len(readings) * 0.6 and sum(size > 100 for size in sizes) > 5
    rig.assert_as_clean_run(readings, repeats=False)


def test_a_frozen_broker_holds_the_writer_back_and_gets_everything_when_it_thaws(rig, broker):
    rig.create(rig.rows)
    sent, value = [], b"x" * (512 << 10)
    with closing(connect(rig.address, load_settings({"client": rig.client}))) as client, ThreadPoolExecutor() as pool:
        outbox = Outbox(client)
        outbox.send(rig.rows, [b"first"], [value])
        outbox.flush()
        broker.process.send_signal(signal.SIGSTOP)
        try:
            writing = pool.submit(lambda: [sent.append(outbox.send(rig.rows, [b"a"], [value])) for _ in range(160)])
            wait_for(lambda: len(sent) > 50, "the buffer to fill")
            time.sleep(0.5)
            assert len(sent) * len(value) <= 64 << 20
        finally:
            broker.process.send_signal(signal.SIGCONT)
        writing.result()
        outbox.flush()
        outbox.close()
        assert list(client.offsets([Partition(rig.rows, 0)], LATEST).values()) == [161]


def test_a_commit_that_waits_for_the_broker_says_so(monkeypatch, caplog):
    monkeypatch.setattr(sink, "_WARN_AFTER", 0.01)
    member = SimpleNamespace(commit=lambda _: wait_for(lambda: caplog.messages, "a warning"))
    PlainCommits().commit({Partition("in", 0): CommitPoint(1)}, member)
    assert caplog.messages == ["Kafka has yet to take the commit. The input is held back until it does."]


def test_a_former_member_cannot_commit_a_transaction(rig):
    rig.create(rig.input, 3)
    with (
        closing(connect(rig.address, load_settings({"client": rig.client}))) as client,
        closing(client.member(rig.group)) as member,
        closing(client.writer(rig.name)) as writer,
    ):
        member.subscribe([rig.input])
        wait_for(lambda: member.poll() and member.partitions(), "the partitions")
        member.consumer.unsubscribe()

        def has_left():
            member.poll()
            return not rig.admin.describe_consumer_groups([rig.group])[rig.group].result().members

        wait_for(has_left, "the member to leave")
        writer.begin()
        with pytest.raises(RetriableError):
            writer.commit({Partition(rig.input, 0): CommitPoint(1)}, member)
    assert rig.committed() == 0


def test_a_transaction_outlasts_the_wait_for_its_commit():
    assert int(client_options({}, commit_every=60)["transaction.timeout.ms"]) > 60_000


def test_a_failed_commit_is_forgotten_once_nothing_is_left_to_commit(rig, monkeypatch):
    rig.create(rig.input)
    rig.send(sensors(1))
    vitals = Vitals()
    monkeypatch.setattr(job, "Vitals", lambda: vitals)
    _fail_once(monkeypatch, rig, PlainCommits, "commit", "after", RetriableError("The answer was lost."))
    rig.finish()
    assert vitals.commits.failures == 1 and not vitals.commits.failing


def test_output_that_the_broker_refuses_ends_the_run_with_nothing_committed(rig, delivery, capfd):
    rig.create(rig.input, 3)
    rig.create(rig.rows, **{"max.message.bytes": "100"})
    rig.send_keyed(sensors(1))
    assert main(rig.in_group("--stop-at-end", *delivery)) == 1
    assert "large" in capfd.readouterr().err.lower()
    assert rig.committed() == 0
