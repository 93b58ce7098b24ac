"""Bytes to records and back: Kafka, files, wire formats and Alertmanager. Knows no model."""
