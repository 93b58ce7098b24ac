"""Keep watch on a thread of its own, whatever Kafka is doing: notice silence, and tell Alertmanager of open alerts."""

import logging
import threading
from typing import Self

from plantwatch.connectors.alertmanager import Firing, Notifier
from plantwatch.connectors.parsing.times import format_time
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.runtime.hub import Hub

log = logging.getLogger(__name__)
ROUND = 0.5  # seconds


class Alerting:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._stop = hub, threading.Event()
        self._urls = [url.get_secret_value() for url in hub.config.alertmanager.urls]
        self._notifier = Notifier(self._urls)
        self._shards: set[int] = set()
        self._thread = threading.Thread(target=self._watch, name="alerting", daemon=True)

    def _watch(self) -> None:
        while not self._stop.wait(ROUND):
            self._hub.health.beat("alerting", 600)
            self._hub.review()
            if self._urls:
                self._notify()

    def _notify(self) -> None:
        hub = self._hub
        shards, alerts = set(hub.stations), hub.unshelved_alerts()
        if (self._shards | shards) - set(hub.stations):
            # A shard that has left takes its alerts along. They are still open, so this instance must not resolve them.
            self._notifier.close()
            self._notifier = Notifier(self._urls)
        self._shards = shards
        self._notifier.update(as_firing(alert, hub.config.kafka.prefix) for alert in alerts)
        for member in self._notifier.health:
            problem = f"Alertmanager at {member.member} takes no alerts: {member.error}"
            hub.health.set("alertmanager", member.member, problem if member.up is False else None, quietly=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(5)
        self._notifier.close()


def as_firing(alert: Alert, plant: str) -> Firing:
    labels = {
        "alertname": "Plant" + alert.kind.title().replace("_", ""),
        "plant": plant,
        "monitor": alert.monitor,
        "asset": alert.asset or "",
        "priority": alert.priority,
    }
    annotations = {
        "summary": alert.summary,
        "fault": alert.fault or "",
        "tags": ", ".join(alert.tags),
        "advice": alert.advice or "",
        "started": format_time(alert.started),
    }
    return Firing(alert.id, labels, annotations)
