"""Faults of kafka-python, which its adapter must mend. Each test fails with the library as it comes."""

import logging
import threading
import time
from contextlib import closing

import pytest
from kafka.errors import KafkaConnectionError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.sender import Sender
from kafka.producer.transaction_manager import TransactionManager
from kafka_rig import Rig, wait_for

from streamguard.core.settings.loading import load_settings
from streamguard.transports.kafka.client import RetriableError
from streamguard.transports.kafka.connections import connect


@pytest.fixture
def rig(broker, tmp_path):
    rig = Rig(broker, "kafka-python", tmp_path)
    rig.create(rig.rows)
    return rig


def _client(rig):
    return closing(connect(rig.address, load_settings({"client": rig.client})))


def _hold_every_batch(monkeypatch):
    """As when the producer has lost track of a partition in its transaction."""
    monkeypatch.setattr(TransactionManager, "is_send_to_partition_allowed", lambda *_: False)


def test_a_transaction_that_begins_while_its_coordinator_is_away_goes_on_when_that_is_back(rig, monkeypatch):
    outage, await_ready = [KafkaConnectionError("Node not ready")], KafkaNetClient.await_ready

    def away_once(*arguments, **keywords):
        if outage:
            raise outage.pop()
        return await_ready(*arguments, **keywords)

    with _client(rig) as client, closing(client.writer(rig.name)) as writer:
        monkeypatch.setattr(KafkaNetClient, "await_ready", away_once)
        writer.begin()
        writer.send(rig.rows, [b"key"], [b"value"])
        assert writer.flush(60) and not outage
        writer.commit({}, None)
    rig.wait_for_transactions(rig.rows)
    assert [message.value() for message in rig.messages(rig.rows)] == [b"value"]


def test_a_transaction_that_stalls_fails_when_its_time_is_up(rig, monkeypatch):
    expired = ProducerBatch.has_reached_delivery_timeout

    def expired_a_minute_later(batch, timeout_ms, now=None):
        return expired(batch, timeout_ms, time.monotonic() + 60)

    with _client(rig) as client, closing(client.writer(rig.name)) as writer:
        monkeypatch.setattr(ProducerBatch, "has_reached_delivery_timeout", expired_a_minute_later)
        _hold_every_batch(monkeypatch)
        writer.begin()
        with pytest.raises(RetriableError):
            writer.send(rig.rows, [b"key"], [b"value"])
            writer.flush(60)


def test_closing_ends_the_thread_of_a_writer_with_undelivered_messages(rig, monkeypatch):
    others = set(threading.enumerate())
    with _client(rig) as client, closing(client.writer()) as writer:
        (sender,) = (thread for thread in set(threading.enumerate()) - others if isinstance(thread, Sender))
        _hold_every_batch(monkeypatch)
        writer.send(rig.rows, [b"key"], [b"value"])
    wait_for(lambda: not sender.is_alive(), "the sender's thread to end")


def test_a_try_that_the_deadline_cuts_short_does_not_hide_why_the_others_failed(rig):
    with _client(rig) as client, pytest.raises(RetriableError, match="Invalid password"), client.translating_errors():
        for cause in ("Invalid password", KafkaTimeoutError("Timeout during ApiVersions check")):
            logging.getLogger("kafka.net").error("%s: Connection lost: %s", "<node>", cause)
        raise KafkaTimeoutError
