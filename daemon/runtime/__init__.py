"""The running daemon: engines on their threads, their health and metrics, and the loop around Kafka."""
