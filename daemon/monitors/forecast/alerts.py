"""A forecast monitor's alerts: a frozen meter, a limit in reach, and a new billing peak."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, SECOND
from plantwatch.daemon.monitors.forecast.peaks import Tariff, Threat, Watch, limit_threat
from plantwatch.models.arrays import Ints
from plantwatch.models.forecast.forecaster import Issued
from plantwatch.models.forecast.screening import ReadingQuality

if TYPE_CHECKING:
    from plantwatch.daemon.monitors.forecast.monitor import Forecast

FROZEN, LIMIT, DEMAND = "frozen_meter", "limit", "demand_peak"
NAMES = {LIMIT: "the limit", DEMAND: "the billing period's peak"}


def raise_alerts(monitor: "Forecast", issued: Issued, times: Ints, row_times: Ints) -> None:
    """For new slots at `times`, which the rows at `row_times` closed."""
    settings, state, plan = monitor.settings, monitor.state, monitor.plan
    for kind, wanted in ((LIMIT, settings.limit), (DEMAND, settings.demand)):
        if wanted is None and kind in state.watches:
            del state.watches[kind]
            monitor.resolve(kind, row_times[0])
    frozen = issued.quality == ReadingQuality.FROZEN
    if not (settings.watches_peaks or frozen.any() or FROZEN in monitor.memory.open_alerts):
        return
    points, limit = plan.points[plan.watched], settings.in_load_unit(settings.limit)
    if demand := settings.demand:
        spanned = times[0] + plan.step * np.arange(len(times) + points[-1])
        tariff = Tariff.of(demand, monitor.calendar, monitor.middles(spanned))
        floor = settings.in_load_unit(demand.floor)
    real = np.where(issued.quality <= ReadingQuality.HELD, issued.load, np.nan).tolist()
    coming = issued.curves[:, 2 if settings.alert_on == "high" else 0][:, plan.watched]
    coming[issued.naive.any(axis=1) | (issued.readings < DAY // plan.step)] = np.nan  # too vague to warn by
    for slot, (time, row_time, load) in enumerate(zip(times.tolist(), row_times.tolist(), real)):
        if frozen[slot]:
            _frozen(monitor, row_time, time - int(issued.stuck[slot]) * plan.step)
        elif issued.quality[slot] == ReadingQuality.GOOD:
            monitor.resolve(FROZEN, row_time)
        if slot + 1 < len(times) and row_times[slot + 1] == row_time and np.isnan(load):
            continue  # nothing was forecast during a gap
        ahead = time + plan.step * points
        if limit is not None:
            _watch(monitor, LIMIT, row_time, limit_threat(limit, load, ahead, coming[slot]))
        if demand:
            _watch(
                monitor, DEMAND, row_time, state.demand.threat(tariff, slot, load, points, ahead, coming[slot], floor)
            )


def _frozen(monitor: "Forecast", time: int, since: int) -> None:
    target = monitor.settings.target
    summary = f"{target} has not changed since {_local(monitor, since)}; forecasts follow the usual shape instead."
    monitor.fire(FROZEN, time, since, summary, tags=(target,), advice="Check the meter and its link.")


def _watch(monitor: "Forecast", kind: str, time: int, threat: Threat) -> None:
    settings = monitor.settings
    lag = monitor.plan.step if settings.interval_stamp else 0
    if not monitor.state.watches.setdefault(kind, Watch()).update(time, threat, lag):
        monitor.resolve(kind, time)
    elif threat.over or threat.time is not None:
        unit = f" {settings.load_unit}" if settings.load_unit else ""
        what = f"{NAMES[kind]} of {threat.threshold:.6g}{unit}"
        if threat.over or threat.time is None:
            summary = f"{settings.target} has passed {what}."
        else:
            verb = "may" if settings.alert_on == "high" else "is forecast to"
            summary = f"{settings.target} {verb} pass {what} at {_local(monitor, threat.time)}."
        extra = {
            "threshold": threat.threshold,
            "peak": float(f"{threat.load:.6g}"),
            "unit": settings.load_unit,
            "expected": format_time(time if threat.over or threat.time is None else threat.time),
        }
        fields = {"priority": "high" if threat.over else "medium", "extra": extra}
        monitor.fire(kind, time, time, summary, tags=(settings.target,), **fields)
        monitor.revise(kind, summary=summary, **fields)


def _local(monitor: "Forecast", time: int) -> str:
    local = datetime.fromtimestamp(int(monitor.calendar.local(np.array([time]))[0]) // SECOND, UTC)
    return f"{local:%Y-%m-%d %H:%M} ({monitor.settings.timezone})"
