"""Keep watch on a thread of its own, whatever Kafka is doing: notice silence, and tell Alertmanager of alerts."""

import threading
from itertools import count
from typing import Self

from plantwatch.connectors.alertmanager import Firing, Notifier
from plantwatch.connectors.parsing.times import format_time
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.runtime.activity import Activity
from plantwatch.daemon.runtime.engines import Engines, is_shelved
from plantwatch.daemon.runtime.health import Health
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.settings.config import Config

ROUND = 0.5  # seconds
REVIEW_ROUNDS = 10  # a review looks at every asset


class Alerting:
    """The thread, as a context manager."""

    def __init__(self, config: Config, engines: Engines, health: Health, activity: Activity) -> None:
        self._engines, self._health, self._activity = engines, health, activity
        urls = [url.get_secret_value() for url in config.alertmanager.urls]
        self._plant, self._notifier = config.kafka.prefix, Notifier(urls, ca_file=config.alertmanager_ca_file)
        self._sent: dict[int, list[str]] = {}  # the ids of each shard's open alerts
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="alerting", daemon=True)

    def _watch(self) -> None:
        for turn in count():
            if self._stop.wait(ROUND):
                return
            self._health.beat("alerting", 600)
            if turn % REVIEW_ROUNDS == 0:
                self._activity.review(self._engines)
            if self._notifier.health:
                self._notify()

    def _notify(self) -> None:
        shards = dict(self._engines.by_shard)
        # A shard or an asset that has left takes its alerts along. They are still open, so they must not be resolved.
        gone = [one for number, ids in self._sent.items() if number not in shards for one in ids]
        firing = {number: self._engines.unshelved_alerts(shared) for number, shared in shards.items()}
        gone += [
            one for number, shared in shards.items() for one in self._sent.get(number, ()) if one in shared.handed_over
        ]
        self._notifier.forget(gone)
        self._sent = {number: [alert.id for alert in alerts] for number, alerts in firing.items()}
        self._notifier.update(
            [as_firing(alert, self._plant) for alerts in firing.values() for alert in alerts],
            [as_firing(alert, self._plant) for shared in shards.values() for alert in self._missed(shared)],
        )
        for member in self._notifier.health:
            problem = f"Alertmanager at {member.member} takes no alerts: {member.error}"
            self._health.set("alertmanager", member.member, problem if member.up is False else None, quietly=True)

    def _missed(self, shared: SharedEngine) -> list[Alert]:
        """The episodes that have ended without any member hearing of them. The shard may forget the others."""
        with shared.view() as engine:
            ended = {one.id: (one, engine.runners.get((one.monitor, one.asset))) for one in engine.undelivered}
            done = [
                name
                for name, (one, runner) in ended.items()
                if self._notifier.has_sent(name) or is_shelved(one, runner)
            ]
        if done and not shared.closed:
            shared.mark_delivered(done)
        return [alert for name, (alert, _) in ended.items() if name not in done]

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(5)
        self._notifier.close()


def as_firing(alert: Alert, plant: str) -> Firing:
    ended = None if alert.state == "firing" else format_time(alert.time)
    labels = {
        "alertname": "Plant" + alert.kind.title().replace("_", ""),
        "plant": plant,
        "monitor": alert.monitor,
        "asset": alert.asset or "",
        "priority": alert.priority,
    }
    annotations = {
        "summary": alert.summary if ended is None else f"Delivered late; it ended at {ended}. {alert.summary}",
        "fault": alert.fault or "",
        "tags": ", ".join(alert.tags),
        "advice": alert.advice or "",
        "started": format_time(alert.started),
        "ended": ended or "",
    }
    return Firing(alert.id, labels, annotations)
