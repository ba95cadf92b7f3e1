"""The programs that `benchmarks.kafka` compares with. Each runs until it is killed."""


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
