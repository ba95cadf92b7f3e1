"""An MQTT broker as a source and as a sink, on paho-mqtt."""

from streamguard.transports.mqtt.connections import Connections

__all__ = ["Connections"]
