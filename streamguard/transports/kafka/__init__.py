"""Kafka as a source, a sink, and the place where a consumer group keeps its state.

- `client` is the interface to a Kafka library, which `confluent` and `kafka_python` implement.
- `batch_reader` fetches, merges (`merge`) and decodes messages. `standalone` uses it without a consumer group.
- `worker` uses it within one, and commits. `state_manager` saves and restores state through `snapshot_store`.
- `affinity` tracks which partition each series comes from, and `claims` compares that between workers.
"""

from streamguard.transports.kafka.connections import Connections

__all__ = ["Connections"]
