"""The HTTP server: probes, metrics, the status page and its API."""
