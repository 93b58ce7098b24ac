"""A forecast's findings as alerts: a frozen meter, a limit in reach, and a new billing peak."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import SECOND
from plantwatch.daemon.monitors.base import Monitor
from plantwatch.daemon.settings.forecast import ForecastSettings
from plantwatch.models.forecast.findings import DEMAND, FROZEN, LIMIT, Finding
from plantwatch.models.forecast.peaks import Threat

NAMES = {LIMIT: "the limit", DEMAND: "the billing period's peak"}


def raise_alert(monitor: Monitor[ForecastSettings, Any], finding: Finding) -> None:
    settings, target = monitor.settings, monitor.settings.target
    if finding.threat:
        _warn(monitor, finding.kind, finding.time, finding.threat)
    elif (since := finding.since) is not None:
        summary = f"{target} has not changed since {_local(settings, since)}; forecasts follow the usual shape instead."
        monitor.fire(FROZEN, finding.time, since, summary, tags=(target,), advice="Check the meter and its link.")
    else:
        monitor.resolve(finding.kind, finding.time)


def _warn(monitor: Monitor[ForecastSettings, Any], kind: str, time: int, threat: Threat) -> None:
    settings = monitor.settings
    unit = f" {settings.load_unit}" if settings.load_unit else ""
    what = f"{NAMES[kind]} of {threat.threshold:.6g}{unit}"
    if threat.over or threat.time is None:
        summary = f"{settings.target} has passed {what}."
    else:
        verb = "may" if settings.alert_on == "high" else "is forecast to"
        summary = f"{settings.target} {verb} pass {what} at {_local(settings, threat.time)}."
    extra = {
        "threshold": threat.threshold,
        "peak": float(f"{threat.load:.6g}"),
        "unit": settings.load_unit,
        "expected": format_time(time if threat.over or threat.time is None else threat.time),
    }
    fields = {"priority": "high" if threat.over else "medium", "extra": extra}
    monitor.fire(kind, time, time, summary, tags=(settings.target,), **fields)
    monitor.revise(kind, summary=summary, **fields)


def _local(settings: ForecastSettings, time: int) -> str:
    local = datetime.fromtimestamp(int(settings.options.calendar.local(np.array([time]))[0]) // SECOND, UTC)
    return f"{local:%Y-%m-%d %H:%M} ({settings.timezone})"
