"""Where bytes come from and go to: standard streams, files and Kafka."""
