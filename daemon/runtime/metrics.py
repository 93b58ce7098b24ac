"""Prometheus metrics. Tags are never labels, and only so many assets are, so no input can multiply the series."""

import hashlib
from collections import Counter as Tally
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.encoding import STATUSES
from plantwatch.daemon.engine.fit_outcome import OUTCOMES
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.runtime.health import KINDS
from plantwatch.daemon.settings.types import format_duration
from plantwatch.models.rows import Answers

if TYPE_CHECKING:
    from plantwatch.daemon.runtime.hub import Hub

LONGEST_LABEL = 80
MOST_HORIZONS = 6  # of one forecast, spread over all that it has

_SLOT = ("monitor", "asset")
GAUGES: dict[str, tuple[str, tuple[str, ...]]] = {
    "ready": ("1 while /readyz answers 200.", ()),
    "problems": ("Problems now, as /readyz lists them.", ("kind",)),
    "shards": ("Shards that this instance serves; 0 on a standby.", ()),
    "catching_up": ("1 during the first pass through history.", ()),
    "fits_waiting": ("Fits queued for a trainer.", ()),
    "lag_records": ("Offsets not yet read.", ("source",)),
    "last_record_timestamp_seconds": ("The latest record's own time.", ("source",)),
    "last_arrival_timestamp_seconds": ("When the latest record was read.", ("source",)),
    "assets": (
        "Assets by the status of their latest prediction, those without series included.",
        ("monitor", "status"),
    ),
    "open_alerts": ("Alerts firing, over all assets.", ("monitor",)),
    "status": ("Of the latest prediction: 0 good, 1 uncertain, 2 bad.", _SLOT),
    "prediction_timestamp_seconds": ("The time of the latest row answered.", _SLOT),
    "prediction": ("The latest estimate or forecast.", (*_SLOT, "horizon")),
    "prediction_low": ("The lower end of its 90 % interval.", (*_SLOT, "horizon")),
    "prediction_high": ("The upper end of its 90 % interval.", (*_SLOT, "horizon")),
    "alarm": ("1 while a fault monitor is in alarm.", _SLOT),
    "score": ("A fault monitor's latest score.", _SLOT),
    "error": ("Recent error on real labels, predicted before they arrived.", _SLOT),
    "naive_error": ("The same for the naive method.", _SLOT),
    "labels": ("Labels learned.", _SLOT),
    "buffer_samples": ("Real samples in the buffer.", _SLOT),
    "virtual_samples": ("Virtual samples behind the serving version.", _SLOT),
    "model_version": ("The serving version.", _SLOT),
    "model_timestamp_seconds": ("The row time at which the serving version was made.", _SLOT),
}
_BY_HORIZON = {"prediction": "value", "prediction_low": "low", "prediction_high": "high"}


class Metrics(Collector):
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub
        self._assets: set[str] = set()  # those with series of their own
        self.registry = CollectorRegistry(auto_describe=False)
        disable_created_metrics()
        ProcessCollector(namespace="plantwatch", registry=self.registry)
        self.registry.register(self)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="plantwatch", registry=self.registry)

        self._records = counter("records", "Records read.", "source")
        self._rejected = counter("rejected", "Records rejected.", "source", "reason")
        self._predictions = counter("predictions", "Predictions published.", "monitor", "status")
        self._alerts = counter("alerts", "Alerts raised.", "monitor")
        self._fits = counter("fits", "Fits, by how they ended.", "monitor", "outcome")
        self.commits = counter("commits", "Kafka transactions committed.")
        self.recoveries = counter("recoveries", "Times that a shard was opened from stored state.")
        self._durations = Histogram(
            "plantwatch_fit_duration_seconds",
            "CPU time of a fit.",
            ["monitor"],
            buckets=(0.1, 0.3, 1, 3, 10, 30, 100, 300),
            registry=self.registry,
        )
        for source in hub.sources:
            self._records.labels(source)
            self._rejected.labels(source, "malformed")
        for monitor in hub.config.monitors:
            self._alerts.labels(monitor)
            self._durations.labels(monitor)
            for status in STATUSES:
                self._predictions.labels(monitor, status)
            for outcome in OUTCOMES:
                self._fits.labels(monitor, outcome)

    def count(self, output: Output) -> None:
        for source, count in output.records.items():
            self._records.labels(source).inc(count)
        for labels, count in Tally((reject.source, reject.reason) for reject in output.rejects).items():
            self._rejected.labels(*labels).inc(count)
        predictions: Tally[tuple[str, str]] = Tally()
        for block in output.predictions:
            for status, count in zip(STATUSES, _status_counts(block.answers)):
                predictions[block.monitor, status] += count
        for labels, count in predictions.items():
            self._predictions.labels(*labels).inc(count)
        for alert in output.alerts:
            if alert.state == "firing":
                self._alerts.labels(alert.monitor).inc()
        for monitor, outcome in output.fits:
            self._fits.labels(monitor, outcome.outcome).inc()
            self._durations.labels(monitor).observe(outcome.seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"plantwatch_{name}", *GAUGES[name][:1], labels=GAUGES[name][1]) for name in GAUGES
        }
        # By labels, as an asset that has moved to another partition is in two shards for a while.
        samples = {(name, labels): value for name, labels, value in (*self._daemon_samples(), *self._monitor_samples())}
        for (name, labels), value in samples.items():
            if value is not None and value == value:
                families[name].add_metric(labels, float(value))
        return iter(families.values())

    def _daemon_samples(self) -> Iterator[tuple[str, tuple[str, ...], float | None]]:
        hub = self._hub
        stations, problems = list(hub.stations.values()), Tally(problem.kind for problem in hub.health.problems())
        yield "ready", (), hub.health.ready
        yield "shards", (), sum(not station.closed for station in stations)
        yield "catching_up", (), any(station.catching_up for station in stations)
        yield "fits_waiting", (), len(hub.fits)
        for kind in KINDS:
            yield "problems", (kind,), problems[kind]
        for name, activity in hub.sources.items():
            yield "lag_records", (name,), sum(station.lag.get(name, 0) for station in stations)
            yield "last_record_timestamp_seconds", (name,), activity.last_time and activity.last_time / SECOND
            yield "last_arrival_timestamp_seconds", (name,), activity.last_arrival

    def _monitor_samples(self) -> Iterator[tuple[str, tuple[str, ...], float | None]]:
        monitors = self._hub.config.monitors
        statuses = {(monitor, status): 0 for monitor in monitors for status in STATUSES}
        alerts = dict.fromkeys(monitors, 0)
        for _, slot in self._hub.slots():
            monitor, latest = slot.monitor, slot.state.trail.latest()
            status = max((entry["status"] for entry in latest), key=STATUSES.index, default="bad")
            statuses[monitor.name, status] += 1
            alerts[monitor.name] += len(monitor.memory.open_alerts)
            if monitor.asset is not None and len(self._assets) < self._hub.config.http.max_series_assets:
                self._assets.add(monitor.asset)
            if monitor.asset is None or monitor.asset in self._assets:
                labels = monitor.name, _short(monitor.asset or "")
                yield "status", labels, STATUSES.index(status)
                yield from ((name, labels + more, value) for name, more, value in _slot_samples(slot, latest))
        yield from (("assets", labels, count) for labels, count in statuses.items())
        yield from (("open_alerts", (monitor,), count) for monitor, count in alerts.items())


def _slot_samples(slot: MonitorRunner, latest: list[dict]) -> Iterator[tuple[str, tuple[str, ...], float | None]]:
    readout, memory = slot.monitor.readout(), slot.monitor.memory
    yield "error", (), readout.error
    yield "naive_error", (), readout.naive_error
    yield "labels", (), readout.labels
    yield "buffer_samples", (), readout.real_samples
    yield "prediction_timestamp_seconds", (), memory.clock and memory.clock / SECOND
    version = memory.versions.serving
    yield "virtual_samples", (), version.virtual_samples if version else 0
    if version:
        yield "model_version", (), version.number
        yield "model_timestamp_seconds", (), version.time / SECOND
    for place in set(np.linspace(0, len(latest) - 1, min(len(latest), MOST_HORIZONS)).round().astype(int).tolist()):
        entry = latest[place]
        horizon = format_duration(entry["target_time"] - entry["time"]) if "target_time" in entry else ""
        yield from ((name, (horizon,), entry.get(column)) for name, column in _BY_HORIZON.items())
        yield from ((name, (), entry.get(name)) for name in ("alarm", "score"))


def _status_counts(answers: Answers) -> tuple[int, int, int]:
    good = answers.answered
    for doubted in answers.doubts.values():
        good = good & ~doubted
    answered, sure = int(np.count_nonzero(answers.answered)), int(np.count_nonzero(good))
    return sure, answered - sure, len(good) - answered


def _short(name: str) -> str:
    if len(name) <= LONGEST_LABEL:
        return name
    return f"{name[: LONGEST_LABEL - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"
