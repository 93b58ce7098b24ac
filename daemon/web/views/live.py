"""The running daemon: its health, its monitors in order of urgency, and what operators have done."""

import time
from collections import Counter
from typing import Any

from plantwatch.connectors.records import SECOND, fold
from plantwatch.daemon.engine.actions import Action
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.runtime.shared_engine import SharedEngine, briefly
from plantwatch.daemon.web.token import token_path
from plantwatch.daemon.web.views.attention import STATES, Attention
from plantwatch.daemon.web.views.monitor import alert_view, depth_view, plant_zone, summary_view
from plantwatch.daemon.web.views.plain import moment, plain
from plantwatch.daemon.web.views.series import spark


def daemon_view(hub: Hub) -> dict[str, Any]:
    stations = list(hub.stations.values())
    alerted = [
        (one, slot) for one in stations for slot in list(one.engine.slots.values()) if slot.monitor.memory.open_alerts
    ]
    catching_up = any(station.catching_up for station in stations)
    return {
        "name": hub.config.kafka.prefix,
        "now": _wall(time.time()),
        "started": _wall(hub.started),
        "time": moment(max((station.engine.state.clock for station in stations), default=0) or None),
        "timezone": plant_zone(hub.config),
        "role": "standby" if not stations else "catching_up" if catching_up else "serving",
        "alarms": sum(_condition(hub, slot).state == "alarm" for _, slot in briefly(alerted)),
        "token_file": None if hub.config.http.token else str(token_path(hub.config).absolute()),
        "ready": hub.health.ready,
        "problems": [
            {"kind": one.kind, "message": one.message, "since": _wall(one.since), "blocking": one.blocking}
            for one in hub.health.problems()
        ],
    }


def overview(hub: Hub, monitor: str | None, state: str | None, search: str, limit: int) -> dict[str, Any]:
    """The `limit` most urgent of the monitors that match, and counts of them all."""
    counts = {name: Counter(dict.fromkeys(STATES, 0)) for name in hub.config.monitors}
    words, matching = fold(search).split(), []
    for station, slot in hub.slots():
        condition, name, asset = _condition(hub, slot), slot.monitor.name, slot.monitor.asset or ""
        counts[name][condition.state] += 1
        text = fold(" ".join((name, asset, *(alert.summary for alert in condition.alerts)))) if words else ""
        if monitor in (None, name) and state in (None, condition.state) and all(word in text for word in words):
            # By length first, so that pump 9 comes before pump 10.
            matching.append(((condition.urgency, name, len(asset), asset), station, slot))
    matching.sort(key=lambda entry: entry[0])
    shown = briefly([(station, slot) for _, station, slot in matching[:limit]])
    return {
        "counts": {name: {"kind": hub.config.monitors[name].kind, **counts[name]} for name in counts},
        "matching": len(matching),
        "monitors": [_row_view(hub, slot) for _, slot in shown],
    }


def monitor_view(hub: Hub, station: SharedEngine, slot: MonitorRunner) -> dict[str, Any]:
    """The caller holds the station still."""
    key = slot.monitor.name, slot.monitor.asset
    own = [action for action in station.engine.state.actions if (action.monitor, action.asset) == key]
    return {
        **_now_view(hub, slot),
        **depth_view(slot, slot.state.trail),
        "training": slot.state.fitting or slot.wants_fit,
        "actions": [_action_view(action) for action in reversed(own)],
    }


def action_log(hub: Hub) -> list[dict[str, Any]]:
    """The latest first."""
    actions: list[Action] = []
    for station in list(hub.stations.values()):
        with station.view() as engine:
            actions += engine.state.actions
    return [_action_view(action) for action in sorted(actions, key=lambda action: -action.at)]


def _row_view(hub: Hub, slot: MonitorRunner) -> dict[str, Any]:
    view = _now_view(hub, slot)
    return view | {"latest": view["latest"][:1], "spark": spark(slot.state.trail)}


def _now_view(hub: Hub, slot: MonitorRunner) -> dict[str, Any]:
    condition, latest = _condition(hub, slot), slot.state.trail.latest()
    reasons = dict.fromkeys(reason for entry in latest for reason in entry["reasons"])
    return {
        **summary_view(slot),
        "state": condition.state,
        "status": condition.status,
        "reasons": [{"reason": reason, "meaning": _meaning(slot, reason)} for reason in reasons],
        "age": condition.age,
        "stale": condition.stale,
        "latest": [plain(entry) for entry in latest],
        "alerts": [alert_view(alert) for alert in condition.alerts],
        "shelves": [plain({"kind": kind, **vars(shelf)}) for kind, shelf in condition.shelves.items()],
    }


def _meaning(slot: MonitorRunner, reason: str) -> str:
    return slot.monitor.reasons.get(reason) or reason.replace("_", " ").capitalize() + "."


def _action_view(action: Action) -> dict[str, Any]:
    return {
        "time": moment(action.at),
        "action": action.name,
        "monitor": action.monitor,
        "asset": action.asset,
        "by": action.by,
        "summary": action.summary,
    }


def _condition(hub: Hub, slot: MonitorRunner) -> Attention:
    return Attention.of(slot, hub.answered_at.get((slot.monitor.name, slot.monitor.asset)), time.time())


def _wall(seconds: float) -> str | None:
    return moment(int(seconds) * SECOND)
