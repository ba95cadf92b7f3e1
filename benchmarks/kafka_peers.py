"""The programs that `benchmarks.kafka` and `benchmarks.avro` compare with. Each runs until it is killed."""

AVRO = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "series", "type": "string"},
        {"name": "value", "type": "double"},
    ],
}


def quix(address, source, sink, folder):
    """A rolling z-score for each key. Exponential weights keep the state to three numbers, the cheapest there is."""
    from quixstreams import Application

    def score(message, state):
        count, mean, variance = state.get("moments", (0, 0.0, 0.0))
        error, weight = message["value"] - mean, 1 / min(count + 1, 50)
        z = abs(error) / variance**0.5 if variance else None
        state.set("moments", (count + 1, mean + weight * error, (1 - weight) * (variance + weight * error**2)))
        return {**message, "expected": mean, "score": z, "outlier": z is not None and z > 3}

    app = Application(address, consumer_group=sink, auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR")
    app.dataframe(app.topic(source)).apply(score, stateful=True).to_topic(app.topic(sink))
    app.run()


def bare(address, source, sink, _folder):
    """kafka-python passing messages on unread, tuned as streamguard tunes it."""
    import gc

    from kafka import KafkaConsumer, KafkaProducer

    gc.set_threshold(100_000)
    both = {"bootstrap_servers": address, "metrics_enabled": False}
    consumer = KafkaConsumer(source, group_id=sink, auto_offset_reset="earliest", max_poll_records=20_000, **both)
    producer = KafkaProducer(batch_size=256 << 10, **both)
    consumer.topics()
    while True:
        for messages in consumer.poll(1000).values():
            for message in messages:
                producer.send(sink, message.value, message.key)


def avro_and_river(address, source, sink, _folder):
    """Avro in and JSON out, with a rolling Gaussian score for each series. It fetches in bulk, as streamguard does."""
    import io
    from collections import defaultdict

    import fastavro
    import orjson
    from confluent_kafka import Consumer, Producer
    from river import anomaly

    config = {"bootstrap.servers": address, "log_level": 0}
    consumer = Consumer(config | {"group.id": sink, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10})
    producer, schema = Producer(config | {"delivery.report.only.error": True}), fastavro.parse_schema(AVRO)
    scorers = defaultdict(lambda: anomaly.GaussianScorer(window_size=288))
    consumer.subscribe([source])
    while True:
        for message in consumer.consume(10_000, 0.1):
            reading = fastavro.schemaless_reader(io.BytesIO(message.value()[5:]), schema)
            scorer = scorers[reading["series"]]
            reading["score"] = scorer.score_one(None, reading["value"])
            scorer.learn_one(None, reading["value"])
            producer.produce(sink, orjson.dumps(reading), message.key())
        while len(producer) > 50_000:
            producer.poll(0.01)
