"""A source without a consumer group: it reads every partition, and leaves no trace on the cluster."""

from streamguard.core.records import Batch
from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.batch_reader import BatchReader
from streamguard.transports.kafka.client import RetriableError
from streamguard.transports.kafka.topics import Topics


class StandaloneConsumer:
    def __init__(self, topics: Topics, engine: Engine, vitals: Vitals) -> None:
        self._topics, self._batches = topics, BatchReader(topics, engine, vitals)
        self._partitions = topics.partitions
        self._batches.open(topics.start_of(self._partitions))

    def read(self) -> Batch | None:
        if self._batches.finished:
            return None
        self._topics.look_now_and_then()
        if self._topics.partitions != self._partitions:
            try:
                self._follow_topics()
            except RetriableError as error:
                self._batches.lost_contact(error)
        self._batches.cuts.clear()  # nothing will be rerun
        return self._batches.read()

    def close(self) -> None:
        self._batches.close()
        self._topics.client.close()

    def _follow_topics(self) -> None:
        partitions, done = self._topics.partitions, self._batches.done()
        start = self._topics.start_of(set(partitions) - set(done)) | done
        self._batches.open({partition: start[partition] for partition in partitions})
        self._partitions = partitions
