"""Where bytes come from and go to: standard streams, files, Kafka, MQTT and Prometheus."""
