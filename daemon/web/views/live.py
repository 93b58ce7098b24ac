"""The running daemon: its health, its monitors in order of urgency, and what operators have done."""

import time
from collections import Counter
from typing import Any

from plantwatch.connectors.records import SECOND, fold
from plantwatch.daemon.engine.actions import Action
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.runtime.engines import Engines, one_by_one
from plantwatch.daemon.runtime.health import Health
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.web.token import token_path
from plantwatch.daemon.web.views.attention import STATES, Attention
from plantwatch.daemon.web.views.monitor import alert_view, depth_view, plant_zone, summary_view
from plantwatch.daemon.web.views.plain import moment, plain
from plantwatch.daemon.web.views.series import spark


def daemon_view(config: Config, engines: Engines, health: Health, started: float) -> dict[str, Any]:
    clocks = []
    for shared in engines:
        with shared.view() as engine:
            clocks.append(engine.clock)
    return {
        "name": config.kafka.prefix,
        "now": _wall(time.time()),
        "started": _wall(started),
        "time": moment(max(clocks, default=0) or None),
        "timezone": plant_zone(config),
        "role": engines.role,
        "alarms": sum(_condition(runner).state == "alarm" for _, runner in engines.alerting()),
        "token_file": None if config.http.token else str(token_path(config).absolute()),
        "ready": health.ready,
        "problems": [
            {"kind": one.kind, "message": one.message, "since": _wall(one.since), "blocking": one.blocking}
            for one in health.problems()
        ],
    }


def overview(
    config: Config, engines: Engines, monitor: str | None, state: str | None, search: str, limit: int
) -> dict[str, Any]:
    """The `limit` most urgent of the monitors that match, and counts of them all."""
    counts = {name: Counter(dict.fromkeys(STATES, 0)) for name in config.monitors}
    words, matching = fold(search).split(), []
    for shared, runner in engines.runners():
        condition, name, asset = _condition(runner), runner.monitor.name, runner.monitor.asset or ""
        counts[name][condition.state] += 1
        text = fold(" ".join((name, asset, *(alert.summary for alert in condition.alerts)))) if words else ""
        if monitor in (None, name) and state in (None, condition.state) and all(word in text for word in words):
            # By length first, so that pump 9 comes before pump 10.
            matching.append(((condition.urgency, name, len(asset), asset), shared, runner))
    matching.sort(key=lambda entry: entry[0])
    shown = one_by_one([(shared, runner) for _, shared, runner in matching[:limit]])
    return {
        "counts": {name: {"kind": config.monitors[name].kind, **counts[name]} for name in counts},
        "matching": len(matching),
        "monitors": [_row_view(runner) for _, runner in shown],
    }


def monitor_view(engine: Engine, runner: MonitorRunner) -> dict[str, Any]:
    """The caller holds the engine still."""
    key = runner.monitor.name, runner.monitor.asset
    own = [action for action in engine.actions if (action.monitor, action.asset) == key]
    return {
        **_now_view(runner),
        **depth_view(runner, runner.state.history),
        "training": runner.state.fitting or runner.wants_fit,
        "actions": [_action_view(action) for action in reversed(own)],
    }


def action_log(engines: Engines) -> list[dict[str, Any]]:
    """The latest first."""
    actions: list[Action] = []
    for shared in engines:
        with shared.view() as engine:
            actions += engine.actions
    return [_action_view(action) for action in sorted(actions, key=lambda action: -action.at)]


def _row_view(runner: MonitorRunner) -> dict[str, Any]:
    view = _now_view(runner)
    return view | {"latest": view["latest"][:1], "spark": spark(runner.state.history)}


def _now_view(runner: MonitorRunner) -> dict[str, Any]:
    condition, latest = _condition(runner), runner.state.history.latest()
    reasons = dict.fromkeys(reason for entry in latest for reason in entry["reasons"])
    return {
        **summary_view(runner),
        "state": condition.state,
        "status": condition.status,
        "reasons": [{"reason": reason, "meaning": _meaning(runner, reason)} for reason in reasons],
        "age": condition.age,
        "stale": condition.stale,
        "latest": [plain(entry) for entry in latest],
        "alerts": [alert_view(alert) for alert in condition.alerts],
        "shelves": [plain({"kind": kind, **vars(shelf)}) for kind, shelf in condition.shelves.items()],
    }


def _meaning(runner: MonitorRunner, reason: str) -> str:
    return runner.monitor.reasons.get(reason) or reason.replace("_", " ").capitalize() + "."


def _action_view(action: Action) -> dict[str, Any]:
    return {
        "time": moment(action.at),
        "action": action.name,
        "monitor": action.monitor,
        "asset": action.asset,
        "by": action.by,
        "summary": action.summary,
    }


def _condition(runner: MonitorRunner) -> Attention:
    return Attention.of(runner, runner.state.received and runner.state.received / SECOND, time.time())


def _wall(seconds: float) -> str | None:
    return moment(int(seconds) * SECOND)
