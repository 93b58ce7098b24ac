"""What machines ask: /metrics, /healthz and /readyz."""

from flask import Blueprint, Response
from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from plantwatch.daemon.runtime.hub import Hub


def probes(hub: Hub) -> Blueprint:
    routes = Blueprint("probes", __name__)

    @routes.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(hub.metrics.registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @routes.get("/healthz")
    def healthz() -> Response:
        """Fails only for what a restart would cure. An outage of Kafka is not that."""
        stalled = hub.health.stalled()
        return _text([f"stalled: {', '.join(stalled)}" if stalled else "ok"], not stalled)

    @routes.get("/readyz")
    def readyz() -> Response:
        problems, stations = hub.health.problems(), list(hub.stations.values())
        ready = not any(problem.blocking for problem in problems)
        role = "standby" if not stations else "catching up" if any(s.catching_up for s in stations) else "serving"
        first = f"ready: {role}" if ready else "not ready"
        return _text([first, *(f"{problem.kind}: {problem.message}" for problem in problems)], ready)

    return routes


def _text(lines: list[str], well: bool) -> Response:
    return Response("\n".join(lines) + "\n", 200 if well else 503, {"X-Content-Type-Options": "nosniff"}, "text/plain")
