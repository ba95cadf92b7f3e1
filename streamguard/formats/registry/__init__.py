"""Messages in a schema registry's wire format: a zero byte, the id of a schema, and Avro, Protobuf or JSON."""

from streamguard.formats.registry.decoder import RegistryDecoder, advise_registry
from streamguard.formats.registry.schema import Schema

__all__ = ["RegistryDecoder", "Schema", "advise_registry"]
