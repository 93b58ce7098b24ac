"""One monitor, as both the status page and the report show it."""

from dataclasses import asdict
from typing import Any

from plantwatch.daemon.engine.prediction_history import PredictionHistory
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.monitors.report import ReplayEvents, as_json
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.web.views.plain import moment, plain
from plantwatch.daemon.web.views.series import series_view
from plantwatch.models.versions import Versions


def summary_view(runner: MonitorRunner) -> dict[str, Any]:
    """It is cheap to make."""
    monitor, versions = runner.monitor, runner.monitor.memory.versions
    return {
        "monitor": monitor.name,
        "asset": monitor.asset,
        "kind": monitor.kind,
        "target": getattr(monitor.settings, "target", None),
        "unit": getattr(monitor.settings, "output_unit", monitor.settings.unit),
        "time": moment(monitor.memory.clock),
        "model": versions.serving_number,
        "pinned": versions.pinned,
        **vars(monitor.readout()),
    }


def depth_view(
    runner: MonitorRunner, history: PredictionHistory, replayed: ReplayEvents | None = None
) -> dict[str, Any]:
    monitor = runner.monitor
    return {
        "verdict": asdict(monitor.verdict()),
        "versions": _versions_view(monitor.memory.versions),
        "series": series_view(history),
        "details": plain(details) if isinstance(details := monitor.details(replayed), dict) else as_json(details),
    }


def alert_view(alert: Alert) -> dict[str, Any]:
    """As in the alerts topic."""
    fields = plain(vars(alert))
    return fields.pop("extra") | fields


def plant_zone(config: Config) -> str | None:
    """The time zone of the first source of rows that names one."""
    sources = (config.sources[name] for name in config.row_sources)
    return next((source.timezone for source in sources if "timezone" in source.model_fields_set), None)


def _versions_view(versions: Versions) -> list[dict[str, Any]]:
    """The latest first."""
    return [
        {name: value for name, value in plain(vars(version)).items() if name != "model"}
        | {"serving": version.number == versions.serving_number, "kept": version.model is not None}
        for version in reversed(versions.history)
    ]
