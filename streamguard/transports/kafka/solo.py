"""A source without a consumer group: it reads every partition, and leaves no trace on the cluster."""

from streamguard.core.records import Batch
from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.client import Interrupted
from streamguard.transports.kafka.feed import Feed
from streamguard.transports.kafka.topics import Topics


class Solo:
    def __init__(self, topics: Topics, engine: Engine, vitals: Vitals) -> None:
        self._topics, self._feed = topics, Feed(topics, engine, vitals)
        self._partitions = topics.partitions
        self._feed.open(topics.start_of(self._partitions))

    def read(self) -> Batch | None:
        if self._feed.finished:
            return None
        self._topics.look_now_and_then()
        if self._topics.partitions != self._partitions:
            try:
                self._follow_topics()
            except Interrupted as error:
                self._feed.lost_contact(error)
        self._feed.cuts.clear()  # nothing will be rerun
        return self._feed.read()

    def close(self) -> None:
        self._feed.close()
        self._topics.client.close()

    def _follow_topics(self) -> None:
        partitions, done = self._topics.partitions, self._feed.done()
        start = self._topics.start_of(set(partitions) - set(done)) | done
        self._feed.open({partition: start[partition] for partition in partitions})
        self._partitions = partitions
