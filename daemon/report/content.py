"""What a report says, as JSON values."""

from collections.abc import Iterable
from typing import Any

import orjson

from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.records import Record, fold
from plantwatch.daemon.engine.encoding import encode_rejects
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.replay.replay import Replayed
from plantwatch.daemon.report.replay_log import MonitorLog, ReplayLog
from plantwatch.daemon.web.views.monitor import alert_view, depth_view, plant_zone, summary_view
from plantwatch.daemon.web.views.plain import moment, plain
from plantwatch.daemon.web.views.sources import tags_view

MANY = 30  # monitors; with more, each brings less, so that the file still opens quickly
FEW_VERSIONS, FEW_SAMPLES = 5, 60
_WORST_FIRST = (False, None, True)


def report_content(replayed: Replayed, replay_log: ReplayLog) -> dict[str, Any]:
    config, runners = replayed.engine.config, replayed.engine.runners
    monitors = [
        _monitor(runner, replay_log.monitors[key], brief=len(runners) > MANY) for key, runner in runners.items()
    ]
    order = {name: place for place, name in enumerate(config.monitors)}
    monitors.sort(key=lambda one: (order[one["monitor"]], _rank(one)))
    histories = [log.history for log in replay_log.monitors.values() if log.history.count]
    return {
        "start": moment(min((history.times[0] for history in histories), default=None)),
        "end": moment(max((history.times[history.count - 1] for history in histories), default=None)),
        "timezone": plant_zone(config),
        "records": replayed.records.total(),
        "predictions": replayed.predictions,
        "alerts": replayed.alerts,
        "failed_fits": replayed.fits.total() - replayed.fits["ok"],
        "unreached": [name for name in config.monitors if all(one["monitor"] != name for one in monitors)],
        "monitors": monitors,
        "sources": [_source(name, replayed, replay_log) for name in config.used_sources],
    }


def _monitor(runner: MonitorRunner, log: MonitorLog, brief: bool) -> dict[str, Any]:
    view: dict[str, Any] = dict(summary_view(runner), **depth_view(runner, log.history), replayed=True)
    # An alert that is still open has been revised since it was announced.
    alerts = log.alerts | {alert.id: alert for alert in runner.monitor.memory.open_alerts.values()}
    view["alerts"] = [alert_view(alert) for alert in alerts.values() if alert.kind != "fault"]
    details = view["details"]
    if "labs" in details:
        details["labs"] = _with_earlier(details["labs"], _lab_results(log.labels, view["target"]), "time")
    if "episodes" in details:
        faults = (alert_view(alert) for alert in alerts.values() if alert.kind == "fault")
        details["episodes"] = _with_earlier(details["episodes"], map(_episode, faults), "id")
        details["labelled"] = _labelled(log.labels, getattr(runner.monitor.settings, "fault_field", "fault"))
    for version in view["versions"]:
        del version["evidence"]
    if brief:
        view["versions"] = [one for place, one in enumerate(view["versions"]) if place < FEW_VERSIONS or one["serving"]]
        details["samples"] = _fewer(details.get("samples") or {})
    return view


def _rank(view: dict[str, Any]) -> tuple[int, int, int, str]:
    """The worst verdict first, and then the most alerts."""
    alerts, asset = len(view["alerts"]) + len(view["details"].get("episodes", ())), view["asset"] or ""
    return _WORST_FIRST.index(view["verdict"]["better"]), -alerts, len(asset), asset


def _with_earlier(latest: list[dict[str, Any]], every: Iterable[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    """The monitor knows more about the latest ones."""
    known = {entry[key] for entry in latest}
    return [entry for entry in every if entry[key] not in known] + latest


def _standing(labels: Iterable[Record]) -> list[Record]:
    """After corrections and withdrawals."""
    last = {label.key or label.time: label for label in labels}
    return sorted((label for label in last.values() if not label.withdrawn), key=lambda label: label.time)


def _lab_results(labels: Iterable[Record], target: str) -> list[dict[str, Any]]:
    results = ({"time": label.time, "value": label.find(target)} for label in _standing(labels))
    return [plain(result) for result in results if isinstance(result["value"], int | float)]


def _labelled(labels: Iterable[Record], field: str) -> list[dict[str, Any]]:
    faults = (label for label in _standing(labels) if fold(as_text(label.find(field))) != "normal")
    return [plain({"start": label.time, "end": label.end or label.time}) for label in faults]


def _episode(alert: dict[str, Any]) -> dict[str, Any]:
    shared = {name: alert.get(name) for name in ("id", "fault", "tags", "directions", "cause")}
    return shared | {"start": alert["started"], "end": alert["time"]}


def _fewer(samples: dict[str, Any]) -> dict[str, Any]:
    """Lists of one length keep the same places, so each point keeps its class."""
    return {
        name: value[:: len(value) // FEW_SAMPLES + 1] if isinstance(value, list) else value
        for name, value in samples.items()
    }


def _source(name: str, replayed: Replayed, replay_log: ReplayLog) -> dict[str, Any]:
    engine = replayed.engine
    return {
        "source": name,
        "records": replayed.records[name],
        "rejected": {reason: count for (source, reason), count in replayed.rejects.items() if source == name},
        "rejects": [orjson.loads(line) for line in encode_rejects(replay_log.rejects[name], engine.config.sources)],
        **tags_view([engine.inputs.status(name)]),
    }
